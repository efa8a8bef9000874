//! Describes tasks that were already running, from /proc. A description is taken at once, while the
//! process lives, and stored only if a record turns out to need it.

use dp_events::procfs;
use dp_perfdata::Record;
use dp_perfdata::record::Comm;
use dp_symbols::Machine;
use rustc_hash::FxHashMap;

/// A process as /proc had it.
#[derive(Debug)]
struct Description {
    /// When it was read.
    time: u64,
    records: Vec<Record<'static>>,
}

/// By pid, each process that no stored record has mentioned yet.
#[derive(Debug, Default)]
pub struct Running(FxHashMap<i32, Description>);

fn name_of(pid: i32, tid: i32) -> Option<Record<'static>> {
    let comm = procfs::comm(tid)?;
    let long_name = if pid == tid { procfs::long_name(pid, &comm) } else { None };
    Some(Record::Comm(Comm { pid, tid, name: long_name.unwrap_or(comm).into(), is_exec: false }))
}

fn describe(pid: i32) -> Vec<Record<'static>> {
    let names = procfs::threads(pid).into_iter().filter_map(|tid| name_of(pid, tid));
    names.chain(procfs::code_maps(pid).into_iter().map(Record::Mmap)).collect()
}

impl Running {
    pub fn add(&mut self, pid: i32, now: u64) {
        self.0.entry(pid).or_insert_with(|| Description { time: now, records: describe(pid) });
    }

    pub fn add_all(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The records to store ahead of `record`, which was made at `time`.
    pub fn needed_before(&mut self, record: &Record<'_>, time: u64, machine: &Machine) -> Vec<Record<'static>> {
        let pid = match record {
            Record::Sample(_, sample) => sample.pid,
            Record::Mmap(map) => map.pid,
            Record::Comm(comm) => comm.pid,
            Record::Fork(task) => {
                // Such a description is of an earlier process with that id.
                if task.pid != task.parent_pid && self.0.get(&task.pid).is_some_and(|it| it.time < time) {
                    self.0.remove(&task.pid);
                }
                task.parent_pid
            }
            _ => return Vec::new(),
        };
        if let Some(description) = self.0.remove(&pid) {
            return description.records;
        }
        // The records of its start were lost, or it is no target and was only seen by an event on a whole CPU.
        let starts_afresh = matches!(record, Record::Comm(comm) if comm.is_exec);
        match (record, machine.space(pid)) {
            _ if pid <= 0 || starts_afresh => Vec::new(),
            (_, None) => describe(pid),
            (Record::Sample(_, sample), _) if !machine.knows_thread(sample.tid) => {
                name_of(pid, sample.tid).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
