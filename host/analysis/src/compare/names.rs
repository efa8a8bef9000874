//! The name that a function keeps from one build to the next.

use std::borrow::Cow;

use dp_profile::Function;
use dp_symbols::original_name;

/// What comes before the number of a lambda, in the names of clang, gcc, Rust, D8 and Kotlin.
const BEFORE_NUMBER: [&str; 8] =
    ["$_", "'lambda", ")#", "{closure#", "SyntheticLambda", "$$Lambda$", "$lambda$", "$lambda-"];
/// Fewer hex digits may be a word.
const SHORTEST_HASH: usize = 8;

fn is_digit(character: char) -> bool {
    character.is_ascii_digit()
}

fn without_numbers(name: &str) -> Cow<'_, str> {
    if !name.contains(['$', '#', '\'']) {
        return name.into();
    }
    let mut name = name.to_owned();
    for marker in BEFORE_NUMBER {
        let parts = name.split(marker).enumerate();
        name = Vec::from_iter(parts.map(|(at, part)| if at == 0 { part } else { part.trim_start_matches(is_digit) }))
            .join(marker);
    }
    // javac's `lambda$run$3`, and the hashes of R8 and clang.
    if let Some((start, last)) = name.rsplit_once('$') {
        let is_hash = last.len() >= SHORTEST_HASH && last.chars().all(|it| it.is_ascii_hexdigit());
        if is_hash || start.contains("lambda$") && !last.is_empty() && last.chars().all(is_digit) {
            name.truncate(start.len());
        }
    }
    name.into()
}

/// Without the suffixes of clones and the numbers of lambdas, which differ from build to build. So the lambdas of one
/// function share a name.
pub fn stable_name(function: &Function) -> Cow<'_, str> {
    let name = function.label();
    // In a Java name, `.part.` is a package.
    without_numbers(if function.tier.is_some() {
        name
    } else {
        original_name(name.split(" [clone ").next().unwrap_or(name)).0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lambdas_and_hashes_match_across_builds_and_nothing_else_does() {
        for (old, new) in [
            ("a.B.lambda$run$3", "a.B.lambda$run$12"),
            ("a.B$$ExternalSyntheticLambda5.run", "a.B$$ExternalSyntheticLambda6.run"),
            ("a.B.load$lambda$1", "a.B.load$lambda$2"),
            ("a.B.load$7c1d9e04", "a.B.load$a03b55f1"),
            ("draw()::$_0::operator()(int)", "draw()::$_14::operator()(int)"),
            ("draw()::{lambda(int)#1}::operator()(int)", "draw()::{lambda(int)#2}::operator()(int)"),
            ("app::run::{closure#0}", "app::run::{closure#3}"),
        ] {
            assert_eq!(without_numbers(old), without_numbers(new));
        }
        for (one, other) in
            [("a.B.lambda$run$3", "a.B.lambda$stop$3"), ("a.B$1.run", "a.B$2.run"), ("a.B.x$add", "a.B.x$bee")]
        {
            assert_ne!(without_numbers(one), without_numbers(other));
        }
    }
}
