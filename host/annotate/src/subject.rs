//! Chooses the functions to annotate.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use dp_args::spelling::suggestion;
use dp_profile::aggregate::Filter;
use dp_profile::{Function, FunctionKind, Profile, Weight};
use dp_symbols::{BinaryId, BinaryKind, ElfAddress, Symbol, demangle, without_parameters};

/// A function, sampled or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub binary: BinaryId,
    pub start: ElfAddress,
    pub size: u64,
    pub raw_name: String,
}

impl From<&Function> for Subject {
    fn from(function: &Function) -> Self {
        Self {
            binary: function.binary,
            start: function.start,
            size: function.size,
            raw_name: function.raw_name.to_string(),
        }
    }
}

impl Subject {
    fn new(binary: BinaryId, symbol: Symbol<'_>) -> Self {
        Self { binary, start: symbol.address, size: symbol.size, raw_name: symbol.name.into_owned() }
    }

    /// The functions with samples, the hottest in `event` first; the other events break ties.
    pub fn hottest<'a>(profile: &'a Profile, filter: &Filter, event: usize) -> Vec<&'a Function> {
        let mut weights = vec![vec![Weight::default(); profile.events().len()]; profile.functions().len()];
        for (origin, &weight) in profile.weights().filter(|(it, _)| filter.allows_thread(profile.thread(it.thread))) {
            weights[profile.leaf(origin.stack).function.0 as usize][usize::from(origin.event)] += weight;
        }
        let mut hit: Vec<_> = profile.functions().iter().zip(weights).collect();
        hit.retain(|(function, weights)| {
            function.kind == FunctionKind::Symbol
                && weights.iter().any(|it| it.samples != 0)
                && filter.allows_function(function)
        });
        hit.sort_by_cached_key(|(_, weights)| Reverse((weights[event], weights.clone())));
        hit.into_iter().map(|(function, _)| function).collect()
    }

    /// Every function in the symbol tables of the binaries that `is_wanted` accepts, aliases included.
    fn in_tables(profile: &Profile, is_wanted: impl Fn(BinaryId) -> bool, matches: impl Fn(&str) -> bool) -> Vec<Self> {
        let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let has_symbols = |&id: &BinaryId| !matches!(profile.library.binary(id).kind, BinaryKind::Anonymous { .. });
        for id in profile.library.ids().filter(has_symbols).filter(|&id| is_wanted(id)) {
            let module = profile.module(id);
            let symbols = module.symbol_tables().flat_map(|table| table.iter()).filter(|symbol| matches(&symbol.name));
            let symbols = symbols.filter(|symbol| seen.insert((&module.name, module.identity, symbol.address)));
            found.extend(symbols.map(|symbol| Self::new(id, symbol)));
        }
        found
    }

    /// The sampled functions that `pattern` names or, if there are none, those without samples.
    pub fn find(profile: &Profile, pattern: &str, filter: &Filter) -> Result<Vec<Self>> {
        let (sampled, matches) = (Self::hottest(profile, filter, 0), Function::matcher(pattern));
        let found: Vec<Self> =
            sampled.iter().filter(|function| matches(&function.raw_name)).map(|&it| it.into()).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let found = Self::in_tables(profile, |id| filter.allows_dso(&profile.library.binary(id).path), matches);
        let is_unnamed = |it: &Function| it.kind == FunctionKind::Unnamed && it.label() == pattern;
        if let Some(unnamed) = profile.functions().iter().find(|it| found.is_empty() && is_unnamed(it)) {
            bail!("{pattern} is code with no name: {}", profile.module(unnamed.binary).why_unnamed());
        } else if found.is_empty() {
            let names = || sampled.iter().map(|function| without_parameters(function.name()));
            let nearest = match names().find(|name| name.ends_with(&format!("::{pattern}"))) {
                Some(qualified) => format!("; did you mean {qualified}?"),
                None => suggestion(pattern, names()),
            };
            let hint = if nearest.is_empty() { "; `droidperf report` lists those with samples" } else { &nearest };
            bail!("no function is called '{pattern}'{hint}");
        }
        Ok(found)
    }

    /// The function that a call to `target` from `binary` runs, through the PLT if need be.
    pub fn called(profile: &Profile, binary: BinaryId, target: ElfAddress) -> Result<Self> {
        let Some(symbol) = profile.module(binary).symbol_at(target) else {
            bail!("no known function holds {:#x}", target.0)
        };
        let Some(name) = symbol.name.strip_suffix("@plt") else { return Ok(Self::new(binary, symbol)) };
        let caller = profile.module(binary).files.code.as_ref().and_then(|elf| elf.arch);
        let can_serve = |id| {
            let is_file = profile.library.binary(id).kind == BinaryKind::File;
            is_file && profile.module(id).files.code.as_ref().is_some_and(|elf| elf.arch == caller)
        };
        let mut found = Self::in_tables(profile, can_serve, |other| other == name);
        // Other programs in the recording may define the name too; the caller's own process goes first.
        let pid = profile.library.binary(binary).pid;
        found.sort_by_key(|it| {
            (profile.library.binary(it.binary).pid != pid, !profile.module(it.binary).name.contains(".so"))
        });
        match found.into_iter().next() {
            Some(subject) => Ok(subject),
            None => {
                bail!("{} is in a library that had no samples and was not pulled; pass --symfs with it", demangle(name))
            }
        }
    }
}
