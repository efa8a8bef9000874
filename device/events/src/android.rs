//! System properties. A static binary has no API for them, so it runs Android's own tools.

use std::path::Path;
use std::process::{Command, Stdio};

const GETPROP: &str = "/system/bin/getprop";

pub const LIBRARY_FOLDERS: [&str; 12] = [
    "/apex/com.android.runtime/lib64/bionic",
    "/system/lib64",
    "/apex/com.android.art/lib64",
    "/vendor/lib64",
    "/system_ext/lib64",
    "/apex/com.android.runtime/lib/bionic",
    "/system/lib",
    "/apex/com.android.art/lib",
    "/vendor/lib",
    "/system_ext/lib",
    "/system/bin",
    "/vendor/bin",
];

pub fn is_android() -> bool {
    Path::new(GETPROP).exists()
}

/// What a command prints, trimmed, if it succeeds and prints anything.
pub fn output_of(words: &[&str]) -> Option<String> {
    let output = Command::new(words.first()?).args(&words[1..]).stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        .filter(|text| output.status.success() && !text.is_empty())
}

/// `None` if it is empty, or if this is not Android.
pub fn property(name: &str) -> Option<String> {
    is_android().then(|| output_of(&[GETPROP, name])).flatten()
}

pub fn succeeds(words: &[&str]) -> bool {
    Command::new(words[0]).args(&words[1..]).stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}

pub fn set_property(name: &str, value: &str) -> bool {
    succeeds(&["/system/bin/setprop", name, value])
}

/// How far an app lets shell profile it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppType {
    Debuggable,
    Profileable,
    Closed,
    /// Before Android 12, nothing tells.
    Unknown,
}

pub fn app_type(package: &str) -> AppType {
    match output_of(&["simpleperf_app_runner", package, "--show-app-type"]).as_deref() {
        Some("debuggable") => AppType::Debuggable,
        Some("profileable") => AppType::Profileable,
        Some(_) => AppType::Closed,
        None => AppType::Unknown,
    }
}

/// How to become root here.
pub fn root_remedy() -> &'static str {
    if is_android() { "run `adb root` (it needs a userdebug or eng build)" } else { "run as root" }
}
