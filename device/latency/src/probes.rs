//! What each probe of a timed function means, and the text in which a recording stores that.

use dp_args::message::printable;

/// The key of META_INFO under which a recording lists its timed functions.
pub const FACT: &str = "droidperf_latency";

/// What a hit of a probe says about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Entry,
    Return,
    /// A return of code that the function may jump to, and that others run too.
    CalleeReturn,
    /// The next hit at the entry goes on with this call.
    JumpToEntry,
    /// The function calls its own outlined part. That is no call of its own.
    CallOfPart,
    /// The function is nothing but its return.
    EntryAndReturn,
}

impl Role {
    const ALL: [Self; 6] =
        [Self::Entry, Self::Return, Self::CalleeReturn, Self::JumpToEntry, Self::CallOfPart, Self::EntryAndReturn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Return => "return",
            Self::CalleeReturn => "callee-return",
            Self::JumpToEntry => "jump-to-entry",
            Self::CallOfPart => "call-of-part",
            Self::EntryAndReturn => "entry-and-return",
        }
    }
}

/// One event of a recording that serves to time a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    pub event: usize,
    pub role: Role,
    /// Where a sample's raw data holds the stack pointer in 8 bytes, then the low 4 bytes of the return address.
    /// `None` in the kernel, where calls always end in the reverse order of their starts.
    pub fields_at: Option<usize>,
    /// Added to that stack pointer, it gives the value at the function's entry.
    pub to_entry: i32,
    /// Added to that address, it gives the return address. It is 0 but for a probe on the call itself.
    pub to_return: u32,
}

/// A function whose calls are timed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timed {
    pub name: String,
    pub probes: Vec<Probe>,
    /// What its probes add to each call, in nanoseconds, if that could be measured.
    pub cost: Option<u64>,
    /// Why some calls may start, or end, where there is no probe.
    pub hidden_start: Option<String>,
    pub hidden_end: Option<String>,
    /// What else a reader of its figures must know.
    pub notes: Vec<String>,
}

/// A line `function COST NAME` for each, then a line `ROLE EVENT FIELDS TO_ENTRY TO_RETURN` for each of its probes,
/// and lines of text after `hidden-start`, `hidden-end` and `note`. What is unknown is 0.
pub fn encode(functions: &[Timed]) -> String {
    let mut text = String::new();
    for function in functions {
        text += &format!("function {} {}\n", function.cost.unwrap_or(0), printable(&function.name));
        for Probe { event, role, fields_at, to_entry, to_return } in &function.probes {
            text += &format!("{} {event} {} {to_entry} {to_return}\n", role.name(), fields_at.unwrap_or(0));
        }
        let texts = [
            ("hidden-start", function.hidden_start.as_slice()),
            ("hidden-end", function.hidden_end.as_slice()),
            ("note", &function.notes),
        ];
        for (key, lines) in texts {
            lines.iter().for_each(|line| text += &format!("{key} {}\n", printable(line)));
        }
    }
    text
}

fn decode_probe(line: &str) -> Option<Probe> {
    let mut words = line.split(' ');
    let role_name = words.next()?;
    Some(Probe {
        role: Role::ALL.into_iter().find(|role| role.name() == role_name)?,
        event: words.next()?.parse().ok()?,
        fields_at: Some(words.next()?.parse().ok()?).filter(|&offset| offset != 0),
        to_entry: words.next()?.parse().ok()?,
        to_return: words.next().map_or(Some(0), |word| word.parse().ok())?,
    })
}

/// Lines that are not understood are left out.
pub fn decode(text: &str) -> Vec<Timed> {
    let mut functions = Vec::<Timed>::new();
    for line in text.lines() {
        if let Some((cost, name)) = line.strip_prefix("function ").and_then(|rest| rest.split_once(' ')) {
            let cost = cost.parse().ok().filter(|&cost| cost != 0);
            functions.push(Timed { name: name.to_owned(), cost, ..Timed::default() });
        } else if let Some(function) = functions.last_mut() {
            match line.split_once(' ') {
                Some(("hidden-start", why)) => function.hidden_start = Some(why.to_owned()),
                Some(("hidden-end", why)) => function.hidden_end = Some(why.to_owned()),
                Some(("note", note)) => function.notes.push(note.to_owned()),
                _ => function.probes.extend(decode_probe(line)),
            }
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_stored_is_read_back() {
        let probe = |event, role, fields_at, to_entry| Probe { event, role, fields_at, to_entry, to_return: 5 };
        let functions = [
            Timed {
                name: "a::f(int, char)".into(),
                probes: vec![probe(1, Role::Entry, Some(16), 0), probe(2, Role::CalleeReturn, Some(24), -8)],
                cost: Some(900),
                hidden_start: None,
                hidden_end: Some("a jump".into()),
                notes: vec!["one".into(), "two".into()],
            },
            Timed { name: "schedule".into(), probes: vec![probe(3, Role::Return, None, 0)], ..Timed::default() },
        ];
        assert_eq!(decode(&encode(&functions)), functions);
    }
}
