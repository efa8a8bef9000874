//! Has the system's simpleperf make a recording.

mod options;

use std::io::{PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use dp_args::{Record, Selection};
use dp_events::android::{AppType, app_type};
use dp_events::system::{is_root, online_cpus};
use dp_events::{
    Error, Result, Signals, Spec, Wake, exit_status, fail, pass_to_children, spawn_with_signals, try_open,
};
use dp_perfdata::Attr;
use dp_perfdata::attr::{CPU_CLOCK, kind};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::context::Context;

const SIMPLEPERF: &str = "/system/bin/simpleperf";

pub fn is_present() -> bool {
    std::path::Path::new(SIMPLEPERF).exists()
}

/// Whether simpleperf, run by this user, may record an app.
pub fn check_app(flags: &Record, package: &str) -> Result<()> {
    // It would lift `security.perf_harden` by itself, but for good.
    try_open(&mut Spec::new("cpu-clock", Attr::new(kind::SOFTWARE, CPU_CLOCK)), Some(0), &online_cpus())?;
    match app_type(package) {
        _ if is_root() => Ok(()),
        AppType::Debuggable => Ok(()),
        AppType::Profileable if !flags.no_unwind => Ok(()),
        _ => fail!(Denied, "simpleperf may not record {package} in this way"),
    }
}

fn start(command: &mut Command) -> Result<Child> {
    spawn_with_signals(command.stdin(Stdio::null()))
        .map_err(|error| Error::cannot(&format!("run {}", command.get_program().display()), error))
}

/// A workload beside named tasks only sets the length, but simpleperf would record it instead of an app.
struct Timer<'a> {
    words: &'a [String],
    /// simpleperf writes to this when it begins to record.
    has_begun: Option<PipeReader>,
    process: Option<Child>,
}

impl Timer<'_> {
    fn start_if_due(&mut self) -> Result<()> {
        let Some(pipe) = &mut self.has_begun else { return Ok(()) };
        match pipe.read(&mut [0; 16]) {
            Err(_) => return Ok(()),
            Ok(0) => {}
            Ok(_) => self.process = Some(start(Command::new(&self.words[0]).args(&self.words[1..]).process_group(0))?),
        }
        self.has_begun = None;
        Ok(())
    }

    /// Its exit status, once it has ended.
    fn status(&mut self) -> Option<u8> {
        self.process.as_mut()?.try_wait().ok()?.map(exit_status)
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        if self.status().is_none()
            && let Some(process) = &self.process
        {
            let _ = kill(Pid::from_raw(-(process.id() as i32)), Signal::SIGTERM);
        }
    }
}

/// Waits for simpleperf, and stops it once: at a signal, or at the timer's end.
fn accompany(mut simpleperf: Child, mut timer: Timer<'_>, signals: &mut Signals) -> Result<u8> {
    let mut is_stopped = false;
    let mut timer_started = Ok(());
    loop {
        if let Some(status) = simpleperf.try_wait().map_err(|error| Error::cannot("wait for simpleperf", error))? {
            return timer_started
                .map(|()| if status.success() { timer.status().unwrap_or(0) } else { exit_status(status) });
        }
        let pipe = Vec::from_iter(timer.has_begun.as_ref().map(AsFd::as_fd));
        let is_asked = matches!(signals.wait(&pipe, Duration::from_secs(1)), Wake::Stop(..));
        timer_started = timer_started.and_then(|()| timer.start_if_due());
        if !is_stopped && (is_asked || timer_started.is_err() || timer.status().is_some()) {
            is_stopped = true;
            timer.has_begun = None;
            let _ = kill(Pid::from_raw(simpleperf.id() as i32), Signal::SIGINT);
        }
    }
}

pub fn run(flags: &Record, selection: &Selection, context: Context) -> Result<u8> {
    if !is_present() {
        fail!(Other, "this device has no {SIMPLEPERF}; leave out --recorder simpleperf");
    }
    let mut command = Command::new(SIMPLEPERF);
    command.arg("record").args(options::respell(flags, selection)?);
    let mut timer = Timer { words: &selection.workload, has_begun: None, process: None };
    let mut writer = None;
    if selection.names_tasks() && !selection.workload.is_empty() {
        let cannot = |error| Error::cannot("make a pipe", error);
        let pipe = std::io::pipe().map_err(cannot)?;
        nix::fcntl::fcntl(&pipe.0, nix::fcntl::F_SETFL(nix::fcntl::OFlag::O_NONBLOCK))
            .map_err(|it| cannot(it.into()))?;
        command.args(["--start_profiling_fd", &pass_to_children(&pipe.1).map_err(cannot)?.to_string()]);
        timer.has_begun = Some(pipe.0);
        writer = Some(pipe.1);
    } else {
        command.args(&selection.workload);
    }
    let mut signals = Signals::catch(context.is_supervised)?;
    crate::output_file::keep_old(flags.output())?;
    let simpleperf = start(&mut command)?;
    drop(writer);
    let status = accompany(simpleperf, timer, &mut signals);
    context.let_adbd_read(flags.output());
    status
}
