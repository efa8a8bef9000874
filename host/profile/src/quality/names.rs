//! The samples that fell in code with no name, and why it has none.

use std::collections::BTreeMap;

use dp_symbols::{BinaryId, file_name};

use super::shares::largest;
use crate::functions::{Function, FunctionKind};
use crate::profile::Profile;
use crate::weight::percent;

/// A smaller share in ART, in percent, is the usual background of a native service.
const JAVA_MATTERS: f64 = 5.0;

/// The number of samples with no name of their own.
#[derive(Debug, Default)]
pub(super) struct Unnamed {
    by_binary: BTreeMap<BinaryId, u64>,
    in_java: u64,
}

fn runs_unnamed_java(function: &Function) -> bool {
    let interprets =
        ["nterp", "Nterp", "Mterp", "mterp", "ExecuteSwitchImpl"].iter().any(|it| function.raw_name.contains(it));
    let is_jit = ["jit-cache", "jit-zygote-cache", "jit-code-cache"].iter().any(|name| function.dso.contains(name));
    function.is_art && interprets || is_jit
}

impl Unnamed {
    pub fn add(&mut self, function: &Function, samples: u64) {
        if runs_unnamed_java(function) {
            self.in_java += samples;
        }
        if function.kind == FunctionKind::Unnamed {
            *self.by_binary.entry(function.binary).or_default() += samples;
        }
    }

    pub fn total(&self) -> u64 {
        self.by_binary.values().sum()
    }

    pub fn findings(&self, profile: &Profile, samples: u64) -> Vec<String> {
        let mut findings = Vec::new();
        for (binary, share) in largest(self.by_binary.clone(), samples) {
            let module = profile.module(binary);
            findings.push(format!("{share:.0}% unnamed in {}: {}", file_name(&module.name), module.why_unnamed()));
        }
        findings
    }

    pub fn finding_on_java(&self, profile: &Profile, samples: u64) -> Option<String> {
        let share = percent(self.in_java, samples);
        if share < JAVA_MATTERS || profile.library.header.conventions().names_java {
            return None;
        }
        let remedy = "for Java methods, record with --recorder simpleperf";
        Some(format!("{share:.0}% in ART's interpreter or JIT code: {remedy}"))
    }
}
