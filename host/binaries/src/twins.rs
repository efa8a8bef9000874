//! Functions that share their code. A linker's identical-code folding, which Android's build uses, keeps one
//! copy of equal functions. Nothing then tells which of them ran.

use std::collections::BTreeMap;

use dp_symbols::elf::Listed;
use dp_symbols::{ElfAddress, without_parameters};

use crate::demangle::demangle;

use super::module::Module;

/// A name without what tells its aliases apart: `open64` and `open`, `f.localalias` and `f`, or the variants of a
/// constructor. `None` for a C library's reserved names, which are nearly all aliases, like `__libc_malloc`.
fn core_of(name: &str) -> Option<String> {
    let demangled = demangle(name);
    if demangled != name {
        return Some(without_parameters(&demangled).to_owned());
    }
    let without_suffix = name.split('.').next().unwrap_or(name);
    (!name.starts_with('_')).then(|| without_suffix.replace("64", ""))
}

/// One name for each distinct function among `names`, sorted. Empty if they all stand for one.
fn distinct(names: Vec<String>) -> Vec<String> {
    let mut by_core = BTreeMap::new();
    for name in names {
        if let Some(core) = core_of(&name) {
            by_core.entry(core).or_insert(name);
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
            let is_wanted = |listed: &Listed| listed.size != 0 && starts.contains(&listed.address);
            richest.for_some_functions(&is_wanted, &mut |function| {
                if !function.is_superseded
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
        assert!(twins(&["fib", "fib.localalias"]).is_empty() && twins(&["pread64", "pread"]).is_empty());
        assert_eq!(twins(&["zz_decode", "encode", "decode", "__encode"]), ["decode", "encode", "zz_decode"]);
    }
}
