//! The figure that `stat` derives beside each count.

use dp_perfdata::Attr;
use dp_perfdata::attr::{
    BRANCH_MISSES, BRANCHES, CACHE_MISSES, CACHE_REFERENCES, CPU_CYCLES, INSTRUCTIONS, flag, kind,
};

use super::metrics::Formula;
use super::table::{Cell, Column};

/// In a cache event's config, this bit turns accesses into misses.
const MISS: u64 = 1 << 16;

/// A number and what it means. perf calls it a metric.
#[derive(Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    pub unit: &'static str,
    pub is_percentage: bool,
}

/// The counts of every event in one scope.
pub struct Counts<'a> {
    pub columns: &'a [Column],
    pub cells: &'a [Cell],
}

impl Counts<'_> {
    /// The counts of some events, on just the CPUs that counted all of them.
    fn on_shared_cpus(&self, events: &[usize]) -> Option<Vec<f64>> {
        let mut left_out = Vec::new();
        for &event in events {
            left_out.extend(&self.columns[event].refused_by);
        }
        events.iter().map(|&event| self.cells[event].value_without(&left_out)).collect()
    }

    fn quotient(&self, event: usize, divisor: usize) -> Option<f64> {
        let counts = self.on_shared_cpus(&[event, divisor])?;
        (counts[1] > 0.0).then(|| counts[0] / counts[1])
    }

    /// A counted event, from the same group as `event` if that has one: it then ran at the same times.
    fn partner(&self, event: usize, is_wanted: &dyn Fn(&Attr) -> bool) -> Option<usize> {
        let is_counted = |index: usize| self.cells[index].value().is_some_and(|value| value > 0.0);
        let mut candidates = (0..self.columns.len()).filter(|&it| is_wanted(&self.columns[it].attr) && is_counted(it));
        let in_group = candidates.clone().find(|&it| self.columns[it].leader == self.columns[event].leader);
        in_group.or_else(|| candidates.next())
    }

    fn by_formula(&self, event: usize, formula: Formula) -> Option<Figure> {
        let leader = self.columns[event].leader;
        let group: Vec<_> = (leader..self.columns.len()).take_while(|&it| self.columns[it].leader == leader).collect();
        let counts = self.on_shared_cpus(&group)?;
        let sum = |weights: [i16; 3]| counts.iter().zip(weights).map(|(count, weight)| count * f64::from(weight)).sum();
        let above: f64 = sum(formula.above);
        let below: f64 = sum(formula.below);
        let percent_unit = formula.unit.strip_prefix("% ");
        (below > 0.0).then(|| Figure {
            value: above.max(0.0) / below,
            unit: percent_unit.unwrap_or(formula.unit),
            is_percentage: percent_unit.is_some(),
        })
    }

    /// The figures that perf shows for its own events.
    fn usual(&self, event: usize) -> Option<Figure> {
        let attr = &self.columns[event].attr;
        let (divisor, unit) = match (attr.kind, attr.config) {
            (kind::HARDWARE, CPU_CYCLES) => {
                let value = self.quotient(event, self.partner(event, &Attr::is_clock)?)?;
                return Some(Figure { value, unit: "GHz", is_percentage: false });
            }
            (kind::HARDWARE, INSTRUCTIONS) => (CPU_CYCLES, "insn per cycle"),
            (kind::HARDWARE, BRANCH_MISSES) => (BRANCHES, "of all branches"),
            (kind::HARDWARE, CACHE_MISSES) => (CACHE_REFERENCES, "of all cache refs"),
            (kind::CACHE, config) if config & MISS != 0 => (config & !MISS, "of all accesses"),
            _ => return None,
        };
        // A ratio means something only between events that count in the same modes.
        let modes = |attr: &Attr| attr.flags & (flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL);
        let is_divisor =
            |other: &Attr| other.kind == attr.kind && other.config == divisor && modes(other) == modes(attr);
        let value = self.quotient(event, self.partner(event, &is_divisor)?)?;
        let is_percentage = unit.starts_with("of ");
        Some(Figure { value: if is_percentage { 100.0 * value } else { value }, unit, is_percentage })
    }

    fn rate(&self, event: usize) -> Option<Figure> {
        let per_second = 1e9 * self.quotient(event, self.partner(event, &Attr::is_clock)?)?;
        let scales = [(1e9, "G/sec"), (1e6, "M/sec"), (1e3, "K/sec")];
        let (scale, unit) = scales.into_iter().find(|&(scale, _)| per_second >= scale).unwrap_or((1.0, "/sec"));
        Some(Figure { value: per_second / scale, unit, is_percentage: false })
    }

    pub fn figure(&self, event: usize, elapsed_seconds: f64) -> Option<Figure> {
        let column = &self.columns[event];
        if let Some(formula) = column.formula {
            return self.by_formula(event, formula);
        }
        if column.attr.is_clock() && elapsed_seconds > 0.0 {
            let value = self.cells[event].value()? / 1e9 / elapsed_seconds;
            return Some(Figure { value, unit: "CPUs utilized", is_percentage: false });
        }
        self.usual(event).or_else(|| self.rate(event))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use dp_events::{Count, Place, Spec, Tally, catalogue};

    use super::super::metrics;
    use super::super::scope::Grouping;
    use super::super::table::Table;
    use super::*;

    /// Each event has a count on CPU 0 and one on CPU 1, where 0 stands for a refusal.
    fn table(events: &[(&str, [u64; 2])]) -> Table {
        let mut columns = Vec::new();
        let mut tallies = Vec::new();
        for (event, (name, counts)) in events.iter().enumerate() {
            let attr = catalogue::find(name, None).map(|named| named.attr).unwrap_or_default();
            let mut column = Column::new(&Spec::new(name, attr), 0);
            for (cpu, &count) in (0..).zip(counts) {
                if count == 0 {
                    column.refused_by.push(cpu);
                } else {
                    let place = Place { tid: None, cpu: Some(cpu) };
                    tallies.push(Tally { event, place, count: Count::new(count, 1, 1) });
                }
            }
            columns.push(column);
        }
        let mut table = Table::new(columns, Grouping::Whole, true);
        table.add_run(&tallies, Duration::ZERO);
        table
    }

    fn figures(table: &Table) -> Vec<String> {
        let counts = Counts { columns: &table.columns, cells: &table.rows[0].cells };
        let show = |figure: Figure| format!("{} {}", figure.value, figure.unit);
        (0..table.columns.len()).map(|event| counts.figure(event, 4.0).map(show).unwrap_or_default()).collect()
    }

    #[test]
    fn figures_come_from_the_right_pairs() {
        let events = [
            ("task-clock", 1_000_000_000, "0.5 CPUs utilized"),
            ("cycles", 1_500_000_000, "1.5 GHz"),
            ("instructions", 3_000_000_000, "2 insn per cycle"),
            ("branches", 2_000_000, "2 M/sec"),
            ("branch-misses", 20_000, "1 of all branches"),
            ("L1-dcache-loads", 100, "100 /sec"),
            ("L1-dcache-load-misses", 25, "25 of all accesses"),
        ];
        assert_eq!(figures(&table(&events.map(|(name, count, _)| (name, [count; 2])))), events.map(|it| it.2));
    }

    #[test]
    fn a_ratio_takes_both_counts_from_the_same_cpus() {
        let table = table(&[("branches", [1000, 0]), ("branch-misses", [10, 900])]);
        assert_eq!(figures(&table)[1], "1 of all branches");
    }

    #[test]
    fn the_four_shares_of_topdown_add_up() {
        // Of 1000 slots on each CPU, 300 lack instructions and 200 lack data; 400 of the 500 issued complete.
        let count = |name: &str| match name {
            "raw-stall-slot-frontend" => 300,
            "raw-stall-slot-backend" => 200,
            "raw-stall-slot" | "raw-op-spec" => 500,
            _ => 400,
        };
        let mut shares = Vec::new();
        for group in metrics::groups("topdown", true).take(2) {
            let mut table = table(&group.events().map(|name| (name, [count(name); 2])).collect::<Vec<_>>());
            for (column, formula) in table.columns.iter_mut().zip(group.formulas) {
                column.formula = formula;
                column.attr.kind = kind::RAW;
            }
            shares.extend(figures(&table).into_iter().filter(|figure| !figure.is_empty()));
        }
        let expected = ["30 front end bound", "20 back end bound", "10 bad speculation", "40 retiring"];
        assert_eq!(shares, expected);
    }
}
