//! Gives each life of a thread or process an id, and keeps its name up to date.

use dp_perfdata::Record;
use dp_schedule::{CommId, Runner, ThreadId};
use dp_symbols::Machine;
use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::model::{Process, ProcessId, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Task {
    pid: i32,
    tid: i32,
}

/// The threads and processes that have their ids now. One is added to the profile only when something needs it.
#[derive(Debug, Default)]
pub(super) struct Lives {
    threads: FxHashMap<Task, Runner>,
    processes: FxHashMap<i32, ProcessId>,
}

impl Lives {
    /// `machine` has taken in the record already.
    pub fn apply(&mut self, record: &Record<'_>, machine: &mut Machine, builder: &mut Builder) {
        match record {
            Record::Fork(task) if !task.is_synthetic => {
                self.threads.remove(&Task { pid: task.pid, tid: task.tid });
                if task.pid == task.tid {
                    self.processes.remove(&task.pid);
                }
            }
            Record::Comm(comm) | Record::ProcessName(comm) => {
                if let Some(runner) = self.threads.get_mut(&Task { pid: comm.pid, tid: comm.tid }) {
                    runner.comm = comm_of(comm.pid, comm.tid, machine, builder);
                    let name = builder.profile.comm(runner.comm).to_owned();
                    builder.profile.threads[runner.thread.0 as usize].comm = name;
                }
                self.rename_process(comm.pid, machine, builder);
            }
            // A process that has no other name is called after its program.
            Record::Mmap(map) => self.rename_process(map.pid, machine, builder),
            _ => {}
        }
    }

    fn rename_process(&self, pid: i32, machine: &mut Machine, builder: &mut Builder) {
        if let Some(process) = self.processes.get(&pid) {
            builder.profile.processes[process.0 as usize].name = machine.process_name(pid);
        }
    }

    /// The thread under its present name. Unless the profile keeps thread ids, the first thread stands for all.
    #[inline]
    pub fn runner(&mut self, pid: i32, tid: i32, machine: &mut Machine, builder: &mut Builder) -> Runner {
        match self.threads.get(&Task { pid, tid }) {
            Some(&runner) => runner,
            None => self.add(Task { pid, tid }, machine, builder),
        }
    }

    fn add(&mut self, task: Task, machine: &mut Machine, builder: &mut Builder) -> Runner {
        let Task { pid, tid } = task;
        let comm = comm_of(pid, tid, machine, builder);
        let mut thread = ThreadId::default();
        if builder.profile.detail.thread_ids || builder.profile.threads.is_empty() {
            let process = self.process(pid, machine, builder);
            thread = builder.add_thread(Thread { pid, tid, comm: builder.profile.comm(comm).to_owned(), process });
        }
        *self.threads.entry(task).or_insert(Runner { thread, comm })
    }

    pub fn process(&mut self, pid: i32, machine: &mut Machine, builder: &mut Builder) -> ProcessId {
        let add = || builder.add_process(Process { pid, name: machine.process_name(pid) });
        *self.processes.entry(pid).or_insert_with(add)
    }

    /// For a live profile's successor: forgets the tasks that are gone, and gives the others new ids.
    pub fn renumber(&mut self, machine: &Machine, mut renumber: impl FnMut(ThreadId) -> (ThreadId, ProcessId)) {
        self.threads.retain(|task, _| machine.knows_thread(task.tid));
        self.processes.clear();
        for (task, runner) in &mut self.threads {
            let (thread, process) = renumber(runner.thread);
            runner.thread = thread;
            self.processes.insert(task.pid, process);
        }
    }
}

fn comm_of(pid: i32, tid: i32, machine: &mut Machine, builder: &mut Builder) -> CommId {
    let name = machine.thread_name(pid, tid);
    builder.intern_comm(machine.name(name))
}
