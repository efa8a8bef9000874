//! Chooses the functions to annotate.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail};
use dp_analysis::{Amounts, Selection};
use dp_args::spelling::suggestion;
use dp_binaries::demangle;
use dp_profile::{Function, FunctionId, FunctionKind, Metric, Profile, Weight};
use dp_symbols::{BinaryId, BinaryKind, ElfAddress, Symbol, without_parameters};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function, sampled or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub binary: BinaryId,
    pub start: ElfAddress,
    pub size: u64,
    pub raw_name: String,
    /// The stored name of a function that was inlined into this one, if that is what was asked for.
    pub inlined: Option<String>,
}

impl From<&Function> for Subject {
    fn from(function: &Function) -> Self {
        let Function { binary, start, size, .. } = *function;
        Self { binary, start, size, raw_name: function.raw_name.to_string(), inlined: None }
    }
}

impl Subject {
    fn new(binary: BinaryId, symbol: Symbol<'_>) -> Self {
        Self { binary, start: symbol.address, size: symbol.size, raw_name: symbol.name.into_owned(), inlined: None }
    }

    /// The functions with samples, the hottest in `metric` first; the other metrics break ties.
    pub fn hottest(selection: &Selection<'_>, metric: Metric) -> Vec<FunctionId> {
        let metrics = Vec::from_iter([metric].into_iter().chain(selection.metrics().filter(|&other| other != metric)));
        let mut rows = FxHashMap::<FunctionId, Vec<Weight>>::default();
        for (column, &metric) in metrics.iter().enumerate() {
            for (origin, weight) in selection.weights(metric) {
                let row = rows.entry(selection.credited_frame(origin).function);
                row.or_insert_with(|| vec![Weight::default(); metrics.len()])[column] += weight;
            }
        }
        let mut hit = Vec::from_iter(rows);
        hit.retain(|&(id, _)| selection.function(id).kind == FunctionKind::Symbol);
        hit.sort_unstable_by(|(id, row), (other_id, other_row)| other_row.cmp(row).then(id.cmp(other_id)));
        hit.into_iter().map(|(id, _)| id).collect()
    }

    /// Drops those whose own samples are less than `percent` of the first event.
    pub fn keep_above(selection: &Selection<'_>, subjects: &mut Vec<Self>, percent: f64) {
        let mut weights = FxHashMap::<(BinaryId, ElfAddress), Weight>::default();
        for (origin, weight) in selection.weights(Metric::FIRST_EVENT) {
            let function = selection.function(selection.code_frame(origin.stack).function);
            *weights.entry((function.binary, function.start)).or_default() += weight;
        }
        let total = selection.total(Metric::FIRST_EVENT);
        subjects
            .retain(|it| weights.get(&(it.binary, it.start)).copied().unwrap_or_default().share_of(total) >= percent);
    }

    /// Every function in the symbol tables of the binaries that `is_wanted` accepts, aliases included.
    fn in_tables(profile: &Profile, is_wanted: impl Fn(BinaryId) -> bool, matches: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        let has_symbols = |&id: &BinaryId| profile.library.binary(id).kind.perf_map_owner().is_none();
        for id in profile.library.ids().filter(has_symbols).filter(|&id| is_wanted(id)) {
            let module = profile.module(id);
            let symbols = module.symbol_tables().flat_map(|table| table.iter()).filter(|symbol| matches(&symbol.name));
            let symbols = symbols.filter(|symbol| seen.insert((&module.name, module.identity, symbol.address)));
            found.extend(symbols.map(|symbol| Self::new(id, symbol)));
        }
        found
    }

    /// The functions into which one that `matches` was inlined where a stack passes through it, the hottest first.
    pub fn inlined_places(selection: &Selection<'_>, matches: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut verdicts = FxHashMap::default();
        let mut names_at = FxHashMap::default();
        let mut samples = FxHashMap::<(FunctionId, &str), u64>::default();
        for (origin, weight) in selection.all_weights() {
            for frame in selection.frames(origin.stack) {
                let Some(address) = frame.address() else { continue };
                let names = names_at.entry((frame.function, address)).or_insert_with(|| {
                    let function = selection.function(frame.function);
                    if function.kind != FunctionKind::Symbol || !selection.criteria().filter.allows_dso(&function.dso) {
                        return Vec::new();
                    }
                    let mut names = selection.module(function.binary).inlined_at(address);
                    names.retain(|&name| *verdicts.entry(name).or_insert_with(|| matches(name)));
                    names
                });
                for &name in names.iter() {
                    *samples.entry((frame.function, name)).or_default() += weight.samples;
                }
            }
        }
        let mut places: Vec<_> = samples.into_iter().collect();
        places.sort_by_key(|&(place, samples)| (Reverse(samples), place));
        let subject = |(function, name): (FunctionId, &str)| Self {
            inlined: Some(name.to_owned()),
            ..selection.function(function).into()
        };
        places.into_iter().map(|(place, _)| subject(place)).collect()
    }

    /// ART compiles a hot method more than once. Each version with samples is listed, the hottest first.
    fn compilations(selection: &Selection<'_>, function: &Function) -> Vec<Self> {
        if selection.module(function.binary).kind != BinaryKind::Jit {
            return vec![function.into()];
        }
        let mut versions = Amounts::default();
        for (origin, weight) in selection.all_weights() {
            let leaf = selection.leaf(origin.stack);
            let module = selection.module(leaf.location.binary);
            if !std::ptr::eq(selection.function(leaf.function), function) {
                continue;
            }
            let Some(symbol) = leaf.address().and_then(|address| module.symbol_at(address)) else { continue };
            let version = Self { raw_name: function.raw_name.to_string(), ..Self::new(leaf.location.binary, symbol) };
            versions.add(version, weight.samples);
        }
        let mut versions = versions.heaviest_first();
        versions.sort_by_key(|(version, samples)| (Reverse(*samples), version.binary));
        versions.into_iter().map(|(version, _)| version).collect()
    }

    /// The sampled functions that `pattern` names; else the sampled places where such a function was inlined; else
    /// the functions without samples.
    pub fn find(selection: &Selection<'_>, pattern: &str) -> Result<Vec<Self>> {
        let hottest = Self::hottest(selection, Metric::FIRST_EVENT);
        let sampled = Vec::from_iter(hottest.into_iter().map(|id| selection.function(id)));
        let matches = Function::matcher(pattern);
        let named = sampled.iter().filter(|function| matches(&function.raw_name));
        let mut found: Vec<Self> = named.flat_map(|function| Self::compilations(selection, function)).collect();
        if found.is_empty() {
            found = Self::inlined_places(selection, &matches);
        }
        if found.is_empty() {
            let is_wanted = |id| selection.criteria().filter.allows_dso(&selection.library.binary(id).path);
            found = Self::in_tables(selection, is_wanted, &matches);
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let is_unnamed = |it: &&Function| it.kind == FunctionKind::Unnamed && it.label() == pattern;
        if let Some(unnamed) = selection.functions().iter().find(is_unnamed) {
            bail!("{pattern} is code with no name: {}", selection.module(unnamed.binary).why_unnamed());
        }
        let names = || sampled.iter().map(|function| without_parameters(function.name()));
        let nearest = match names().find(|name| name.ends_with(&format!("::{pattern}"))) {
            Some(qualified) => format!("; did you mean {qualified}?"),
            None => suggestion(pattern, names()),
        };
        let hint = if nearest.is_empty() { "; `droidperf report` lists those with samples" } else { &nearest };
        bail!("no function is called '{pattern}'{hint}")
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
        let missing = || {
            format!("{} is in a library that had no samples and was not pulled; pass --symfs with it", demangle(name))
        };
        found.into_iter().next().with_context(missing)
    }
}
