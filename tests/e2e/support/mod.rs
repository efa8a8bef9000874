mod apps;
mod guest;
mod libbinder;
mod output;
mod terminal;
mod wall;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use apps::install_app;
pub use guest::Guest;
pub use libbinder::{guest_with_programs, logged, start_service};
pub use output::{Output, Report, Running};
use serde_json::Value;
pub use terminal::Terminal;
pub use wall::{Wall, assert_near};

pub const ABIS: [&str; 4] = ["arm64-v8a", "armeabi-v7a", "x86_64", "x86"];

/// An emulated guest on a loaded machine can stand still for longer than droidperf waits for a phone.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `scripts/test --quick` runs each test in a process of its own, and leaves out those that come here.
pub fn leave_if_quick() {
    const NOT_QUICK: i32 = 77;
    if is_quick() {
        std::process::exit(NOT_QUICK);
    }
}

fn is_quick() -> bool {
    std::env::var_os("DROIDPERF_QUICK").is_some()
}

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let limit = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < limit, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A user's empty folder, with an empty cache, and `droidperf` on the PATH.
pub struct Desk {
    folder: tempfile::TempDir,
    pub serial: String,
}

impl Desk {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), serial: "none".into() }
    }

    /// With the stored archive of tests/data as perf.data.
    pub fn with_recording() -> Self {
        let desk = Self::new();
        desk.sh("cp $ROOT/tests/data/format-1.tar.zst perf.data");
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        let profile = if is_quick() { "debug" } else { "release" };
        let path = format!("{}/target/{profile}:{}", root().display(), std::env::var("PATH").unwrap());
        command.args(["-euo", "pipefail", "-c", line]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("PATH", path).env("ROOT", root()).env("ANDROID_SERIAL", &self.serial).env("LC_ALL", "C.UTF-8");
        command.env("DROIDPERF_CACHE", self.path("cache")).env("PERF_BUILDID_DIR", self.path("perf-cache"));
        command.env("DROIDPERF_TIMEOUT", PATIENCE.as_secs().to_string());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::new(line, self.command(line))
    }

    pub fn attempt(&self, line: &str) -> Output {
        self.start(line).wait()
    }

    /// Runs a shell line that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> Output {
        self.attempt(line).exits(0)
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.sh(&format!("droidperf {arguments}"))
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, message: &str) -> Output {
        let output = self.attempt(&format!("droidperf {arguments}")).exits(status).says(message);
        assert_eq!(output.err.matches("error:").count(), 1, "{output}");
        output
    }

    #[track_caller]
    pub fn report(&self, flags: &str) -> Report {
        Report(self.run(&format!("report --json {flags}")).json())
    }

    #[track_caller]
    pub fn annotate(&self, arguments: &str) -> Value {
        self.run(&format!("annotate --json {arguments}")).json()["functions"][0].take()
    }

    /// The folded stacks, with their weights.
    #[track_caller]
    pub fn stacks(&self, flags: &str) -> Vec<(String, f64)> {
        let folded = self.run(&format!("export --format folded {flags}")).out;
        let pairs = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        pairs.map(|(stack, weight)| (stack.to_owned(), weight.parse().unwrap())).collect()
    }
}
