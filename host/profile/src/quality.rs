//! The verdict on a profile: how much was lost, unnamed or cut, why, and what to do about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dp_args::message::with_commas;
use dp_perfdata::features::meta;
use dp_perfdata::{Damage, Dialect};
use dp_symbols::{BinaryId, file_name};
use dp_unwind::End;

use crate::binaries::Outcome;
use crate::{Function, FunctionKind, Profile, percent};

/// A smaller share of the samples, in percent, gets no line of its own.
const MATTERS: f64 = 1.0;
const MAX_LINES_OF_A_KIND: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Quality {
    pub samples: u64,
    pub lost: u64,
    pub unnamed: u64,
    /// `None` where there are no stacks, or they were not read.
    pub cut_stacks: Option<u64>,
    /// One line each: a share, its cause, and the remedy.
    pub findings: Vec<String>,
}

fn is_unnamed_java(function: &Function) -> bool {
    let interprets =
        ["nterp", "Nterp", "Mterp", "mterp", "ExecuteSwitchImpl"].iter().any(|it| function.raw_name.contains(it));
    let is_jit = ["jit-cache", "jit-zygote-cache", "jit-code-cache"].iter().any(|name| function.dso.contains(name));
    function.is_art && interprets || is_jit
}

fn why_cut(profile: &Profile, end: End, binary: BinaryId) -> String {
    let module = profile.module(binary);
    let name = file_name(&module.name);
    match end {
        End::StackCopy => "the stack is deeper than the copy taken; record with --call-graph dwarf,65528".into(),
        End::NoBinary => format!("unwinding stopped in {name}: {}", module.why_missing()),
        End::NoRule => format!("{name} has no unwind information there; build it with -fasynchronous-unwind-tables"),
        End::BadFrame => {
            format!("the unwind information of {name} led to no valid caller, as in hand-written assembly")
        }
        End::TooDeep => format!("the stack has more than {} frames; its inner part is right", dp_unwind::MAX_DEPTH),
        End::Overload => "the recorder fell behind and dropped stack copies; lower -F, or use --call-graph fp".into(),
        End::Early | End::Root => {
            "they show no thread's entry point, as with code built without frame pointers; record with droidperf's -g"
                .into()
        }
    }
}

fn largest<K>(counts: BTreeMap<K, u64>, total: u64) -> impl Iterator<Item = (K, f64)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let shares = counts.into_iter().map(move |(key, count)| (key, percent(count, total)));
    shares.filter(|&(_, share)| share >= MATTERS).take(MAX_LINES_OF_A_KIND)
}

impl Quality {
    pub fn of(profile: &Profile) -> Self {
        let mut quality = Self::of_samples(profile);
        quality.find_unusable_parts(profile);
        quality
    }

    fn of_samples(profile: &Profile) -> Self {
        let mut quality = Self { lost: profile.lost, ..Self::default() };
        let (mut unnamed, mut cut, mut java) = (BTreeMap::new(), BTreeMap::new(), 0);
        let mut by_function = vec![0; profile.functions().len()];
        for (origin, weight) in profile.weights() {
            by_function[profile.leaf(origin.stack).function.0 as usize] += weight.samples;
            let end = if profile.has_stacks[usize::from(origin.event)] { profile.end(origin.stack) } else { End::Root };
            if end != End::Root {
                let names_binary = matches!(end, End::NoBinary | End::NoRule | End::BadFrame);
                let outermost = profile.frames(origin.stack).take_while(|_| names_binary).last();
                let binary = outermost.map_or(BinaryId::KERNEL, |frame| profile.function(frame.function).binary);
                *cut.entry((end, binary)).or_default() += weight.samples;
            }
        }
        for (function, samples) in profile.functions().iter().zip(by_function).filter(|&(_, samples)| samples != 0) {
            quality.samples += samples;
            java += if is_unnamed_java(function) { samples } else { 0 };
            if function.kind == FunctionKind::Unnamed {
                *unnamed.entry(function.binary).or_default() += samples;
            }
        }
        quality.unnamed = unnamed.values().sum();
        quality.cut_stacks = profile.has_stacks.contains(&true).then(|| cut.values().sum());
        quality.find_damage(profile);
        for (binary, share) in largest(unnamed, quality.samples) {
            let module = profile.module(binary);
            quality.findings.push(format!(
                "{share:.0}% unnamed in {}: {}",
                file_name(&module.name),
                module.why_unnamed()
            ));
        }
        for ((end, binary), share) in largest(cut, quality.samples) {
            quality.findings.push(format!("{share:.0}% of stacks cut: {}", why_cut(profile, end, binary)));
        }
        let share = percent(java, quality.samples);
        if share >= 5.0 && profile.library.header.dialect != Dialect::Simpleperf {
            let remedy = "for Java methods, record with --recorder simpleperf";
            quality.findings.push(format!("{share:.0}% in ART's interpreter or JIT code: {remedy}"));
        }
        quality
    }

    /// Judges the profile on another core while `work` runs.
    pub fn beside<T>(profile: &Profile, work: impl FnOnce() -> T) -> (T, Self) {
        let (result, mut quality) = std::thread::scope(|scope| {
            let quality = scope.spawn(|| Self::of_samples(profile));
            (work(), quality.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        // Only now, because `work` may have read more of the files.
        quality.find_unusable_parts(profile);
        (result, quality)
    }

    fn find_unusable_parts(&mut self, profile: &Profile) {
        for module in profile.library.opened() {
            let problems = module.files.problems();
            self.findings.extend(problems.map(|it| format!("{} is read only in part: {it}", file_name(&module.name))));
        }
    }

    pub fn lost_share(&self) -> f64 {
        percent(self.lost, self.samples.saturating_add(self.lost))
    }

    fn find_damage(&mut self, profile: &Profile) {
        let header = &profile.library.header;
        let remedy = match header.dialect {
            Dialect::Droidperf => "; `droidperf pull` of the file on the device adds its names",
            _ => "",
        };
        self.findings.extend(profile.damage.map(|damage| match damage {
            Damage::Unfinished => format!("the recorder did not finish this file, so its end may be missing{remedy}"),
            Damage::Truncated => "the file is cut short or damaged; this is what its whole records hold".into(),
        }));
        if header.meta.contains_key(meta::RECOVERED) {
            self.findings.push("the recorder did not finish; the last second or so may be missing".into());
        }
        if profile.malformed != 0 {
            self.findings.push(format!("{} damaged records were skipped", with_commas(profile.malformed)));
        }
        if header.has_hardware_trace {
            self.findings
                .push("the file holds hardware trace data (ETM, SPE or PT), which droidperf cannot decode".into());
        }
        if self.lost_share() >= MATTERS {
            let cause = "the rings overflowed; record with a larger -m or a lower -F";
            self.findings.push(format!("{:.0}% lost: {cause}", self.lost_share()));
        }
        if profile.throttles != 0 {
            let times = with_commas(profile.throttles);
            let remedy = "record with a lower -F, or raise kernel.perf_event_max_sample_rate";
            self.findings.push(format!("the kernel paused sampling {times} times, so totals may be low; {remedy}"));
        }
    }

    /// One line for each file in the user's folders that was refused, or taken on trust.
    pub fn warnings(profile: &Profile) -> Vec<String> {
        let attempts = profile.library.opened().into_iter().flat_map(|module| &module.files.attempts);
        let warnings = attempts.filter(|attempt| attempt.was_offered).filter_map(|attempt| match &attempt.outcome {
            Outcome::Refused(reason) => Some(format!("not using {}: {reason}", attempt.path.display())),
            Outcome::Unverified => {
                Some(format!("using {} unchecked: the recording has no build id for it", attempt.path.display()))
            }
            _ => None,
        });
        warnings.collect()
    }
}
