//! Parses a name by the grammar of the Itanium C++ ABI, with the additions that clang and GCC make for C++20.
//!
//! `S_`, `S0_` and so on stand for earlier parts of the name, counted in a fixed way. So even the parts that
//! are never shown must be parsed exactly.

use super::tree::Tree;
use super::vocabulary::QUALIFIERS;

pub(super) const MAX_DEPTH: usize = 120;
const MAX_LENGTH: usize = 1 << 14;

/// `mangled` is what follows `_Z`. Also returns what is left over.
pub(super) fn parse(mangled: &str) -> Option<(Tree, &str)> {
    if mangled.len() > MAX_LENGTH {
        return None;
    }
    let mut parser = Parser { rest: mangled, substitutions: Vec::new(), depth: 0 };
    Some((parser.encoding()?, parser.rest))
}

/// The state of a parse. The rules of the grammar are its methods, in `names`, `templates`, `types` and `expressions`.
pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub substitutions: Vec<Tree>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    pub(super) fn is_at(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.rest.starts_with(prefix))
    }

    pub(super) fn is_at_digit(&self) -> bool {
        self.rest.starts_with(|first: char| first.is_ascii_digit())
    }

    pub(super) fn eat_word(&mut self, words: &[(&str, &'static str)]) -> Option<&'static str> {
        words.iter().find(|(code, _)| self.eat(code)).map(|(_, word)| *word)
    }

    pub(super) fn take_while(&mut self, is_wanted: fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|it| !is_wanted(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(super) fn digits(&mut self) -> &'a str {
        self.take_while(|it| it.is_ascii_digit())
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub(super) fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|it| it.is_ascii_digit() || it.is_ascii_uppercase());
        self.expect("_")?;
        if digits.is_empty() { Some(0) } else { Some(usize::from(u16::from_str_radix(digits, radix).ok()?) + 1) }
    }

    pub(super) fn identifier(&mut self) -> Option<&'a str> {
        let length = self.digits().parse().ok()?;
        let (identifier, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(if identifier.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { identifier })
    }

    pub(super) fn qualifiers(&mut self) -> Vec<&'static str> {
        let mut words: Vec<_> = QUALIFIERS.iter().filter(|(code, _)| self.eat(code)).map(|(_, word)| *word).collect();
        words.reverse();
        words
    }

    pub(super) fn nested<T>(&mut self, parse: fn(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth < MAX_DEPTH { parse(self) } else { None };
        self.depth -= 1;
        parsed
    }

    pub(super) fn list_until<T>(&mut self, end: &str, parse: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut list = Vec::new();
        while !self.eat(end) {
            list.push(self.nested(parse)?);
        }
        Some(list)
    }

    pub(super) fn remember(&mut self, tree: Tree) -> Tree {
        self.substitutions.push(tree.clone());
        tree
    }
}
