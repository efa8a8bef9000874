//! Adds counts up into the rows that `stat` prints.

use std::time::Duration;

use dp_events::{Count, Outcome, Spec, Tally};
use dp_perfdata::Attr;

use super::metrics::Formula;
use super::scope::{Grouping, Scope};

/// An event that has a count in every row.
#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub attr: Attr,
    /// The first column of its group.
    pub leader: usize,
    pub is_supported: bool,
    /// The CPUs that lack it, where others have it.
    pub refused_by: Vec<u32>,
    pub formula: Option<Formula>,
}

impl Column {
    pub fn new(spec: &Spec, leader: usize) -> Self {
        let name = spec.name.clone();
        Self { name, attr: spec.attr, leader, is_supported: true, refused_by: Vec::new(), formula: None }
    }
}

/// One event in one scope.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// The run that is being added up.
    current: Count,
    /// In that run, the event was open on some task.
    was_open: bool,
    /// The count of each run in which it was counted.
    values: Vec<f64>,
    runs: u64,
    all_runs: Count,
    /// Over all runs, by the CPU's number. Empty if one descriptor counted on every CPU.
    by_cpu: Vec<Count>,
}

impl Cell {
    fn add(&mut self, tally: &Tally) {
        self.current.add(tally.count);
        self.was_open |= tally.place.tid.is_some();
        if let Some(cpu) = tally.place.cpu.map(|cpu| cpu as usize) {
            self.by_cpu.resize(self.by_cpu.len().max(cpu + 1), Count::default());
            self.by_cpu[cpu].add(tally.count);
        }
    }

    fn end_run(&mut self, is_scaled: bool) {
        let run = std::mem::take(&mut self.current);
        // A task that has not run has counted nothing, which is a count.
        let has_slept = std::mem::take(&mut self.was_open) && run.expected == 0;
        if run.running > 0 || has_slept {
            self.values.push(if is_scaled { run.estimate() } else { run.raw } as f64);
        }
        self.all_runs.add(run);
        self.runs += 1;
    }

    /// The mean of the runs in which it was counted.
    pub fn value(&self) -> Option<f64> {
        (!self.values.is_empty()).then(|| mean(&self.values))
    }

    /// `None` also if its share on those CPUs is not known.
    pub fn value_without(&self, left_out: &[u32]) -> Option<f64> {
        if left_out.is_empty() {
            return self.value();
        }
        let mut sum = Count::default();
        for (cpu, &count) in (0..).zip(&self.by_cpu) {
            if !left_out.contains(&cpu) {
                sum.add(count);
            }
        }
        (sum.running > 0).then(|| sum.estimate() as f64 / self.values.len() as f64)
    }

    pub fn counted_runs(&self) -> usize {
        self.values.len()
    }

    pub fn spread(&self) -> f64 {
        spread(&self.values)
    }

    pub fn running_nanoseconds(&self) -> u64 {
        self.all_runs.running / self.runs.max(1)
    }

    pub fn running_percent(&self) -> f64 {
        let Count { running, expected, .. } = self.all_runs;
        if running >= expected { 100.0 } else { 100.0 * running as f64 / expected as f64 }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The standard error of the mean, as a percentage of the mean: perf's `+-`.
pub fn spread(values: &[f64]) -> f64 {
    let mean = mean(values);
    if values.len() < 2 || mean == 0.0 {
        return 0.0;
    }
    let count = values.len() as f64;
    let variance = values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / (count - 1.0);
    100.0 * (variance / count).sqrt() / mean
}

/// The counts of one scope, a cell for each column.
#[derive(Debug)]
pub struct Row {
    pub scope: Scope,
    /// Empty unless the scope is a thread.
    pub thread_name: String,
    pub cells: Vec<Cell>,
}

/// Everything that was counted in one interval, or in all runs.
#[derive(Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    pub grouping: Grouping,
    is_scaled: bool,
    /// In the order of their scopes.
    pub rows: Vec<Row>,
    /// The seconds that each run took.
    pub elapsed: Vec<f64>,
    pub outcomes: Vec<Outcome>,
}

impl Table {
    pub fn new(columns: Vec<Column>, grouping: Grouping, is_scaled: bool) -> Self {
        Self { columns, grouping, is_scaled, rows: Vec::new(), elapsed: Vec::new(), outcomes: Vec::new() }
    }

    fn row(&mut self, scope: Scope) -> &mut Row {
        let index = self.rows.partition_point(|row| row.scope < scope);
        if self.rows.get(index).is_none_or(|row| row.scope != scope) {
            let cells = vec![Cell::default(); self.columns.len()];
            self.rows.insert(index, Row { scope, thread_name: String::new(), cells });
        }
        &mut self.rows[index]
    }

    pub fn add_run(&mut self, tallies: &[Tally], elapsed: Duration) {
        for scope in self.grouping.fixed_scopes() {
            self.row(scope);
        }
        let total = self.grouping.total();
        for tally in tallies {
            let scope = self.grouping.scope_of(tally.place);
            // A thread gets its row even if it slept, but a CPU that stayed offline gets none.
            let has_row = matches!(scope, Scope::Thread(_)) || self.rows.iter().any(|row| row.scope == scope);
            if tally.count.expected == 0 && !has_row {
                continue;
            }
            for scope in total.clone().into_iter().chain([scope]) {
                self.row(scope).cells[tally.event].add(tally);
            }
        }
        for row in &mut self.rows {
            row.cells.iter_mut().for_each(|cell| cell.end_run(self.is_scaled));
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
    use dp_events::Place;

    use super::*;

    #[test]
    fn clusters_get_a_row_each_and_a_total() {
        let column = Column::new(&Spec::default(), 0);
        let mut table = Table::new(vec![column], Grouping::Clusters(vec![vec![0, 1], vec![2], vec![3]]), true);
        let tally = |cpu, count, running| Tally {
            event: 0,
            place: Place { tid: None, cpu: Some(cpu) },
            count: Count::new(count, running, running),
        };
        table.add_run(&[tally(0, 500, 50), tally(1, 480, 48), tally(2, 20, 2), tally(3, 0, 0)], Duration::ZERO);
        let values: Vec<_> = table.rows.iter().map(|row| row.cells[0].value()).collect();
        assert_eq!(values, [Some(980.0), Some(20.0), None, Some(1000.0)]);
    }

    #[test]
    fn the_spread_is_the_standard_error() {
        assert!((spread(&[90.0, 100.0, 110.0]) - 10.0 / 3f64.sqrt()).abs() < 1e-9);
    }
}
