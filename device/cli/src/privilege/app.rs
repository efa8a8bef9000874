//! Apps: `run-as` enters a debuggable one, and only simpleperf may record a profileable one.

use std::process::{Command as Process, Stdio};

use dp_args::Command;
use dp_events::android::{output_of, root_remedy};
use dp_events::{Result, fail};

use crate::job::Job;

/// An app may not execute files in /data/local/tmp, so this is a copy of ourselves in its folder.
pub struct App {
    run_as: Vec<String>,
    copy: String,
}

impl App {
    /// `None` unless the app is debuggable.
    pub fn enter(package: &str) -> Option<Self> {
        let mut run_as = vec!["run-as".to_owned(), package.to_owned()];
        if let Some(user) = output_of(&["am", "get-current-user"]).filter(|user| user != "0") {
            run_as.extend(["--user".to_owned(), user]);
        }
        let app = Self { run_as, copy: format!("./droidperf-{}", std::process::id()) };
        app.succeeds(&["cp", std::env::current_exe().ok()?.to_str()?, &app.copy]).then_some(app)
    }

    fn succeeds(&self, words: &[&str]) -> bool {
        let mut process = Process::new(&self.run_as[0]);
        process.args(&self.run_as[1..]).args(words).stdin(Stdio::null()).output().is_ok_and(|it| it.status.success())
    }

    /// The words that run the copy as the app.
    pub fn own_copy(&self) -> Vec<String> {
        [&self.run_as[..], std::slice::from_ref(&self.copy)].concat()
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.succeeds(&["rm", "-f", &self.copy]);
    }
}

/// For a job that neither `run-as` nor root can do. Fails if it is an app's, and nothing else can.
pub fn needs_simpleperf(job: &Job) -> Result<bool> {
    let Some(package) = job.app().filter(|_| job.command().is_some()) else { return Ok(false) };
    let is_record = matches!(job.command(), Some(Command::Record(..)));
    match output_of(&["simpleperf_app_runner", package, "--show-app-type"]).as_deref() {
        Some("debuggable") => Ok(false),
        // Before Android 12 nothing tells, so simpleperf gets its try.
        Some("profileable") | None if is_record && super::simpleperf::is_present() => Ok(true),
        Some("profileable") => fail!(Denied, "{package} is profileable but not debuggable, which allows only `record`"),
        _ => fail!(
            Denied,
            "{package} is not installed, or neither debuggable nor profileable; add <profileable \
             android:shell=\"true\"/> to its manifest, or {}",
            root_remedy()
        ),
    }
}
