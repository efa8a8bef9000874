//! Numbers with a decimal point. The standard library's float parser and printer would take 35 KB of
//! the device binary, so device code uses these.

pub const BILLION: u64 = 1_000_000_000;

/// Reads `1.5`, `.25` or `1e-3`, and multiplies it by `unit`. Digits past the ninth decimal are dropped.
pub fn times(text: &str, unit: u64) -> Option<u64> {
    let (number, exponent) = match text.split_once(['e', 'E']) {
        Some((number, exponent)) => (number, exponent.parse::<i8>().ok()?),
        None => (text, 0),
    };
    let number = number.strip_prefix('+').unwrap_or(number);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    // The power of ten that the next digit stands for, in billionths.
    let mut place = i64::from(exponent) + whole.len() as i64 + 8;
    let mut billionths = 0u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(10)?);
        if let Ok(place) = u32::try_from(place) {
            billionths = billionths.checked_add(10u128.checked_pow(place)?.checked_mul(digit)?)?;
        }
        place -= 1;
    }
    (billionths.checked_mul(unit.into())? / u128::from(BILLION)).try_into().ok()
}

/// What `{:.places$}` gives for a value that is not negative. `places` is at most 9.
pub fn fixed(value: f64, places: usize) -> String {
    let one = 10u64.pow(places as u32);
    let mut whole = value as u64;
    let mut fraction = ((value - whole as f64) * one as f64 + 0.5) as u64;
    if fraction >= one {
        whole = whole.saturating_add(1);
        fraction = 0;
    }
    if places == 0 { whole.to_string() } else { format!("{whole}.{fraction:0places$}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_exactly() {
        for (text, expected) in [("1.5", 1536), (".5", 512), ("2.", 2048), ("+1e3", 1_024_000), ("25E-2", 256)] {
            assert_eq!(times(text, 1024), Some(expected), "{text}");
        }
        for text in ["", ".", "e3", "1e", "-1", "1,5", "1.2.3", "nan", "1e99"] {
            assert_eq!(times(text, 1024), None, "{text}");
        }
    }

    #[test]
    fn numbers_are_shown_as_the_standard_library_shows_them() {
        for value in [0.0, 0.004, 0.996, 1.0 / 3.0, 99.9999996, 1234.56789, 9e15] {
            for places in [0, 2, 3, 6, 9] {
                assert_eq!(fixed(value, places), format!("{value:.places$}"));
            }
        }
    }
}
