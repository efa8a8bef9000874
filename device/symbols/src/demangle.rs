//! C++ and Rust names, as their source spells them.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Substitutions let a short mangled name expand without bound.
const MAX_LENGTH: usize = 1 << 16;

struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() > MAX_LENGTH { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

/// A C++ or Rust name as its source spells it. Any other name is returned as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    // Android's linker prefixes its own symbols.
    let name = name.strip_prefix("__dl_").unwrap_or(name);
    if !name.starts_with("_Z") && !name.starts_with("_R") {
        return name.into();
    }
    let (mangled, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    if let Some(demangled) = try_demangle(mangled) {
        return (demangled + version).into();
    }
    // With control-flow integrity, as in Android's builds, clang appends a hash to the names of local functions.
    let hashed = mangled.rsplit_once('$').and_then(|(plain, hash)| Some((try_demangle(plain)?, hash)));
    match hashed {
        Some((demangled, hash)) => format!("{demangled} [clone ${hash}]{version}").into(),
        None => name.into(),
    }
}

fn try_demangle(mangled: &str) -> Option<String> {
    let mut out = Capped(String::new());
    // Rust first: its legacy names are also valid C++ ones.
    if let Ok(rust) = rustc_demangle::try_demangle(mangled) {
        write!(out, "{rust:#}").ok()?;
    } else {
        let options = cpp_demangle::DemangleOptions::new().no_return_type();
        cpp_demangle::Symbol::new(mangled).ok()?.structured_demangle(&mut out, &options).ok()?;
    }
    Some(out.0)
}

/// `a::f` for `a::f(int) const`.
pub fn without_parameters(name: &str) -> &str {
    let Some(close) = name.rfind(')').filter(|&close| !name[close..].contains([':', '@', '>'])) else { return name };
    let mut depth = 0;
    for (at, character) in name[..=close].char_indices().rev() {
        depth += i32::from(character == ')') - i32::from(character == '(');
        if depth == 0 {
            return if at == 0 || name[..at].rsplit(':').next() == Some("operator") { name } else { &name[..at] };
        }
    }
    name
}

/// `f(int)` for `f[abi:cxx11](int)`. No source spells that tag, which libstdc++ and libc++ give to many functions.
fn without_abi_tags(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |plain, part| plain + part.split_once(']').map_or(part, |(_, rest)| rest))
}

/// Whether a demangled name passes a test in any way that it may be typed: with or without its parameters and ABI tags.
pub fn has_spelling(name: &str, test: impl Fn(&str) -> bool) -> bool {
    let untagged = without_abi_tags(name);
    [name, without_parameters(name), &untagged, without_parameters(&untagged)].into_iter().any(test)
}

/// `f(int,int)` is `f(int, int)`.
pub fn is_same_name(one: &str, other: &str) -> bool {
    one.bytes().filter(|&it| it != b' ').eq(other.bytes().filter(|&it| it != b' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_source() {
        assert_eq!(demangle("_ZN7android6Parcel5writeEPKvm"), "android::Parcel::write(void const*, unsigned long)");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_RNvCs1234_5crate4main"), "crate::main");
        assert_eq!(demangle("__dl__Z4findv"), "find()");
        assert_eq!(demangle("_Znwm@plt"), "operator new(unsigned long)@plt");
        assert_eq!(
            demangle("_ZL4worki$8f3a12c09be4d7768f3a12c09be4d776"),
            "work(int) [clone $8f3a12c09be4d7768f3a12c09be4d776]"
        );
        assert_eq!(demangle("_ZZ4mainENK3$_0clEv"), "main::$_0::operator()() const");
        assert_eq!(demangle("_Zjunk"), "_Zjunk");
    }

    #[test]
    fn parameters_come_off() {
        assert_eq!(without_parameters("a::f(void (*)(int)) const"), "a::f");
        assert_eq!(without_parameters("(anonymous namespace)::f"), "(anonymous namespace)::f");
        assert_eq!(without_parameters("a::operator()(int)"), "a::operator()");
        assert_eq!(without_abi_tags("a[abi:x]::f[abi:cxx11](int)"), "a::f(int)");
        assert_eq!(without_parameters("operator()"), "operator()");
    }
}
