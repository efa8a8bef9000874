//! Little-endian reading that cannot run past the end, and the matching writing.

use std::borrow::Cow;

/// The bytes that are still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let (head, rest) = self.0.split_at_checked(usize::try_from(count).ok()?)?;
        self.0 = rest;
        Some(head)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        self.take(count.checked_mul(8)?).map(Words)
    }

    /// Bytes that follow their 32-bit length.
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()?;
        self.take(length.into())
    }

    /// Text up to a NUL or the end.
    pub fn text(&mut self) -> Cow<'a, str> {
        let end = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        let text = String::from_utf8_lossy(&self.0[..end]);
        self.0 = self.0.get(end + 1..).unwrap_or_default();
        text
    }

    /// perf's header string: a length, then NUL-padded text.
    pub fn counted_text(&mut self) -> Option<String> {
        Some(Cursor(self.counted()?).text().into_owned())
    }
}

/// An array of 64-bit words that need not be aligned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Words<'a>(pub &'a [u8]);

impl<'a> Words<'a> {
    pub fn len(&self) -> usize {
        self.0.len() / 8
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.0.as_chunks().0.get(index).copied().map(u64::from_le_bytes)
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + use<'a> {
        self.0.as_chunks().0.iter().copied().map(u64::from_le_bytes)
    }
}

/// Appends values in the form that [`Cursor`] reads.
pub trait Put {
    fn put_u32(&mut self, value: u32);
    fn put_u64(&mut self, value: u64);
    fn put_words(&mut self, words: &[u64]);
    /// Text, at least one NUL, and more up to a multiple of `align`.
    fn put_text(&mut self, text: &str, align: usize);
    fn put_counted(&mut self, bytes: &[u8]);
    /// simpleperf drops a feature whose strings are not padded to exactly the next 64 bytes.
    fn put_counted_text(&mut self, text: &str);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put_words(&mut self, words: &[u64]) {
        for &word in words {
            self.put_u64(word);
        }
    }

    fn put_text(&mut self, text: &str, align: usize) {
        let end = self.len() + (text.len() + 1).next_multiple_of(align);
        self.extend_from_slice(text.as_bytes());
        self.resize(end, 0);
    }

    fn put_counted(&mut self, bytes: &[u8]) {
        self.put_u32(bytes.len() as u32);
        self.extend_from_slice(bytes);
    }

    fn put_counted_text(&mut self, text: &str) {
        self.put_u32((text.len() + 1).next_multiple_of(64) as u32);
        self.put_text(text, 64);
    }
}
