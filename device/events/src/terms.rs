//! perf's terms, which give one event settings of its own: `cpu-clock/freq=99,name=slow/`.

use dp_args::CallGraph;

use crate::error::Result;
use crate::fail;

const KEYS: [&str; 5] = ["period", "freq", "call-graph", "stack-size", "name"];

/// What an event's own terms say. They overrule the command's flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub period: Option<u64>,
    pub frequency: Option<u64>,
    /// `Some(None)` is `call-graph=no`.
    pub call_graph: Option<Option<CallGraph>>,
    pub name: Option<String>,
}

/// Whether `text` starts with one of our terms, and not with a PMU's or with the rest of a path.
pub fn starts_with_term(text: &str) -> bool {
    text.split_once('=').is_some_and(|(key, _)| KEYS.iter().any(|known| known.eq_ignore_ascii_case(key.trim())))
}

impl Terms {
    /// Takes the terms out of an event, and returns what is left of it.
    pub fn split_off(event: &str) -> Result<(String, Self)> {
        let mut terms = Self::default();
        let mut parts = event.rsplitn(3, '/');
        let (Some(modifiers), Some(list), Some(base)) = (parts.next(), parts.next(), parts.next()) else {
            return Ok((event.to_owned(), terms));
        };
        let (ours, for_pmu): (Vec<&str>, Vec<&str>) = list.split(',').partition(|term| starts_with_term(term));
        if ours.is_empty() {
            return Ok((event.to_owned(), terms));
        }
        for term in ours {
            terms.set(term)?;
        }
        if terms.period.is_some() && terms.frequency.is_some() {
            fail!(Usage, "in '{event}', choose one of period and freq");
        }
        let rest = match (&for_pmu[..], modifiers.trim_start_matches(':')) {
            ([], "") => base.to_owned(),
            ([], modifiers) => format!("{base}:{modifiers}"),
            (_, modifiers) => format!("{base}/{}/{modifiers}", for_pmu.join(",")),
        };
        Ok((rest, terms))
    }

    fn set(&mut self, term: &str) -> Result<()> {
        let (key, value) = term.split_once('=').unwrap_or_default();
        let value = value.trim().trim_matches(['\'', '"']);
        let count = || match value.parse() {
            Ok(count @ 1..) => Ok(Some(count)),
            _ => fail!(Usage, "in the term '{term}', the value must be a number from 1 up"),
        };
        let method = |text: &str| match text.parse() {
            Ok(method) => Ok(Some(Some(method))),
            Err(_) => fail!(Usage, "in the term '{term}', call-graph is no, fp or dwarf, and stack-size up to 65528"),
        };
        match &*key.trim().to_ascii_lowercase() {
            "period" => self.period = count()?,
            "freq" => self.frequency = count()?,
            "call-graph" if value.eq_ignore_ascii_case("no") => self.call_graph = Some(None),
            // A size that came first has said this already.
            "call-graph" if value.eq_ignore_ascii_case("dwarf") && self.call_graph.is_some() => {}
            "call-graph" => self.call_graph = method(value)?,
            "stack-size" => self.call_graph = method(&format!("dwarf,{value}"))?,
            _ if value.is_empty() => fail!(Usage, "the term '{term}' needs a name"),
            _ => self.name = Some(value.to_owned()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_terms_are_taken_out_and_the_rest_is_left() {
        for (event, rest) in [
            ("cpu-clock/period=5/", "cpu-clock"),
            ("cpu-clock/ Period = 5 /u", "cpu-clock:u"),
            ("armv8/event=0x11,period=5/:k", "armv8/event=0x11/k"),
            ("uprobe:/system/lib64/libc.so:malloc/period=5/", "uprobe:/system/lib64/libc.so:malloc"),
        ] {
            assert_eq!(Terms::split_off(event).unwrap(), (rest.into(), Terms { period: Some(5), ..Terms::default() }));
        }
        for plain in ["cycles:u", "armv8/event=0x11/", "uprobe:/system/lib64/libc.so:malloc"] {
            assert_eq!(Terms::split_off(plain).unwrap(), (plain.into(), Terms::default()));
        }
        let (_, terms) = Terms::split_off("cs/stack-size=512,call-graph=dwarf,name='a'/").unwrap();
        assert_eq!(terms.call_graph, Some(Some(CallGraph::Dwarf { stack_bytes: 512 })));
        assert_eq!(terms.name.as_deref(), Some("a"));
        for wrong in ["cs/period=0/", "cs/period=1,freq=1/", "cs/call-graph=lbr/", "cs/name=/"] {
            assert!(Terms::split_off(wrong).is_err(), "{wrong}");
        }
    }
}
