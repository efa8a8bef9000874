//! The figure that `stat` derives beside each count.

use dp_perfdata::Attr;
use dp_perfdata::attr::{flag, kind};

use super::table::{Cell, Column};

const CYCLES: u64 = 0;
const INSTRUCTIONS: u64 = 1;
const CACHE_REFERENCES: u64 = 2;
const CACHE_MISSES: u64 = 3;
const BRANCHES: u64 = 4;
const BRANCH_MISSES: u64 = 5;
/// In a cache event's config, this bit turns accesses into misses.
const MISS: u64 = 1 << 16;

#[derive(Debug, PartialEq)]
pub struct Metric {
    pub value: f64,
    pub unit: &'static str,
    pub is_percentage: bool,
}

pub fn derive(columns: &[Column], cells: &[Cell], index: usize, elapsed_seconds: f64) -> Option<Metric> {
    let (attr, count) = (&columns[index].attr, cells[index].value()?);
    let find = |is_wanted: &dyn Fn(&Attr) -> bool| {
        let mut wanted = columns.iter().zip(cells).filter(|(column, _)| is_wanted(&column.attr));
        wanted.find_map(|(_, cell)| cell.value().filter(|&value| value > 0.0))
    };
    // A ratio means something only between events that count in the same modes.
    let modes = |attr: &Attr| attr.flags & (flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL);
    let sibling = |config| find(&|other| (other.kind, other.config, modes(other)) == (attr.kind, config, modes(attr)));
    let ratio = |divisor: f64, unit| Metric { value: count / divisor, unit, is_percentage: false };
    let share = |whole: f64, unit| Metric { value: 100.0 * count / whole, unit, is_percentage: true };
    let nanoseconds = find(&Attr::is_clock);
    let specific = match (attr.kind, attr.config) {
        _ if attr.is_clock() => return (elapsed_seconds > 0.0).then(|| ratio(elapsed_seconds * 1e9, "CPUs utilized")),
        (kind::HARDWARE, CYCLES) => nanoseconds.map(|time| ratio(time, "GHz")),
        (kind::HARDWARE, INSTRUCTIONS) => sibling(CYCLES).map(|cycles| ratio(cycles, "insn per cycle")),
        (kind::HARDWARE, BRANCH_MISSES) => sibling(BRANCHES).map(|all| share(all, "of all branches")),
        (kind::HARDWARE, CACHE_MISSES) => sibling(CACHE_REFERENCES).map(|all| share(all, "of all cache refs")),
        (kind::CACHE, config) if config & MISS != 0 => sibling(config & !MISS).map(|all| share(all, "of all accesses")),
        _ => None,
    };
    specific.or_else(|| {
        let seconds = nanoseconds? / 1e9;
        let scales = [(1e9, "G/sec"), (1e6, "M/sec"), (1e3, "K/sec")];
        let (scale, unit) = scales.into_iter().find(|&(scale, _)| count / seconds >= scale).unwrap_or((1.0, "/sec"));
        Some(ratio(seconds * scale, unit))
    })
}

#[cfg(test)]
mod tests {
    use dp_events::scaling::Reading;
    use dp_events::{Spec, Tally, catalogue};

    use super::super::table::{Grouping, Scope, Table};
    use super::*;

    #[test]
    fn figures_come_from_the_right_pairs() {
        let counts = [
            ("task-clock", 2_000_000_000, 0.5, "CPUs utilized"),
            ("cycles", 3_000_000_000, 1.5, "GHz"),
            ("instructions", 6_000_000_000, 2.0, "insn per cycle"),
            ("branches", 4_000_000, 2.0, "M/sec"),
            ("branch-misses", 40_000, 1.0, "of all branches"),
            ("L1-dcache-loads", 200, 100.0, "/sec"),
            ("L1-dcache-load-misses", 50, 25.0, "of all accesses"),
        ];
        let column = |name| Column::new(&Spec::new(name, catalogue::find(name, None).unwrap()), None);
        let mut table = Table::new(counts.iter().map(|it| column(it.0)).collect(), Grouping::None);
        let reading = |count| Reading { count, enabled: 1, running: 1 };
        let tallies =
            counts.iter().enumerate().map(|(spec, it)| Tally { spec, thread: None, cpu: None, reading: reading(it.1) });
        table.add_run(&tallies.collect::<Vec<_>>(), std::time::Duration::ZERO);
        for (index, (_, _, value, unit)) in counts.into_iter().enumerate() {
            let metric = derive(&table.columns, &table.rows[&Scope::All], index, 4.0).unwrap();
            assert_eq!((metric.value, metric.unit), (value, unit));
        }
    }
}
