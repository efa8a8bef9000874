//! A selection, worked out for the samples of one profile.

use super::selection::{Selection, Windows};
use crate::context::{Contexts, State};
use crate::functions::{Function, FunctionId};
use crate::origin::Origin;
use crate::tally::{Moment, Tally};
use crate::thread::{Thread, ThreadId};
use crate::weight::Weight;

/// Which threads, functions and times pass, and what each origin weighs within those times.
#[derive(Debug)]
pub(crate) struct Selected {
    pub selection: Selection,
    pub windows: Windows,
    /// By the origin's number. `None` where every time is selected.
    pub weights: Option<Vec<Weight>>,
    threads: Vec<bool>,
    functions: Vec<bool>,
}

impl Selected {
    pub fn new(selection: Selection, windows: Windows) -> Self {
        Self { selection, windows, weights: None, threads: Vec::new(), functions: Vec::new() }
    }

    /// Judges the threads and functions that are new since the last call.
    pub fn catch_up(&mut self, threads: &[Thread], functions: &[Function]) {
        let filter = &self.selection.filter;
        self.threads.extend(threads[self.threads.len()..].iter().map(|thread| filter.allows_thread(thread)));
        self.functions.extend(functions[self.functions.len()..].iter().map(|it| filter.allows_function(it)));
    }

    /// For when an id has gone to another thread.
    pub fn judge_again(&mut self, id: ThreadId, thread: &Thread) {
        if let Some(passes) = self.threads.get_mut(id.0 as usize) {
            *passes = self.selection.filter.allows_thread(thread);
        }
    }

    /// Sums each origin's samples within the windows.
    pub fn weigh(&mut self, tally: &Tally, threads: &[Thread], wall_event: Option<usize>) {
        let mut weights = vec![Weight::default(); tally.origin_count()];
        for (number, moment) in tally.moments() {
            let mut parts = self.parts_of(moment, threads, wall_event).peekable();
            if parts.peek().is_some() {
                weights[number] += Weight { period: parts.map(|part| part.period).sum(), samples: 1 };
            }
        }
        self.weights = Some(weights);
    }

    /// What the windows hold of a sample. One of wall-clock time lasts for its period, so they may cut it up.
    #[inline]
    pub fn parts_of<'a>(
        &'a self,
        moment: Moment<'a>,
        threads: &[Thread],
        wall_event: Option<usize>,
    ) -> impl Iterator<Item = Moment<'a>> + use<'a> {
        let lasts = wall_event == Some(moment.origin.event.into()) && moment.period != 0;
        let end = moment.time.saturating_add(if lasts { moment.period } else { 1 });
        let windows = self.windows.of(&threads[moment.origin.thread.0 as usize]);
        windows.within(moment.time..end).map(move |part| match lasts {
            true => Moment { time: part.start, period: part.end - part.start, ..moment },
            false => moment,
        })
    }

    #[inline]
    pub fn has_state_and_cpu_of(&self, origin: &Origin, contexts: &Contexts) -> bool {
        let is_wanted = |state: State| self.selection.states.contains(&state);
        let cpus = &self.selection.cpus;
        (self.selection.states.is_empty() || contexts.get(origin.context).state.is_some_and(is_wanted))
            && (cpus.is_empty() || origin.cpu.is_some_and(|cpu| cpus.contains(&cpu.into())))
    }

    #[inline]
    pub fn has_thread_of(&self, origin: &Origin) -> bool {
        self.threads[origin.thread.0 as usize]
    }

    #[inline]
    pub fn has_function(&self, function: FunctionId) -> bool {
        self.functions[function.0 as usize]
    }
}
