use crate::End;

/// The copied top of a thread's stack.
pub(crate) struct Stack<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub word_size: u8,
}

/// A read this far past the copy is a wild pointer, not a deep stack.
const PLAUSIBLE_STACK: u64 = 64 << 20;

impl Stack<'_> {
    #[inline]
    pub fn word(&self, address: u64) -> Result<u64, End> {
        let distance = address.wrapping_sub(self.start);
        if distance > PLAUSIBLE_STACK {
            return Err(End::BadFrame);
        }
        let bytes = self.bytes.get(distance as usize..).unwrap_or_default();
        match self.word_size {
            4 => bytes.first_chunk().map(|word| u32::from_le_bytes(*word).into()),
            _ => bytes.first_chunk().map(|word| u64::from_le_bytes(*word)),
        }
        .ok_or(End::StackCopy)
    }
}
