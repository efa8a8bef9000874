//! Copies files from the machine that was measured.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dp_adb::Device;
use dp_args::ByteSize;
use dp_args::note;
use dp_profile::Recording;
use dp_symbols::{Bytes, apk, file_name};
use indicatif::ProgressBar;

use super::output::Output;
use super::repair;
use crate::terminal;

/// Where files are copied from.
#[derive(Clone)]
pub struct Origin {
    /// `None` is this machine.
    pub device: Option<Device>,
    /// Its private files are read with its rights.
    pub app: Option<String>,
    pub shows_progress: bool,
}

/// Moves a bar, and gives up when the user asks to stop.
struct Watched<'a> {
    file: &'a mut File,
    bar: ProgressBar,
    stops: usize,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if terminal::stops() != self.stops {
            return Err(io::Error::other("interrupted"));
        }
        self.file.write(bytes).inspect(|&count| self.bar.inc(count as u64))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Origin {
    /// With adbd's rights if those are enough, else through the device binary, which can get more.
    pub fn copy(&self, path: &str, file: &mut File) -> Result<()> {
        let Some(device) = &self.device else { return Ok(file.write_all(&apk::open(path)?.0)?) };
        let size = device.size_of(path)?;
        let label = format!("Pulling {}", file_name(path));
        let bar = if self.shows_progress { size.map(|size| terminal::progress_bar(&label, size)) } else { None };
        let mut out = Watched { file, bar: bar.unwrap_or_else(ProgressBar::hidden), stops: terminal::stops() };
        let pulled = size.context("no size").and_then(|_| device.pull(path, &mut out));
        if pulled.is_err() && out.file.stream_position()? == 0 && terminal::stops() == out.stops {
            device.errand(&["read", path].into_iter().chain(self.app.as_deref()).collect::<Vec<_>>(), &mut out)?;
        } else {
            pulled?;
        }
        ensure!(out.file.stream_position()? >= size.unwrap_or(0), "the transfer broke off");
        Ok(())
    }

    /// `output` is replaced only by a recording that opens.
    pub fn pull_recording(&self, path: &str, mut output: Output) -> Result<Recording> {
        self.copy(path, output.file()).with_context(|| format!("cannot pull {path}"))?;
        Recording::parse(Bytes::map(output.file(), path.as_ref())?).with_context(|| format!("cannot use {path}"))?;
        if let Some(device) = &self.device {
            repair::finish_if_unfinished(device, path, output.file())?;
        }
        let size = output.file().metadata()?.len();
        let saved = output.commit(true)?;
        note!("Saved {} ({})", saved.display(), ByteSize(size));
        Recording::open(Path::new(&saved))
    }
}
