//! Names as their source spells them, C++20's included.
//!
//! cpp_demangle, which the device uses too, knows no templated lambdas, constrained parameters or `requires`
//! expressions. No other library that builds with Cargo does, so the names that it refuses get a second try
//! here. That leaves out what does not tell functions apart in a profile: constraints and most expressions.

mod expressions;
mod names;
mod parser;
mod printer;
mod templates;
mod tree;
mod types;
mod vocabulary;

use std::borrow::Cow;

/// A C++ or Rust name as its source spells it. Any other name is returned as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    let first_try = dp_symbols::demangle(name);
    let Some(rest) = first_try.strip_prefix("_Z") else { return first_try };
    match second_try(rest) {
        Some(name) => name.into(),
        None => first_try,
    }
}

fn second_try(mangled: &str) -> Option<String> {
    let (tree, suffix) = parser::parse(mangled)?;
    let name = printer::print(&tree)?;
    match suffix.as_bytes().first() {
        None | Some(b'@') => Some(name + suffix),
        Some(b'.' | b'$') => Some(format!("{name} [clone {suffix}]")),
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are clang 19's. What they stand for is as llvm-cxxfilt has it, less return types and constraints.
    #[test]
    fn cpp20_names_read_as_in_source() {
        for (mangled, source) in [
            ("_ZN3gfx3sumITkSt8integraliEET_S1_S1_", "gfx::sum<int>(int, int)"),
            ("_ZN3gfx2nnITnDkSt8integralLi4EEEiv", "gfx::nn<4>()"),
            ("_ZN3gfx2ttITtTpTyESt6vectorTnDaLi3EEEiv", "gfx::tt<std::vector, 3>()"),
            (
                "_ZN3gfx3bigITkNS_3BigILi2EEEiTpTkSt14convertible_toIlEJilEEET_S3_DpT0_",
                "gfx::big<int, int, long>(int, int, long)",
            ),
            ("_ZN3gfx4PoolIiEC2ITkSt7regulardEET_PFviE", "gfx::Pool<int>::Pool<double>(double, void (*)(int))"),
            ("_ZN3gfx5twiceIiQrQT__XplfL0p_fL0p_TSt6vectorIS1_SaIS1_EEEEES1_S1_", "gfx::twice<int>(int)"),
            ("_ZNKR3gfx4PoolIiEeqIiEEbOT_Qsr3stdE7same_asITL0__iE", "gfx::Pool<int>::operator==<int>(int&&) const &"),
            (
                "_ZN3gfx4areaITkNS_5ShapeENS_3BoxEEEiRKT_RSt6vectorIS2_SaIS2_EE.cold",
                "gfx::area<gfx::Box>(gfx::Box const&, std::vector<gfx::Box, std::allocator<gfx::Box> >&) [clone .cold]",
            ),
            ("_ZZ3runvENKUlTyT_E_clIlEEDaS_", "run()::{lambda(auto:1)#1}::operator()<long>(long) const"),
        ] {
            assert_eq!(demangle(mangled), source);
        }
    }

    #[test]
    fn a_damaged_or_endless_name_stays_as_it_is() {
        let nested = format!("_Z1fITkSt1aiEv{}i", "P".repeat(5000));
        let doubling: String = (1..36).map(|id| format!("S_IS{0}_S{0}_E", char::from_digit(id, 36).unwrap())).collect();
        let doubling = format!("_Z1fITkSt1aiEvPiPi{}", doubling.to_uppercase());
        for name in
            ["_Z1fITk", "_Z1fITkSt1aiEvS9_", "_Z1fITkSt1aT_EvT_", "_Z1fITk99999999999999999999a", &nested, &doubling]
        {
            assert_eq!(demangle(name), name);
        }
    }
}
