//! The mappings that samples' data addresses lie in. A process has thousands, so only those that are hit are stored.

use dp_events::procfs;
use dp_perfdata::record::{Mmap, PROT_DATA};
use dp_perfdata::{Record, Sample};
use dp_symbols::{Machine, RuntimeAddress};
use rustc_hash::{FxHashMap, FxHashSet};

/// Every mapping that the kernel has reported, of data and of code.
#[derive(Debug, Default)]
pub struct DataMaps {
    machine: Machine,
    /// By pid, what /proc had in this round. It tells of the mappings from before the recording.
    listed: FxHashMap<i32, Vec<Mmap<'static>>>,
    /// The pid and the start of each mapping that has been stored in this round.
    stored: FxHashSet<(i32, u64)>,
}

impl DataMaps {
    pub fn follow(&mut self, record: &Record<'_>) {
        if matches!(record, Record::Mmap(_) | Record::Comm(_) | Record::Fork(_) | Record::Exit(_)) {
            self.machine.apply(record);
            self.stored.clear();
        }
    }

    /// The flight recorder forgets round by round, so each round stores its own.
    pub fn end_round(&mut self) {
        self.listed.clear();
        self.stored.clear();
    }

    /// The mapping to store ahead of the sample, unless that has been done.
    pub fn needed_before(&mut self, sample: &Sample<'_>) -> Option<Mmap<'_>> {
        let Sample { pid, address, .. } = *sample;
        if self.machine.map_at(pid, RuntimeAddress(address)).is_none() {
            let listed = self.listed.entry(pid).or_insert_with(|| procfs::all_maps(pid));
            self.machine.map(listed.iter().find(|map| address.wrapping_sub(map.start) < map.length)?);
        }
        let map = self.machine.map_at(pid, RuntimeAddress(address))?;
        self.stored.insert((pid, map.start)).then_some(Mmap { prot: PROT_DATA, build_id: &[], ..map })
    }
}
