//! Finds the least privilege that can do a job on Android, and runs the job with it.

mod app;
mod harden;
mod route;
mod supervisor;

use std::fs::File;
use std::os::fd::OwnedFd;

use app::App;
use dp_args::protocol::Message;
use dp_args::{Command, Frequency, Recorder, RingSize, note};
use dp_events::android::{AppType, app_type, is_android, root_remedy};
use dp_events::system::{is_root, kernel_setting, page_size, restore_kptr_restrict};
use dp_events::trace_buffer::{Relay, restore_after_kill};
use dp_events::{Error, Result, fail, pass_to_children};
use harden::{Limit, Unhardened, is_hardened};
use route::Route;
use supervisor::Supervisor;

use crate::context::Context;
use crate::job::{Job, parse};
use crate::output::conclude;
use crate::output_file::{Claim, receive_snapshots};
use crate::{leftovers, simpleperf};

/// What the rings of one CPU take at most, unless `-m` asks for more.
const USUAL_RING_BYTES: u64 = 16 << 20;

/// Runs a job for the host, which reads a heartbeat and the exit status from stderr.
pub fn serve_host(session: &str, words: &[String]) -> u8 {
    let status = conclude(parse(words).and_then(|job| job.map_or(Ok(0), |job| run(&job, words, Some(session)))));
    supervisor::tell(session, Message::Status(status.into()));
    status
}

/// Only the host, whose `session` this is, goes as far as `su` by itself.
pub fn run(job: &Job, words: &[String], session: Option<&str>) -> Result<u8> {
    let supervisor = Supervisor::start(session)?;
    if job.command().is_some() {
        restore_kptr_restrict();
        restore_after_kill();
    }
    let mut words = words.to_vec();
    let mut route = Route::Plain;
    // These restore the properties when the job is done.
    let mut _unhardened = [None, None];
    if is_android() {
        if let Some(command) = job.command() {
            leftovers::tidy(!matches!(command, Command::Stat(flags, _) if !flags.is_text()));
            _unhardened[0] = Unhardened::join();
            if !is_root() && !matches!(command, Command::Probe(_)) {
                _unhardened[1] = Unhardened::arrange(&limits(command));
            }
        }
        if !is_root() && !needs_no_trial(job) && !route.allows(&words) {
            if let Some(better) = escalate(job, &words, session.is_some()) {
                route = better;
            } else if needs_simpleperf(job)? {
                note!("note: only the system's simpleperf may record a profileable app, so that is what runs");
                words.splice(1..1, ["--recorder".to_owned(), "simpleperf".to_owned()]);
                return run_again(job, &words, &route, supervisor);
            }
        }
    }
    match route {
        Route::Plain if session.is_none() => job.run(&words, Context::default()),
        route => run_again(job, &words, &route, supervisor),
    }
}

/// Shell may count the usual events of its own workload, and a trial would double the time of a short one.
fn needs_no_trial(job: &Job) -> bool {
    let Some(Command::Stat(_, selection)) = job.command() else { return false };
    selection.flags == ["--"] && !selection.workload.is_empty() && !is_hardened()
}

/// What a command that samples needs of the kernel's limits.
fn limits(command: &Command) -> Vec<Limit> {
    let (frequency, ring_size) = match command {
        Command::Record(flags, _) => (flags.freq, flags.mmap_pages),
        Command::Top(flags, _) => (flags.freq, None),
        _ => return Vec::new(),
    };
    let hertz = if let Some(Frequency::Hertz(hertz)) = frequency { hertz } else { Frequency::DEFAULT_HERTZ };
    let mut limits = vec![Limit { setting: "perf_event_max_sample_rate", least: hertz.min(i32::MAX as u64) }];
    // At -1, locked memory is not limited.
    if kernel_setting("perf_event_paranoid") != Some(-1) {
        let asked = match ring_size {
            Some(RingSize::Pages(pages)) => pages * page_size() as u64,
            Some(RingSize::Bytes(bytes)) => bytes,
            None => 0,
        };
        let bytes = asked.next_power_of_two() + USUAL_RING_BYTES;
        limits.push(Limit { setting: "perf_event_mlock_kb", least: bytes >> 10 });
    }
    limits
}

fn escalate(job: &Job, words: &[String], may_use_su: bool) -> Option<Route> {
    let mut route = None;
    // simpleperf enters an app by itself.
    if let Some(package) = job.app()
        && job.recorder() != Some(Recorder::Simpleperf)
    {
        let app = App::enter(package, job.command().and_then(Command::selection));
        route = app.map(Route::App).filter(|route| route.allows(words));
    }
    if route.is_none() && may_use_su {
        route = Route::root();
    }
    if let (Some(route), Some(_)) = (&route, job.command()) {
        note!("note: shell may not do this, so it runs {}", route.description());
    }
    route
}

/// For a job that neither `run-as` nor root can do. Fails if it is an app's, and nothing else can.
fn needs_simpleperf(job: &Job) -> Result<bool> {
    let (Some(package), Some(command)) = (job.app(), job.command()) else { return Ok(false) };
    let is_record = matches!(command, Command::Record(..));
    match app_type(package) {
        AppType::Profileable | AppType::Unknown if is_record && simpleperf::is_present() => match job.recorder() {
            Some(Recorder::Droidperf) => {
                fail!(Denied, "{package} is not debuggable, so only simpleperf may record it; leave out --recorder")
            }
            recorder => Ok(recorder.is_none()),
        },
        AppType::Profileable => {
            fail!(Denied, "{package} is profileable but not debuggable, which allows only `record`")
        }
        AppType::Debuggable => Ok(false),
        AppType::Closed | AppType::Unknown => fail!(
            Denied,
            "{package} is not installed, or neither debuggable nor profileable; add <profileable \
             android:shell=\"true\"/> to its manifest, or {}",
            root_remedy()
        ),
    }
}

fn run_again(job: &Job, words: &[String], route: &Route, supervisor: Supervisor) -> Result<u8> {
    let flags = vec!["--supervised".to_owned()];
    let status = match (route, job.app()) {
        (Route::App(_), Some(app)) if job.command().is_some() => {
            let (relay, descriptors) =
                Relay::new(app).map_err(|error| Error::cannot("make pipes for the app", error))?;
            let flags = [flags, vec![format!("--trace-fds={descriptors}")]].concat();
            relay.serve_during(|| supervise(job, words, flags, route, supervisor))
        }
        _ => supervise(job, words, flags, route, supervisor),
    };
    if job.command().is_some() {
        restore_after_kill();
    }
    status
}

/// `flags` are those that come before the user's `words`.
fn supervise(job: &Job, words: &[String], mut flags: Vec<String>, route: &Route, supervisor: Supervisor) -> Result<u8> {
    let mut output = None;
    if let (Route::App(_), Some(path)) = (route, job.output()) {
        let file = output.insert(match job.command() {
            Some(Command::Stat(stat, _)) if stat.append => Context::default().open_output_at_end(path)?,
            Some(Command::Stat(..)) => Context::default().create_output(path, 0o600)?,
            _ => Claim::take(path)?.into_file()?,
        });
        let number = pass_to_children(file).map_err(|error| Error::cannot("pass the output to the app", error))?;
        flags.push(format!("--out-fd={number}"));
        if matches!(job.command(), Some(Command::Record(record, _)) if record.makes_snapshots()) {
            return run_with_snapshots(path, flags, |flags| supervisor.run(route.command(flags, words)));
        }
    }
    supervisor.run(route.command(&flags, words))
}

/// Stores the snapshots of an app's recording, which the app itself may not.
fn run_with_snapshots(path: &str, mut flags: Vec<String>, run: impl FnOnce(&[String]) -> Result<u8>) -> Result<u8> {
    let cannot = |error| Error::cannot("take snapshots from the app", error);
    let (from_app, to_us) = std::io::pipe().map_err(cannot)?;
    let to_us = File::from(OwnedFd::from(to_us));
    flags.push(format!("--snapshot-fd={}", pass_to_children(&to_us).map_err(cannot)?));
    std::thread::scope(|scope| {
        scope.spawn(|| receive_snapshots(from_app, path).unwrap_or_else(|error| note!("warning: {error}")));
        let status = run(&flags);
        drop(to_us);
        status
    })
}
