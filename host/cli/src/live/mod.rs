//! A profile that a running `top --stream` keeps feeding.

mod instalments;
mod link;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use dp_analysis::Selection;
use dp_args::Top;
use dp_binaries::{Cache, Search};
use dp_perfdata::stream::{self, Frame};
use dp_perfdata::{Header, Sample};
use dp_profile::{Builder, Detail, LiveReader, percent};
use dp_views::tui::{Browser, Pause, Session, Status};
pub use link::Link;

use crate::terminal;
use crate::transfer::{Origin, Wanted};

/// What is left of a weight after each refresh, as in perf.
const DECAY: f64 = 7.0 / 8.0;
const FIRST_DELAY: Duration = Duration::from_millis(500);

/// The stream of `top`, and the profile that it has come to.
pub struct Live<'a> {
    link: &'a mut Link,
    reader: LiveReader,
    /// Taken in only at a refresh, so that the profile holds still in between.
    unread: Vec<u8>,
    to_pull: Sender<Vec<Wanted>>,
    /// How many of the `binaries_seen` the puller has dealt with, and how many it had at the last refresh.
    pulled: Arc<AtomicUsize>,
    pulled_before: usize,
    binaries_seen: usize,
    kept: f64,
    delay: Duration,
    since: Instant,
    due: Instant,
    headline: String,
}

fn start_pulling(origin: Origin, pulled: Arc<AtomicUsize>) -> Result<Sender<Vec<Wanted>>> {
    let (cache, (sender, receiver)) = (Cache::locate()?, mpsc::channel::<Vec<Wanted>>());
    std::thread::spawn(move || {
        // A failure shows when the user annotates: the binary is then said to be missing.
        for wanted in receiver.into_iter().flatten() {
            let _ = wanted.fetch(&origin, &cache);
            pulled.fetch_add(1, Ordering::Release);
        }
    });
    Ok(sender)
}

/// The features before the first records, once all have arrived, and their length.
fn opening(bytes: &[u8]) -> Option<(Header, usize)> {
    let mut header = Header::of_stream();
    let mut rest = bytes;
    while let (Frame::Feature(feature, section), after) = stream::first(rest)? {
        header.absorb_feature(feature, section);
        rest = after;
    }
    Some((header, bytes.len() - rest.len()))
}

impl<'a> Live<'a> {
    /// Waits for sampling to start. `None` if the command ended first.
    pub fn start(
        link: &'a mut Link,
        origin: Origin,
        flags: &Top,
        symfs: &[PathBuf],
        detail: Detail,
    ) -> Result<Option<Self>> {
        let mut unread = Vec::new();
        let (header, length) = loop {
            if let Some(found) = opening(&unread) {
                break found;
            } else if !link.receive(&mut unread, Duration::from_millis(50)) {
                return Ok(None);
            }
        };
        unread.drain(..length);
        link.hold_messages();
        let pulled = Arc::<AtomicUsize>::default();
        let delay = flags.delay.map_or(Duration::from_secs(2), |seconds| seconds.0);
        Ok(Some(Self {
            link,
            reader: LiveReader::new(header, Search::new(symfs, &[]), detail),
            unread,
            to_pull: start_pulling(origin, pulled.clone())?,
            pulled,
            pulled_before: 0,
            binaries_seen: 0,
            kept: if flags.zero { 0.0 } else { DECAY },
            delay,
            since: Instant::now(),
            due: Instant::now() + delay.min(FIRST_DELAY),
            headline: "Waiting for samples".into(),
        }))
    }

    fn refresh(&mut self) -> Result<()> {
        let pulled = self.pulled.load(Ordering::Acquire);
        let has_new_files = std::mem::replace(&mut self.pulled_before, pulled) != pulled;
        let mut batches = Vec::new();
        let mut features = Vec::new();
        let mut rest = &self.unread[..];
        while let Some((frame, after)) = stream::first(rest) {
            rest = after;
            match frame {
                Frame::Records(records) => batches.push(records),
                Frame::Feature(_, []) => {}
                Frame::Feature(feature, section) => features.push((feature, section)),
            }
        }
        // Before the records, since the stack of a wait is trimmed by its names.
        if has_new_files || !features.is_empty() {
            self.reader.revise_header(|header| {
                features.iter().for_each(|&(feature, section)| header.absorb_feature(feature, section));
                instalments::merge(&mut header.files);
                instalments::drop_repeats(&mut header.binaries);
            });
        }
        let mut samples = 0;
        let mut in_kernel = 0;
        let mut count = |_: &mut Builder, origin: &dp_profile::Origin, sample: &Sample<'_>| {
            if !origin.metric.is_wall_clock() {
                samples += 1;
                in_kernel += u64::from(sample.in_kernel());
            }
            Ok(())
        };
        self.reader.advance(self.kept, &batches, &mut count)?;
        self.unread.drain(..self.unread.len() - rest.len());
        let profile = self.reader.profile();
        let header = &profile.library.header;
        let fresh = Wanted::in_header(header).split_off(self.binaries_seen);
        self.binaries_seen += fresh.len();
        let _ = self.to_pull.send(fresh);
        let rate = samples as f64 / self.since.elapsed().as_secs_f64();
        let kernel = percent(in_kernel, samples);
        self.headline =
            format!("{rate:.0} samples/sec, kernel: {kernel:.1}%, {} CPUs", header.online_cpus.unwrap_or(0));
        self.since = Instant::now();
        self.due = self.since + self.delay;
        Ok(())
    }

    /// Shows one profile after another, until the user quits or the command ends.
    pub fn browse(mut self, browser_for: impl FnOnce(&Selection<'_>) -> Browser) -> Result<()> {
        let everything = Selection::all(self.reader.profile());
        let mut session = Session::open(browser_for(&everything), &everything)?;
        loop {
            let is_pulling = self.pulled_before < self.binaries_seen;
            let status = Status { headline: Some(self.headline.clone()), is_pulling };
            let poll = || {
                if !self.link.receive(&mut self.unread, Duration::ZERO) || terminal::stops() != 0 {
                    return Some(Pause::Quit);
                }
                (Instant::now() >= self.due).then_some(Pause::Refresh)
            };
            match session.show(self.reader.profile(), &status, poll)? {
                Pause::Refresh => self.refresh()?,
                Pause::Quit => return Ok(()),
            }
        }
    }
}
