//! The names that compilers give to the copies and parts of a function, such as `f.constprop.0`.

/// What a symbol is to the function that the source has. Where a name has several suffixes, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    Original,
    /// The function itself, under a name that link-time optimisation or control-flow integrity has given it.
    Renamed,
    /// It is made for some of the callers, and may take other arguments.
    Clone,
    /// The rest of the function, which is called after a first test that was inlined or stayed behind.
    Part,
    /// Unlikely branches. They are jumped into, and never called.
    Cold,
}

/// The words with which GCC and LLVM start a suffix.
const SUFFIXES: [(&str, Variant); 12] = [
    ("llvm", Variant::Renamed),
    ("lto_priv", Variant::Renamed),
    ("__uniq", Variant::Renamed),
    ("cfi", Variant::Renamed),
    ("cfi_jt", Variant::Renamed),
    ("localalias", Variant::Renamed),
    ("constprop", Variant::Clone),
    ("isra", Variant::Clone),
    ("specialized", Variant::Clone),
    ("argprom", Variant::Clone),
    ("part", Variant::Part),
    ("cold", Variant::Cold),
];

/// Splits a stored name into the function's own, and what its suffixes make of it.
pub fn original_name(stored: &str) -> (&str, Variant) {
    const HASH_DIGITS: usize = 32;
    let mut name = stored;
    let mut variant = Variant::Original;
    while let Some(at) = name.rfind(['.', '$']).filter(|&at| at > 0) {
        let word = &name[at + 1..];
        let is_made_of = |is_digit: fn(&u8) -> bool| !word.is_empty() && word.as_bytes().iter().all(is_digit);
        let meaning = match name.as_bytes()[at] {
            b'$' => (word.len() == HASH_DIGITS && is_made_of(u8::is_ascii_hexdigit)).then_some(Variant::Renamed),
            _ if is_made_of(u8::is_ascii_digit) => Some(Variant::Renamed),
            _ => SUFFIXES.iter().find(|(known, _)| *known == word).map(|&(_, meaning)| meaning),
        };
        let Some(meaning) = meaning else { break };
        variant = variant.max(meaning);
        name = &name[..at];
    }
    (name, variant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_come_off_and_other_dots_stay() {
        for (stored, name, variant) in [
            ("handle.constprop.0.isra.0", "handle", Variant::Clone),
            ("_ZN1a1fEv.part.0.cold", "_ZN1a1fEv", Variant::Cold),
            ("f.__uniq.123.llvm.456", "f", Variant::Renamed),
            ("f$8f3a12c09be4d7768f3a12c09be4d776.cfi_jt", "f", Variant::Renamed),
            ("_ZZ4mainENK3$_0clEv", "_ZZ4mainENK3$_0clEv", Variant::Original),
            ("f._omp_fn.0", "f._omp_fn", Variant::Renamed),
            ("com.x.part.A.f", "com.x.part.A.f", Variant::Original),
        ] {
            assert_eq!(original_name(stored), (name, variant));
        }
    }
}
