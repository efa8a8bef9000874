//! Narrowing the report to one thread, library or subtree, and back.

use anyhow::{Context, Result, ensure};
use crossterm::event::KeyCode;
use dp_profile::aggregate::Key;
use dp_profile::{Filter, Function, Profile, Thread};

use super::report::{NO_FUNCTION, NO_STACKS, Report};

/// Changes a filter, and knows the one from the command line that zooming out returns to.
#[derive(Default)]
pub struct Zoom {
    outermost: Filter,
}

impl Zoom {
    pub fn new(profile: &Profile) -> Self {
        Self { outermost: profile.selection().filter.clone() }
    }

    /// Returns whether the key zooms.
    pub fn press(&self, key: KeyCode, report: &mut Report, profile: &mut Profile) -> Result<bool> {
        let mut selection = profile.selection().clone();
        let filter = &mut selection.filter;
        match key {
            KeyCode::Char('t') => {
                self.toggle_thread(filter, report.thread().map(|id| profile.thread(id)), &report.query.keys);
            }
            KeyCode::Char('d') => {
                self.toggle_library(filter, report.function_of_library().map(|id| profile.function(id)))
            }
            KeyCode::Char('z') => {
                ensure!(report.table.has_stacks, NO_STACKS);
                let function = Some(report.function().context(NO_FUNCTION)?);
                report.query.root = if report.query.root == function { None } else { function };
                report.search.clear();
                report.sum(profile);
            }
            KeyCode::Esc | KeyCode::Left => {
                *filter = self.outermost.clone();
                report.query.root = None;
                report.search.clear();
                report.sum(profile);
            }
            _ => return Ok(false),
        }
        if selection != *profile.selection() {
            profile.select(&selection)?;
        }
        Ok(true)
    }

    pub fn is_in_thread(&self, filter: &Filter) -> bool {
        filter.comms != self.outermost.comms || filter.pids != self.outermost.pids || filter.tids != self.outermost.tids
    }

    pub fn is_in_library(&self, filter: &Filter) -> bool {
        filter.dsos != self.outermost.dsos
    }

    /// Into what the sort keys make of `thread`, or out again.
    fn toggle_thread(&self, filter: &mut Filter, thread: Option<&Thread>, keys: &[Key]) {
        match thread {
            _ if self.is_in_thread(filter) => *filter = Filter { dsos: filter.dsos.clone(), ..self.outermost.clone() },
            Some(thread) if keys.contains(&Key::Tid) => filter.tids = vec![thread.tid],
            Some(thread) if keys.contains(&Key::Pid) => filter.pids = vec![thread.pid],
            Some(thread) => filter.comms = vec![thread.comm.clone()],
            None => {}
        }
    }

    fn toggle_library(&self, filter: &mut Filter, function: Option<&Function>) {
        if self.is_in_library(filter) {
            filter.dsos = self.outermost.dsos.clone();
        } else if let Some(function) = function {
            filter.dsos = vec![function.dso.to_string()];
        }
    }
}
