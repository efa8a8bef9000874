//! The percentiles of operations, and which cause has made one grow.

use dp_latency::nearest_rank;
use dp_profile::{Operation, Profile};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::names::stable_name;
use crate::select::Selection;
use crate::sums::{Calls, calls_by_name};
use crate::why::{Basis, CauseKind, Explainer, Subject};

/// A percentile that is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percentile {
    rank: u64,
    /// The percentiles between which lie the operations that stand for it.
    around: [u64; 2],
}

fn by_length<'a>(calls: &Calls<'a>) -> Vec<&'a Operation> {
    let mut operations = calls.operations.clone();
    operations.sort_by_key(|operation| operation.duration());
    operations
}

impl Percentile {
    pub(super) const ALL: [Self; 2] = [Self { rank: 50, around: [25, 75] }, Self { rank: 99, around: [99, 100] }];

    pub(super) fn label(self, kind: &str) -> String {
        format!("p{} of {kind}", self.rank)
    }

    pub(super) fn of(self, calls: &Calls<'_>) -> Option<u64> {
        by_length(calls)
            .get(nearest_rank(self.rank, calls.operations.len() as u64) as usize)
            .map(|operation| operation.duration())
    }
}

/// A cause, as it is known from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grown {
    pub kind: CauseKind,
    pub comm: String,
    pub function: Option<String>,
}

/// What each cause takes in one operation, before and after.
#[derive(Debug, Default)]
pub struct CauseTimes(IndexMap<Grown, [f64; 2]>);

impl CauseTimes {
    /// Adds one of the `runs` of a `side`, for the row of operations that is called `label`.
    pub fn add(&mut self, selection: &Selection<'_>, explainer: &Explainer<'_>, label: &str, side: usize, runs: usize) {
        let profile: &Profile = selection;
        for calls in calls_by_name(selection).iter().filter(|calls| !calls.operations.is_empty()) {
            let Some(percentile) = Percentile::ALL.into_iter().find(|it| it.label(&calls.kind.name) == label) else {
                continue;
            };
            let [first, last] =
                percentile.around.map(|rank| nearest_rank(rank, calls.operations.len() as u64) as usize);
            let spans = by_length(calls)[first..=last].iter().map(|it| (it.thread, it.times.clone())).collect();
            for cause in explainer.explain(Subject::of_time(String::new(), Basis::All, spans)).causes {
                let function =
                    explainer.paths.host_of(profile, cause.path).filter(|_| cause.kind != CauseKind::Runnable);
                let grown = Grown {
                    kind: cause.kind,
                    comm: profile.thread(cause.thread).comm.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned(),
                    function: function.map(|id| stable_name(profile.function(id)).into_owned()),
                };
                self.0.entry(grown).or_default()[side] += cause.time as f64 / ((last + 1 - first) * runs) as f64;
            }
        }
    }

    /// The cause that grew most, with its nanoseconds before and after. Its kind is chosen first, since the same running may
    /// be put down to a caller in one run and to a callee in the next.
    pub fn most_grown(&self) -> Option<(&Grown, [f64; 2])> {
        let growth = |times: &[f64; 2]| times[1] - times[0];
        let mut by_kind = FxHashMap::<CauseKind, f64>::default();
        self.0.iter().for_each(|(cause, times)| *by_kind.entry(cause.kind).or_default() += growth(times));
        let most = self
            .0
            .iter()
            .max_by(|a, b| by_kind[&a.0.kind].total_cmp(&by_kind[&b.0.kind]).then(growth(a.1).total_cmp(&growth(b.1))));
        most.map(|(grown, &times)| (grown, times))
    }
}
