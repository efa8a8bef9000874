//! The kernel's printf, as far as tracepoints use it.

use dp_perfdata::tracing::narrow;

use super::evaluate::{KernelSymbols, Value};

const MAX_WIDTH: usize = 256;

fn take<'a>(text: &mut &'a str, is_wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|it| !is_wanted(it)).unwrap_or(text.len()));
    *text = rest;
    taken
}

/// `%p` and the letters after it.
fn pointer(extension: &str, value: Value<'_>, symbols: KernelSymbols<'_>) -> Option<String> {
    Some(match (extension, value) {
        ("" | "x" | "K", Value::Number(0)) => "(nil)".into(),
        ("" | "x" | "K", Value::Number(address)) => format!("{address:#x}"),
        ("s" | "f" | "S" | "F", Value::Number(address)) => match symbols(address) {
            Some((name, offset)) if matches!(extension, "S" | "F") => format!("{name}+{offset:#x}"),
            Some((name, _)) => name,
            None => format!("{address:#x}"),
        },
        ("I4", Value::Bytes(bytes)) => std::net::Ipv4Addr::from(*bytes.first_chunk::<4>()?).to_string(),
        ("I6" | "I6c", Value::Bytes(bytes)) => std::net::Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_string(),
        _ => return None,
    })
}

/// An argument that is `None` is printed as `?`.
pub fn printf<'a>(
    mut template: &str,
    mut arguments: impl Iterator<Item = Option<Value<'a>>>,
    long_size: usize,
    symbols: KernelSymbols<'_>,
) -> Option<String> {
    let mut out = String::new();
    while let Some((literal, mut rest)) = template.split_once('%') {
        out += literal;
        let flags = take(&mut rest, |it| "-+ #0".contains(it));
        let mut count = |rest: &mut &str| match take(rest, |it| it == '*' || it.is_ascii_digit()) {
            "*" => Some(arguments.next()??.number()? as usize),
            digits => digits.parse().ok(),
        };
        let width = count(&mut rest).unwrap_or(0).min(MAX_WIDTH);
        let precision = if take(&mut rest, |it| it == '.').is_empty() { None } else { count(&mut rest) };
        let size = match take(&mut rest, |it| "hlLzZt".contains(it)) {
            "hh" => 1,
            "h" => 2,
            "" => 4,
            "ll" | "L" => 8,
            _ => long_size,
        };
        let conversion = rest.chars().next()?;
        let digits = precision.unwrap_or(0).min(MAX_WIDTH);
        template = &rest[conversion.len_utf8()..];
        let extension = take(&mut template, |it| conversion == 'p' && it.is_ascii_alphanumeric());
        let Some(value) = (if conversion == '%' { Some(Value::Text("%".into())) } else { arguments.next()? }) else {
            out.push('?');
            continue;
        };
        let (prefix, body) = match (conversion, value) {
            ('s' | '%', value) => ("", value.text()?.chars().take(precision.unwrap_or(usize::MAX)).collect()),
            ('p', value) => ("", pointer(extension, value, symbols)?),
            ('c', Value::Number(code)) => ("", char::from(code as u8).to_string()),
            ('d' | 'i', Value::Number(number)) => {
                let number = narrow(number, size, true) as i64;
                let plus = if flags.contains('+') { "+" } else { "" };
                (if number < 0 { "-" } else { plus }, format!("{:0digits$}", number.unsigned_abs()))
            }
            (_, Value::Number(number)) => {
                let number = narrow(number, size, false);
                let (radix, body) = match conversion {
                    'u' => ("", format!("{number:0digits$}")),
                    'o' => ("0", format!("{number:0digits$o}")),
                    'x' => ("0x", format!("{number:0digits$x}")),
                    'X' => ("0X", format!("{number:0digits$X}")),
                    _ => return None,
                };
                (if flags.contains('#') && number != 0 { radix } else { "" }, body)
            }
            _ => return None,
        };
        let room = width.saturating_sub(prefix.len());
        out += &match () {
            () if flags.contains('-') => format!("{prefix}{body:<room$}"),
            () if flags.contains('0') => format!("{prefix}{body:0>room$}"),
            () => format!("{:>width$}", format!("{prefix}{body}")),
        };
    }
    Some(out + template)
}
