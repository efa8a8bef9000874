//! Text for people, and text from elsewhere kept harmless.

use std::borrow::Cow;
use std::io::Write;

/// Writes a line to stderr, made safe for a terminal. A closed stderr is no reason to stop.
#[macro_export]
macro_rules! note {
    ($($format:tt)*) => { $crate::text::write_note(&format!($($format)*)) };
}

pub fn write_note(message: &str) {
    let lines: String = message.lines().map(|line| printable(line) + "\n").collect();
    let _ = std::io::stderr().write_all(lines.as_bytes());
}

/// Replaces what a terminal would act on: control characters, and those that reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |it: char| it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(is_active) { text.replace(is_active, "\u{fffd}").into() } else { text.into() }
}

/// One word for a POSIX shell, whatever it holds.
pub fn shell_quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| shell_quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn with_commas(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn byte_size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1048576.0),
    }
}

/// Matches `*`, `?` and `[a-z]`.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.as_bytes(), text.as_bytes());
    // After a mismatch, only the latest `*` needs to take more.
    let mut retry = None;
    loop {
        let class_end = pattern.iter().position(|&byte| byte == b']').filter(|_| pattern[0] == b'[');
        let used = match (pattern, text.first(), class_end) {
            ([], None, _) => return true,
            ([b'*', rest @ ..], ..) => {
                (pattern, retry) = (rest, Some((rest, text)));
                continue;
            }
            (_, Some(byte), Some(end)) => {
                let (class, is_negated) =
                    pattern[1..end].strip_prefix(b"!").map_or((&pattern[1..end], false), |it| (it, true));
                let in_range = class.windows(3).any(|range| range[1] == b'-' && (range[0]..=range[2]).contains(byte));
                ((in_range || class.contains(byte)) != is_negated).then_some(end + 1)
            }
            ([first, ..], Some(byte), None) => (*first == b'?' || first == byte).then_some(1),
            _ => None,
        };
        match (used, retry) {
            (Some(used), _) => (pattern, text) = (&pattern[used..], &text[1..]),
            (None, Some((after_star, [_, rest @ ..]))) => {
                (pattern, text, retry) = (after_star, rest, Some((after_star, rest)))
            }
            (None, _) => return false,
        }
    }
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let same = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    if let ([p, q, after_a @ ..], [r, s, after_b @ ..]) = (&a[same..], &b[same..])
        && (p, q, after_a) == (s, r, after_b)
    {
        // Two letters swapped are one slip.
        return 1;
    }
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (line, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], line + 1);
        for (at, y) in b.iter().enumerate() {
            let cost = (diagonal + usize::from(x != y)).min(row[at].min(row[at + 1]) + 1);
            diagonal = std::mem::replace(&mut row[at + 1], cost);
        }
    }
    row[b.len()]
}

/// `; did you mean A or B?`, or nothing if no candidate is near.
pub fn suggestion<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let wanted = wanted.to_lowercase();
    let allowed = (wanted.len() / 3).clamp(1, 4) + usize::from(wanted.len() > 3 && wanted.len() < 6);
    let mut near = std::collections::BTreeSet::new();
    for candidate in candidates {
        let lower = candidate.as_ref().to_lowercase();
        let gap = lower.len().abs_diff(wanted.len());
        let distance =
            (gap <= allowed && wanted.len() < 256).then(|| edit_distance(wanted.as_bytes(), lower.as_bytes()));
        let is_part = wanted.len() > 2 && lower.contains(&wanted);
        let score = distance.filter(|&distance| distance <= allowed).or(is_part.then_some(allowed + gap));
        near.extend(score.map(|score| (score, candidate.as_ref().to_owned())));
    }
    let best: Vec<_> = near.into_iter().take(3).map(|(_, name)| name).collect();
    if best.is_empty() { String::new() } else { format!("; did you mean {}?", best.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs() {
        for (pattern, text) in
            [("*", ""), ("kmem:*", "kmem:kfree"), ("*a*b", "aXab"), ("?[a-c][!x]", "1by"), ("f[", "f[")]
        {
            assert!(glob_matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("", "a"), ("a?", "a"), ("*a", "ab"), ("[!x]", "x")] {
            assert!(!glob_matches(pattern, text), "{pattern}");
        }
    }

    #[test]
    fn suggestions_are_near_or_absent() {
        assert_eq!(suggestion("cylces", ["cycles", "instructions"]), "; did you mean cycles?");
        assert_eq!(suggestion("flinger", ["surfaceflinger", "init"]), "; did you mean surfaceflinger?");
        assert_eq!(suggestion("zebra", ["cycles"]), "");
    }

    #[cfg(unix)]
    #[test]
    fn any_word_survives_a_real_shell() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a '\"\\$`(){}*?;&|<>#~!\n\t-é".chars().collect();
        let mut word = || (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect::<String>();
        let words: Vec<String> = (0..1000).map(|_| word()).collect();
        let script = format!("printf '%s\\0' {}", shell_line(&words));
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words.join("\0") + "\0");
    }
}
