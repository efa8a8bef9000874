//! From a file name and flags to a profile.

use std::cell::OnceCell;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use dp_args::note;
use dp_profile::binaries::Search;
use dp_profile::{Detail, Observer, Profile, Quality, Reader, Recording};
use dp_symbols::{Bytes, kallsyms};
use dp_views::tui::{Feed, News};

use crate::terminal;

const MAX_KALLSYMS_SIZE: u64 = 256 << 20;
const QUIET_TIME: Duration = Duration::from_millis(700);

/// Where names come from.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub symfs: &'a [PathBuf],
    pub vmlinux: Option<&'a Path>,
    pub kallsyms: Option<&'a Path>,
    pub demangles: bool,
}

pub fn check_folders(folders: &[PathBuf]) -> Result<()> {
    for folder in folders {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    }
    Ok(())
}

impl Places<'_> {
    fn search(&self, recording: &Recording) -> Result<Search> {
        let open = |path: &Path| Bytes::open(path).with_context(|| format!("cannot read {}", path.display()));
        check_folders(self.symfs)?;
        self.vmlinux.map(open).transpose()?;
        let mut search = Search::new(self.symfs, &recording.packed_binaries);
        search.vmlinux = self.vmlinux.map(Path::to_owned);
        if let Some(path) = self.kallsyms {
            // Read, because /proc/kallsyms cannot be mapped.
            let mut text = Vec::new();
            let read = std::fs::File::open(path).and_then(|file| file.take(MAX_KALLSYMS_SIZE).read_to_end(&mut text));
            read.with_context(|| format!("cannot read {}", path.display()))?;
            let is_in_a_kernel = |line: kallsyms::Line<'_>| line.is_function() && line.address.0 >= 1 << 30;
            ensure!(
                (text.len() as u64) < MAX_KALLSYMS_SIZE && kallsyms::lines(&text).any(is_in_a_kernel),
                "{} is not a list of `ADDRESS TYPE NAME` lines under 256 MiB; copy /proc/kallsyms as root",
                path.display()
            );
            search.kallsyms = Some(Bytes::new(text));
        }
        Ok(search)
    }

    /// An observer that prints passes `shows_progress` only if that cannot get in its way.
    pub fn observe(
        &self,
        recording: &Recording,
        detail: Detail,
        shows_progress: bool,
        observer: Option<Observer<'_>>,
    ) -> Result<Profile> {
        let (started, bar) = (Instant::now(), OnceCell::new());
        let progress = |position| {
            if shows_progress && started.elapsed() > QUIET_TIME {
                bar.get_or_init(|| terminal::progress_bar("Reading", recording.size())).set_position(position);
            }
        };
        let detail = Detail { demangles: self.demangles, ..detail };
        let profile = Reader::read(recording, self.search(recording)?, detail, &progress, observer)?;
        drop(bar);
        Quality::warnings(&profile).iter().for_each(|warning| note!("warning: {warning}"));
        Ok(profile)
    }

    pub fn read(&self, path: &Path, detail: Detail) -> Result<Profile> {
        self.observe(&Recording::open(path)?, detail, true, None)
    }
}

/// For output that has no room for the verdict.
pub fn warn_of_findings(profile: &Profile) {
    Quality::of(profile).findings.iter().for_each(|finding| note!("warning: {finding}"));
}

/// A profile that has been read to its end.
pub struct Finished(pub Profile);

impl Feed for Finished {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn poll(&mut self) -> Result<News> {
        Ok(if terminal::stops() == 0 { News::None } else { News::Stop })
    }
}
