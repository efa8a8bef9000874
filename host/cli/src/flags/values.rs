//! Values that the flags of several commands take.

use std::path::Path;

use anyhow::Result;
use dp_args::shell::shell_argument;
use dp_profile::State;

use crate::usage::usage;

/// The items of comma-separated lists. Commas inside a C++ name's brackets do not separate.
pub fn split_lists(lists: &[String]) -> Vec<String> {
    let items = lists.iter().flat_map(|list| split_list(list)).map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let mut operator_end = 0;
    for (at, character) in list.char_indices() {
        if let Some(length) = operator_length(&list[at..]) {
            operator_end = at + length;
        }
        match character {
            _ if at < operator_end => {}
            '(' | '<' => depth += 1,
            ')' | '>' => depth = depth.saturating_sub(1),
            ',' if depth == 0 => {
                items.push(&list[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(&list[start..]);
    items
}

/// The length of the operator's name that starts `text`, if it has characters that look like brackets or separators.
fn operator_length(text: &str) -> Option<usize> {
    const LONGEST_FIRST: [&str; 7] = ["<=>", "<<", ">>", "->", "<", ">", ",("];
    let after = text.strip_prefix("operator")?;
    let sign = LONGEST_FIRST.into_iter().find(|sign| after.starts_with(sign))?;
    Some("operator".len() + sign.trim_end_matches('(').len())
}

/// simpleperf puts semicolons between functions. One in a Rust name has a space after it.
pub fn symbols(lists: &[String]) -> Vec<String> {
    let with_commas =
        |list: &String| list.split("; ").map(|part| part.replace(';', ",")).collect::<Vec<_>>().join("; ");
    split_lists(&lists.iter().map(with_commas).collect::<Vec<_>>())
}

pub fn ids(lists: &[String]) -> Result<Vec<i32>> {
    let id = |id: &String| id.parse().map_err(|_| usage(format!("`{id}` is no id; --comms takes names")));
    split_lists(lists).iter().map(id).collect()
}

pub fn states(lists: &[String]) -> Result<Vec<State>> {
    split_lists(lists).iter().map(|name| name.parse().map_err(usage)).collect()
}

/// In nanoseconds.
pub fn duration(text: &str) -> Result<u64, String> {
    dp_args::duration::nanoseconds(text).ok_or_else(|| "expected a duration, such as 10ms or 2s".into())
}

/// A length as a flag takes it.
pub fn duration_flag(nanoseconds: u64) -> String {
    let units = [(1_000_000_000, "s"), (1_000_000, "ms"), (1_000, "us")];
    let (unit, name) = units.into_iter().find(|(unit, _)| nanoseconds.is_multiple_of(*unit)).unwrap_or((1, "ns"));
    format!("{}{name}", nanoseconds / unit)
}

/// What a further command needs to read the same recording, after a space.
pub fn input_flag(input: &Path) -> String {
    match input.to_string_lossy().as_ref() {
        "perf.data" => String::new(),
        other => format!(" -i {}", shell_argument(other)),
    }
}

/// In nanoseconds.
pub fn quantum(text: &str) -> Result<u64, String> {
    match duration(text)? {
        0 => Err("a quantum cannot be 0".into()),
        nanoseconds => Ok(nanoseconds),
    }
}

pub fn percentage(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err("expected a percentage, such as 0.5".into()),
    }
}

pub fn prefix_pair(text: &str) -> Result<(String, String), String> {
    let (old, new) = text.split_once('=').ok_or("expected OLD=NEW")?;
    Ok((old.into(), new.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_split_between_names_and_never_inside_one() {
        let names = [
            "operator<<",
            "main",
            "Ptr::operator->",
            "std::map<int, long>::at",
            "operator<",
            "operator>>=",
            "operator<=>",
            "operator<< <int, char>",
            "Less::operator()(int, int)",
            "operator,(A, B)",
            "last",
        ];
        assert_eq!(split_lists(&[names.join(",")]), names);
    }
}
