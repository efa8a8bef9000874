//! Which methods stand behind a `[DEDUPED]` symbol.
//!
//! dex2oat stores code once for all methods that compile alike, under one symbol. ART 10 calls that
//! `a.B.first [DEDUPED]`. ART 14 keeps what the names have in common, as in `[DEDUPED] a.B.?`.

use rustc_hash::FxHashMap;

pub const DEDUPED: &str = "[DEDUPED]";
/// A longer list says too little.
const MOST_SHARERS: usize = 4;

/// A method of the dex file that was compiled.
#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    /// Such as `a.B.first`.
    pub name: String,
    /// Empty for a native method, whose stub can be shared too.
    pub bytecode: &'a [u8],
}

/// `android.os.Looper.loop`, also for the `void android.os.Looper.loop()` of code with full debug information.
pub fn method_name(stored: &str) -> &str {
    let Some((type_and_name, _)) = stored.split_once('(') else { return stored };
    type_and_name.split_once(' ').map_or(type_and_name, |(_, name)| name)
}

/// Leaves out the methods that have code of their own, by the names of the `symbols`. Of overloads it leaves out all or
/// none, since their names do not tell them apart.
pub fn without_own_code<'a>(mut methods: Vec<Candidate<'a>>, symbols: &[String]) -> Vec<Candidate<'a>> {
    let mut unaccounted = FxHashMap::<String, i64>::default();
    methods.iter().for_each(|method| *unaccounted.entry(method.name.clone()).or_default() += 1);
    for symbol in symbols.iter().filter(|symbol| !symbol.contains(DEDUPED)) {
        unaccounted.get_mut(method_name(symbol)).into_iter().for_each(|count| *count -= 1);
    }
    // A class's initializer is never compiled.
    methods.retain(|method| unaccounted[&method.name] > 0 && !method.name.ends_with("<clinit>"));
    methods
}

/// The names of those `candidates` that may have run as `symbol`. `None` unless they are several, and few.
pub fn sharers<'a>(symbol: &str, candidates: &'a [Candidate<'_>]) -> Option<Vec<&'a str>> {
    let stated = symbol.replace(DEDUPED, "");
    let stated = method_name(stated.trim());
    let (class, name) = stated.rsplit_once('.')?;
    let namesakes: Vec<_> = candidates.iter().filter(|it| it.name == stated && !it.bytecode.is_empty()).collect();
    let fits = |method: &&Candidate<'_>| match method.name.rsplit_once('.') {
        _ if !symbol.starts_with(DEDUPED) => namesakes.iter().any(|first| first.bytecode == method.bytecode),
        Some((its_class, its_name)) => [its_class, "?"].contains(&class) && [its_name, "?"].contains(&name),
        None => false,
    };
    let mut names = Vec::new();
    for method in candidates.iter().filter(fits) {
        if !names.contains(&method.name.as_str()) {
            names.push(&method.name);
        }
        if names.len() > MOST_SHARERS {
            return None;
        }
    }
    if names.len() < 2 {
        return None;
    }
    // Other bytecode can compile to the same code, and ART 10's name does not say in which classes.
    if !symbol.starts_with(DEDUPED) && !candidates.iter().all(|method| fits(&method)) {
        names.push("...");
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_symbol_stands_for_the_methods_that_fit_it_and_have_none_of_their_own() {
        let methods = [("W.<clinit>", 0), ("W.three", 3), ("W.one", 1), ("W.work", 3), ("W.work", 1), ("X.three", 3)];
        let bytecode = [0, 1, 2, 3];
        let methods = methods.map(|(name, code)| Candidate { name: name.into(), bytecode: &bytecode[code..=code] });
        let symbols = ["[DEDUPED] W.?", "W.one", "long W.work(long)"].map(String::from);
        let candidates = without_own_code(methods.to_vec(), &symbols);
        assert_eq!(sharers("[DEDUPED] W.?", &candidates).unwrap(), ["W.three", "W.work"]);
        assert_eq!(sharers("[DEDUPED] ?.three", &candidates).unwrap(), ["W.three", "X.three"]);
        assert_eq!(
            sharers("long W.three(int) [DEDUPED]", &candidates).unwrap(),
            ["W.three", "W.work", "X.three", "..."]
        );
        assert_eq!(sharers("[DEDUPED] Y.?", &candidates), None);
    }
}
