//! Groups the names of sections into kinds. Names that differ only in numbers, as frames' do, are one kind.

use rustc_hash::FxHashMap;

/// Names are the target's text, so nothing else bounds their number.
const MOST_KINDS: usize = 4096;
const BEYOND_THE_LIMIT: &str = "[other sections]";
const NO_NAME: &str = "[unnamed]";

/// How a section is marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It begins and ends on one thread, and nests there.
    Nested,
    /// Any thread of its process may end it.
    Async,
    /// It has no length.
    Instant,
}

#[derive(Debug)]
struct Kind {
    form: Form,
    first_name: String,
    /// By the position of each number in the name.
    varies: Vec<bool>,
}

/// The kinds of section that have been seen, numbered from 0.
#[derive(Debug, Default)]
pub struct Names {
    kinds: Vec<Kind>,
    /// By the form, and the name with a NUL for each number.
    by_skeleton: FxHashMap<String, usize>,
}

/// Cuts a name into pieces of text, each with the number that follows it, which may be empty.
fn pieces(mut name: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        if name.is_empty() {
            return None;
        }
        let (text, rest) = name.split_at(name.find(|it: char| it.is_ascii_digit()).unwrap_or(name.len()));
        let after = match rest.strip_prefix("0x") {
            Some(digits) => digits.trim_start_matches(|it: char| it.is_ascii_hexdigit()),
            None => rest.trim_start_matches(|it: char| it.is_ascii_digit()),
        };
        name = after;
        Some((text, &rest[..rest.len() - after.len()]))
    })
}

impl Names {
    /// The number of the name's kind.
    pub fn add(&mut self, name: &str, form: Form) -> usize {
        let name = if name.is_empty() { NO_NAME } else { name };
        let mut skeleton = String::with_capacity(name.len() + 1);
        skeleton.push(char::from(form as u8));
        for (text, number) in pieces(name) {
            skeleton.push_str(text);
            skeleton.push_str(if number.is_empty() { "" } else { "\0" });
        }
        if let Some(&number) = self.by_skeleton.get(&skeleton) {
            let Kind { first_name, varies, .. } = &mut self.kinds[number];
            for ((varies, first), other) in varies.iter_mut().zip(pieces(first_name)).zip(pieces(name)) {
                *varies |= first != other;
            }
            return number;
        }
        if self.kinds.len() >= MOST_KINDS && name != BEYOND_THE_LIMIT {
            return self.add(BEYOND_THE_LIMIT, form);
        }
        self.kinds.push(Kind { form, first_name: name.to_owned(), varies: vec![false; pieces(name).count()] });
        self.by_skeleton.insert(skeleton, self.kinds.len() - 1);
        self.kinds.len() - 1
    }

    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    pub fn form(&self, kind: usize) -> Form {
        self.kinds[kind].form
    }

    /// With `*` for each number that has varied.
    pub fn name(&self, kind: usize) -> String {
        let Kind { first_name, varies, .. } = &self.kinds[kind];
        let mut name = String::new();
        for ((text, number), &varies) in pieces(first_name).zip(varies) {
            name.push_str(text);
            name.push_str(if varies { "*" } else { number });
        }
        name
    }

    /// What a reader of the kind's figures must know.
    pub fn note(&self, kind: usize) -> Option<String> {
        let Kind { form, first_name, .. } = &self.kinds[kind];
        if first_name == BEYOND_THE_LIMIT {
            return Some(format!("These have names beyond the first {MOST_KINDS} kinds; turn on fewer categories"));
        }
        (*form == Form::Instant).then(|| "These are instants, which have no length".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numbers_that_vary_become_stars() {
        let mut names = Names::default();
        let added = ["frame 7 of 1080p", "frame 1234 of 1080p", "frame of p", "at 0x7fa0", "at 0x1b", ""];
        assert_eq!(added.map(|name| names.add(name, Form::Nested)), [0, 0, 1, 2, 2, 3]);
        assert_eq!([0, 1, 2, 3].map(|kind| names.name(kind)), ["frame * of 1080p", "frame of p", "at *", "[unnamed]"]);
    }

    #[test]
    fn names_beyond_the_limit_share_one_kind() {
        let mut names = Names::default();
        for number in 0..2 * MOST_KINDS {
            names.add(&String::from_iter(number.to_string().bytes().map(|it| char::from(it + 49))), Form::Nested);
        }
        assert_eq!((names.count(), names.name(MOST_KINDS).as_str()), (MOST_KINDS + 1, BEYOND_THE_LIMIT));
    }
}
