//! Describes tasks that were already running, from /proc. A description is taken at once, while the
//! process lives, and stored only if a record turns out to need it.

use dp_events::procfs;
use dp_perfdata::record::Comm;
use dp_perfdata::{Record, Sample};
use dp_symbols::{Machine, file_name};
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

/// `None` for a kernel thread, and for a process that is gone.
pub fn process_name(pid: i32) -> Option<Record<'static>> {
    let program = procfs::program(pid)?;
    // A program may write its state into its command line, after a space.
    let name = file_name(program.split(' ').next()?).to_owned();
    Some(Record::ProcessName(Comm { pid, tid: pid, name: name.into(), is_exec: false }))
}

fn describe(pid: i32) -> Vec<Record<'static>> {
    let names = procfs::threads(pid).into_iter().filter_map(|tid| name_of(pid, tid));
    process_name(pid).into_iter().chain(names).chain(procfs::code_maps(pid).into_iter().map(Record::Mmap)).collect()
}

impl Running {
    pub fn add(&mut self, pid: i32, now: u64) {
        self.0.entry(pid).or_insert_with(|| Description { time: now, records: describe(pid) });
    }

    pub fn add_all(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// For a sample that has no addresses. Its process may be any on the system.
    pub fn names_needed_before(&mut self, sample: &Sample<'_>, machine: &Machine) -> Vec<Record<'static>> {
        let Sample { pid, tid, .. } = *sample;
        match self.0.remove(&pid) {
            Some(description) => description.records,
            None if pid <= 0 || machine.knows_thread(tid) => Vec::new(),
            None => process_name(pid).into_iter().chain(name_of(pid, tid)).collect(),
        }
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

#[cfg(test)]
mod tests {
    use dp_perfdata::Sample;
    use dp_perfdata::record::Task;

    use super::*;

    fn knowing(pid: i32) -> Running {
        let name = Record::Comm(Comm { pid, tid: pid, name: "known".into(), is_exec: false });
        Running([(pid, Description { time: 10, records: vec![name] })].into_iter().collect())
    }

    #[test]
    fn a_description_is_stored_once_and_never_for_a_later_process_with_its_id() {
        // No process has this id, so /proc adds nothing.
        const PID: i32 = i32::MAX;
        let sample = Record::Sample(0, Sample { pid: PID, tid: PID, ..Sample::default() });
        let needed =
            |running: &mut Running, record: &Record<'_>| running.needed_before(record, 20, &Machine::default()).len();
        let running = &mut knowing(PID);
        assert_eq!([needed(running, &sample), needed(running, &sample)], [1, 0]);

        let running = &mut knowing(PID);
        let fork = Record::Fork(Task { pid: PID, tid: PID, parent_pid: 0, parent_tid: 0, is_synthetic: false });
        assert_eq!([needed(running, &fork), needed(running, &sample)], [0, 0]);
    }
}
