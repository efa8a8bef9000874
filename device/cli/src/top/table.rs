//! The plain table of `top`, and when it is printed.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use dp_args::decimal::fixed;
use dp_args::message::printable;
use dp_args::{Clock, Top};
use dp_events::{Result, read_clock, terminal_size};
use dp_perfdata::{Event, Events, Raw, Record, Sample};
use dp_recorder::{Catalog, Flow, Sink};
use dp_symbols::{Location, is_c_library};

use super::column::Column;
use super::waits::Waits;
use super::weights::{Hit, Weights};

/// What is left of a row's weight after each refresh, as in perf.
const DECAY: f64 = 7.0 / 8.0;
const USUAL_DELAY: Duration = Duration::from_secs(2);

/// One event's part of the table.
struct Section {
    event: String,
    weights: Weights,
}

/// A sink that prints the heaviest rows every few seconds.
pub struct Table<'a> {
    flags: &'a Top,
    columns: Vec<Column>,
    title: String,
    out: File,
    sections: Vec<Section>,
    /// With `--wall`, which has one section.
    waits: Option<Waits>,
    /// Since the last refresh.
    samples: u64,
    in_kernel: u64,
    lost: u64,
    /// The times that those samples lie between.
    since: u64,
    until: u64,
    shown: u32,
}

impl<'a> Table<'a> {
    pub fn new(
        flags: &'a Top,
        columns: Vec<Column>,
        events: &[Event],
        waits: Option<Waits>,
        title: String,
        out: File,
    ) -> Self {
        let section_of = |name: &str| Section { event: name.to_owned(), weights: Weights::default() };
        let sections = if flags.wall {
            vec![section_of("wall-clock")]
        } else {
            events.iter().map(|event| section_of(&event.name)).collect()
        };
        let now = read_clock(Clock::default());
        Self {
            flags,
            columns,
            title,
            out,
            sections,
            waits,
            samples: 0,
            in_kernel: 0,
            lost: 0,
            since: now,
            until: now,
            shown: 0,
        }
    }

    /// A run that ended before its first refresh still gets a table.
    pub fn finish(mut self, catalog: &mut Catalog) {
        if self.shown == 0 {
            self.refresh(catalog);
        }
    }

    fn covered(&self) -> Duration {
        Duration::from_nanos(self.until.saturating_sub(self.since))
    }

    fn refresh(&mut self, catalog: &mut Catalog) -> Flow {
        catalog.forget_overwritten_files();
        let is_remembered = |tid| catalog.machine.knows_thread(tid);
        for hit in self.waits.as_mut().map(|it| it.take_hits_until(self.until, is_remembered)).unwrap_or_default() {
            self.sections[0].weights.add(&self.columns, hit, catalog);
        }
        for section in &mut self.sections {
            section.weights.refresh(if self.flags.zero { 0.0 } else { DECAY }, &self.columns, catalog);
        }
        let screen = if self.flags.batch { None } else { terminal_size(&self.out) };
        let (width, height) = screen.unwrap_or((usize::MAX, 20 * self.sections.len() + 5));
        let fitting_rows = (height.saturating_sub(2) / self.sections.len()).saturating_sub(3).max(1);
        let mut text = self.headline();
        for section in &self.sections {
            text += &self.text_of(section, self.flags.entries.unwrap_or(fitting_rows));
        }
        let fitted: String = text.lines().flat_map(|line| line.chars().take(width).chain(['\n'])).collect();
        let page = if screen.is_some() { format!("\x1b[H\x1b[2J{fitted}") } else { fitted + "\n" };

        self.samples = 0;
        self.in_kernel = 0;
        self.since = self.until;
        self.shown += 1;
        let is_last = self.out.write_all(page.as_bytes()).is_err() || Some(self.shown) == self.flags.iterations;
        if is_last { Flow::Stop } else { Flow::Continue }
    }

    fn headline(&self) -> String {
        let rate = fixed(self.samples as f64 / self.covered().as_secs_f64().max(1e-3), 0);
        let kernel = fixed(100.0 * self.in_kernel as f64 / self.samples.max(1) as f64, 1);
        format!("{rate} samples/sec  kernel: {kernel}%  lost: {}  {}\n", self.lost, self.title)
    }

    fn text_of(&self, section: &Section, rows: usize) -> String {
        let has_children = self.flags.counts_callers();
        let mut text = format!(
            "\n{}{} ({})\n",
            if has_children { "Children      Self" } else { "Overhead" },
            Column::line(&self.columns, &mut |column| column.heading().into()),
            printable(&section.event)
        );
        let total = section.weights.total();
        let share = |weight: f64| format!("{:>7}%", fixed(100.0 * weight / total, 2));
        for (cells, weight) in section.weights.heaviest(rows) {
            if has_children {
                text += &format!("{}  ", share(weight.inclusive));
            }
            text += &format!("{}{cells}\n", share(weight.own));
        }
        text
    }
}

impl Sink for Table<'_> {
    fn sample(&mut self, event: usize, sample: &Sample<'_>, location: Location, catalog: &mut Catalog) {
        let mut stack = vec![location];
        stack.extend(catalog.callers_of(sample));
        // The interpreter's time is that of the method which it runs.
        if stack.get(1).is_some_and(|&caller| catalog.is_bytecode(caller)) {
            stack.remove(0);
        }
        // A wait is shown by the program's own function, since it always ends in the scheduler.
        if self.waits.as_ref().is_some_and(|waits| !waits.is_running(event)) {
            let is_own = |location: &Location| {
                let binary = &catalog.machine.binaries[location.binary];
                !binary.in_kernel() && !is_c_library(&binary.path)
            };
            stack.drain(..stack.iter().position(is_own).unwrap_or(0));
        }
        if !self.flags.counts_callers() {
            stack.truncate(1);
        }
        match &mut self.waits {
            Some(waits) => waits.sample(event, sample, stack),
            None => {
                let cpu = sample.cpu.unwrap_or(0);
                let hit = Hit { pid: sample.pid, tid: sample.tid, cpu, state: "", stack, period: sample.period };
                self.sections[event].weights.add(&self.columns, hit, catalog);
            }
        }
        self.samples += 1;
        self.in_kernel += u64::from(sample.in_kernel());
    }

    fn record(&mut self, events: &Events, raw: Raw<'_>, record: &Record<'_>, catalog: &mut Catalog) {
        if let Record::Lost(count) = record {
            self.lost += count;
        }
        let Some(waits) = &mut self.waits else { return };
        waits.record(events, raw, record);
        for hit in waits.take_hits() {
            self.sections[0].weights.add(&self.columns, hit, catalog);
        }
    }

    fn caught_up_to(&mut self, time: u64) {
        self.until = time;
    }

    fn round(&mut self, _: &[u8], catalog: &mut Catalog) -> Result<Flow> {
        let is_due = self.covered() >= self.flags.delay.map_or(USUAL_DELAY, |seconds| seconds.0);
        Ok(if is_due { self.refresh(catalog) } else { Flow::Continue })
    }
}
