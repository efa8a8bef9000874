//! The places in binaries that samples and their callers have hit.

use dp_symbols::{BinaryId, Location, PackedLocation, Position, RuntimeAddress};
use rustc_hash::FxHashSet;

/// A prime, so that aligned addresses spread over all the slots.
const RECENT_SLOTS: usize = 2039;

/// An address of one process, as long as no map has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Seen {
    address: RuntimeAddress,
    pid: i32,
    epoch: u32,
}

/// Every location that was hit, and which of them have yet to be described.
#[derive(Debug)]
pub struct Hits {
    all: FxHashSet<PackedLocation>,
    /// By [`BinaryId`].
    fresh: Vec<Vec<Position>>,
    /// Callers repeat from sample to sample, and this saves looking each of them up again.
    recent: Vec<Seen>,
    epoch: u32,
}

impl Default for Hits {
    fn default() -> Self {
        Self { all: FxHashSet::default(), fresh: Vec::new(), recent: vec![Seen::default(); RECENT_SLOTS], epoch: 1 }
    }
}

impl Hits {
    /// Whether the location is new.
    pub fn add(&mut self, location: Location) -> bool {
        let is_new = self.all.insert(PackedLocation::new(location));
        if is_new {
            let index = location.binary.index();
            if self.fresh.len() <= index {
                self.fresh.resize(index + 1, Vec::new());
            }
            self.fresh[index].push(location.position);
        }
        is_new
    }

    /// Whether an earlier call had this address. It may say no where the answer is yes.
    #[inline]
    pub fn was_just_seen(&mut self, pid: i32, address: RuntimeAddress) -> bool {
        let seen = Seen { address, pid, epoch: self.epoch };
        let slot = &mut self.recent[address.0 as usize % RECENT_SLOTS];
        std::mem::replace(slot, seen) == seen
    }

    /// Call this when an address may have come to mean another location.
    pub fn forget_addresses(&mut self) {
        self.epoch = self.epoch.wrapping_add(1);
    }

    /// Makes every hit so far count as not yet described.
    pub fn refresh(&mut self) {
        self.fresh.iter_mut().for_each(Vec::clear);
        for location in self.all.iter().map(|packed| packed.unpack()) {
            self.fresh[location.binary.index()].push(location.position);
        }
    }

    /// The positions in a binary that were first hit since the last call.
    pub fn take_fresh(&mut self, binary: BinaryId) -> Vec<Position> {
        self.fresh.get_mut(binary.index()).map(std::mem::take).unwrap_or_default()
    }
}
