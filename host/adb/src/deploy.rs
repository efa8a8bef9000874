//! Puts the device binary in place, unless it is there already.

use anyhow::{Result, bail};
use dp_args::protocol::DEVICE_BINARY;
use dp_symbols::fingerprint;

use crate::device::{Device, staged_file};

/// A shell that adbd has just forked for another run holds the pushed file open until it execs, and for
/// that moment the file cannot be run.
const ATTEMPTS: usize = 20;
const BUSY: &str = "Text file busy";

fn abi_named(name: &str) -> Option<&'static str> {
    match name {
        "arm64-v8a" | "aarch64" => Some("arm64-v8a"),
        "armeabi-v7a" | "armv7l" | "armv8l" => Some("armeabi-v7a"),
        "x86_64" => Some("x86_64"),
        "x86" | "i686" => Some("x86"),
        _ => None,
    }
}

impl Device {
    /// `binary_for` gives the binary for an ABI. Returns the ABI, and whether anything was pushed.
    pub fn deploy(&self, binary_for: impl FnOnce(&str) -> Result<Vec<u8>>) -> Result<(&'static str, bool)> {
        let (_, answer) = self.shell(&format!("getprop ro.product.cpu.abi; uname -m; {DEVICE_BINARY} fingerprint"))?;
        let Some(abi) = answer.lines().find_map(|line| abi_named(line.trim())) else {
            bail!("{} is neither ARM nor x86: {}", self.serial, answer.lines().next().unwrap_or_default());
        };
        let binary = binary_for(abi)?;
        let expected = format!("{:016x}", fingerprint(&binary));
        if answer.ends_with(&expected) {
            return Ok((abi, false));
        }
        // Under another name first, so that a run beside this one never starts half a file.
        let staged = staged_file("");
        self.push(binary, &staged).inspect_err(|_| _ = self.remove(&staged))?;
        // With the device's own time, it is not taken for a stale file.
        let install = format!(
            "touch {staged}; chmod 755 {staged} && [ \"$({staged} fingerprint)\" = {expected} ] && mv -f {staged} {DEVICE_BINARY}"
        );
        let mut reason = String::new();
        for _ in 0..ATTEMPTS {
            match self.shell(&install)? {
                (true, _) => return Ok((abi, true)),
                (false, output) => reason = output,
            }
            if !reason.contains(BUSY) {
                break;
            }
        }
        self.remove(&staged)?;
        bail!("the device binary does not run on {}, which is {abi}: {reason}", self.serial)
    }
}
