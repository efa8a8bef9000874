//! Which parts of a sample are printed.

use std::str::FromStr;

const NAMES: [&str; 13] =
    ["comm", "pid", "tid", "cpu", "time", "period", "event", "trace", "ip", "sym", "symoff", "dso", "srcline"];

/// The value of `-F`: a whole list, or changes to the default such as `+pid,-dso`.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    replaces_default: bool,
    /// Each name, and whether it is wanted. A later one wins.
    choices: Vec<(String, bool)>,
}

impl FromStr for Fields {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut fields = Self::default();
        for word in list.to_lowercase().split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches(['+', '-']);
            if let Some((kind, _)) = name.split_once(':') {
                return Err(format!("all events have the same fields; leave out `{kind}:`"));
            }
            if !NAMES.contains(&name) {
                return Err(format!("unknown field `{name}`; the fields are {}", NAMES.join(", ")));
            }
            fields.replaces_default |= name == word;
            fields.choices.push((name.to_owned(), !word.starts_with('-')));
        }
        Ok(fields)
    }
}

impl Fields {
    pub(super) fn has(&self, name: &str, by_default: bool) -> bool {
        match self.choices.iter().rfind(|(other, _)| other == name) {
            Some(&(_, is_wanted)) => is_wanted,
            None => by_default && !self.replaces_default,
        }
    }
}
