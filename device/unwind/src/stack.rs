//! The copied top of a thread's stack.

use crate::end::End;

/// The bytes from the stack pointer upwards.
pub(crate) struct Stack<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub word_size: u8,
}

/// A read this far past the copy is a wild pointer, not a deep stack.
const PLAUSIBLE_STACK: u64 = 64 << 20;
/// Every page size is a multiple of this.
const PAGE: u64 = 4096;
/// A longer copy may have been trimmed to fit its record.
const LONGEST_UNTRIMMED: usize = 60_000;

impl Stack<'_> {
    #[inline]
    pub fn word(&self, address: u64) -> Result<u64, End> {
        let distance = address.wrapping_sub(self.start);
        if distance > PLAUSIBLE_STACK {
            return Err(End::BadFrame);
        }
        let bytes = self.bytes.get(distance as usize..).unwrap_or_default();
        let word = match self.word_size {
            4 => bytes.first_chunk().map(|word| u32::from_le_bytes(*word).into()),
            _ => bytes.first_chunk().map(|word| u64::from_le_bytes(*word)),
        };
        word.ok_or(End::StackCopy)
    }

    pub fn end(&self) -> u64 {
        self.start.wrapping_add(self.bytes.len() as u64)
    }

    /// Why the copy holds no more. The kernel copies in an interrupt, where it cannot fetch a page.
    pub fn why_short(&self) -> End {
        let stops_at_page = self.end().is_multiple_of(PAGE) && !self.start.is_multiple_of(PAGE);
        if self.bytes.is_empty() && self.start >> 56 != 0 {
            End::TaggedStack
        } else if self.bytes.is_empty() || stops_at_page && self.bytes.len() < LONGEST_UNTRIMMED {
            End::AbsentPage
        } else {
            End::StackCopy
        }
    }
}
