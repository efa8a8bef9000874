//! The sink that makes perf.data files: one, or with the flight recorder and `--switch-output`, several.

pub(crate) mod compression;
mod past;
mod repeats;
mod window;

use std::fs::File;
use std::time::Duration;

use compression::Packer;
use dp_args::{Record as Flags, SwitchOutput, note};
use dp_events::{Error, Result, free_memory, read_clock};
use dp_perfdata::features::{self, Sections};
use dp_perfdata::record::kind;
use dp_perfdata::{Event, Events, Record, Records, Writer};
use past::Past;
use window::Window;

use crate::catalog::Catalog;
use crate::sink::{Flow, Sink};

/// What `--overwrite` keeps, unless a size is given.
const OVERWRITE_BYTES: u64 = 16 << 20;
const LARGEST_WINDOW: u64 = 256 << 20;

/// What one finished file holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub samples: u64,
    pub lost: u64,
    pub bytes: u64,
}

/// Puts the output, which is complete, aside as a snapshot, and returns an empty file in its place.
pub type NextFile<'a> = Box<dyn FnMut(Written) -> Result<File> + Send + 'a>;

/// Writes a recording's records and features.
pub struct FileSink<'a> {
    flags: &'a Flags,
    events: Events,
    features: Sections,
    next_file: NextFile<'a>,
    writer: Writer<File>,
    packer: Option<Packer>,
    /// Of the file that is being written.
    written: Written,
    /// With the flight recorder, records wait here, and a file is written only at its end.
    window: Option<Window>,
    past: Past,
    /// A slow call has ended the recording, so the window holds all of that.
    has_stopped: bool,
    /// On the recording's clock.
    now: u64,
    switched_at: u64,
    bytes_since_switch: u64,
}

/// `ring_bytes` is the size of all rings together.
fn window_for(flags: &Flags, ring_bytes: u64) -> Option<Window> {
    let usual_size = match flags.last {
        Some(_) => LARGEST_WINDOW.min(free_memory() / 4),
        None if !flags.overwrite => return None,
        // As in perf, where the rings themselves are overwritten.
        None if flags.mmap_pages.is_some() => ring_bytes,
        None => OVERWRITE_BYTES.min(free_memory() / 4),
    };
    let span = flags.last.map_or(u64::MAX, |last| last.0.as_nanos() as u64);
    Some(Window::new(span, flags.size_limit.map_or(usual_size, |size| size.0)))
}

fn start(file: File, events: &Events, features: &Sections, path: &str) -> Result<Writer<File>> {
    Writer::new(file, &events.list, features.clone()).map_err(|error| Error::cannot(&format!("write {path}"), error))
}

impl<'a> FileSink<'a> {
    pub fn new(
        flags: &'a Flags,
        events: &[Event],
        mut features: Sections,
        ring_bytes: u64,
        file: File,
        next_file: NextFile<'a>,
    ) -> Result<Self> {
        if flags.is_compressed() {
            features.insert(features::COMPRESSED, compression::feature());
        }
        let events = Events::with_stored_ids(events.to_vec());
        let now = read_clock(flags.clockid.unwrap_or_default());
        Ok(Self {
            writer: start(file, &events, &features, flags.output())?,
            packer: flags.is_compressed().then(Packer::new),
            written: Written::default(),
            window: window_for(flags, ring_bytes),
            past: Past::default(),
            has_stopped: false,
            now,
            switched_at: now,
            bytes_since_switch: 0,
            flags,
            events,
            features,
            next_file,
        })
    }

    /// Completes the file that is being written.
    pub fn finish(&mut self, catalog: &mut Catalog) -> Result<Written> {
        if let Some(mut window) = self.window.take() {
            if !self.has_stopped {
                window.keep_since(Vec::new());
            }
            window.expire(self.now, |raw| self.past.absorb(raw, &self.events));
            let start = window.start(self.now);
            if self.flags.last.is_some() && window.is_cut_short(self.now) {
                note!(
                    "warning: only the last {} fit in memory; lower -F, or allow more with --size-limit",
                    dp_args::duration::readable(self.now.saturating_sub(start))
                );
            }
            self.write(&self.past.encode(start, &self.events))?;
            window.rounds().try_for_each(|records| self.write(records))?;
            self.window = Some(window);
        }
        if self.flags.no_unwind {
            catalog.include_every_file();
        }
        let mut news = catalog.take_news();
        if self.written.lost == 0 {
            news.entry(features::META_INFO)
                .or_default()
                .extend(features::encode_meta([(features::meta::LOSSLESS, "true")]));
        }
        let bytes = self.writer.finish(news).map_err(|error| self.failure(error))?;
        Ok(Written { bytes, ..std::mem::take(&mut self.written) })
    }

    fn write(&mut self, records: &[u8]) -> Result<()> {
        for raw in Records::new(records, false) {
            if raw.kind == kind::SAMPLE {
                self.written.samples += 1;
            } else if let Some(Record::Lost(count)) = self.events.parse(raw) {
                self.written.lost += count;
            }
        }
        let result = match &mut self.packer {
            Some(packer) => self.writer.write_records(&packer.pack(records)),
            None => self.writer.write_records(records),
        };
        result.map_err(|error| self.failure(error))
    }

    fn failure(&self, error: std::io::Error) -> Error {
        let mut error = Error::cannot(&format!("write {}", self.flags.output()), error);
        error.message += "; the file keeps the samples up to there, and `droidperf pull` adds their names";
        error
    }

    fn is_switch_due(&self) -> bool {
        match self.flags.switch_output {
            Some(SwitchOutput::Bytes(bytes)) => self.bytes_since_switch >= bytes,
            Some(SwitchOutput::Every(time)) => Duration::from_nanos(self.now.saturating_sub(self.switched_at)) >= time,
            Some(SwitchOutput::Signal) | None => false,
        }
    }
}

impl Sink for FileSink<'_> {
    fn caught_up_to(&mut self, time: u64) {
        self.now = time;
    }

    fn keep_since(&mut self, starts: Vec<u64>, has_stopped: bool) {
        self.has_stopped = has_stopped;
        if let Some(window) = &mut self.window {
            window.keep_since(starts);
        }
    }

    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow> {
        if let Some(window) = &mut self.window {
            window.push(records);
            window.expire(self.now, |raw| self.past.absorb(raw, &self.events));
        } else {
            self.write(records)?;
            if self.flags.switch_output.is_some() {
                Records::new(records, false).for_each(|raw| self.past.absorb(raw, &self.events));
            }
        }
        self.bytes_since_switch += records.len() as u64;
        if self.is_switch_due() {
            self.snapshot(catalog)?;
        }
        Ok(Flow::Continue)
    }

    fn snapshot(&mut self, catalog: &mut Catalog) -> Result<()> {
        if !self.flags.makes_snapshots() {
            note!("warning: SIGUSR2 makes a snapshot only with --last, --overwrite or --switch-output");
            return Ok(());
        }
        let written = self.finish(catalog)?;
        catalog.forget_descriptions();
        self.writer = start((self.next_file)(written)?, &self.events, &self.features, self.flags.output())?;
        self.switched_at = self.now;
        self.bytes_since_switch = 0;
        if self.window.is_none() {
            self.write(&self.past.encode(self.now, &self.events))?;
        }
        Ok(())
    }
}
