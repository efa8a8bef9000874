//! Narrowing the report to one thread, library or subtree, and back.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use crossterm::event::KeyCode;
use dp_analysis::{Criteria, Filter, Group, Key, Selection};
use dp_profile::{Function, Profile, ThreadId};

use super::report::{NO_FUNCTION, NO_STACKS, Report};

/// Some threads that another view leads to.
#[derive(Clone, Debug)]
pub struct Focus {
    pub threads: Vec<ThreadId>,
    /// `None` keeps the times that are selected.
    pub times: Option<Vec<Range<u64>>>,
}

/// Changes a filter, and knows the one from the command line that zooming out returns to.
#[derive(Default)]
pub struct Zoom {
    pub outermost: Criteria,
    /// The times are those of a [`Focus`], and go with it.
    has_chosen_times: bool,
}

impl Zoom {
    pub fn new(selection: &Selection<'_>) -> Self {
        Self { outermost: selection.criteria().clone(), has_chosen_times: false }
    }

    pub fn go_to(&mut self, focus: Focus, selection: &mut Selection<'_>) -> Result<()> {
        let mut criteria = selection.criteria().clone();
        if let Some(times) = focus.times {
            criteria = Criteria { time: Some(times.into_iter().collect()), ..Criteria::default() };
        }
        let mut tids = Vec::from_iter(focus.threads.iter().map(|&thread| selection.thread(thread).tid));
        tids.sort_unstable();
        tids.dedup();
        criteria.filter.tids = tids;
        let focused = selection.with(criteria)?;
        ensure!(
            focused.all_weights().next().is_some(),
            "that thread is not recorded; name it with -p, or record with -a"
        );
        self.has_chosen_times |= focused.criteria().time != selection.criteria().time;
        *selection = focused;
        Ok(())
    }

    /// Returns whether the key zooms.
    pub fn press(&mut self, key: KeyCode, report: &mut Report, selection: &mut Selection<'_>) -> Result<bool> {
        let mut criteria = selection.criteria().clone();
        let filter = &mut criteria.filter;
        match key {
            KeyCode::Char('t') => self.toggle_thread(filter, report.threads(), selection, &report.query.keys),
            KeyCode::Char('d') => {
                self.toggle_library(filter, report.function_of_library().map(|id| selection.function(id)))
            }
            KeyCode::Char('z') => {
                ensure!(report.table.has_stacks, NO_STACKS);
                let function = Some(report.function().context(NO_FUNCTION)?);
                report.query.root = if report.query.root == function { None } else { function };
                report.search.clear();
                report.sum(selection);
            }
            KeyCode::Esc | KeyCode::Left => {
                *filter = self.outermost.filter.clone();
                if std::mem::take(&mut self.has_chosen_times) {
                    criteria = self.outermost.clone();
                }
                report.query.root = None;
                report.search.clear();
                report.sum(selection);
            }
            _ => return Ok(false),
        }
        if criteria != *selection.criteria() {
            *selection = selection.with(criteria)?;
        }
        Ok(true)
    }

    pub fn is_in_thread(&self, filter: &Filter) -> bool {
        filter.comms != self.outermost.filter.comms
            || filter.pids != self.outermost.filter.pids
            || filter.tids != self.outermost.filter.tids
    }

    pub fn is_in_library(&self, filter: &Filter) -> bool {
        filter.dsos != self.outermost.filter.dsos
    }

    /// Into what the sort keys make of the group's threads, or out again.
    fn toggle_thread(&self, filter: &mut Filter, group: Option<Group>, profile: &Profile, keys: &[Key]) {
        match group {
            _ if self.is_in_thread(filter) => {
                *filter = Filter { dsos: filter.dsos.clone(), ..self.outermost.filter.clone() }
            }
            Some(group) if keys.contains(&Key::Tid) => filter.tids = vec![profile.thread(group.thread).tid],
            Some(group) if keys.contains(&Key::Pid) => filter.pids = vec![profile.thread(group.thread).pid],
            Some(group) => filter.comms = vec![profile.comm(group.comm).to_owned()],
            None => {}
        }
    }

    fn toggle_library(&self, filter: &mut Filter, function: Option<&Function>) {
        if self.is_in_library(filter) {
            filter.dsos = self.outermost.filter.dsos.clone();
        } else if let Some(function) = function {
            filter.dsos = vec![function.dso.to_string()];
        }
    }
}
