//! The samples that fell in code with no name, and why it has none.

use std::collections::BTreeMap;

use dp_perfdata::features::FileKind;
use dp_profile::{ArtRole, Function, FunctionKind, Profile, Tier, percent};
use dp_symbols::{BinaryId, file_name, is_jit_cache};

use super::shares::largest;

/// A smaller share in ART, in percent, is the usual background of a native service.
const JAVA_MATTERS: f64 = 5.0;
/// With this share, in percent, a compiled method may well stand for those that were inlined into it.
const LEADS: f64 = 80.0;

pub(super) const JIT_NOT_LISTED: &str = "this ART does not list its JIT code; run `setprop dalvik.vm.minidebuginfo true` and \
    start the app again, or give dalvikvm `-Xcompiler-option --generate-mini-debug-info`";

/// Whether the recorder could read ART's lists, and found no JIT code there.
pub(super) fn lists_no_jit_code(profile: &Profile) -> bool {
    let has = |tier| profile.functions().iter().any(|function| function.tier == Some(tier));
    // Only root gets the kernel's names.
    let is_of_root = profile.library.header.conventions().notes_binaries
        && profile.functions().iter().any(|function| function.in_kernel && function.kind == FunctionKind::Symbol);
    (is_of_root || has(Tier::Interpreted)) && !has(Tier::Jit)
}

/// `by_function` has the samples of each function.
pub(super) fn finding_on_inlined_java(profile: &Profile, by_function: &[u64], samples: u64) -> Option<String> {
    let (function, &own) = profile.functions().iter().zip(by_function).max_by_key(|&(_, own)| own)?;
    let share = percent(own, samples);
    (share >= LEADS && matches!(function.tier, Some(Tier::Jit | Tier::AheadOfTime))).then(|| {
        format!(
            "{share:.0}% in {} includes the methods that ART inlined into it, which have no frames; it inlines \
             none in a debuggable app, nor with dex2oat's --inline-max-code-units=0",
            function.label()
        )
    })
}

/// The number of samples with no name of their own.
#[derive(Debug, Default)]
pub(super) struct Unnamed {
    by_binary: BTreeMap<BinaryId, u64>,
    in_interpreter: u64,
    in_shared_code: u64,
}

impl Unnamed {
    pub fn add(&mut self, function: &Function, samples: u64) {
        if function.art == Some(ArtRole::Interpreter) {
            self.in_interpreter += samples;
        }
        if function.tier.is_some() && function.raw_name.contains("[DEDUPED]") {
            self.in_shared_code += samples;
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
            let is_unlisted = is_jit_cache(&module.name) && lists_no_jit_code(profile);
            let reason = if is_unlisted { JIT_NOT_LISTED.into() } else { module.why_unnamed() };
            findings.push(format!("{share:.0}% unnamed in {}: {reason}", file_name(&module.name)));
        }
        let share = percent(self.in_shared_code, samples);
        if share >= JAVA_MATTERS {
            findings.push(format!(
                "{share:.0}% in [DEDUPED] code, which methods that compile alike share, so it may be any of those; \
                 its callers tell which ran"
            ));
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
