//! Lengths of time as people type and read them, in whole nanoseconds, so that no digit is lost to a float.

use crate::decimal;

const UNITS: [(&str, u64); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("", 1_000_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("min", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Reads `50ms`, `1.5 s` or `2`, which is in seconds. What is finer than a nanosecond is dropped.
pub fn nanoseconds(text: &str) -> Option<u64> {
    let text = text.trim();
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic() || letter == 'µ');
    let unit_name = &text[number.len()..];
    let (_, unit) = UNITS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit_name))?;
    decimal::times(number.trim_end(), unit)
}

/// Three digits and a unit, such as `1.50 ms`.
pub fn readable(nanoseconds: u64) -> String {
    let (unit, name) = match nanoseconds {
        ..1_000 => return format!("{nanoseconds} ns"),
        1_000..999_500 => (1_000, "us"),
        999_500..999_500_000 => (1_000_000, "ms"),
        _ => (1_000_000_000, "s"),
    };
    let rounded_to = |step: u64| nanoseconds.saturating_add(step / 2) / step;
    let hundredths = rounded_to(unit / 100);
    let tenths = rounded_to(unit / 10);
    if hundredths < 1000 {
        format!("{}.{:02} {name}", hundredths / 100, hundredths % 100)
    } else if tenths < 1000 {
        format!("{}.{} {name}", tenths / 10, tenths % 10)
    } else {
        format!("{} {name}", rounded_to(unit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_exactly() {
        for (text, expected) in [
            ("50ms", 50_000_000),
            (" 1.5 S\r", 1_500_000_000),
            (".25", 250_000_000),
            ("812345.123456789", 812_345_123_456_789),
            ("0", 0),
            ("2min", 120_000_000_000),
        ] {
            assert_eq!(nanoseconds(text), Some(expected), "{text}");
        }
        for text in ["", ".", "ms", "-1", "1,5", "1.2.3", "nan", "5 parsecs", "99999999999999999999"] {
            assert_eq!(nanoseconds(text), None, "{text}");
        }
    }

    #[test]
    fn durations_are_shown_with_three_digits() {
        let shown = [999, 1_500, 52_040, 999_600, 150_400_000, 12_345_678_901].map(readable);
        assert_eq!(shown, ["999 ns", "1.50 us", "52.0 us", "1.00 ms", "150 ms", "12.3 s"]);
    }
}
