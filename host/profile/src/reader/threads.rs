//! Gives each thread, under each of its names, an id.

use dp_symbols::{Machine, NameId};
use rustc_hash::FxHashMap;

use crate::profile::Profile;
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
    arrivals: u64,
    /// The tasks of recent samples, each at its tid's remainder.
    recent: [Option<(Task, ThreadId)>; RECENT_THREADS],
}

impl ThreadIds {
    pub fn new(tells_tasks_apart: bool) -> Self {
        Self { tells_tasks_apart, ids: FxHashMap::default(), arrivals: 0, recent: [None; RECENT_THREADS] }
    }

    /// For when a record may have renamed a thread, or given its tid to another.
    pub fn forget_recent(&mut self) {
        self.recent = [None; RECENT_THREADS];
    }

    /// Gives the profile back the ids of the threads that are gone, but for those in use. `is_used` is by id.
    pub fn release_all_but(&mut self, is_used: &[bool], machine: &Machine, profile: &mut Profile) {
        self.forget_recent();
        for (_, id) in self.ids.extract_if(|(task, _), id| !is_used[id.0 as usize] && !machine.knows_thread(task.tid)) {
            profile.release_thread(id);
        }
    }

    /// The thread under its present name. A new one is added to the profile.
    #[inline]
    pub fn of(&mut self, pid: i32, tid: i32, machine: &mut Machine, profile: &mut Profile) -> ThreadId {
        let task = Task { pid, tid };
        let slot = tid as usize % RECENT_THREADS;
        if let Some((recent, id)) = self.recent[slot]
            && recent == task
        {
            return id;
        }
        let id = self.look_up(task, machine, profile);
        self.recent[slot] = Some((task, id));
        id
    }

    fn look_up(&mut self, task: Task, machine: &mut Machine, profile: &mut Profile) -> ThreadId {
        let name = machine.thread_name(task.pid, task.tid);
        let task = if self.tells_tasks_apart { task } else { Task { pid: 0, tid: 0 } };
        *self.ids.entry((task, name)).or_insert_with(|| {
            let comm = machine.name(name).to_owned();
            self.arrivals += 1;
            profile.add_thread(Thread {
                pid: task.pid,
                tid: task.tid,
                comm,
                comm_number: name.0,
                arrival: self.arrivals,
            })
        })
    }
}
