//! Catches a service's start without stopping it.
//!
//! A process runs on while its events are being opened. So as long as a start is expected, *standby* copies of the
//! events watch whole CPUs, and this picks from their records those of the service. Once that has settled, it gets
//! events of its own, which take over at one instant.

use std::time::Duration;

use dp_perfdata::Record;
use dp_perfdata::record::Comm;
use rustc_hash::FxHashMap;

/// What becomes of a record of the standby events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Drop,
    Keep,
    /// It is the first of a process that has run before, whose threads and maps only /proc has.
    KeepAndDescribe,
}

/// The time for which one process's records are taken from the standby events.
#[derive(Clone, Copy, Debug)]
struct Taken {
    since: u64,
    until: u64,
    is_described: bool,
    /// How much of its start went by before `since`.
    late_by: Option<Duration>,
}

impl Taken {
    fn is_current(&self) -> bool {
        self.until == u64::MAX
    }
}

/// The processes that the standby events stand in for.
#[derive(Debug, Default)]
pub(super) struct Standby {
    pub is_open: bool,
    /// By pid.
    taken: FxHashMap<i32, Taken>,
}

impl Standby {
    /// Takes a process that has been found in /proc. The record of its start may still be on its way.
    pub fn expect(&mut self, pid: i32, now: u64, late_by: Duration) {
        if !self.taken.get(&pid).is_some_and(Taken::is_current) {
            self.taken.insert(pid, Taken { since: now, until: u64::MAX, is_described: false, late_by: Some(late_by) });
        }
    }

    /// `pid` is the process that ran when the record was made. `is_start` is told whether that is expected.
    pub fn admit(
        &mut self,
        record: &Record<'_>,
        pid: i32,
        time: u64,
        children_inherit: bool,
        is_start: impl FnOnce(&Comm<'_>, bool) -> bool,
    ) -> Admission {
        let known = self.taken.get(&pid).copied().filter(|taken| time < taken.until);
        let is_taken = known.is_some_and(|taken| taken.since <= time);
        match record {
            Record::Comm(comm) if !is_taken && comm.pid == comm.tid && is_start(comm, known.is_some()) => {
                let until = known.map_or(u64::MAX, |taken| taken.until);
                self.taken.insert(comm.pid, Taken { since: time, until, is_described: true, late_by: None });
                return if comm.is_exec { Admission::Keep } else { Admission::KeepAndDescribe };
            }
            Record::Fork(task) if task.pid != task.parent_pid => match known {
                Some(parent) if is_taken && children_inherit => {
                    self.taken.insert(task.pid, Taken { since: time, is_described: true, late_by: None, ..parent });
                }
                // The id of a process that was taken has been used again.
                _ if self.taken.get(&task.pid).is_some_and(|taken| taken.since < time) => {
                    _ = self.taken.remove(&task.pid)
                }
                _ => {}
            },
            _ => {}
        }
        match self
            .taken
            .get_mut(&pid)
            .filter(|_| is_taken)
            .map(|taken| std::mem::replace(&mut taken.is_described, true))
        {
            None => Admission::Drop,
            Some(true) => Admission::Keep,
            Some(false) => Admission::KeepAndDescribe,
        }
    }

    /// Those that have no events of their own yet. Some may have exited.
    pub fn current(&self) -> Vec<i32> {
        self.taken.iter().filter(|(_, taken)| taken.is_current()).map(|(&pid, _)| pid).collect()
    }

    /// Returns the processes of which there has been no record.
    pub fn hand_over(&mut self, time: u64) -> Vec<i32> {
        self.is_open = false;
        // The records of an earlier handover's processes have long been read.
        self.taken.retain(|_, taken| taken.is_current() || taken.late_by.is_some());
        let mut undescribed = Vec::new();
        for (&pid, taken) in self.taken.iter_mut().filter(|(_, taken)| taken.is_current()) {
            taken.until = time;
            if !std::mem::replace(&mut taken.is_described, true) {
                undescribed.push(pid);
            }
        }
        undescribed
    }

    /// How much was missed of each start that was not caught.
    pub fn delays(&self) -> impl Iterator<Item = Duration> {
        self.taken.values().filter_map(|taken| taken.late_by)
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::record::Task;

    use super::Admission::{Drop, Keep, KeepAndDescribe};
    use super::*;

    fn admit(standby: &mut Standby, record: Record<'_>, pid: i32, time: u64) -> Admission {
        standby.admit(&record, pid, time, true, |comm, _| comm.name == "service")
    }

    fn named(pid: i32, name: &str, is_exec: bool) -> Record<'_> {
        Record::Comm(Comm { pid, tid: pid, name: name.into(), is_exec })
    }

    fn fork(parent: i32, pid: i32) -> Record<'static> {
        Record::Fork(Task { pid, tid: pid, parent_pid: parent, parent_tid: parent, is_synthetic: false })
    }

    #[test]
    fn a_service_and_its_children_are_taken_from_its_exec_to_the_handover() {
        let standby = &mut Standby::default();
        assert_eq!(admit(standby, named(7, "sh", true), 7, 10), Drop);
        assert_eq!(admit(standby, named(7, "service", true), 7, 20), Keep);
        assert_eq!(admit(standby, fork(7, 8), 7, 30), Keep);
        assert_eq!([8, 9].map(|pid| admit(standby, Record::Other, pid, 40)), [Keep, Drop]);
        assert_eq!(admit(standby, fork(1, 8), 1, 50), Drop);
        assert_eq!(admit(standby, Record::Other, 8, 60), Drop, "another process has its id now");
        assert!(standby.hand_over(100).is_empty());
        assert_eq!([99, 100].map(|time| admit(standby, Record::Other, 7, time)), [Keep, Drop]);
        assert_eq!(standby.delays().count(), 0);
    }

    #[test]
    fn a_start_is_late_only_if_its_record_never_comes() {
        let standby = &mut Standby::default();
        [7, 8, 9].into_iter().for_each(|pid| standby.expect(pid, 50, Duration::from_millis(pid as u64)));
        assert_eq!(admit(standby, named(7, "service", false), 7, 20), KeepAndDescribe);
        assert_eq!([40, 60, 70].map(|time| admit(standby, Record::Other, 8, time)), [Drop, KeepAndDescribe, Keep]);
        assert_eq!(standby.hand_over(100), [9]);
        assert_eq!(standby.delays().sum::<Duration>(), Duration::from_millis(8 + 9));
    }
}
