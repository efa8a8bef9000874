//! The commands that run on a device. Each has its flags in a file of its own.

mod doctor;
mod list;
mod probe;
mod record;
mod refusals;
mod rules;
mod sampling;
mod selection;
mod stat;
mod top;

pub use doctor::Doctor;
pub use list::List;
pub use probe::Probe;
pub use record::Record;
pub use selection::Selection;
pub use stat::Stat;
pub use top::Top;

use crate::flags::Spelling;
use crate::parse::{Exit, normalize, parse};

pub const COMMANDS: [(&str, &str); 6] = [
    ("stat", "count events"),
    ("record", "sample into perf.data"),
    ("top", "show the hottest functions, live"),
    ("probe", "define kernel and user probes"),
    ("list", "list the events that this device can open"),
    ("doctor", "say what this device allows, and how to get the rest"),
];

/// A command line that has been read and checked.
#[derive(Debug)]
pub enum Command {
    Stat(Stat, Selection),
    Record(Record, Selection),
    Top(Top, Selection),
    Probe(Probe),
    List(List),
    Doctor,
}

impl Command {
    /// `None` if `name` is none of these commands.
    pub fn parse(name: &str, words: &[String]) -> Option<Result<Self, Exit>> {
        Some(match name {
            "stat" => Stat::read(words).map(|(flags, selection)| Self::Stat(flags, selection)),
            "record" => Record::read(words).map(|(flags, selection)| Self::Record(flags, selection)),
            "top" => Top::read(words).map(|(flags, selection)| Self::Top(flags, selection)),
            "probe" => Probe::read(words).map(Self::Probe),
            "list" => parse(name, words, List::SPELLING).map(Self::List),
            "doctor" => parse::<Doctor>(name, words, Spelling::PLAIN).map(|_| Self::Doctor),
            _ => return None,
        })
    }

    pub fn selection(&self) -> Option<&Selection> {
        match self {
            Self::Stat(_, selection) | Self::Record(_, selection) | Self::Top(_, selection) => Some(selection),
            _ => None,
        }
    }

    /// The command line that `words` parsed to, with some options left out and others put first.
    pub fn rewrite(&self, words: &[String], dropped: &[&str], added: &[&str]) -> Vec<String> {
        let (name, normalized) = match self {
            Self::Stat(..) => ("stat", normalize::<Stat>(words, Stat::SPELLING)),
            Self::Record(..) => ("record", normalize::<Record>(words, Record::SPELLING)),
            Self::Top(..) => ("top", normalize::<Top>(words, Top::SPELLING)),
            Self::Probe(_) => ("probe", normalize::<Probe>(words, Probe::SPELLING)),
            Self::List(_) => ("list", normalize::<List>(words, List::SPELLING)),
            Self::Doctor => ("doctor", Ok(Vec::new())),
        };
        let mut line: Vec<String> = [name].iter().chain(added).map(|&word| word.to_owned()).collect();
        for (long, values) in normalized.unwrap_or_default() {
            if dropped.contains(&long) {
                continue;
            }
            // A value that may be left out is known for one only if it is attached.
            if Record::SPELLING.optional_values.iter().any(|(optional, _)| *optional == long) {
                line.push(format!("{long}={}", values.concat()));
            } else {
                line.push(long.to_owned());
                line.extend(values);
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::Frequency;

    fn command(line: &str) -> Result<Command, Exit> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Command::parse(&words[0], &words[1..]).unwrap()
    }

    #[test]
    fn flags_are_read_in_every_form_that_perf_takes() {
        let line = "record -aRgF99 -f 7 --event=a --filter x>1 -eb --dur 1.5 -o -x ls -l --help -- $(x)";
        let Ok(Command::Record(record, selection)) = command(line) else { panic!() };
        assert!(selection.all_cpus && record.raw_samples && record.callers);
        assert_eq!((record.freq, record.output()), (Some(Frequency::Hertz(7)), "-x"));
        assert_eq!(selection.events, [("a".into(), Some("x>1".into())), ("b".into(), None)]);
        assert_eq!(selection.duration.unwrap().0.as_millis(), 1500);
        assert_eq!(selection.workload, ["ls", "-l", "--help", "--", "$(x)"]);
        let Ok(Command::Stat(stat, selection)) = command("stat -x, -C0,2-3 -- help") else { panic!() };
        assert_eq!((stat.separator().as_deref(), selection.cpus.unwrap().to_string()), (Some(","), "0,2-3".into()));
    }

    #[test]
    fn a_rewritten_line_keeps_optional_values_out_of_the_workload() {
        for line in ["record -z -g true", "record -z3 --switch-output -g true"] {
            let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
            let rewritten = command(line).unwrap().rewrite(&words[1..], &[], &[]);
            let Some(Ok(Command::Record(flags, selection))) = Command::parse("record", &rewritten[1..]) else {
                panic!()
            };
            assert!(flags.is_compressed() && flags.callers && selection.workload == ["true"], "{rewritten:?}");
        }
    }

    #[test]
    fn every_spelling_agrees_with_its_commands_flags() {
        fn mistakes<T: argh::ArgsInfo>(spelling: Spelling) -> Vec<&'static str> {
            spelling.mistakes(T::get_args_info().flags)
        }
        let all = [
            mistakes::<Stat>(Stat::SPELLING),
            mistakes::<Record>(Record::SPELLING),
            mistakes::<Top>(Top::SPELLING),
            mistakes::<Probe>(Probe::SPELLING),
            mistakes::<List>(List::SPELLING),
        ];
        assert!(all.iter().all(Vec::is_empty), "{all:?}");
    }

    #[test]
    fn a_wrong_call_names_its_fault() {
        for (line, message) in [
            ("record --frq 1", "did you mean --freq"),
            ("record -F", "-F needs a value"),
            ("record -F 1 -c 1", "choose one"),
            ("record -p ,", "empty value"),
            ("stat --per x", "could mean"),
            ("stat --filter x", "follow its own -e"),
            ("stat --duration nan", "positive number"),
        ] {
            assert!(matches!(command(line), Err(Exit::Usage(text)) if text.contains(message)), "{line}");
        }
    }
}
