use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Desk, Output, Running, leave_if_quick, wait_until};

/// Each guest's name, and the prefix of the GNU tools for it.
const GUESTS: [(&str, &str); 5] = [
    ("arm64-v8a", "aarch64-linux-gnu"),
    ("armeabi-v7a", "arm-linux-gnueabihf"),
    ("x86_64", "x86_64-linux-gnu"),
    ("x86", "i686-linux-gnu"),
    ("phone", "aarch64-linux-gnu"),
];
const WAITS: &str = include_str!("../../guest/waits");

static TURNS: [Mutex<()>; GUESTS.len()] = [const { Mutex::new(()) }; GUESTS.len()];

/// A desk with a virtual device that no other test is using.
pub struct Guest {
    desk: Desk,
    name: &'static str,
    triple: &'static str,
    root_serial: String,
    _turn: MutexGuard<'static, ()>,
}

impl Deref for Guest {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

impl Drop for Guest {
    /// A busy program that was left in a guest would take a core from the tests on the others.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let console = self.attempt(&format!("$ROOT/scripts/virtual-device console {} | tail -n 40", self.name));
            eprintln!("The console of {} ends:\n{}", self.name, console.out);
        }
        self.start_there("[ ! -f /tmp/started ] || xargs kill -KILL </tmp/started; rm -f /tmp/started").wait();
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Guest {
    /// `name` is an ABI, or `phone`.
    pub fn new(name: &'static str) -> Self {
        leave_if_quick();
        let index = GUESTS.iter().position(|(known, _)| *known == name).unwrap();
        let turn = TURNS[index].lock().unwrap_or_else(PoisonError::into_inner);
        let mut desk = Desk::new();
        desk.serial = desk.sh(&format!("$ROOT/scripts/virtual-device start {name} | tail -n 1")).out.trim().into();
        let guest = Self { root_serial: desk.serial.clone(), desk, name, triple: GUESTS[index].1, _turn: turn };
        guest.sh("adb shell sh <$ROOT/tests/guest/reset && droidperf deploy");
        guest
    }

    /// arm64 with 16 KiB pages, pointer authentication, binder, SELinux and the stand-ins of scripts/guest/standins.
    pub fn phone() -> Self {
        Self::new("phone")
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
            self.sh(&format!("$ROOT/scripts/virtual-device shell-serial {}", self.name)).out.trim().into();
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

    /// Starts a program that ends with the test. Returns its pid once it sleeps or is at work.
    pub fn daemon(&self, line: &str) -> String {
        let start = format!("setsid {line} </dev/null >/dev/null 2>&1 & echo $! | tee -a /tmp/started");
        self.there(&format!("{WAITS}\n{start}; wait_for_start $!")).out.trim().to_owned()
    }

    /// Waits until a process, given by pid or name, has had another half second of CPU time.
    #[track_caller]
    pub fn wait_for_work(&self, process: &str) {
        let mut pid = process.to_owned();
        wait_until(&format!("{process} runs"), || {
            if pid.parse::<u32>().is_err() {
                pid = self.there(&format!("set -- $(pidof {process}) {process}; echo $1")).out.trim().to_owned();
            }
            pid.parse::<u32>().is_ok()
        });
        self.there(&format!("{WAITS}\nwait_for_work {pid} 50"));
    }

    /// Waits until no droidperf runs on the device.
    pub fn wait_for_end(&self) {
        wait_until("droidperf has ended on the device", || self.start_there("pidof droidperf").wait().status != 0);
    }

    /// Copies files into the test's folder, /tmp/test.
    pub fn push(&self, files: &str) {
        self.sh(&format!("adb -s {} push {files} /tmp/test/", self.root_serial));
    }

    /// The name of a GNU tool for this guest.
    pub fn tool(&self, name: &str) -> String {
        format!("{}-{name}", self.triple)
    }

    /// Compiles a file of tests/programs.
    pub fn compile(&self, source: &str, flags: &str) {
        let protection = if self.name == "phone" { "-march=armv8.5-a -mbranch-protection=standard" } else { "" };
        self.sh(&format!(
            "{} -O2 -g -Wl,--build-id {protection} $ROOT/tests/programs/{source} {flags}",
            self.tool("gcc")
        ));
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
        let leftovers = "pidof droidperf; ls /data/local/tmp | grep 'droidperf.'; cd /sys/kernel/tracing; cat ?probe_events set_event; sed /0/d tracing_on";
        assert_eq!(self.there(leftovers).out, "");
    }
}
