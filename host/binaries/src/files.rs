//! The files that were found for one binary.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use dp_symbols::{Bytes, Elf};

use super::debug::{Companions, DebugInfo};

/// What came of trying one path.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
pub enum Outcome {
    #[strum(to_string = "used")]
    Used,
    #[strum(to_string = "used, with no build id to check")]
    Unverified,
    #[strum(to_string = "matches, but adds nothing")]
    Redundant,
    #[strum(to_string = "not there")]
    Missing,
    #[strum(to_string = "refused: {0}")]
    Refused(String),
}

/// One path that was tried, for `report -v` and for warnings.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub path: PathBuf,
    pub outcome: Outcome,
    /// In a folder that the user named, where a refusal deserves a warning.
    pub was_offered: bool,
}

/// A binary's code and its debug information, which may be one file, two or none.
#[derive(Debug, Default)]
pub struct Files {
    pub code: Option<Arc<Elf>>,
    /// The richest file: one with debug information, else one with a full symbol table.
    pub debug: Option<Arc<Elf>>,
    pub attempts: Vec<Attempt>,
    pub(super) companions: Arc<Companions>,
    debug_info: OnceLock<Result<Option<DebugInfo>, &'static str>>,
}

impl Files {
    fn is_one_file(&self) -> bool {
        self.code.as_ref().zip(self.debug.as_ref()).is_some_and(|(code, debug)| Arc::ptr_eq(code, debug))
    }

    /// The file with the code first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Arc<Elf>> {
        let second = if self.is_one_file() { None } else { self.debug.as_ref() };
        self.code.iter().chain(second)
    }

    /// The attempts that found this binary.
    pub(super) fn matches(&self) -> impl Iterator<Item = &Attempt> {
        let is_match = |it: &&Attempt| matches!(it.outcome, Outcome::Used | Outcome::Unverified | Outcome::Redundant);
        self.attempts.iter().filter(is_match)
    }

    pub fn debug_info(&self) -> Option<&DebugInfo> {
        let elf = self.debug.as_ref()?;
        self.debug_info.get_or_init(|| DebugInfo::load(elf, self.companions.clone())).as_ref().ok()?.as_ref()
    }

    /// Lets the system take back the pages that naming has read. What was learnt from them stays.
    pub fn give_back_pages(&self) {
        self.all().for_each(|elf| elf.bytes().give_back(0..elf.bytes().len()));
    }

    /// The name of the separate debug file that the binary points to, if that was not found.
    pub fn wanted_debug_file(&self) -> Option<String> {
        if self.has_debug_info() { None } else { self.code.as_ref()?.debug_link() }
    }

    /// Why parts of the files could not be used, as far as they have been read.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let in_debug_info = self.debug_info.get().and_then(|loaded| loaded.as_ref().err().copied());
        let stripped = self.all().filter(|elf| elf.richness() == 0);
        let damage = stripped.filter_map(|elf| elf.debugdata().err()).chain(in_debug_info);
        damage.map(str::to_owned).chain(self.companions.problem())
    }

    fn has_debug_info(&self) -> bool {
        self.debug.as_ref().is_some_and(|elf| elf.section(".debug_info").is_some())
    }

    /// Whether no other file could add anything.
    pub(super) fn is_complete(&self) -> bool {
        self.code.is_some() && self.has_debug_info()
    }

    /// Returns whether the file adds anything.
    pub(super) fn take(&mut self, elf: Arc<Elf>) -> bool {
        let adds_code = self.code.is_none() && elf.has_code();
        let adds_names = elf.richness() > self.debug.as_deref().map_or(0, Elf::richness);
        if adds_code {
            self.code = Some(elf.clone());
        }
        if adds_names {
            self.debug = Some(elf);
        }
        adds_code || adds_names
    }

    /// Adds the files to an archive's `members`.
    pub(super) fn pack(&self, stem: &str, members: &mut BTreeMap<String, Bytes>) {
        if let Some(code) = &self.code
            && !self.is_one_file()
        {
            members.insert(stem.to_owned(), code.bytes().clone());
        }
        if let Some(debug) = &self.debug {
            members.insert(format!("{stem}.debug"), debug.bytes().clone());
        }
        members.extend(self.companions.used());
    }
}
