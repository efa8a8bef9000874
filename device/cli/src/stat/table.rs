//! Adds readings up into the rows that `stat` prints.

use std::collections::BTreeMap;
use std::time::Duration;

use dp_args::Stat;
use dp_events::pmu::{self, SYSFS};
use dp_events::scaling::Reading;
use dp_events::{Error, Kind, Outcome, Spec, Tally};
use dp_perfdata::Attr;

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub attr: Attr,
    pub is_hardware: bool,
    pub is_supported: bool,
}

impl Column {
    pub fn new(spec: &Spec, refusal: Option<&Error>) -> Self {
        let is_supported = refusal.is_none_or(|error| error.kind != Kind::Unsupported);
        Self { name: spec.name.clone(), attr: spec.attr, is_hardware: spec.is_hardware(), is_supported }
    }
}

#[derive(Debug)]
pub enum Grouping {
    None,
    Cpus(Vec<u32>),
    Threads,
    Clusters(Vec<Vec<u32>>),
}

/// Whom a row counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Cpu(u32),
    Thread(i32),
    Cluster(Vec<u32>),
    /// Of the clusters, with their number of CPUs.
    Total(usize),
}

impl Grouping {
    pub fn new(flags: &Stat, cpus: &[u32]) -> Self {
        match flags {
            Stat { no_aggr: true, .. } => Self::Cpus(cpus.to_vec()),
            Stat { per_thread: true, .. } => Self::Threads,
            Stat { per_cluster: true, .. } => Self::Clusters(pmu::clusters(SYSFS.as_ref(), cpus)),
            _ => Self::None,
        }
    }

    /// The rows that are shown whether or not anything was counted there.
    fn fixed_scopes(&self) -> Vec<Scope> {
        match self {
            Self::None => vec![Scope::All],
            Self::Cpus(cpus) => cpus.iter().copied().map(Scope::Cpu).collect(),
            Self::Threads => Vec::new(),
            Self::Clusters(clusters) => {
                clusters.iter().cloned().map(Scope::Cluster).chain([Scope::Total(clusters.concat().len())]).collect()
            }
        }
    }
}

impl Scope {
    fn covers(&self, tally: &Tally<'_>) -> bool {
        match self {
            Self::All | Self::Total(_) => true,
            Self::Cpu(cpu) => tally.cpu == Some(*cpu),
            Self::Thread(tid) => tally.thread.is_some_and(|thread| thread.0 == *tid),
            Self::Cluster(cpus) => tally.cpu.is_some_and(|cpu| cpus.contains(&cpu)),
        }
    }
}

/// One event in one scope: a reading for each run.
#[derive(Clone, Debug, Default)]
pub struct Cell(Vec<Reading>);

impl Cell {
    fn counts(&self) -> Vec<f64> {
        self.0.iter().filter(|reading| reading.running > 0).map(|reading| reading.count as f64).collect()
    }

    /// The mean of the runs in which it was counted.
    pub fn value(&self) -> Option<f64> {
        Some(self.counts()).filter(|counts| !counts.is_empty()).map(|counts| mean(&counts))
    }

    pub fn spread(&self) -> f64 {
        spread(&self.counts())
    }

    pub fn running_nanoseconds(&self) -> u64 {
        self.0.iter().map(|reading| reading.running).sum::<u64>() / self.0.len().max(1) as u64
    }

    pub fn running_percent(&self) -> f64 {
        let sum = self.0.iter().fold(Reading::default(), |sum, &reading| sum.plus(reading));
        if sum.running >= sum.enabled { 100.0 } else { 100.0 * sum.running as f64 / sum.enabled as f64 }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The standard error of the mean, as a percentage of the mean: perf's `+-`.
pub fn spread(values: &[f64]) -> f64 {
    let (mean, count) = (mean(values), values.len() as f64);
    if values.len() < 2 || mean == 0.0 {
        return 0.0;
    }
    let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0);
    100.0 * (variance / count).sqrt() / mean
}

#[derive(Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    grouping: Grouping,
    pub rows: BTreeMap<Scope, Vec<Cell>>,
    pub thread_names: BTreeMap<i32, String>,
    /// The seconds that each run took.
    pub elapsed: Vec<f64>,
    pub outcomes: Vec<Outcome>,
}

impl Table {
    pub fn new(columns: Vec<Column>, grouping: Grouping) -> Self {
        let (rows, thread_names, elapsed, outcomes) = Default::default();
        Self { columns, grouping, rows, thread_names, elapsed, outcomes }
    }

    pub fn add_run(&mut self, tallies: &[Tally<'_>], elapsed: Duration) {
        let mut scopes = self.grouping.fixed_scopes();
        if matches!(self.grouping, Grouping::Threads) {
            // The first event's counter has the thread's latest name.
            self.thread_names.extend(tallies.iter().rev().filter_map(|tally| tally.thread.cloned()));
            scopes.extend(self.thread_names.keys().copied().map(Scope::Thread));
        }
        for scope in scopes {
            let mut sums = vec![Reading::default(); self.columns.len()];
            for tally in tallies.iter().filter(|tally| scope.covers(tally)) {
                sums[tally.spec] = sums[tally.spec].plus(tally.reading);
            }
            let cells = self.rows.entry(scope).or_insert_with(|| vec![Cell::default(); sums.len()]);
            cells.iter_mut().zip(sums).for_each(|(cell, sum)| cell.0.push(sum));
        }
        self.elapsed.push(elapsed.as_secs_f64());
    }

    pub fn clear(&mut self) {
        self.rows.clear();
        self.elapsed.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_get_a_row_each_and_a_total() {
        let column = Column::new(&Spec::default(), None);
        let mut table = Table::new(vec![column], Grouping::Clusters(vec![vec![0, 1], vec![2], vec![3]]));
        let tally = |cpu, count, running| Tally {
            spec: 0,
            thread: None,
            cpu: Some(cpu),
            reading: Reading { count, enabled: running, running },
        };
        table.add_run(&[tally(0, 500, 50), tally(1, 480, 48), tally(2, 20, 2), tally(3, 0, 0)], Duration::ZERO);
        let values: Vec<_> = table.rows.values().map(|cells| cells[0].value()).collect();
        assert_eq!(values, [Some(980.0), Some(20.0), None, Some(1000.0)]);
    }

    #[test]
    fn the_spread_is_the_standard_error() {
        assert!((spread(&[90.0, 100.0, 110.0]) - 10.0 / 3f64.sqrt()).abs() < 1e-9);
    }
}
