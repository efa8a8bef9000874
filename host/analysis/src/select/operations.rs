//! Selection of operations by name.

use anyhow::{Result, ensure};
use dp_args::spelling::suggestion;
use dp_profile::{Kind, Operation, Profile};
use dp_symbols::pattern::glob_matches;

/// The operations that some patterns stand for. No patterns stand for all.
#[derive(Debug)]
pub struct Named<'a> {
    profile: &'a Profile,
    patterns: &'a [String],
    /// By kind: whether all of it is meant.
    kinds: Vec<bool>,
}

fn matches(pattern: &str, name: &str) -> bool {
    name == pattern || name.trim() == pattern.trim() || glob_matches(pattern.trim(), name)
}

/// A binder method also answers to `binder:SERVER:CODE`, and to its name without its server or its package.
fn answers_to(pattern: &str, kind: &Kind, profile: &Profile) -> bool {
    let Some(method) = kind.method() else { return matches(pattern, &kind.name) };
    let by_code = method.target.map(|target| format!("binder:{}:{}", profile.process(method.server).name, target.code));
    let label = method.label();
    let short = method.interface.as_ref().and_then(|it| label.get(it.rfind('.')? + 1..));
    [Some(&*kind.name), by_code.as_deref(), Some(&label), short]
        .into_iter()
        .flatten()
        .any(|name| matches(pattern, name))
}

impl<'a> Named<'a> {
    pub fn new(profile: &'a Profile, patterns: &'a [String]) -> Self {
        let named = Self { profile, patterns, kinds: Vec::new() };
        Self { kinds: profile.kinds.iter().map(|kind| named.has_all_of(kind)).collect(), ..named }
    }

    /// A section also answers to its own name, with its numbers.
    pub fn has(&self, operation: &Operation) -> bool {
        let has_label = |label| self.patterns.iter().any(|pattern| matches(pattern, self.profile.text(label)));
        self.kinds[operation.kind.0 as usize] || operation.label.is_some_and(has_label)
    }

    pub fn has_all_of(&self, kind: &Kind) -> bool {
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| answers_to(pattern, kind, self.profile))
    }

    /// Fails for a pattern that stands for nothing in the recording.
    pub fn check(profile: &Profile, patterns: &[String]) -> Result<()> {
        for pattern in patterns {
            let named = Named::new(profile, std::slice::from_ref(pattern));
            ensure!(
                named.kinds.contains(&true) || profile.operations.iter().any(|operation| named.has(operation)),
                "no timed call is named '{pattern}', and no section{} (`droidperf latency` lists them)",
                suggestion(pattern, profile.kinds.iter().map(|kind| kind.name.as_str()))
            );
        }
        Ok(())
    }
}
