//! Selection by name and id: of threads, libraries and functions.

use dp_profile::{Function, FunctionId, FunctionKind, Origin, Profile, Thread};
use dp_symbols::pattern::glob_matches;

/// The threads and code to show; an empty list allows all. Percentages stay relative to the whole event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub comms: Vec<String>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub dsos: Vec<String>,
    pub symbols: Vec<String>,
    pub hides_unnamed: bool,
}

fn allows<T>(list: &[T], matches: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Filter {
    fn allows_comm(&self, name: &str) -> bool {
        allows(&self.comms, |comm| comm.trim() == name.trim() || glob_matches(comm, name))
    }

    fn allows_ids(&self, thread: &Thread) -> bool {
        allows(&self.pids, |&pid| pid == thread.pid) && allows(&self.tids, |&tid| tid == thread.tid)
    }

    /// By its last name.
    pub(crate) fn allows_thread(&self, thread: &Thread) -> bool {
        self.allows_comm(&thread.comm) && self.allows_ids(thread)
    }

    pub fn allows_dso(&self, dso: &str) -> bool {
        allows(&self.dsos, |pattern| Function::dso_matches(dso, pattern))
    }

    fn allows_function(&self, function: &Function) -> bool {
        !(self.hides_unnamed && function.kind == FunctionKind::Unnamed)
            && self.allows_dso(&function.dso)
            && allows(&self.symbols, |pattern| function.is_called(pattern))
    }
}

/// A filter's verdict on each thread, name and function of one profile.
#[derive(Debug, Default)]
pub struct Sieve {
    threads: Vec<bool>,
    comms: Vec<bool>,
    functions: Vec<bool>,
    allows_all_code: bool,
}

impl Sieve {
    /// Judges what is new since the last call, for a profile that is still being built.
    pub fn catch_up(&mut self, profile: &Profile, filter: &Filter) {
        self.threads.extend(profile.threads[self.threads.len()..].iter().map(|it| filter.allows_ids(it)));
        self.comms.extend(profile.comms().skip(self.comms.len()).map(|it| filter.allows_comm(it)));
        self.functions.extend(profile.functions()[self.functions.len()..].iter().map(|it| filter.allows_function(it)));
        self.allows_all_code = filter.dsos.is_empty() && filter.symbols.is_empty() && !filter.hides_unnamed;
    }

    #[inline]
    pub fn has_thread_of(&self, origin: &Origin) -> bool {
        self.threads[origin.thread.0 as usize] && self.comms[origin.comm.0 as usize]
    }

    #[inline]
    pub fn has_function(&self, function: FunctionId) -> bool {
        self.functions[function.0 as usize]
    }

    /// Whether its thread passes, and its sampled function or the Java method which that ran.
    #[inline]
    pub fn passes(&self, profile: &Profile, origin: &Origin) -> bool {
        let has_code = || {
            [profile.leaf(origin.stack), profile.running_frame(origin.stack)]
                .iter()
                .any(|it| self.has_function(it.function))
        };
        self.has_thread_of(origin) && (self.allows_all_code || has_code())
    }
}
