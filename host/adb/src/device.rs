//! Short commands and file transfers.

use std::io::{self, Read, Write};
use std::net::SocketAddrV4;

use adb_client::ADBDeviceExt;
use adb_client::server_device::ADBServerDevice;
use anyhow::{Context, Result, bail, ensure};
use dp_args::protocol::staged_path;
use dp_args::shell::shell_line;

use crate::server;
use crate::watchdog::{Event, Pipe, watch};

/// adb's requests state their length in four hex digits.
const MAX_COMMAND: usize = 65_000;

/// A path in the device's work folder that no other run of droidperf uses.
pub fn staged_file(suffix: &str) -> String {
    staged_path(fastrand::u64(..), suffix)
}

/// A device that the adb server knows.
#[derive(Clone, Debug)]
pub struct Device {
    pub serial: String,
    server: SocketAddrV4,
}

/// Tells the watchdog that a push is getting on.
struct Watched<'a>(&'a [u8], Pipe<()>);

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.write_all(b".")?;
        self.0.read(buffer)
    }
}

pub(crate) fn check_length(line: &str) -> Result<()> {
    ensure!(line.len() <= MAX_COMMAND, "the command line is longer than adb's limit of {MAX_COMMAND} bytes");
    Ok(())
}

impl Device {
    /// The device with this serial, else `ANDROID_SERIAL`'s, else the only one.
    pub fn find(serial: Option<&str>) -> Result<Self> {
        let server = server::address()?;
        Ok(Self { serial: server::find_device(server, serial)?, server })
    }

    pub(crate) fn client(&self) -> ADBServerDevice {
        ADBServerDevice::new(self.serial.clone(), Some(self.server))
    }

    /// Runs a shell line. Returns whether it succeeded, and its output and errors together.
    pub(crate) fn shell(&self, line: &str) -> Result<(bool, String)> {
        check_length(line)?;
        let (client, line, mut out) = (self.client(), format!("({line}) 2>&1 </dev/null; echo \"=$?\""), Vec::new());
        watch(&mut out, move |pipe| Ok(client.shell_command(&line, Some(pipe), None)?))?;
        let out = String::from_utf8_lossy(&out);
        let ending =
            out.trim_end().rsplit_once('=').and_then(|(text, status)| Some((status.parse::<u8>().ok()? == 0, text)));
        let (is_success, text) = ending.with_context(|| format!("the connection to {} was lost", self.serial))?;
        Ok((is_success, text.trim().to_owned()))
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        self.shell(&shell_line(&["rm", "-f", "--", path])).map(drop)
    }

    pub fn has_content(&self, path: &str) -> Result<bool> {
        Ok(self.shell(&shell_line(&["test", "-s", path]))?.0)
    }

    /// `None` if there is no such file, or shell may not look.
    pub fn size_of(&self, path: &str) -> Result<Option<u64>> {
        Ok(self.shell(&shell_line(&["stat", "-L", "-c", "%s", "--", path]))?.1.parse().ok())
    }

    /// Copies a file with adbd's own rights.
    pub fn pull(&self, path: &str, out: &mut dyn Write) -> Result<()> {
        let (client, path) = (self.client(), path.to_owned());
        watch(out, move |pipe| Ok(client.pull(&path, pipe)?))
    }

    pub(crate) fn push(&self, bytes: Vec<u8>, path: &str) -> Result<()> {
        let (client, to) = (self.client(), path.to_owned());
        let push =
            move |pipe: &mut Pipe<()>| Ok(client.push(Watched(&bytes, pipe.carrying(|_| Event::Progress)), &to)?);
        match watch(&mut io::sink(), push) {
            Ok(()) => Ok(()),
            Err(error) => bail!("cannot write {path} on {}: {error}", self.serial),
        }
    }
}
