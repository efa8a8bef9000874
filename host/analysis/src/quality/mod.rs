//! The verdict on a profile: how much was lost, unnamed or cut, why, and what to do about it.

mod cuts;
mod files;
mod names;
mod recording;
mod shares;
mod twins;

use dp_profile::{Origin, Profile, percent};

use crate::select::Selection;
use cuts::Cuts;
use names::Unnamed;

pub use files::file_warnings;

/// How far the selected stretch of a profile can be trusted.
#[derive(Clone, Debug, Default)]
pub struct Quality {
    pub samples: u64,
    /// In the whole recording, since the kernel does not say when it lost them.
    pub lost: u64,
    pub unnamed: u64,
    /// `None` where there are no stacks, or they were not read.
    pub cut_stacks: Option<u64>,
    /// Those whose outer frames come from beyond their copies. They do not count as cut.
    pub joined_stacks: u64,
    /// One line each: a share, its cause, and the remedy.
    pub findings: Vec<String>,
    /// In the whole recording.
    recorded: u64,
}

fn count_samples(profile: &Profile) -> u64 {
    profile.samples.weights().iter().chain(profile.stretches.weights()).map(|weight| weight.samples).sum()
}

impl Quality {
    pub fn of(selection: &Selection<'_>) -> Self {
        let mut quality = Self::of_samples(selection);
        quality.findings.extend(files::findings(selection));
        quality
    }

    /// Only what was lost or damaged, for a view that shows no samples.
    pub fn of_recording(profile: &Profile) -> Self {
        let recorded = 2 * profile.operations.len() as u64 + count_samples(profile);
        let mut quality = Self { lost: profile.lost, recorded, ..Self::default() };
        quality.findings = recording::findings(profile, quality.lost_share());
        quality
    }

    /// Judges the selection on another core while `work` runs.
    pub fn beside<T>(selection: &Selection<'_>, work: impl FnOnce() -> T) -> (T, Self) {
        let (result, mut quality) = std::thread::scope(|scope| {
            let quality = scope.spawn(|| Self::of_samples(selection));
            (work(), quality.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // Only now, because `work` may have read more of the files.
        quality.findings.extend(files::findings(selection));
        (result, quality)
    }

    fn of_samples(selection: &Selection<'_>) -> Self {
        let profile = selection.profile;
        let mut cuts = Cuts::default();
        let mut by_function = vec![0; profile.functions().len()];
        // Stretches have the stacks of the samples again, and are what views show.
        let is_judged = |origin: &Origin| {
            origin.metric.is_wall_clock() == profile.has_wall_clock && !profile.bookkeeping.contains(&origin.metric)
        };
        for (origin, weight) in selection.all_unfiltered_weights().filter(|(origin, _)| is_judged(origin)) {
            by_function[profile.running_frame(origin.stack).function.0 as usize] += weight.samples;
            if profile.has_stacks(origin.metric) {
                cuts.add(profile, origin.stack, weight.samples);
            }
        }
        let mut unnamed = Unnamed::default();
        for (function, &samples) in profile.functions().iter().zip(&by_function) {
            if samples != 0 {
                unnamed.add(function, samples);
            }
        }
        let samples = by_function.iter().sum();
        let mut quality = Self {
            samples,
            lost: profile.lost,
            unnamed: unnamed.total(),
            cut_stacks: profile.has_any_stacks().then(|| cuts.total()),
            joined_stacks: cuts.joined,
            findings: Vec::new(),
            recorded: count_samples(profile),
        };
        quality.findings = recording::findings(profile, quality.lost_share());
        quality.findings.extend(unnamed.findings(profile, samples));
        quality.findings.extend(twins::findings(profile, &by_function));
        quality.findings.extend(cuts.findings(profile, samples));
        quality.findings.extend(names::finding_on_inlined_java(profile, &by_function, samples));
        quality.findings.extend(unnamed.finding_on_java(profile, samples));
        quality
    }

    /// In percent of the whole recording.
    pub fn lost_share(&self) -> f64 {
        percent(self.lost, self.recorded.saturating_add(self.lost))
    }
}
