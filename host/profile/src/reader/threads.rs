//! Gives each thread, under each of its names, an id.

use dp_symbols::{Machine, NameId};
use rustc_hash::FxHashMap;

use crate::thread::{Thread, ThreadId};

const RECENT_THREADS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Task {
    pid: i32,
    tid: i32,
}

/// The ids that have been given out.
#[derive(Debug)]
pub(crate) struct ThreadIds {
    /// Without it, all threads of one name share an id.
    tells_tasks_apart: bool,
    ids: FxHashMap<(Task, NameId), ThreadId>,
    /// The tasks of recent samples, each at its tid's remainder.
    recent: [Option<(Task, ThreadId)>; RECENT_THREADS],
}

impl ThreadIds {
    pub fn new(tells_tasks_apart: bool) -> Self {
        Self { tells_tasks_apart, ids: FxHashMap::default(), recent: [None; RECENT_THREADS] }
    }

    /// For when a record may have renamed a thread, or given its tid to another.
    pub fn forget_recent(&mut self) {
        self.recent = [None; RECENT_THREADS];
    }

    /// The thread under its present name. A new one is added to `threads`.
    #[inline]
    pub fn of(&mut self, pid: i32, tid: i32, machine: &mut Machine, threads: &mut Vec<Thread>) -> ThreadId {
        let task = Task { pid, tid };
        let slot = tid as usize % RECENT_THREADS;
        if let Some((recent, id)) = self.recent[slot]
            && recent == task
        {
            return id;
        }
        let id = self.look_up(task, machine, threads);
        self.recent[slot] = Some((task, id));
        id
    }

    fn look_up(&mut self, task: Task, machine: &mut Machine, threads: &mut Vec<Thread>) -> ThreadId {
        let name = machine.thread_name(task.pid, task.tid);
        let task = if self.tells_tasks_apart { task } else { Task { pid: 0, tid: 0 } };
        *self.ids.entry((task, name)).or_insert_with(|| {
            let comm = machine.name(name).to_owned();
            threads.push(Thread { pid: task.pid, tid: task.tid, comm, comm_number: name.0 });
            ThreadId(threads.len() as u32 - 1)
        })
    }
}
