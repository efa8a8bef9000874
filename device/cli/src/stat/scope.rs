//! Whom each of `stat`'s rows counts.

use dp_args::Stat;
use dp_events::{Detail, Place, Processor};

/// Whom a row counts. Rows are printed in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Thread(i32),
    Cpu(u32),
    /// The hardware threads of one core.
    Core(Vec<u32>),
    Cluster(Vec<u32>),
    /// Of the clusters, with their number of CPUs.
    Total(usize),
}

/// How counts are divided into rows.
#[derive(Debug)]
pub enum Grouping {
    Whole,
    Threads,
    Cpus(Vec<u32>),
    Cores(Vec<Vec<u32>>),
    Clusters(Vec<Vec<u32>>),
}

/// A CPU that came online late is a set of its own.
fn set_with(sets: &[Vec<u32>], cpu: u32) -> Vec<u32> {
    sets.iter().find(|set| set.contains(&cpu)).cloned().unwrap_or_else(|| vec![cpu])
}

impl Grouping {
    pub fn new(flags: &Stat, cpus: &[u32]) -> Self {
        match flags {
            Stat { per_thread: true, .. } => Self::Threads,
            Stat { no_aggr: true, .. } => Self::Cpus(cpus.to_vec()),
            Stat { per_core: true, .. } => Self::Cores(Processor::here().physical_cores(cpus)),
            Stat { per_cluster: true, .. } => Self::Clusters(Processor::here().clusters(cpus)),
            _ => Self::Whole,
        }
    }

    pub fn detail(&self) -> Detail {
        match self {
            Self::Whole => Detail::Total,
            Self::Threads => Detail::ByThread,
            _ => Detail::ByCpu,
        }
    }

    pub fn scope_of(&self, place: Place) -> Scope {
        let cpu = place.cpu.unwrap_or_default();
        match self {
            Self::Whole => Scope::All,
            Self::Threads => Scope::Thread(place.tid.unwrap_or_default()),
            Self::Cpus(_) => Scope::Cpu(cpu),
            Self::Cores(cores) => Scope::Core(set_with(cores, cpu)),
            Self::Clusters(clusters) => Scope::Cluster(set_with(clusters, cpu)),
        }
    }

    /// The row that every count also goes into.
    pub fn total(&self) -> Option<Scope> {
        let Self::Clusters(clusters) = self else { return None };
        Some(Scope::Total(clusters.iter().map(Vec::len).sum()))
    }

    /// The rows that are shown whether or not anything was counted there.
    pub fn fixed_scopes(&self) -> Vec<Scope> {
        let cpus = match self {
            Self::Whole => return vec![Scope::All],
            Self::Threads => return Vec::new(),
            Self::Cpus(cpus) => cpus.clone(),
            Self::Cores(sets) | Self::Clusters(sets) => sets.iter().map(|set| set[0]).collect(),
        };
        cpus.into_iter().map(|cpu| self.scope_of(Place { tid: None, cpu: Some(cpu) })).chain(self.total()).collect()
    }
}
