//! The symbols of a function that is to be timed. The host passes them on from an unstripped copy of its file.

use std::fmt;

use dp_symbols::elf::{Function, answers_to};
use dp_symbols::{Elf, ElfAddress, original_name};

use crate::inlining::inlined_functions;

/// A function, or a copy or part of one, that answers to the name after `--latency`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedSymbol {
    /// The identity of its file, in hex.
    pub file: String,
    pub name: String,
    pub address: ElfAddress,
    pub is_thumb: bool,
    pub is_indirect: bool,
    /// The debug information shows calls that the compiler has replaced by the function's body.
    pub is_also_inlined: bool,
}

/// Splits `LIB:FUNC` at its first colon that is not half of a C++ `::`.
pub fn split_point(point: &str) -> (Option<&str>, &str) {
    let is_alone = |&at: &usize| !point[..at].ends_with(':') && !point[at + 1..].starts_with(':');
    match point.match_indices(':').map(|(at, _)| at).find(is_alone) {
        Some(at) if !point[..at].contains("::") => (Some(point[..at].trim()), point[at + 1..].trim()),
        _ => (None, point.trim()),
    }
}

/// For a function that has no symbol: whether that is because every call of it was inlined.
pub fn is_only_inlined(elf: &Elf, wanted: &str) -> bool {
    !inlined_functions(elf, &|symbol| answers_to(symbol, wanted)).is_empty()
}

impl TimedSymbol {
    /// By address.
    pub fn all_in(elf: &Elf, wanted: &str) -> Vec<Self> {
        let mut symbols = Vec::new();
        for function in elf.functions_called(wanted) {
            symbols.push(Self {
                file: elf.identity().map(|identity| identity.to_string()).unwrap_or_default(),
                name: String::from_utf8_lossy(function.name).into_owned(),
                address: function.address,
                is_thumb: function.is_thumb,
                is_indirect: function.is_indirect,
                is_also_inlined: false,
            });
        }
        if symbols.is_empty() {
            return symbols;
        }
        // GCC states no symbol for a static C++ function, only its plain name.
        let is_inlined_as = |symbol: &Self, inlined: &str| {
            let original = original_name(&symbol.name).0;
            original == inlined || original.starts_with(&format!("_ZL{}{inlined}", inlined.len()))
        };
        let inlined = inlined_functions(elf, &|name| symbols.iter().any(|symbol| is_inlined_as(symbol, name)));
        for symbol in &mut symbols {
            symbol.is_also_inlined = inlined.iter().any(|name| is_inlined_as(symbol, name));
        }
        symbols
    }

    pub fn as_function(&self) -> Function<'_> {
        let Self { address, is_thumb, is_indirect, .. } = *self;
        Function {
            name: self.name.as_bytes(),
            address,
            size: 0,
            is_thumb,
            is_indirect,
            is_superseded: false,
            section: 0,
        }
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(4, ':');
        let file = fields.next()?.to_owned();
        let address = ElfAddress(fields.next()?.parse().ok()?);
        let flags: u8 = fields.next()?.parse().ok()?;
        let [is_thumb, is_indirect, is_also_inlined] = [1, 2, 4].map(|bit| flags & bit != 0);
        Some(Self { file, name: fields.next()?.to_owned(), address, is_thumb, is_indirect, is_also_inlined })
    }
}

impl fmt::Display for TimedSymbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = u8::from(self.is_thumb) | u8::from(self.is_indirect) << 1 | u8::from(self.is_also_inlined) << 2;
        write!(f, "{}:{}:{flags}:{}", self.file, self.address.0, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_told_from_a_namespace() {
        assert_eq!(split_point(" libui.so : android::Fence::wait "), (Some("libui.so"), "android::Fence::wait"));
        assert_eq!(split_point("android::Fence::wait"), (None, "android::Fence::wait"));
        let in_apk = split_point("/a/base.apk!/lib/libx.so:f[abi:cxx11]");
        assert_eq!(in_apk, (Some("/a/base.apk!/lib/libx.so"), "f[abi:cxx11]"));
    }
}
