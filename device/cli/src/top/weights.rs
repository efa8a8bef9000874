//! The weight of each row of `top`, which fades from refresh to refresh.

use dp_args::message::printable;
use dp_recorder::{Catalog, PerfMaps};
use dp_symbols::{Location, NameId, demangle, file_name};
use rustc_hash::FxHashMap;

use super::column::Column;

/// Rows with a smaller share than this are forgotten, so that memory levels off.
const SMALLEST_SHARE: f64 = 1e-5;

/// Samples that no column tells apart. A field that no column shows is left at its default.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
struct Origin {
    comm: Option<NameId>,
    pid: i32,
    tid: i32,
    cpu: u32,
    state: &'static str,
    /// The sampled location, then its callers.
    stack: Vec<Location>,
}

/// A sample or a wait, as far as the table needs it.
#[derive(Clone, Debug)]
pub struct Hit {
    pub pid: i32,
    pub tid: i32,
    pub cpu: u32,
    /// Only with `--wall`.
    pub state: &'static str,
    /// The sampled location, then its callers.
    pub stack: Vec<Location>,
    pub period: u64,
}

/// How much of an event fell to one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weight {
    pub own: f64,
    /// With all that it called.
    pub inclusive: f64,
}

/// The rows of one event.
#[derive(Debug, Default)]
pub struct Weights {
    /// Periods since the last refresh. Naming waits until then, as it costs far more than counting.
    recent: FxHashMap<Origin, u64>,
    /// By the text of the row's cells.
    rows: FxHashMap<String, Weight>,
}

impl Weights {
    pub fn add(&mut self, columns: &[Column], hit: Hit, catalog: &mut Catalog) {
        let mut origin = Origin { stack: hit.stack, ..Origin::default() };
        for column in columns {
            match column {
                Column::Comm => origin.comm = Some(catalog.machine.thread_name(hit.pid, hit.tid)),
                Column::Pid => origin.pid = hit.pid,
                Column::Tid => origin.tid = hit.tid,
                Column::Cpu => origin.cpu = hit.cpu,
                Column::State => origin.state = hit.state,
                Column::Dso | Column::Symbol => {}
            }
        }
        *self.recent.entry(origin).or_default() += hit.period;
    }

    pub fn total(&self) -> f64 {
        self.rows.values().map(|weight| weight.own).sum()
    }

    /// Keeps this share of the weights so far, and adds the recent samples.
    pub fn refresh(&mut self, kept: f64, columns: &[Column], catalog: &Catalog) {
        let floor = self.total() * SMALLEST_SHARE;
        self.rows.retain(|_, weight| {
            weight.own *= kept;
            weight.inclusive *= kept;
            weight.inclusive > floor
        });
        let mut namer = Namer { catalog, perf_maps: PerfMaps::default(), symbols: FxHashMap::default() };
        for (origin, period) in self.recent.drain() {
            // A function that is on a stack twice counts once.
            let mut counted: Vec<String> = Vec::new();
            for &location in &origin.stack {
                let row = Column::line(columns, &mut |column| printable(&namer.cell(column, &origin, location)).into());
                if !counted.contains(&row) {
                    let weight = self.rows.entry(row.clone()).or_default();
                    weight.inclusive += period as f64;
                    if counted.is_empty() {
                        weight.own += period as f64;
                    }
                    counted.push(row);
                }
            }
        }
    }

    /// The first `count` rows, by inclusive weight.
    pub fn heaviest(&self, count: usize) -> Vec<(&str, Weight)> {
        let mut heaviest: Vec<(&str, Weight)> = Vec::new();
        for (row, &weight) in &self.rows {
            let is_ahead = |(other_row, other): &(&str, Weight)| {
                other.inclusive > weight.inclusive || other.inclusive == weight.inclusive && *other_row < row.as_str()
            };
            let place = heaviest.partition_point(is_ahead);
            if place < count {
                heaviest.insert(place, (row, weight));
                heaviest.truncate(count);
            }
        }
        heaviest
    }
}

/// Names locations during one refresh.
struct Namer<'a> {
    catalog: &'a Catalog,
    perf_maps: PerfMaps,
    symbols: FxHashMap<Location, String>,
}

impl Namer<'_> {
    fn cell(&mut self, column: Column, origin: &Origin, location: Location) -> String {
        let machine = &self.catalog.machine;
        let binary = &machine.binaries[location.binary];
        match column {
            Column::Comm => origin.comm.map(|name| machine.name(name).to_owned()).unwrap_or_default(),
            Column::Pid => origin.pid.to_string(),
            Column::Tid => origin.tid.to_string(),
            Column::Cpu => origin.cpu.to_string(),
            Column::State => origin.state.to_owned(),
            Column::Dso => file_name(binary.shown_name()).to_owned(),
            Column::Symbol => {
                let name = self.symbols.entry(location).or_insert_with(|| {
                    let name = self.catalog.name_of(location, &mut self.perf_maps);
                    name.map_or("[unknown]".into(), |name| demangle(&name).into_owned())
                });
                format!("[{}] {name}", if binary.in_kernel() { 'k' } else { '.' })
            }
        }
    }
}
