//! Functions that share their code. A linker's identical-code folding, which Android's build uses, keeps one
//! copy of equal functions. Nothing then tells which of them ran.

use std::collections::BTreeMap;

use dp_symbols::{ElfAddress, demangle, without_parameters};

use super::module::Module;

/// A name without what tells its aliases apart: `__libc_malloc` and `malloc`, `f.localalias` and `f`, or the
/// variants of a constructor.
fn core_of(name: &str) -> String {
    let demangled = demangle(name);
    let plain = without_parameters(&demangled);
    if demangled != name {
        return plain.split(" [clone").next().unwrap_or(plain).to_owned();
    }
    let mut core = plain.split('.').next().unwrap_or(plain).trim_start_matches('_');
    for prefix in ["GI_", "EI_", "libc_", "IO_", "new_", "dl_"] {
        core = core.strip_prefix(prefix).map_or(core, |rest| rest.trim_start_matches('_'));
    }
    core.strip_suffix("64").unwrap_or(core).to_owned()
}

/// One name for each distinct function among `names`, sorted. Empty if they all stand for one.
fn distinct(names: Vec<String>) -> Vec<String> {
    let mut by_core = BTreeMap::<String, String>::new();
    for name in names {
        let kept = by_core.entry(core_of(&name)).or_insert_with(|| name.clone());
        if name.len() < kept.len() {
            *kept = name;
        }
    }
    if by_core.len() > 1 { by_core.into_values().collect() } else { Vec::new() }
}

impl Module {
    /// For each of `starts`, the stored names of all the functions that share the code there, or none if one
    /// function has it alone. The files' symbols are read once for all, and not sorted.
    pub fn twins(&self, starts: &[ElfAddress]) -> Vec<Vec<String>> {
        let mut names = vec![Vec::new(); starts.len()];
        if !self.in_kernel()
            && let Some(richest) = self.files.all().next_back()
        {
            richest.for_each_function(|function| {
                if function.size != 0
                    && let Some(index) = starts.iter().position(|&start| start == function.address)
                {
                    names[index].push(String::from_utf8_lossy(function.name).into_owned());
                }
            });
        }
        names.into_iter().map(distinct).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_of_one_function_are_not_twins() {
        let twins = |names: &[&str]| distinct(names.iter().map(|&name| name.to_owned()).collect());
        assert!(twins(&["malloc", "__libc_malloc", "__GI___libc_malloc", "__malloc"]).is_empty());
        assert!(twins(&["_ZN3FooC1Ev", "_ZN3FooC2Ev"]).is_empty());
        assert!(twins(&["fib", "fib.localalias"]).is_empty());
        assert_eq!(twins(&["zz_decode", "encode", "decode", "__encode"]), ["decode", "encode", "zz_decode"]);
    }
}
