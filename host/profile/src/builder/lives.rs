//! Gives each life of a thread or process an id, and keeps its name up to date.

use dp_perfdata::Record;
use dp_schedule::{CommId, Runner, ThreadId};

use super::Builder;
use crate::model::{Process, ProcessId, Thread};

impl Builder {
    /// Takes in a record that may begin a life or change a name. The machine has taken it in already.
    pub(crate) fn follow_lives(&mut self, record: &Record<'_>) {
        match record {
            Record::Fork(task) if !task.is_synthetic => {
                self.live_threads.remove(&(task.pid, task.tid));
                if task.pid == task.tid {
                    self.live_processes.remove(&task.pid);
                }
            }
            Record::Comm(comm) | Record::ProcessName(comm) => {
                self.rename_thread(comm.pid, comm.tid);
                self.rename_process(comm.pid);
            }
            // A process that has no other name is called after its program.
            Record::Mmap(map) => self.rename_process(map.pid),
            _ => {}
        }
    }

    fn rename_thread(&mut self, pid: i32, tid: i32) {
        if let Some(&Runner { thread, .. }) = self.live_threads.get(&(pid, tid)) {
            let comm = self.comm_of(pid, tid);
            self.live_threads.insert((pid, tid), Runner { thread, comm });
            self.profile.threads[thread.0 as usize].comm = self.profile.comm(comm).to_owned();
        }
    }

    fn rename_process(&mut self, pid: i32) {
        if let Some(process) = self.live_processes.get(&pid) {
            self.profile.processes[process.0 as usize].name = self.machine.process_name(pid);
        }
    }

    /// The thread under its present name. Unless the profile keeps thread ids, the first thread stands for all.
    #[inline]
    pub(crate) fn runner(&mut self, pid: i32, tid: i32) -> Runner {
        self.live_threads.get(&(pid, tid)).copied().unwrap_or_else(|| self.begin_life(pid, tid))
    }

    fn begin_life(&mut self, pid: i32, tid: i32) -> Runner {
        let comm = self.comm_of(pid, tid);
        let mut thread = ThreadId::default();
        if self.profile.detail.thread_ids || self.profile.threads.is_empty() {
            let process = self.process(pid);
            thread = self.add_thread(Thread { pid, tid, comm: self.profile.comm(comm).to_owned(), process });
        }
        *self.live_threads.entry((pid, tid)).or_insert(Runner { thread, comm })
    }

    pub(crate) fn process(&mut self, pid: i32) -> ProcessId {
        *self.live_processes.entry(pid).or_insert_with(|| {
            self.profile.processes.push(Process { pid, name: self.machine.process_name(pid) });
            ProcessId(self.profile.processes.len() as u32 - 1)
        })
    }

    fn comm_of(&mut self, pid: i32, tid: i32) -> CommId {
        let name = self.machine.thread_name(pid, tid);
        self.intern_comm(self.machine.name(name).to_owned())
    }

    /// For a live profile's successor: forgets the tasks that are gone, and gives the others new ids.
    pub(crate) fn renumber_lives(&mut self, mut renumber: impl FnMut(ThreadId, &mut Self) -> ThreadId) {
        self.live_processes.clear();
        for ((pid, tid), runner) in std::mem::take(&mut self.live_threads) {
            if self.machine.knows_thread(tid) {
                let thread = renumber(runner.thread, self);
                self.live_threads.insert((pid, tid), Runner { thread, ..runner });
                self.live_processes.insert(pid, self.profile.thread(thread).process);
            }
        }
    }
}
