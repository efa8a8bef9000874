//! The methods that `.aidl` files declare, or that dex files have constants for, by their transaction codes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use dp_art::Dex;
use dp_symbols::Bytes;
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

/// The methods of any number of interfaces.
#[derive(Debug, Default)]
pub struct AidlMethods(FxHashMap<String, FxHashMap<u32, String>>);

/// Words, and each sign by itself. Comments and strings are left out.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_of_word = |letter: char| letter.is_alphanumeric() || "_.@".contains(letter);
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter().find(|(start, _)| text.starts_with(start));
        if let Some((start, end)) = skipped {
            text = text[start.len()..].split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let length =
            if is_of_word(first) { text.find(|it| !is_of_word(it)).unwrap_or(text.len()) } else { first.len_utf8() };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

/// The name and the stated number of the method that a statement declares, if it declares one.
fn method_of<'a>(statement: &[&'a str]) -> Option<(&'a str, Option<u32>)> {
    if statement.contains(&"const") {
        return None;
    }
    let name = statement.windows(2).find(|pair| pair[1] == "(" && !pair[0].starts_with('@'))?[0];
    let number = match statement {
        [.., ")", "=", number] => number.parse().ok(),
        _ => None,
    };
    Some((name, number))
}

/// A type whose closing brace has not come yet.
struct Scope {
    name: String,
    is_interface: bool,
    methods: u32,
}

impl AidlMethods {
    /// Takes in a file, or every file in a folder that may have interfaces.
    pub fn add_files(&mut self, place: &Path) -> Result<()> {
        let mut found = 0;
        for entry in WalkDir::new(place) {
            let entry = entry.with_context(|| format!("cannot read {}", place.display()))?;
            let path = entry.path();
            let has_any = |endings: &[&str]| {
                endings.iter().any(|it| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it)))
            };
            let has_dex = has_any(&["dex", "jar", "apk", "vdex"]);
            if path.is_file() && (entry.depth() == 0 || has_dex || has_any(&["aidl"])) {
                let bytes = Bytes::open(path).with_context(|| format!("cannot read {}", path.display()))?;
                found += if has_dex { self.add_dex_files(&bytes) } else { self.add(&String::from_utf8_lossy(&bytes)) };
            }
        }
        ensure!(
            found != 0,
            "{} has no AIDL interface, as UTF-8 text or in a dex file that is not compressed",
            place.display()
        );
        Ok(())
    }

    /// A Java stub has a constant `TRANSACTION_name` for each method. Returns how many there are in `file`, in which each
    /// dex file starts at a multiple of four.
    fn add_dex_files(&mut self, file: &[u8]) -> usize {
        let mut count = 0;
        for dex in (0..file.len() as u64).step_by(4).filter_map(|offset| Dex::parse(file, offset)) {
            for constant in dex.constants("$Stub") {
                if let Some(method) = constant.name.strip_prefix("TRANSACTION_") {
                    let interface = constant.class.trim_end_matches("$Stub").replace('$', ".");
                    self.0.entry(interface).or_default().insert(constant.value as u32, method.to_owned());
                    count += 1;
                }
            }
        }
        count
    }

    /// Returns how many interfaces the text declares.
    fn add(&mut self, text: &str) -> usize {
        let mut package = "";
        let mut scopes = Vec::<Scope>::new();
        let mut statement = Vec::new();
        let mut parentheses = 0_usize;
        let mut interfaces = 0;
        for token in tokens(text) {
            match token {
                "{" if parentheses == 0 => {
                    let is_interface = statement.contains(&"interface");
                    interfaces += usize::from(is_interface);
                    let outer = scopes.last().map_or(package, |scope| &scope.name);
                    let name = format!("{outer}.{}", statement.last().unwrap_or(&""));
                    scopes.push(Scope { name: name.trim_start_matches('.').to_owned(), is_interface, methods: 0 });
                }
                "}" if parentheses == 0 => drop(scopes.pop()),
                ";" => match (scopes.last_mut(), &statement[..]) {
                    (None, [.., "package", name]) => package = name,
                    (Some(scope), _) if scope.is_interface => self.add_statement(scope, &statement),
                    _ => {}
                },
                _ => {
                    parentheses = (parentheses + usize::from(token == "(")).saturating_sub(usize::from(token == ")"));
                    statement.push(token);
                    continue;
                }
            }
            statement.clear();
        }
        interfaces
    }

    /// A method's code is 1 more than its stated number, or than its place among the others.
    fn add_statement(&mut self, scope: &mut Scope, statement: &[&str]) {
        if let Some((name, number)) = method_of(statement) {
            let code = number.unwrap_or(scope.methods).saturating_add(1);
            self.0.entry(scope.name.clone()).or_default().insert(code, name.to_owned());
            scope.methods += 1;
        }
    }

    /// `interface` has its package.
    pub fn name(&self, interface: &str, code: u32) -> Option<&str> {
        Some(self.0.get(interface)?.get(&code)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stubs_constants_name_its_methods_wherever_its_dex_file_lies() {
        let archive = [&[0; 64][..], include_bytes!("../../../tests/data/stub.dex")].concat();
        let mut methods = AidlMethods::default();
        assert_eq!(methods.add_dex_files(&archive), 2);
        assert_eq!([1, 2, 300].map(|code| methods.name("demo.IWork", code)), [Some("cheap"), None, Some("burn")]);
    }

    #[test]
    fn only_methods_are_numbered_and_a_stated_number_counts() {
        let mut methods = AidlMethods::default();
        let text = "\u{feff}package a.b;\r\nimport a.C;\r\n@VintfStability interface IOne { // void no();\r\n\
                    const int X = (1 << 2); /* void no(); */ @Note(list = {\"a;\"}) oneway void first(in C c);\
                    parcelable P { int x; } interface IInner { void late() = 9; } List<C> second(); }";
        assert_eq!(methods.add(text), 2);
        assert_eq!([1, 2, 3].map(|code| methods.name("a.b.IOne", code)), [Some("first"), Some("second"), None]);
        assert_eq!(methods.name("a.b.IOne.IInner", 10), Some("late"));
    }
}
