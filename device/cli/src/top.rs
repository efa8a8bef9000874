//! `top`: a table that refreshes, or the same samples as a stream for the host's browser.

use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use dp_args::decimal::fixed;
use dp_args::message::printable;
use dp_args::{Clock, Selection, Top};
use dp_events::{Error, Result, read_clock, terminal_size};
use dp_perfdata::features::Sections;
use dp_perfdata::{Event, Sample, stream};
use dp_recorder::{Catalog, Flow, PerfMaps, Recorded, Recorder, Sink, early_features};
use dp_symbols::{Location, demangle, file_name};
use rustc_hash::FxHashMap;

use crate::context::Context;

/// What is left of a function's weight after each refresh, as in perf.
const DECAY: f64 = 7.0 / 8.0;

pub fn run(flags: &Top, selection: &Selection, context: Context) -> Result<()> {
    let cannot = |error| Error::cannot("write the output", error);
    let out = File::from(std::io::stdout().as_fd().try_clone_to_owned().map_err(cannot)?);
    if flags.stream {
        // A workload's output must stay out of the stream.
        nix::unistd::dup2_stdout(std::io::stderr()).map_err(|errno| cannot(errno.into()))?;
    }
    let mut recorder = Recorder::attach(selection, flags.into(), context.supervision())?;
    if flags.stream {
        let features = early_features(&recorder.plan, &[])?;
        recorder.run(|_| Ok(Stream { out, features }))?;
    } else {
        let title = format!("[{}], {} CPUs", recorder.plan.description, recorder.session.targets.cpus.len());
        let Recorded { sink: mut table, mut catalog, .. } =
            recorder.run(|events| Ok(Table::new(flags, events, title, out)))?;
        if table.shown == 0 {
            table.refresh(&mut catalog);
        }
    }
    recorder.finish();
    Ok(())
}

struct Stream {
    out: File,
    features: Sections,
}

impl Sink for Stream {
    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow> {
        let mut frames = Vec::new();
        stream::encode_features(&std::mem::take(&mut self.features), &mut frames);
        stream::encode_features(&catalog.take_news(), &mut frames);
        stream::encode_records(records, &mut frames);
        Ok(if self.out.write_all(&frames).is_ok() { Flow::Continue } else { Flow::Stop })
    }
}

/// (shared object, symbol)
type Function = (String, String);

struct Table<'a> {
    flags: &'a Top,
    title: String,
    out: File,
    /// Each event's name, and the weight of each function.
    events: Vec<(String, FxHashMap<Function, f64>)>,
    recent: FxHashMap<(usize, Location), u64>,
    samples: u64,
    in_kernel: u64,
    lost: u64,
    /// The time that the samples since the last refresh cover.
    since: u64,
    until: u64,
    shown: u32,
}

impl<'a> Table<'a> {
    fn new(flags: &'a Top, events: &[Event], title: String, out: File) -> Self {
        let events = events.iter().map(|event| (event.name.clone(), FxHashMap::default())).collect();
        let (recent, since) = (FxHashMap::default(), read_clock(Clock::Monotonic));
        Self { flags, title, out, events, recent, samples: 0, in_kernel: 0, lost: 0, since, until: since, shown: 0 }
    }

    fn fold_in_recent(&mut self, catalog: &mut Catalog) {
        for (_, weights) in &mut self.events {
            let floor = weights.values().sum::<f64>() / 1e5;
            weights.retain(|_, weight| *weight > floor && !self.flags.zero);
            weights.values_mut().for_each(|weight| *weight *= DECAY);
        }
        catalog.forget_overwritten_files();
        let mut perf_maps = PerfMaps::default();
        for ((event, location), period) in self.recent.drain() {
            let name = catalog.name_of(location, &mut perf_maps);
            let name = name.map_or("[unknown]".into(), |name| demangle(&name).into_owned());
            let binary = &catalog.machine.binaries[location.binary];
            let symbol = format!("[{}] {name}", if binary.in_kernel() { 'k' } else { '.' });
            *self.events[event].1.entry((file_name(&binary.path).to_owned(), symbol)).or_default() += period as f64;
        }
    }

    fn refresh(&mut self, catalog: &mut Catalog) -> Flow {
        self.fold_in_recent(catalog);
        let screen = terminal_size(&self.out).filter(|_| !self.flags.batch);
        let (width, height) = screen.unwrap_or((usize::MAX, 20 * self.events.len() + 5));
        let count =
            self.flags.entries.unwrap_or((height.saturating_sub(2) / self.events.len()).saturating_sub(3).max(1));
        let rate = self.samples as f64 / Duration::from_nanos(self.until - self.since).as_secs_f64().max(1e-3);
        let kernel = 100.0 * self.in_kernel as f64 / self.samples.max(1) as f64;
        let mut text = format!(
            "{} samples/sec  kernel: {}%  lost: {}  {}\n",
            fixed(rate, 0),
            fixed(kernel, 1),
            self.lost,
            self.title
        );
        for (event, weights) in &self.events {
            let total: f64 = weights.values().sum();
            let mut rows: Vec<_> = weights.iter().collect();
            rows.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
            let _ = writeln!(text, "\nOverhead  {:<24}  Symbol ({})", "Shared Object", printable(event));
            for ((dso, symbol), weight) in rows.into_iter().take(count) {
                let _ = writeln!(
                    text,
                    "{:>7}%  {:<24}  {}",
                    fixed(100.0 * weight / total, 2),
                    printable(dso),
                    printable(symbol)
                );
            }
        }
        let fitted: String = text.lines().flat_map(|line| line.chars().take(width).chain(['\n'])).collect();
        let text = if screen.is_some() { format!("\x1b[H\x1b[2J{fitted}") } else { fitted + "\n" };
        (self.samples, self.in_kernel, self.since, self.shown) = (0, 0, self.until, self.shown + 1);
        let is_last = self.out.write_all(text.as_bytes()).is_err() || Some(self.shown) == self.flags.iterations;
        if is_last { Flow::Stop } else { Flow::Continue }
    }
}

impl Sink for Table<'_> {
    fn sample(&mut self, event: usize, sample: &Sample<'_>, location: Location) {
        *self.recent.entry((event, location)).or_default() += sample.period;
        self.samples += 1;
        self.in_kernel += u64::from(sample.in_kernel());
    }

    fn lost(&mut self, count: u64) {
        self.lost += count;
    }

    fn caught_up_to(&mut self, time: u64) {
        self.until = time;
    }

    fn round(&mut self, _: &[u8], catalog: &mut Catalog) -> Result<Flow> {
        let is_due = Duration::from_nanos(self.until - self.since)
            >= self.flags.delay.map_or(Duration::from_secs(2), |seconds| seconds.0);
        Ok(if is_due { self.refresh(catalog) } else { Flow::Continue })
    }
}
