//! A debuggable app, which `run-as` lets us become.

use std::time::SystemTime;

use dp_args::Selection;
use dp_args::protocol::{TRACEFS_SUFFIX, staged_path};
use dp_events::android::{output_of, succeeds};
use dp_events::system::own_path;
use dp_events::trace_buffer::TRACEPOINTS;
use dp_events::tracefs::Tracefs;
use dp_events::{Targets, procfs, resolve};

const COPY_PREFIX: &str = "droidperf-";

/// What an app needs from shell to measure itself. It is removed again when this is dropped.
pub struct App {
    run_as: Vec<String>,
    /// An app may not execute files in /data/local/tmp, so this is a copy of ourselves in its folder.
    copy: String,
    /// Nor may it read tracefs, so this folder has the descriptions of the tracepoints.
    tracefs: Option<String>,
}

/// Returns the folder.
fn copy_tracepoints(selection: &Selection) -> Option<String> {
    let tracefs = Tracefs::find().ok()?;
    let resolved = resolve(&selection.events, &Targets::find(selection).ok()?);
    let mut tracepoints: Vec<_> = resolved.into_iter().flat_map(|it| it.specs).filter_map(|it| it.tracepoint).collect();
    tracepoints.extend(TRACEPOINTS.map(|(system, name)| (system.to_owned(), name.to_owned())));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let folder = staged_path(now.as_nanos() as u64, TRACEFS_SUFFIX);
    tracefs.copy_to(folder.as_ref(), &tracepoints);
    Some(folder)
}

impl App {
    /// `None` unless the app is debuggable.
    pub fn enter(package: &str, selection: Option<&Selection>) -> Option<Self> {
        let mut run_as = vec!["run-as".to_owned(), package.to_owned()];
        if let Some(user) = output_of(&["am", "get-current-user"]).filter(|user| user != "0") {
            run_as.extend(["--user".to_owned(), user]);
        }
        let mut app = Self { run_as, copy: format!("./{COPY_PREFIX}{}", std::process::id()), tracefs: None };
        if !succeeds(&app.line(&["cp", &own_path(), &app.copy])) {
            return None;
        }
        app.remove_stale_copies();
        app.tracefs = selection.and_then(copy_tracepoints);
        Some(app)
    }

    fn line<'a>(&'a self, words: &[&'a str]) -> Vec<&'a str> {
        self.run_as.iter().map(String::as_str).chain(words.iter().copied()).collect()
    }

    /// A run that was killed could not remove its own.
    fn remove_stale_copies(&self) {
        for name in output_of(&self.line(&["ls"])).unwrap_or_default().lines() {
            let owner = name.strip_prefix(COPY_PREFIX).and_then(|pid| pid.parse().ok());
            if owner.is_some_and(|pid| procfs::start_time(pid).is_none()) {
                succeeds(&self.line(&["rm", "-f", name]));
            }
        }
    }

    /// The words that run the copy as the app.
    pub fn own_copy(&self) -> Vec<String> {
        let mut words = self.run_as.clone();
        words.push(self.copy.clone());
        words.extend(self.tracefs.iter().map(|folder| format!("--tracefs={folder}")));
        words
    }
}

impl Drop for App {
    fn drop(&mut self) {
        succeeds(&self.line(&["rm", "-f", &self.copy]));
        if let Some(folder) = &self.tracefs {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}
