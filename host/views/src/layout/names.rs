//! Shortens C++, Rust and Java names to fit, and keeps what tells like names apart.

use std::sync::OnceLock;

use dp_profile::Profile;

use super::width::{beheaded, clipped, elided, width_of};

/// A name is compared with this many like ones on each side of it.
const NEIGHBOURS: usize = 16;

/// Each step gives up something more, the least telling first.
const STEPS: [fn(&str) -> String; 5] = [
    without_boilerplate,
    |name| collapsed(name, '<', '>', 1),
    |name| collapsed(name, '<', '>', 0),
    |name| collapsed(name, '(', ')', 0),
    without_outer_scopes,
];

fn without_boilerplate(name: &str) -> String {
    let parts = ["__1::", "__ndk1::", "__cxx11::", "__Cr::", "(anonymous namespace)::"];
    let name = name.split_once(" [clone ").map_or(name, |(name, _)| name);
    parts.iter().fold(name.to_owned(), |name, part| name.replace(part, ""))
}

/// Puts `…` for what lies within more than `kept_depth` brackets.
fn collapsed(name: &str, open: char, close: char, kept_depth: usize) -> String {
    let mut short = String::new();
    let mut depth = 0;
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        let is_operator =
            open == '<' && (before.trim_end_matches(['<', '>', '=']).ends_with("operator") || before.ends_with('-'));
        // Rust's `<Type as Trait>::method` starts with a bracket that holds the name itself.
        if character == open && !is_operator && at != 0 {
            depth += 1;
            if depth <= kept_depth + 1 {
                short.push(open);
            }
        } else if character == close && !is_operator && depth != 0 {
            if depth == kept_depth + 1 && !before.ends_with(open) {
                short.push('…');
            }
            if depth <= kept_depth + 1 {
                short.push(close);
            }
            depth -= 1;
        } else if depth <= kept_depth {
            short.push(character);
        }
    }
    short
}

/// Keeps a method and its class, and the lambdas within it.
fn last_scopes(path: &str) -> &str {
    let mut named = 0;
    for (at, _) in path.rmatch_indices("::") {
        let rest = &path[at + 2..];
        if !rest.starts_with(['$', '{', '\'', '<']) && !rest.starts_with("operator()") {
            named += 1;
        }
        if named == 2 {
            return rest;
        }
    }
    // A Java class is the first part of its path to start with a capital.
    let mut parts = path.match_indices('.').map(|(at, _)| &path[at + 1..]);
    parts.find(|rest| rest.starts_with(char::is_uppercase) && rest.contains('.')).unwrap_or(path)
}

fn without_outer_scopes(name: &str) -> String {
    let mut short = String::new();
    for word in name.split_inclusive(' ') {
        let path = word.trim_start_matches(['<', '&']);
        short += &word[..word.len() - path.len()];
        short += last_scopes(path);
    }
    short
}

fn after_steps(name: &str, count: usize) -> String {
    STEPS[..count].iter().fold(name.to_owned(), |name, step| step(&name))
}

/// The last resort. A method keeps its own name at the cost of its class.
fn cut(name: &str, width: usize) -> String {
    if width_of(name) <= width {
        return name.to_owned();
    }
    let bare = name.replace("(…)", "").replace("<…>", "");
    let is_method = bare.contains("::") || bare.starts_with(char::is_uppercase) && bare.contains('.');
    if is_method { beheaded(&bare, width) } else { elided(&bare, width) }.into_owned()
}

/// `name` from the word in which it first differs from `other`.
fn from_difference<'a>(name: &'a str, other: &str) -> &'a str {
    let same = name.chars().zip(other.chars()).take_while(|(ours, theirs)| ours == theirs);
    let length: usize = same.map(|(character, _)| character.len_utf8()).sum();
    let start = name[..length].trim_end_matches(|character: char| character.is_alphanumeric() || character == '_');
    &name[start.len()..]
}

/// A name beside its shortest form. In this order, the names that it could be taken for are its neighbours.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Known {
    shortest: String,
    name: String,
}

impl Known {
    fn new(name: &str) -> Self {
        Self { shortest: after_steps(name, STEPS.len()), name: name.to_owned() }
    }
}

/// Shortens names so that they differ from the others of a set.
#[derive(Debug, Default)]
pub struct Shortener {
    names: Vec<String>,
    /// Sorted, when the first name does not fit.
    known: OnceLock<Vec<Known>>,
}

impl Shortener {
    pub fn new<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        Self { names: names.into_iter().map(Into::into).collect(), known: OnceLock::new() }
    }

    pub fn of_functions(profile: &Profile) -> Self {
        Self::new(profile.functions().iter().map(|function| function.label()))
    }

    fn neighbours<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let known = self.known.get_or_init(|| {
            let mut known: Vec<_> = self.names.iter().map(|name| Known::new(name)).collect();
            known.sort_unstable();
            known.dedup();
            known
        });
        let itself = Known::new(name);
        let at = known.partition_point(|other| *other < itself);
        let nearby = at.saturating_sub(NEIGHBOURS)..known.len().min(at + NEIGHBOURS + 1);
        // Those with another shortest form can only be taken for it once that is cut, and then the next is the likest.
        let is_alike = move |index: usize| known[index].shortest == itself.shortest || index.abs_diff(at) <= 1;
        nearby
            .filter(move |&index| is_alike(index))
            .map(|index| known[index].name.as_str())
            .filter(move |other| *other != name)
    }

    /// No wider than `width`.
    pub fn fit(&self, name: &str, width: usize) -> String {
        if width_of(name) <= width {
            return name.to_owned();
        }
        let fits = |&count: &usize| width_of(&after_steps(name, count)) <= width;
        let count = (1..STEPS.len()).find(fits).unwrap_or(STEPS.len());
        let shorten = |name: &str| cut(&after_steps(name, count), width);
        let short = shorten(name);
        let twins = self.neighbours(name).filter(|other| shorten(other) == short);
        let Some(difference) = twins.map(|twin| from_difference(name, twin)).min_by_key(|rest| rest.len()) else {
            return short;
        };
        let shortest = after_steps(name, STEPS.len());
        let start = cut(&shortest, width.saturating_sub(3) * 2 / 3);
        let room = width.saturating_sub(width_of(&start) + 3);
        format!("{start} ‹{}›", clipped(difference, room))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_telling_parts_go_first() {
        let push = "std::__1::vector<std::__1::pair<int, long>, std::__1::allocator<int> >::push_back(int const&)";
        for (name, width, expected) in [
            (push, 200, push),
            (push, 72, "std::vector<std::pair<…>, std::allocator<…> >::push_back(int const&)"),
            (push, 40, "std::vector<…>::push_back(int const&)"),
            (push, 25, "vector<…>::push_back(…)"),
            ("android::Stream<char>::operator<<(android::String8 const&)", 36, "android::Stream<…>::operator<<(…)"),
            ("a::b::Looper::loop(int, long)::$_0::operator()() const", 42, "Looper::loop(…)::$_0::operator()() const"),
            ("com.example.app.ui.ImageAdapter$1.onBindViewHolder", 35, "ImageAdapter$1.onBindViewHolder"),
            ("<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", 35, "<vec::Vec<…> as Drop>::drop"),
            (
                "<core::iter::Chain<A, B> as core::iter::Iterator>::fold::<u64, F>",
                42,
                "<iter::Chain<…> as Iterator>::fold::<…>",
            ),
            ("gpu::ShaderProgramCache<int>::findOrCompile(int)", 21, "…Cache::findOrCompile"),
            ("a_very_long_function_name_in_plain_c.constprop.0", 21, "a_very_…c.constprop.0"),
        ] {
            assert_eq!(Shortener::new([name]).fit(name, width), expected);
        }
    }

    #[test]
    fn like_names_stay_apart_at_any_width() {
        let names = [
            "render::Cache<std::map<int, render::Texture>, 16>::find(render::Key const&)",
            "render::Cache<std::map<int, render::Shader>, 16>::find(render::Key const&)",
            "render::Cache<std::map<int, render::Shader>, 16>::find(render::Name const&)",
            "com.example.first.module.implementation.Worker.run",
            "com.example.second.module.implementation.Worker.run",
        ];
        let shortener = Shortener::new(names);
        for width in 24..80 {
            let mut short: Vec<_> = names.iter().map(|name| shortener.fit(name, width)).collect();
            assert!(short.iter().all(|name| width_of(name) <= width), "{width}: {short:?}");
            short.sort();
            short.dedup();
            assert_eq!(short.len(), names.len(), "{width}: {short:?}");
        }
    }
}
