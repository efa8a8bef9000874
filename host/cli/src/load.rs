//! From a file name and flags to a profile.

use std::cell::OnceCell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use dp_analysis::{Criteria, Key, Quality, Selection, Sieve, Windows, critical_path, file_warnings, follow_binder};
use dp_args::note;
use dp_binaries::{AidlMethods, ProguardMapping, Search};
use dp_perfdata::attr::flag;
use dp_perfdata::features::{FileKind, meta};
use dp_perfdata::{Header, Sample};
use dp_profile::{Builder, Detail, Observer, Origin, Profile, Reader, Recording, why_no_field, why_no_weight};
use dp_symbols::{Bytes, kallsyms};

use crate::terminal;
use crate::usage::usage;

const MAX_KALLSYMS_SIZE: u64 = 256 << 20;
const QUIET_TIME: Duration = Duration::from_millis(700);

/// Where names come from.
#[derive(Clone, Copy, Default)]
pub struct Places<'a> {
    pub symfs: &'a [PathBuf],
    pub vmlinux: Option<&'a Path>,
    pub kallsyms: Option<&'a Path>,
    pub proguard_mappings: &'a [PathBuf],
    pub aidl_files: &'a [PathBuf],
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

    pub fn proguard(&self) -> Result<Option<Arc<ProguardMapping>>> {
        if self.proguard_mappings.is_empty() {
            return Ok(None);
        }
        let mut mapping = ProguardMapping::default();
        for path in self.proguard_mappings {
            let bytes = Bytes::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            if let Err(problem) = mapping.add(&String::from_utf8_lossy(&bytes)) {
                bail!("{} is no mapping file of R8 or ProGuard in UTF-8: {problem}", path.display());
            }
        }
        Ok(Some(mapping.into()))
    }

    fn aidl(&self) -> Result<Option<Arc<AidlMethods>>> {
        let mut methods = AidlMethods::default();
        self.aidl_files.iter().try_for_each(|place| methods.add_files(place))?;
        Ok((!self.aidl_files.is_empty()).then(|| methods.into()))
    }

    fn reader(&self, recording: &Recording, detail: Detail) -> Result<Reader> {
        check_fields(&recording.header, &detail)?;
        let detail = Detail { demangles: self.demangles, proguard: self.proguard()?, aidl: self.aidl()?, ..detail };
        Ok(Reader::new(recording.header.clone(), self.search(recording)?, detail))
    }

    /// Reads the file at `path` with what `detail` and `criteria` need.
    pub fn read(&self, path: &Path, detail: Detail, criteria: &Criteria) -> Result<Profile> {
        let recording = Recording::open(path).map_err(|error| match detail.fields.first() {
            // Only a recording can show that such a word is a field's name.
            Some(name) => usage(format!("{}; {error:#}", Key::unknown(name))),
            None => error,
        })?;
        self.read_recording(&recording, detail, criteria)
    }

    pub fn read_recording(&self, recording: &Recording, detail: Detail, criteria: &Criteria) -> Result<Profile> {
        // Only its stack says which method the interpreter was running.
        let has_bytecode = recording.header.files.iter().any(|file| file.kind == FileKind::Dex);
        // A view that has times can say who had a thread's CPU.
        let cpus = detail.cpus || detail.times && recording.header.meta.contains_key(meta::CPU_SPEEDS);
        let has_switches = recording.header.events.list.iter().any(|event| event.attr.has(flag::CONTEXT_SWITCH));
        let times = detail.times || detail.times_of_monitors && has_switches;
        let (stacks, inlined) = (detail.stacks || has_bytecode, detail.inlined && detail.stacks);
        let detail = Detail { cpus, times, stacks, inlined, ..detail };
        let mut reader = self.reader(recording, criteria.widen(detail))?;
        criteria.check(reader.so_far())?;
        let profile = replay(reader, recording, true, None)?;
        warn_of_files(&profile);
        Ok(match criteria {
            Criteria { follows_waits: true, .. } => critical_path(profile, criteria),
            Criteria { follows_binder: true, .. } => follow_binder(profile),
            _ => profile,
        })
    }

    /// Reads the least that there is to read, and warns of nothing.
    pub fn skim(&self, recording: &Recording) -> Result<Profile> {
        replay(self.reader(recording, Detail { thread_ids: false, ..Detail::flat() })?, recording, true, None)
    }

    /// Shows each selected sample and stretch to `show` as it is read, and keeps no times.
    /// One that prints passes `shows_progress` only if that cannot get in its way.
    pub fn observe(
        &self,
        recording: &Recording,
        detail: Detail,
        criteria: &Criteria,
        shows_progress: bool,
        mut show: impl FnMut(&Profile, &Origin, &Sample<'_>) -> io::Result<()>,
    ) -> Result<Profile> {
        let mut reader = self.reader(recording, Detail { times: false, ..criteria.widen(detail) })?;
        criteria.check(reader.so_far())?;
        // Only the whole recording tells where a percentage lies, and which calls are slow.
        let mut windows = None;
        if criteria.needs_times() {
            let whole = replay(self.reader(recording, criteria.widen(Detail::flat()))?, recording, true, None)?;
            select(&whole, criteria.clone())?;
            windows = Some(Windows::new(&whole, criteria));
        }
        let mut sieve = Sieve::default();
        let mut observer = |builder: &mut Builder, origin: &Origin, sample: &Sample<'_>| {
            if windows.as_ref().is_some_and(|windows| !windows.holds(sample.tid, sample.time)) {
                return Ok(());
            }
            let profile = builder.so_far();
            sieve.catch_up(profile, &criteria.filter);
            let is_selected = criteria.allows_state_and_cpu(profile, origin) && sieve.passes(profile, origin);
            if is_selected { show(profile, origin, sample) } else { Ok(()) }
        };
        let profile = replay(reader, recording, shows_progress, Some(&mut observer))?;
        warn_of_files(&profile);
        Ok(profile)
    }
}

fn check_fields(header: &Header, detail: &Detail) -> Result<()> {
    for name in &detail.fields {
        if let Some(reason) = why_no_field(header, name) {
            return Err(usage(format!("{}; {reason}", Key::unknown(name))));
        }
    }
    if let Some(name) = &detail.weight
        && let Some(reason) = why_no_weight(header, name)
    {
        return Err(usage(format!("cannot weigh by `{name}`: {reason}")));
    }
    Ok(())
}

fn replay(
    reader: Reader,
    recording: &Recording,
    shows_progress: bool,
    observer: Option<Observer<'_>>,
) -> Result<Profile> {
    let started = Instant::now();
    let bar = OnceCell::new();
    let progress = |position| {
        if shows_progress && started.elapsed() > QUIET_TIME {
            bar.get_or_init(|| terminal::progress_bar("Reading", recording.size())).set_position(position);
        }
    };
    let profile = reader.read(recording, &progress, observer);
    check_files_are_whole()?;
    Ok(profile?)
}

/// What a file loses while it is mapped reads as zeros, so nothing that was made from it can be trusted.
pub fn check_files_are_whole() -> Result<()> {
    match dp_symbols::file_cut_short() {
        Some(path) => bail!("{} was cut short while it was being read; run this again", path.display()),
        None => Ok(()),
    }
}

/// Selects, and says why if that leaves nothing.
pub fn select(profile: &Profile, criteria: Criteria) -> Result<Selection<'_>> {
    let selection = Selection::new(profile, criteria)?;
    if let Some(reason) = selection.why_empty() {
        note!("warning: {reason}");
    }
    Ok(selection)
}

fn warn_of_files(profile: &Profile) {
    file_warnings(profile).iter().for_each(|warning| note!("warning: {warning}"));
}

/// For output that has no room for the verdict.
pub fn warn_of_findings(selection: &Selection<'_>) {
    Quality::of(selection).findings.iter().for_each(|finding| note!("warning: {finding}"));
}
