//! `list`: the events that open here, found by opening them.

use dp_args::message::printable;
use dp_args::{CATEGORIES, List, note};
use dp_events::pmu::{self, SYSFS};
use dp_events::system::{kernel_arch, online_cpus};
use dp_events::tracefs::Tracefs;
use dp_events::{Error, Processor, Result, catalogue, look_up, try_open};
use dp_perfdata::attr::kind;
use dp_symbols::pattern::{glob_matches, is_glob};

use crate::output::print;
use crate::stat::metrics::{self, METRICS};

/// A kind of event.
#[derive(Clone, Copy)]
struct Family {
    /// The words that select it.
    words: &'static [&'static str],
    label: &'static str,
}

const HARDWARE: Family = Family { words: &["hw", "hardware"], label: "Hardware event" };
const SOFTWARE: Family = Family { words: &["sw", "software"], label: "Software event" };
const CACHE: Family = Family { words: &["cache", "hwcache"], label: "Hardware cache event" };
const RAW: Family = Family { words: &["raw"], label: "Raw ARM event" };
const PMU: Family = Family { words: &["pmu"], label: "Kernel PMU event" };
const TRACEPOINT: Family = Family { words: &["tracepoint"], label: "Tracepoint event" };
const METRIC: Family = Family { words: &["metric", "metrics", "metricgroup"], label: "Metric group" };
const CATEGORY: Family = Family { words: &["atrace", "category", "categories"], label: "Category of --atrace" };
const FAMILIES: [Family; 8] = [HARDWARE, SOFTWARE, CACHE, RAW, PMU, TRACEPOINT, METRIC, CATEGORY];

/// The output as it grows.
struct Listing<'a> {
    flags: &'a List,
    patterns: Vec<String>,
    cpus: Vec<u32>,
    text: String,
    first_refusal: Option<Error>,
}

impl Listing<'_> {
    fn is_wanted(&self, family: Family, names: &[String]) -> bool {
        let selects = |pattern: &String| {
            if FAMILIES.iter().any(|any| any.words.contains(&pattern.as_str())) {
                return family.words.contains(&pattern.as_str());
            }
            let mut names = names.iter().map(|name| name.to_ascii_lowercase());
            names.any(|name| if is_glob(pattern) { glob_matches(pattern, &name) } else { name.contains(pattern) })
        };
        self.patterns.is_empty() || self.patterns.iter().any(selects)
    }

    fn opens(&mut self, name: &str) -> bool {
        let trial = look_up(name).and_then(|mut specs| {
            let task = if specs[0].is_uncore { None } else { Some(0) };
            try_open(&mut specs[0], task, &self.cpus)
        });
        trial.map_err(|error| _ = self.first_refusal.get_or_insert(error)).is_ok()
    }

    fn show(&mut self, names: &[String], family: Family, meaning: &str) {
        let line = if self.flags.raw_dump {
            names.join("\n")
        } else {
            let meaning = if self.flags.no_desc { "" } else { meaning };
            format!("  {:<50} [{}]  {meaning}", names.join(" OR "), family.label)
        };
        self.text.extend(line.trim_end().lines().map(|line| printable(line) + "\n"));
    }

    fn add_named_events(&mut self) {
        for event in catalogue::all(kernel_arch()) {
            let family = match event.attr.kind {
                kind::HARDWARE => HARDWARE,
                kind::SOFTWARE => SOFTWARE,
                kind::CACHE => CACHE,
                _ => RAW,
            };
            if self.is_wanted(family, &event.names) && self.opens(&event.names[0]) {
                let meaning = event.arm.map(|arm| match arm.designs {
                    Some(designs) => format!("{} (only in {})", arm.meaning, designs.replace(' ', ", ")),
                    None => arm.meaning.to_owned(),
                });
                self.show(&event.names, family, &meaning.unwrap_or_default());
            }
        }
    }

    fn add_pmu_events(&mut self) {
        for pmu in pmu::all(SYSFS.as_ref()) {
            for event in pmu.events() {
                let names = [format!("{}/{event}/", pmu.name)];
                if self.is_wanted(PMU, &names) && self.opens(&names[0]) {
                    self.show(&names, PMU, "");
                }
            }
        }
    }

    fn add_metrics(&mut self) {
        for (name, meaning) in METRICS {
            let names = [name.to_owned()];
            let mut groups = metrics::groups(name, Processor::here().is_arm());
            if self.is_wanted(METRIC, &names) && groups.any(|group| group.events().all(|event| self.opens(event))) {
                self.show(&names, METRIC, &format!("for stat -M: {meaning}"));
            }
        }
    }

    /// They are no events, so a list of bare names has them only when asked.
    fn add_categories(&mut self) {
        for category in CATEGORIES {
            let names = [category.name.to_owned()];
            if self.is_wanted(CATEGORY, &names) && !(self.flags.raw_dump && self.patterns.is_empty()) {
                self.show(&names, CATEGORY, category.meaning);
            }
        }
    }

    fn add_tracepoints(&mut self) -> Result<()> {
        let tracefs = Tracefs::find()?;
        for tracepoint in tracefs.matching("*", "*") {
            let names = [format!("{}:{}", tracepoint.0, tracepoint.1)];
            // To open and close a tracepoint takes milliseconds, so a readable id stands for the trial.
            if self.is_wanted(TRACEPOINT, &names) {
                match tracefs.id(&tracepoint) {
                    Ok(_) => self.show(&names, TRACEPOINT, ""),
                    Err(error) => _ = self.first_refusal.get_or_insert(error),
                }
            }
        }
        Ok(())
    }
}

pub fn run(flags: &List) -> Result<()> {
    let patterns = flags.pattern.iter().map(|pattern| pattern.trim().to_ascii_lowercase()).collect();
    let mut listing = Listing { flags, patterns, cpus: online_cpus(), text: String::new(), first_refusal: None };
    listing.add_named_events();
    listing.add_pmu_events();
    listing.add_metrics();
    listing.add_categories();
    if let Err(error) = listing.add_tracepoints()
        && (listing.is_wanted(TRACEPOINT, &[]) || listing.text.is_empty())
    {
        note!("note: {error}");
    }
    if listing.text.is_empty() {
        match listing.first_refusal {
            Some(error) => note!("note: no such event opens here: {error}"),
            None => note!("note: no event matches"),
        }
    }
    print(&listing.text)
}
