//! The samples that fell in code with no name, and why it has none.

use std::collections::BTreeMap;

use dp_perfdata::features::FileKind;
use dp_profile::{Function, FunctionKind, Profile, percent};
use dp_symbols::{BinaryId, file_name};

use super::shares::largest;

/// A smaller share in ART, in percent, is the usual background of a native service.
const JAVA_MATTERS: f64 = 5.0;

/// The number of samples with no name of their own.
#[derive(Debug, Default)]
pub(super) struct Unnamed {
    by_binary: BTreeMap<BinaryId, u64>,
    in_interpreter: u64,
}

fn is_interpreter(function: &Function) -> bool {
    const NAMES: [&str; 5] = ["nterp", "Nterp", "Mterp", "mterp", "ExecuteSwitchImpl"];
    function.is_art && NAMES.iter().any(|name| function.raw_name.contains(name))
}

impl Unnamed {
    pub fn add(&mut self, function: &Function, samples: u64) {
        if is_interpreter(function) {
            self.in_interpreter += samples;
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
        let share = percent(self.in_interpreter, samples);
        if share < JAVA_MATTERS || profile.library.header.conventions().names_java {
            return None;
        }
        let has_bytecode_names = profile.library.header.files.iter().any(|file| file.kind == FileKind::Dex);
        let remedy = "for its Java methods, record with droidperf's -g, as root or with --app";
        (!has_bytecode_names).then(|| format!("{share:.0}% in ART's interpreter: {remedy}"))
    }
}
