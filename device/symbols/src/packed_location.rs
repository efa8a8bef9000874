//! A location in half the memory. Tables with one for every distinct address are read for every frame, and
//! must fit the CPU's caches.

use std::hash::{Hash, Hasher};

use crate::{BinaryId, FileOffset, Location, Position, RuntimeAddress};

/// A [`Location`] in twelve bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct PackedLocation {
    /// It comes first, so that a copy reads the two fields as they were written, which the CPU does far sooner.
    place: u64,
    /// Twice the binary's id, plus one for a place in memory.
    binary_and_kind: u32,
}

impl PackedLocation {
    #[inline]
    pub fn new(location: Location) -> Self {
        let twice_binary = location.binary.0 << 1;
        match location.position {
            Position::InFile(offset) => Self { binary_and_kind: twice_binary, place: offset.0 },
            Position::InMemory(address) => Self { binary_and_kind: twice_binary | 1, place: address.0 },
        }
    }

    #[inline]
    pub fn binary(self) -> BinaryId {
        BinaryId(self.binary_and_kind >> 1)
    }

    /// The offset or address, for putting the locations of one binary in order.
    #[inline]
    pub fn place(self) -> u64 {
        self.place
    }

    #[inline]
    pub fn unpack(self) -> Location {
        let position = match self.binary_and_kind & 1 {
            0 => Position::InFile(FileOffset(self.place)),
            _ => Position::InMemory(RuntimeAddress(self.place)),
        };
        Location { binary: self.binary(), position }
    }
}

impl Hash for PackedLocation {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.place ^ u64::from(self.binary_and_kind) << 32);
    }
}
