//! The memory map of one process, or of the kernel.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{BinaryId, FileOffset, Position, RuntimeAddress};

/// A place in the code, whichever process runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub binary: BinaryId,
    pub position: Position,
}

/// A range of addresses, and the binary that it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub start: RuntimeAddress,
    pub end: RuntimeAddress,
    /// The offset of `start` in the file, if there is a file.
    pub offset: Option<FileOffset>,
    pub binary: BinaryId,
}

impl Mapping {
    #[inline]
    pub(crate) fn holds(&self, address: RuntimeAddress) -> bool {
        self.start <= address && address < self.end
    }

    /// Of an address that it holds.
    #[inline]
    pub(crate) fn location_of(&self, address: RuntimeAddress) -> Location {
        let position = self.offset_at(address).map_or(Position::InMemory(address), Position::InFile);
        Location { binary: self.binary, position }
    }

    #[inline]
    fn offset_at(&self, address: RuntimeAddress) -> Option<FileOffset> {
        self.offset.map(|offset| FileOffset(offset.0.wrapping_add(address.0 - self.start.0)))
    }
}

/// Mappings in address order, none overlapping.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace {
    mappings: Vec<Mapping>,
    version: u64,
}

static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);

impl AddressSpace {
    /// The kernel reports no unmapping, so a new mapping replaces whatever it covers.
    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let first = self.mappings.partition_point(|old| old.end <= new.start);
        let last = self.mappings.partition_point(|old| old.start < new.end);
        let covered = &self.mappings[first..last];
        let before = covered.first().filter(|old| old.start < new.start).map(|old| Mapping { end: new.start, ..*old });
        let after = covered.last().filter(|old| old.end > new.end);
        let after = after.map(|old| Mapping { start: new.end, offset: old.offset_at(new.end), ..*old });
        self.mappings.splice(first..last, [before, Some(new), after].into_iter().flatten());
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    /// Two spaces with the same version have the same mappings.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub(crate) fn size(&self) -> usize {
        self.mappings.len()
    }

    #[inline]
    pub fn mapping_at(&self, address: RuntimeAddress) -> Option<&Mapping> {
        self.mappings
            .get(self.mappings.partition_point(|mapping| mapping.end <= address))
            .filter(|mapping| mapping.start <= address)
    }

    /// The gap around an address that is in no mapping, as if `binary` filled it.
    pub(crate) fn gap_at(&self, address: RuntimeAddress, binary: BinaryId) -> Mapping {
        let (below, above) = self.mappings.split_at(self.mappings.partition_point(|mapping| mapping.end <= address));
        let start = below.last().map_or(RuntimeAddress(0), |mapping| mapping.end);
        let end = above.first().map_or(RuntimeAddress(u64::MAX), |mapping| mapping.start);
        Mapping { start, end, offset: None, binary }
    }

    #[inline]
    pub fn locate(&self, address: RuntimeAddress) -> Option<Location> {
        Some(self.mapping_at(address)?.location_of(address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_map_of_every_byte() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut space, mut bytes) = (AddressSpace::default(), [None; 100]);
            for id in 0..12 {
                let (start, length, offset) = (random.u64(..70), random.u64(..30), random.u64(..1000));
                let (binary, end) = (BinaryId(id), RuntimeAddress(start + length));
                space.insert(Mapping { start: RuntimeAddress(start), end, offset: Some(FileOffset(offset)), binary });
                for at in 0..length {
                    bytes[(start + at) as usize] =
                        Some(Location { binary, position: Position::InFile(FileOffset(offset + at)) });
                }
                assert!((0..100).all(|at| space.locate(RuntimeAddress(at)) == bytes[at as usize]), "seed {seed}");
            }
        }
    }
}
