//! Finds the functions that a user means by a name.

use super::file::Elf;
use super::symbols::Function;
use crate::copies::{Variant, original_name};
use crate::demangle::{demangle, has_spelling, is_same_name, without_parameters};

/// Whether `wanted` is the stored name, or that of the function which it is a copy of, demangled or not.
pub fn answers_to(stored: &str, wanted: &str) -> bool {
    let (original, variant) = original_name(stored);
    if stored == wanted {
        return true;
    } else if variant == Variant::Cold {
        return false;
    }
    let is_wanted = |name: &str| is_same_name(name, wanted);
    is_wanted(original)
        || has_spelling(&demangle(original), is_wanted)
        || variant != Variant::Original && has_spelling(&demangle(stored), is_wanted)
}

/// A word that a mangled name is likely to spell out, if it demangles to `wanted`.
fn likely_word(wanted: &str) -> &str {
    let last = without_parameters(wanted).rsplit("::").next().unwrap_or_default();
    let word = last.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').find(|word| !word.is_empty());
    word.filter(|_| !wanted.contains("operator")).unwrap_or_default()
}

impl Elf {
    /// Each function that [answers to](answers_to) `wanted`, by address.
    pub fn functions_called(&self, wanted: &str) -> Vec<Function<'_>> {
        let mut found = Vec::<Function<'_>>::new();
        // Demangling all of a large library takes seconds on a phone, so that is the last resort.
        for word in [likely_word(wanted), ""] {
            self.for_each_function(|function| {
                let stored = String::from_utf8_lossy(function.name);
                if stored.contains(word) && answers_to(&stored, wanted) {
                    found.push(function);
                }
            });
            if !found.is_empty() || word.is_empty() {
                break;
            }
        }
        if found.iter().any(|function| !function.is_superseded) {
            found.retain(|function| !function.is_superseded);
        }
        found.sort_by_key(|function| (function.address, !function.is_indirect));
        found.dedup_by_key(|function| function.address);
        found
    }
}
