//! Wildcards in the names of functions, binaries and events.

/// Matches `*`, `?` and `[a-z]`.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    let mut pattern = pattern.as_bytes();
    let mut text = text.as_bytes();
    // After a mismatch, only the latest `*` needs to take more.
    let mut retry = None;
    loop {
        let class_end = if pattern.starts_with(b"[") { pattern.iter().position(|&byte| byte == b']') } else { None };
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

/// Whether it has a wildcard.
pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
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
}
