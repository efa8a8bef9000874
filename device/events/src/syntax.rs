//! The syntax of `-e`: lists, groups and modifiers. What a name means is settled elsewhere.

use crate::terms::starts_with_term;
use crate::{Result, fail};

pub const PROBE_KINDS: [&str; 4] = ["kprobe", "kretprobe", "uprobe", "uretprobe"];

/// The events in one pair of braces, or a single event.
#[derive(Debug, PartialEq, Eq)]
pub struct Group<'a> {
    pub members: Vec<&'a str>,
    /// What follows the braces, if there are any.
    pub modifiers: Option<&'a str>,
}

pub fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

/// (`kprobe` or its like, the rest)
pub fn split_probe(event: &str) -> Option<(&'static str, &str)> {
    let (prefix, rest) = event.split_once(':')?;
    Some((PROBE_KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(prefix.trim()))?, rest))
}

/// Splits at commas, but not at those inside braces, a PMU's slashes or a C++ signature.
fn split_list(list: &str) -> Result<Vec<&str>> {
    let (mut items, mut start, mut depth, mut in_terms, mut in_probe) = (Vec::new(), 0, 0i32, false, false);
    let mut event_start = 0;
    for (at, character) in list.char_indices() {
        match character {
            '{' | '(' | '<' => depth += 1,
            '}' | ')' | '>' => depth -= 1,
            ':' if at - event_start < 16 => {
                in_probe |= split_probe(list[event_start..=at].trim_start_matches(['{', ' '])).is_some()
            }
            // In a probe, most slashes belong to a path.
            '/' if !in_probe || in_terms || starts_with_term(&list[at + 1..]) => in_terms = !in_terms,
            ',' if !in_terms => {
                (event_start, in_probe) = (at + 1, false);
                if depth == 0 {
                    items.push(list[start..at].trim());
                    start = at + 1;
                }
            }
            _ => {}
        }
    }
    if depth != 0 || in_terms {
        fail!(Usage, "in the events '{list}', a bracket or a PMU's / is not closed");
    }
    items.push(list[start..].trim());
    items.retain(|item| !item.is_empty());
    if items.is_empty() {
        fail!(Usage, "a list of events is empty; see `droidperf list`");
    }
    Ok(items)
}

pub fn parse(list: &str) -> Result<Vec<Group<'_>>> {
    let parse_item = |item| {
        let Some(inner) = str::strip_prefix(item, '{') else {
            return Ok(Group { members: vec![item], modifiers: None });
        };
        let (members, modifiers) =
            inner.rsplit_once('}').map_or((inner, "}"), |(members, rest)| (members, rest.trim_start_matches(':')));
        if members.contains('{') || !modifiers.is_empty() && Modifiers::parse(modifiers).is_none() {
            fail!(
                Usage,
                "'{item}' is not a group; write {{A,B}}, with any of the modifiers u, k, h, p and P after a colon"
            );
        }
        Ok(Group { members: split_list(members)?, modifiers: Some(modifiers) })
    };
    split_list(list)?.into_iter().map(parse_item).collect()
}

/// The letters after an event's name: the modes to count in, and the precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub user: bool,
    pub kernel: bool,
    pub hypervisor: bool,
    pub precision: u8,
    pub best_precision: bool,
}

impl Modifiers {
    /// `None` unless `text` is made of modifiers alone.
    pub fn parse(text: &str) -> Option<Self> {
        let precision = text.matches('p').count();
        (!text.is_empty() && precision <= 3 && text.chars().all(|letter| "ukhpPUK".contains(letter))).then(|| Self {
            user: text.contains(['u', 'U']),
            kernel: text.contains(['k', 'K']),
            hypervisor: text.contains('h'),
            precision: precision as u8,
            best_precision: text.contains('P'),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_split_only_between_events() {
        let groups = parse(" cycles:u, {a,p/x=1,y=2/k}:u,uprobe:/lib/c.so:f(int, int),{uprobe:/x:g,b},").unwrap();
        let members: Vec<_> = groups.iter().map(|group| group.members.join("|")).collect();
        assert_eq!(members, ["cycles:u", "a|p/x=1,y=2/k", "uprobe:/lib/c.so:f(int, int)", "uprobe:/x:g|b"]);
        assert_eq!(groups[1].modifiers, Some("u"));
    }

    #[test]
    fn broken_lists_are_refused() {
        for list in ["", ",", "{a", "a}", "p/x=1", "{a}:z", "{{a}}", "{}"] {
            assert!(parse(list).is_err(), "{list}");
        }
    }
}
