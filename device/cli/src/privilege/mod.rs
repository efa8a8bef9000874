//! Finds the least privilege that can do a job on Android, and runs the job with it.

mod app;
mod harden;
mod simpleperf;
mod supervisor;

use std::process::{Command as Process, Stdio};

use app::App;
use dp_args::protocol::Message;
use dp_args::shell::shell_line;
use dp_args::{Command, Recorder, note};
use dp_events::android::{is_android, output_of};
use dp_events::system::is_root;
use dp_events::{Error, Result, pass_to_children};
use harden::Unhardened;
use supervisor::{Signalling, Supervisor};

use crate::context::{Context, keep_old};
use crate::job::{Job, parse};
use crate::output::conclude;

/// As whom this binary is run again.
enum Route {
    Plain,
    /// AOSP's `su 0 WORDS`.
    SuUser,
    /// `su -c LINE`, as root managers have it.
    SuLine,
    App(App),
}

impl Route {
    fn process(&self, flags: &[String], words: &[String]) -> Process {
        let own = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        let with = |start: Vec<String>| [&start, flags, words].concat();
        let line = match self {
            Self::Plain => with(vec![own]),
            Self::SuUser => with(vec!["su".into(), "0".into(), own]),
            Self::SuLine => vec!["su".into(), "-c".into(), format!("exec {}", shell_line(&with(vec![own])))],
            Self::App(app) => with(app.own_copy()),
        };
        let mut process = Process::new(&line[0]);
        process.args(&line[1..]);
        process
    }

    fn allows(&self, words: &[String]) -> bool {
        let mut check = self.process(&["--check".into()], words);
        let status = check.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    }

    fn root() -> Option<Self> {
        let gives_root = |words: &[&str]| output_of(words).is_some_and(|id| id == "0");
        let by_line = || gives_root(&["su", "-c", "id -u"]).then_some(Self::SuLine);
        gives_root(&["su", "0", "id", "-u"]).then_some(Self::SuUser).or_else(by_line)
    }
}

/// Runs a job for the host, which reads a heartbeat and the exit status from stderr.
pub fn serve_host(session: &str, words: &[String]) -> u8 {
    let status = conclude(parse(words).and_then(|job| job.map_or(Ok(0), |job| run(&job, words, Some(session)))));
    supervisor::tell(session, Message::Status(status.into()));
    status
}

/// Only the host, whose `session` this is, goes as far as `su` by itself.
pub fn run(job: &Job, words: &[String], session: Option<&str>) -> Result<u8> {
    let recorder = match job.command() {
        Some(Command::Record(flags, _)) => flags.recorder,
        _ => None,
    };
    let may_need_more = is_android() && !is_root();
    if session.is_none() && !may_need_more && recorder != Some(Recorder::Simpleperf) {
        return job.run(words, Context::default());
    }
    let mut supervisor = Supervisor::start(session)?;
    if recorder == Some(Recorder::Simpleperf) {
        let needs_root = may_need_more && job.app().is_none() && !Route::Plain.allows(words);
        return simpleperf::run(
            job,
            needs_root.then(|| session.and_then(|_| Route::root())).flatten(),
            &mut supervisor,
        );
    }
    let (mut route, mut unhardened) = (Route::Plain, may_need_more.then(Unhardened::join).flatten());
    if may_need_more && !route.allows(words) {
        unhardened = job.command().and_then(Command::selection).and_then(|_| Unhardened::arrange()).or(unhardened);
        if unhardened.is_none() || !route.allows(words) {
            match escalate(job, words, session.is_some()) {
                Some(found) => route = found,
                None if recorder.is_none() && app::needs_simpleperf(job)? => {
                    note!("note: only the system's simpleperf may record a profileable app, so that is what runs");
                    return simpleperf::run(job, None, &mut supervisor);
                }
                None => {}
            }
        }
    }
    let status = match route {
        Route::Plain if session.is_none() => job.run(words, Context::default()),
        route => run_again(job, words, &route, &mut supervisor),
    };
    drop(unhardened);
    status
}

fn escalate(job: &Job, words: &[String], may_use_su: bool) -> Option<Route> {
    let as_app = job.app().and_then(App::enter).map(Route::App).filter(|route| route.allows(words));
    let route = as_app.or_else(|| may_use_su.then(Route::root).flatten())?;
    if job.command().is_some() {
        let way = match route {
            Route::App(_) => "as the app, through run-as",
            Route::SuUser => "as root, through `su 0`",
            _ => "as root, through `su -c`",
        };
        note!("note: shell may not do this, so it runs {way}");
    }
    Some(route)
}

fn run_again(job: &Job, words: &[String], route: &Route, supervisor: &mut Supervisor) -> Result<u8> {
    let (mut flags, mut output) = (vec!["--supervised".to_owned()], None);
    if let (Route::App(_), Some(path)) = (route, job.output()) {
        if matches!(job.command(), Some(Command::Record(..))) {
            keep_old(path)?;
        }
        let file = output.insert(Context::default().create_output(path, 0o600)?);
        let number = pass_to_children(file).map_err(|error| Error::cannot("pass the output to the app", error))?;
        flags.push(format!("--out-fd={number}"));
    }
    supervisor.run(route.process(&flags, words), Signalling::ByInput)
}
