//! The threads that a workload starts, and their names. Many have gone before /proc could be asked.

use dp_perfdata::attr::{DUMMY, field, flag, kind};
use dp_perfdata::{Attr, Cursor, Raw, record};
use rustc_hash::FxHashMap;

use super::descriptor::{drain, small_ring};
use crate::open::{Place, open};
use crate::ring::Ring;
use crate::sys::EventFd;
use crate::{Result, Spec};

/// A software event that counts nothing, and that any user may open.
pub fn dummy_event() -> Spec {
    Spec::new("dummy", Attr { flags: flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV, ..Attr::new(kind::SOFTWARE, DUMMY) })
}

#[derive(Debug, Default)]
struct History {
    /// The thread that started it, and when.
    birth: Option<(i32, u64)>,
    /// Each name that it took, and when.
    names: Vec<(String, u64)>,
}

/// Listens to the kernel's records of forks and renamings.
#[derive(Debug)]
pub struct Lineage {
    rings: Vec<Ring>,
    _anchors: Vec<EventFd>,
    histories: FxHashMap<i32, History>,
    /// The first thread, and then all that it has led to.
    pub threads: Vec<i32>,
}

impl Lineage {
    /// `first` has yet to exec. `hardware` is one of the hardware events that it will have, if any.
    pub fn attach(first: i32, cpus: &[u32], hardware: Option<&Spec>) -> Result<Self> {
        // Where a child has inherited every event, the kernel swaps its events with the first thread's at a
        // switch, and mixes up their counts. An event that is not inherited prevents that. Before Linux 6.2,
        // hardware events need one of their own.
        let mut anchors = Vec::new();
        for spec in [&dummy_event()].into_iter().chain(hardware) {
            let mut attempts = cpus.iter().map(|&cpu| open(spec, 0, Place { tid: Some(first), cpu: Some(cpu) }, None));
            anchors.extend(attempts.find_map(|attempt| attempt.ok().flatten()));
        }
        let mut spec = dummy_event();
        spec.attr.flags |= flag::COMM | flag::TASK | flag::SAMPLE_ID_ALL;
        spec.attr.sample_type = field::TIME;
        let mut rings = Vec::new();
        for &cpu in cpus {
            let place = Place { tid: Some(first), cpu: Some(cpu) };
            if let Some(event) = open(&spec, flag::INHERIT | flag::ENABLE_ON_EXEC, place, None)? {
                rings.push(small_ring(event)?);
            }
        }
        Ok(Self { rings, _anchors: anchors, histories: FxHashMap::default(), threads: vec![first] })
    }

    pub fn collect(&mut self) {
        let mut rings = std::mem::take(&mut self.rings);
        for ring in &mut rings {
            drain(ring, &mut |record| _ = self.absorb(record));
        }
        self.rings = rings;
    }

    fn absorb(&mut self, record: Raw<'_>) -> Option<()> {
        let (body, trailer) = record.body().split_last_chunk()?;
        let time = u64::from_le_bytes(*trailer);
        let mut cursor = Cursor(body);
        let _pid = cursor.u32()?;
        if record.kind == record::kind::COMM {
            let tid = cursor.u32()? as i32;
            self.histories.entry(tid).or_default().names.push((cursor.text().into_owned(), time));
        } else if record.kind == record::kind::FORK {
            let _parent_pid = cursor.u32()?;
            let tid = cursor.u32()? as i32;
            let birth = (cursor.u32()? as i32, time);
            if self.histories.entry(tid).or_default().birth.replace(birth).is_none() {
                self.threads.push(tid);
            }
        }
        Some(())
    }

    /// The last name that a thread took, or else the one that it was born with.
    pub fn name_of(&self, mut tid: i32) -> Option<String> {
        let mut until = u64::MAX;
        loop {
            let history = self.histories.get(&tid)?;
            let earlier = history.names.iter().filter(|(_, time)| *time <= until);
            if let Some((name, _)) = earlier.max_by_key(|(_, time)| *time) {
                return Some(name.clone());
            }
            (tid, until) = history.birth.filter(|(_, time)| *time < until)?;
        }
    }
}
