//! Which processes and threads are the recording's targets, for the events that see every task.

use dp_events::{Targets, Task};
use dp_perfdata::Record;
use dp_perfdata::record::{Mmap, Switch};
use rustc_hash::FxHashSet;

use crate::screen::{Screen, Verdict};

/// The targets, as far as the records have come.
#[derive(Clone, Debug)]
pub struct TargetTasks {
    is_everything: bool,
    has_children: bool,
    pids: FxHashSet<i32>,
    /// These are targets without the rest of their process.
    lone_threads: Vec<Task>,
}

impl TargetTasks {
    pub fn new(targets: &Targets) -> Self {
        Self {
            is_everything: targets.is_system_wide,
            has_children: targets.inherit_flag() != 0,
            pids: targets.pids().into_iter().collect(),
            lone_threads: targets.lone_threads(),
        }
    }

    pub fn add_process(&mut self, pid: i32) {
        self.pids.insert(pid);
    }

    pub fn follow(&mut self, record: &Record<'_>) {
        match record {
            // Only the targets' own events report maps and switches.
            Record::Mmap(Mmap { pid, .. }) | Record::Switch(Switch { pid, .. }) => self.add_process(*pid),
            Record::Fork(task) if self.has_children && self.has_thread(task.parent_pid, task.parent_tid) => {
                if task.pid == task.parent_pid && self.is_in_part(task.pid) {
                    self.lone_threads.push(Task { pid: task.pid, tid: task.tid });
                }
                self.add_process(task.pid);
            }
            Record::Fork(task) if task.pid != task.parent_pid => _ = self.pids.remove(&task.pid),
            _ => {}
        }
    }

    fn is_in_part(&self, pid: i32) -> bool {
        self.lone_threads.iter().any(|task| task.pid == pid)
    }

    /// Whether any of its threads is a target.
    pub fn has_process(&self, pid: i32) -> bool {
        self.is_everything || self.pids.contains(&pid)
    }

    pub fn has_thread(&self, pid: i32, tid: i32) -> bool {
        self.has_process(pid) && (!self.is_in_part(pid) || self.lone_threads.contains(&Task { pid, tid }))
    }
}

/// Leaves out the samples of one event that are not the targets'.
pub struct TargetsOnly {
    pub event: usize,
    pub targets: TargetTasks,
}

impl Screen for TargetsOnly {
    fn judge(&mut self, record: &Record<'_>, _time: u64) -> Verdict {
        self.targets.follow(record);
        match record {
            Record::Sample(event, it) if *event == self.event && !self.targets.has_thread(it.pid, it.tid) => {
                Verdict::Drop
            }
            _ => Verdict::Keep,
        }
    }

    fn attached(&mut self, pid: i32) {
        self.targets.add_process(pid);
    }
}
