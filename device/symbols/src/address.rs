//! The three kinds of address, and the only conversions between them.

/// An address in a running process or kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeAddress(pub u64);

/// An address as a binary's symbols and debug information state it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElfAddress(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// A place in a binary that is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Position {
    InFile(FileOffset),
    /// In code that was not mapped from a file: the kernel's, or a JIT's.
    InMemory(RuntimeAddress),
}

impl RuntimeAddress {
    /// For kallsyms and JIT maps, whose symbols are stated at the addresses where they run.
    pub fn as_stated(self) -> ElfAddress {
        ElfAddress(self.0)
    }
}

impl ElfAddress {
    #[must_use]
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// How far this lies into the `size` bytes at `start`, if it lies there.
    pub fn within(self, start: Self, size: u64) -> Option<u64> {
        self.0.checked_sub(start.0).filter(|&distance| distance < size)
    }
}

/// A stretch of a file, and the address at which it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub offset: FileOffset,
    pub address: ElfAddress,
    pub size: u64,
}

/// The executable segments of a file. Read-only ones are left out: with lld, a mapping of code
/// starts inside the segment before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout(pub Vec<Segment>);

impl Layout {
    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        self.0.iter().find_map(|segment| {
            let distance = offset.0.checked_sub(segment.offset.0).filter(|&distance| distance < segment.size)?;
            Some(segment.address.plus(distance))
        })
    }

    pub fn offset_of(&self, address: ElfAddress) -> Option<FileOffset> {
        self.0.iter().find_map(|segment| {
            segment.offset.0.checked_add(address.within(segment.address, segment.size)?).map(FileOffset)
        })
    }

    pub fn locate(&self, position: Position) -> Option<ElfAddress> {
        match position {
            Position::InFile(offset) => self.address_of(offset),
            Position::InMemory(address) => Some(address.as_stated()),
        }
    }
}
