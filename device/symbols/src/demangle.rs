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
    let (mangled, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
    let mut out = Capped(String::new());
    // Rust first: its legacy names are also valid C++ ones.
    let written = match rustc_demangle::try_demangle(mangled) {
        Ok(rust) => write!(out, "{rust:#}").is_ok(),
        Err(_) => cpp_demangle::Symbol::new(mangled).is_ok_and(|symbol| {
            symbol.structured_demangle(&mut out, &cpp_demangle::DemangleOptions::new().no_return_type()).is_ok()
        }),
    };
    if written { (out.0 + suffix).into() } else { name.into() }
}

/// `a::f` for `a::f(int) const`.
pub fn without_parameters(name: &str) -> &str {
    let Some(close) = name.rfind(')').filter(|&close| !name[close..].contains([':', '@', '>'])) else { return name };
    let mut depth = 0;
    for (at, character) in name[..=close].char_indices().rev() {
        depth += i32::from(character == ')') - i32::from(character == '(');
        if depth == 0 {
            return if at == 0 { name } else { &name[..at] };
        }
    }
    name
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
        assert_eq!(demangle("_Zjunk"), "_Zjunk");
    }

    #[test]
    fn parameters_come_off() {
        assert_eq!(without_parameters("a::f(void (*)(int)) const"), "a::f");
        assert_eq!(without_parameters("(anonymous namespace)::f"), "(anonymous namespace)::f");
        assert_eq!(without_parameters("a::operator()(int)"), "a::operator()");
    }
}
