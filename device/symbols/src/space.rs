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
    /// None is empty. In one list, each new mapping would move all those above it.
    chunks: Vec<Vec<Mapping>>,
    version: u64,
}

static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
const LONGEST_CHUNK: usize = if cfg!(test) { 3 } else { 512 };

fn overlay(mappings: &mut Vec<Mapping>, new: Mapping) {
    let first = mappings.partition_point(|old| old.end <= new.start);
    let last = mappings.partition_point(|old| old.start < new.end);
    let covered = &mappings[first..last];
    let before = covered.first().filter(|old| old.start < new.start).map(|old| Mapping { end: new.start, ..*old });
    let after = covered.last().filter(|old| old.end > new.end);
    let after = after.map(|old| Mapping { start: new.end, offset: old.offset_at(new.end), ..*old });
    mappings.splice(first..last, [before, Some(new), after].into_iter().flatten());
}

impl AddressSpace {
    /// The kernel reports no unmapping, so a new mapping replaces whatever it covers.
    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        if self.chunks.is_empty() {
            self.chunks.push(Vec::new());
        }
        let index = self.chunk_for(new.start);
        while self.chunks.get(index + 1).is_some_and(|next| next[0].start < new.end) {
            let next = self.chunks.remove(index + 1);
            self.chunks[index].extend(next);
        }
        overlay(&mut self.chunks[index], new);
        if self.chunks[index].len() > LONGEST_CHUNK {
            let upper = self.chunks[index].split_off(LONGEST_CHUNK / 2);
            self.chunks.insert(index + 1, upper);
        }
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
    }

    /// The last chunk that starts at or below `address`, else the first.
    #[inline]
    fn chunk_for(&self, address: RuntimeAddress) -> usize {
        self.chunks.get(1..).map_or(0, |later| later.partition_point(|chunk| chunk[0].start <= address))
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Two spaces with the same version have the same mappings.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.chunks.iter().flatten()
    }

    pub(crate) fn size(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    #[inline]
    pub fn mapping_at(&self, address: RuntimeAddress) -> Option<&Mapping> {
        let chunk = self.chunks.get(self.chunk_for(address))?;
        chunk.get(chunk.partition_point(|mapping| mapping.end <= address)).filter(|mapping| mapping.start <= address)
    }

    /// The gap around an address that is in no mapping, as if `binary` filled it.
    pub(crate) fn gap_at(&self, address: RuntimeAddress, binary: BinaryId) -> Mapping {
        let index = self.chunk_for(address);
        let chunk = self.chunks.get(index).map_or(&[][..], Vec::as_slice);
        let (below, above) = chunk.split_at(chunk.partition_point(|mapping| mapping.end <= address));
        let next = above.first().or_else(|| self.chunks.get(index + 1)?.first());
        let start = below.last().map_or(RuntimeAddress(0), |mapping| mapping.end);
        let end = next.map_or(RuntimeAddress(u64::MAX), |mapping| mapping.start);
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
                let (start, length, offset) = (random.u64(..70), random.u64(..2 + seed % 28), random.u64(..1000));
                let (binary, end) = (BinaryId(id), RuntimeAddress(start + length));
                space.insert(Mapping { start: RuntimeAddress(start), end, offset: Some(FileOffset(offset)), binary });
                for at in 0..length {
                    bytes[(start + at) as usize] =
                        Some(Location { binary, position: Position::InFile(FileOffset(offset + at)) });
                }
                assert!((0..100).all(|at| space.locate(RuntimeAddress(at)) == bytes[at as usize]), "seed {seed}");
                for at in (0..100).filter(|&at| bytes[at].is_none()) {
                    let gap = space.gap_at(RuntimeAddress(at as u64), binary);
                    let start = bytes[..at].iter().rposition(Option::is_some).map_or(0, |last| last as u64 + 1);
                    let end = bytes[at..].iter().position(Option::is_some).map_or(u64::MAX, |next| (at + next) as u64);
                    assert_eq!([gap.start.0, gap.end.0], [start, end], "seed {seed}");
                }
            }
        }
    }
}
