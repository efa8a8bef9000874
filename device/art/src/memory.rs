//! Another process's memory.

/// A source of bytes by address, which may change between any two reads.
pub trait Memory {
    /// False unless all of `buffer` was filled.
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool;

    /// `None` also for a `size` above `limit`.
    fn bytes(&self, address: u64, size: u64, limit: u64) -> Option<Vec<u8>> {
        // The size is only a claim, so its last byte is tried before anything is allocated.
        if size > limit || !self.read(address.checked_add(size.checked_sub(1)?)?, &mut [0]) {
            return None;
        }
        let mut bytes = vec![0; size as usize];
        self.read(address, &mut bytes).then_some(bytes)
    }
}

/// Memory that starts at address 0.
impl Memory for Vec<u8> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        let source = usize::try_from(address).ok().and_then(|start| self.get(start..)?.get(..buffer.len()));
        source.map(|source| buffer.copy_from_slice(source)).is_some()
    }
}
