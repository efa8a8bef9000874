use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{ABIS, Desk, Output, Running};

static TURNS: [Mutex<()>; 4] = [const { Mutex::new(()) }; 4];

/// A desk with a virtual device that no other test is using.
pub struct Guest {
    desk: Desk,
    abi: &'static str,
    root_serial: String,
    _turn: MutexGuard<'static, ()>,
}

impl Deref for Guest {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Guest {
    pub fn new(abi: &'static str) -> Self {
        let turn = TURNS[ABIS.iter().position(|it| *it == abi).unwrap()].lock().unwrap_or_else(PoisonError::into_inner);
        let mut desk = Desk::new();
        desk.serial = desk.sh(&format!("$ROOT/scripts/virtual-device start {abi} | tail -n 1")).out.trim().into();
        let guest = Self { root_serial: desk.serial.clone(), desk, abi, _turn: turn };
        guest.sh("adb shell sh <$ROOT/tests/guest/reset && droidperf deploy");
        guest
    }

    pub fn arm64() -> Self {
        Self::new("arm64-v8a")
    }

    pub fn x86_64() -> Self {
        Self::new("x86_64")
    }

    /// From here on, droidperf talks to an adbd that is not root.
    pub fn into_shell_user(mut self) -> Self {
        self.desk.serial =
            self.sh(&format!("$ROOT/scripts/virtual-device shell-serial {}", self.abi)).out.trim().into();
        self
    }

    /// Types a line into `adb shell`, as root, in a folder of the test's own.
    pub fn start_there(&self, line: &str) -> Running {
        let line = format!("PATH=/data/local/tmp:$PATH; cd /tmp/test; {line}");
        self.start(&format!("exec adb -s {} shell {}", self.root_serial, quote(&line)))
    }

    #[track_caller]
    pub fn there(&self, line: &str) -> Output {
        self.start_there(line).wait().exits(0)
    }

    /// Starts a program that the next test's reset ends, and returns its pid.
    pub fn daemon(&self, line: &str) -> String {
        let start = format!("setsid {line} </dev/null >/dev/null 2>&1 & echo $! | tee -a /tmp/started; sleep 0.7");
        self.there(&start).out.trim().to_owned()
    }

    /// Copies files into the test's folder, /tmp/test.
    pub fn push(&self, files: &str) {
        self.sh(&format!("adb -s {} push {files} /tmp/test/", self.root_serial));
    }

    /// The name of a GNU tool for this guest.
    pub fn tool(&self, name: &str) -> String {
        let triples = ["aarch64-linux-gnu", "arm-linux-gnueabihf", "x86_64-linux-gnu", "i686-linux-gnu"];
        format!("{}-{name}", triples[ABIS.iter().position(|it| *it == self.abi).unwrap()])
    }

    /// Compiles a file of tests/programs.
    pub fn compile(&self, source: &str, flags: &str) {
        self.sh(&format!("{} -O2 -g -Wl,--build-id $ROOT/tests/programs/{source} {flags}", self.tool("gcc")));
    }

    pub fn libc(&self) -> String {
        format!("/lib/{}libc.so.6", self.tool("").replace("gnu-", "gnu/").replace("hf-", "hf/"))
    }

    /// A timer keeps an emulated CPU usable, where its cycle counter would be throttled.
    #[track_caller]
    pub fn record(&self, arguments: &str) -> Output {
        self.run(&format!("record -e cpu-clock -F 1000 {arguments}"))
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let leftovers =
            "pidof droidperf; ls /data/local/tmp | grep 'droidperf.'; cat /sys/kernel/tracing/?probe_events";
        assert_eq!(self.there(leftovers).out, "");
    }
}
