//! Selection by name and id: of threads, libraries and functions.

use dp_symbols::pattern::glob_matches;

use crate::functions::{Function, FunctionKind};
use crate::thread::Thread;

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
    pub(crate) fn allows_thread(&self, thread: &Thread) -> bool {
        allows(&self.comms, |comm| *comm == thread.comm || glob_matches(comm, &thread.comm))
            && allows(&self.pids, |&pid| pid == thread.pid)
            && allows(&self.tids, |&tid| tid == thread.tid)
    }

    pub fn allows_dso(&self, dso: &str) -> bool {
        allows(&self.dsos, |pattern| Function::dso_matches(dso, pattern))
    }

    pub(crate) fn allows_function(&self, function: &Function) -> bool {
        !(self.hides_unnamed && function.kind == FunctionKind::Unnamed)
            && self.allows_dso(&function.dso)
            && allows(&self.symbols, |pattern| function.is_called(pattern))
    }

    pub(crate) fn names_code(&self) -> bool {
        !self.dsos.is_empty() || !self.symbols.is_empty() || self.hides_unnamed
    }
}
