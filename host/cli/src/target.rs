//! What gets measured: a device with our binary on it, or this machine.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use dp_adb::{Device, Streams};
use dp_args::note;
use dp_args::protocol::DEVICE_BINARY;

use crate::abis::ABIS;
use crate::usage::{forbid, usage};
use crate::{snapshot_signal, terminal};

/// In the order of [`ABIS`]; empty where that target was not installed.
static EMBEDDED: [&[u8]; 4] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/arm64-v8a")),
    include_bytes!(concat!(env!("OUT_DIR"), "/armeabi-v7a")),
    include_bytes!(concat!(env!("OUT_DIR"), "/x86_64")),
    include_bytes!(concat!(env!("OUT_DIR"), "/x86")),
];

pub fn version() -> String {
    let abis: Vec<_> = ABIS.iter().zip(EMBEDDED).filter(|(_, bytes)| !bytes.is_empty()).map(|(abi, _)| abi.0).collect();
    let abis = if abis.is_empty() { "none".to_owned() } else { abis.join(", ") };
    format!("droidperf {} (device binaries: {abis})", env!("CARGO_PKG_VERSION"))
}

/// The flags before the command.
#[derive(Debug, Default)]
pub struct Choice {
    pub is_local: bool,
    serial: Option<String>,
    device_binary: Option<PathBuf>,
}

impl Choice {
    pub fn split_off(mut words: &[String]) -> Result<(Self, &[String])> {
        let mut choice = Self::default();
        while let Some((word, rest)) = words.split_first() {
            let (name, attached) = match word.strip_prefix("-s").filter(|serial| !serial.is_empty()) {
                Some(serial) => ("-s", Some(serial)),
                None => word.split_once('=').map_or((&word[..], None), |(name, value)| (name, Some(value))),
            };
            let value =
                attached.or(rest.first().map(String::as_str)).ok_or_else(|| usage(format!("{name} needs a value")));
            match name {
                "--local" if attached.is_none() => choice.is_local = true,
                "-s" | "--serial" => choice.serial = Some(value?.to_owned()),
                "--device-binary" => choice.device_binary = Some(value?.into()),
                _ => break,
            }
            words = if name == "--local" || attached.is_some() { rest } else { &rest[1..] };
        }
        let names_device = choice.serial.is_some() || choice.device_binary.is_some();
        forbid(choice.is_local && names_device, "--local uses no device; leave out -s and --device-binary")?;
        Ok((choice, words))
    }

    fn binary_for(&self, abi: &str) -> Result<Vec<u8>> {
        if let Some(path) = &self.device_binary {
            return std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        }
        match ABIS.iter().zip(EMBEDDED).find(|((name, _), _)| *name == abi).context("unknown ABI")? {
            ((_, target), []) => bail!(
                "this droidperf has no device binary for {abi}; run `rustup target add {target}` and install it again \
                 with --force, or pass --device-binary FILE"
            ),
            (_, bytes) => Ok(bytes.to_vec()),
        }
    }

    fn reach(&self) -> Result<(Device, bool)> {
        forbid(self.is_local, "this command needs a device; leave out --local")?;
        let device = Device::find(self.serial.as_deref())?;
        let (abi, was_pushed) = device.deploy(|abi| self.binary_for(abi))?;
        if was_pushed {
            note!("Deployed the {abi} binary to {DEVICE_BINARY}");
        }
        Ok((device, was_pushed))
    }

    /// Finds the device, and puts the binary there.
    pub fn connect(&self) -> Result<Device> {
        Ok(self.reach()?.0)
    }

    pub fn deploy(&self) -> Result<()> {
        if !self.reach()?.1 {
            note!("{DEVICE_BINARY} is up to date");
        }
        Ok(())
    }
}

/// Runs a command on the device as if it ran here.
pub fn run_on(device: &Device, words: &[String]) -> Result<u8> {
    terminal::stops();
    snapshot_signal::listen()?;
    let wants_snapshot = &snapshot_signal::has_come;
    let streams =
        Streams { out: &mut io::stdout(), errors: &mut io::stderr(), stops: &terminal::stops, wants_snapshot };
    let status = device.run(words, streams);
    let _ = io::stdout().flush();
    status
}

#[cfg(target_os = "linux")]
pub fn run_here(words: &[String]) -> Result<u8> {
    droidperf_device::mark_as_local();
    Ok(droidperf_device::main(words))
}

#[cfg(not(target_os = "linux"))]
pub fn run_here(_: &[String]) -> Result<u8> {
    bail!("--local needs Linux")
}
