//! Hot code that several functions share, so that its name may be that of one that never ran.

use std::cmp::Reverse;

use dp_symbols::without_parameters;

use dp_binaries::demangle;
use dp_profile::{Function, FunctionKind, Profile, percent};

use crate::words::first_few;

/// A smaller share of the samples, in percent, is not looked into.
const MATTERS: f64 = 2.0;
const MAX_FINDINGS: usize = 3;
const MAX_NAMED: usize = 4;

fn finding(function: &Function, share: f64, twins: &[String]) -> String {
    let shown = |stored: &String| without_parameters(&demangle(stored)).to_owned();
    let names = first_few(&Vec::from_iter(twins.iter().map(shown)), MAX_NAMED);
    format!(
        "{share:.0}% in {} may be any of {names}: they share their code, as aliases or folded by the linker; \
         their callers tell which ran",
        without_parameters(function.name())
    )
}

/// `samples` are each function's own.
pub(super) fn findings(profile: &Profile, samples: &[u64]) -> Vec<String> {
    let total = samples.iter().sum();
    let mut hot: Vec<_> = profile.functions().iter().zip(samples).collect();
    hot.retain(|&(function, &count)| function.kind == FunctionKind::Symbol && percent(count, total) >= MATTERS);
    hot.sort_by_key(|(function, _)| function.binary);
    let mut found = Vec::new();
    for of_one_binary in hot.chunk_by(|a, b| a.0.binary == b.0.binary) {
        let starts: Vec<_> = of_one_binary.iter().map(|(function, _)| function.start).collect();
        let twins = profile.module(of_one_binary[0].0.binary).twins(&starts);
        for (&(function, &count), twins) in of_one_binary.iter().zip(twins) {
            if !twins.is_empty() {
                found.push((Reverse(count), finding(function, percent(count, total), &twins)));
            }
        }
    }
    found.sort();
    found.into_iter().take(MAX_FINDINGS).map(|(_, text)| text).collect()
}
