//! argh matches whole words, and perf's users type `-aR`, `-F99` and `--sort=comm`. One pass
//! rewrites those forms, guided by argh's own table of flags.

use argh::{ArgsInfo, CommandInfoWithArgs, FlagInfoKind, FromArgs, Optionality};

use crate::flags::Spelling;
use crate::help::help;

/// A command line that asks for no work.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    Help(String),
    Usage(String),
}

/// Long flags, each with its value if it takes one; then `--` with the positional words.
type Normalized = Vec<(&'static str, Vec<String>)>;

/// Splits `--name=value` or `-nvalue`.
fn split_attached(word: &str) -> (&str, Option<&str>) {
    if word.starts_with("--") {
        return word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    }
    match word.char_indices().nth(2) {
        Some((at, _)) => (&word[..at], Some(&word[at..])),
        None => (word, None),
    }
}

/// Rewrites `words` as long flags with separate values, then `--`, then the positional words.
pub fn normalize<T: ArgsInfo>(words: &[String], spelling: Spelling) -> Result<Normalized, String> {
    normalize_by(&T::get_args_info(), words, &spelling)
}

fn normalize_by(info: &CommandInfoWithArgs, words: &[String], spelling: &Spelling) -> Result<Normalized, String> {
    let takes_workload = info.positionals.iter().any(|positional| positional.optionality == Optionality::Greedy);
    let mut options = Normalized::new();
    let mut positionals = Vec::new();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        if word == "--" || word == "-" || !word.starts_with('-') {
            if word != "--" {
                positionals.push(word.clone());
            }
            if word == "--" || takes_workload {
                positionals.extend(words.by_ref().cloned());
            }
            continue;
        }
        if word == "--help-all" {
            options.push(("--help-all", Vec::new()));
            continue;
        }
        let mut cluster = Some(word.clone());
        while let Some(word) = cluster.take() {
            let (name, attached) = split_attached(&word);
            let flag = spelling.find(info.flags, if name == "-h" { "--help" } else { name })?;
            let optional = spelling.optional_values.iter().find(|(long, _)| *long == flag.long);
            let value = if flag.kind == FlagInfoKind::Switch {
                if attached.is_some() && name.starts_with("--") {
                    return Err(format!("{name} takes no value"));
                }
                cluster = attached.map(|rest| format!("-{rest}"));
                None
            } else if let Some(value) = attached {
                Some(value.to_owned())
            } else if let Some((_, is_value)) = optional {
                Some(words.next_if(|next| is_value(next)).cloned().unwrap_or_default())
            } else {
                Some(words.next().ok_or_else(|| format!("{name} needs a value"))?.clone())
            };
            // As in perf, the last of a repeated option wins. A switch may count, as in `-dd`.
            if value.is_some() && flag.optionality != Optionality::Repeating {
                options.retain(|(long, _)| *long != flag.long);
            }
            options.push((flag.long, value.into_iter().collect()));
        }
    }
    options.push(("--", positionals));
    Ok(options)
}

/// Flat words again, less some options.
pub fn without_options(normalized: &[(&str, Vec<String>)], dropped: &[&str]) -> Vec<String> {
    let mut words = Vec::new();
    for (long, values) in normalized.iter().filter(|(long, _)| !dropped.contains(long)) {
        words.push(long.to_string());
        words.extend_from_slice(values);
    }
    words
}

fn wrong_call(command: &str, info: &CommandInfoWithArgs, message: &str) -> Exit {
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let message = message.trim_end_matches('.');
    let takes_input = info.flags.iter().any(|flag| flag.long == "--input");
    let is_stray_word = message.starts_with("Unrecognized argument");
    let hint = if takes_input && is_stray_word { "; name a recording with -i" } else { "" };
    let link = if message.ends_with('?') { " See" } else { "; see" };
    Exit::Usage(format!("{message}{hint}{link} `droidperf {command} --help`"))
}

/// The words as argh wants them, unless they ask for help.
fn prepare(
    command: &str,
    info: &CommandInfoWithArgs,
    words: &[String],
    spelling: &Spelling,
) -> Result<Vec<String>, Exit> {
    let normalized = normalize_by(info, words, spelling).map_err(|message| wrong_call(command, info, &message))?;
    match normalized.iter().find(|(long, _)| matches!(*long, "--help" | "--help-all")) {
        Some((long, _)) => Err(Exit::Help(help(command, info, spelling, *long == "--help-all"))),
        None => Ok(without_options(&normalized, &[])),
    }
}

pub fn parse<T: FromArgs + ArgsInfo>(command: &str, words: &[String], spelling: Spelling) -> Result<T, Exit> {
    let info = T::get_args_info();
    let words = prepare(command, &info, words, &spelling)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    T::from_args(&["droidperf", command], &words).map_err(|exit| wrong_call(command, &info, &exit.output))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Does nothing.
    #[derive(FromArgs, ArgsInfo, Debug)]
    #[argh(example = "droidperf grown --pid 1")]
    struct Grown {
        /// a process
        #[argh(option, short = 'p')]
        pid: Option<u32>,
        /// a pipe
        #[argh(switch)]
        pipe: bool,
        /// seldom wanted
        #[argh(switch)]
        no_inline: bool,
        /// a state
        #[argh(switch)]
        state: bool,
    }

    const SPELLING: Spelling = Spelling {
        refused: &[("--stats -T", "use --header")],
        groups: &[("Tasks", "--pid")],
        rare: "--no-inline",
        ..Spelling::PLAIN
    };

    fn read(line: &str) -> Result<Grown, String> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        parse("grown", &words, SPELLING).map_err(|(Exit::Help(text) | Exit::Usage(text))| text)
    }

    #[test]
    fn a_flag_may_be_cut_to_a_prefix_that_is_its_own() {
        let flags = read("--pid 7 --pip --n --st").unwrap();
        assert!(flags.pid == Some(7) && flags.pipe && flags.no_inline && flags.state);
        assert!(read("--pi 7").unwrap_err().starts_with("--pi could mean --pid or --pipe"));
    }

    #[test]
    fn a_spelling_may_name_only_flags_that_there_are() {
        let wrong = Spelling { includes: &[&SPELLING], rare: "--gone", refused: &[("-p", "")], ..Spelling::PLAIN };
        assert_eq!(wrong.mistakes(Grown::get_args_info().flags), ["--gone", "-p"]);
    }

    #[test]
    fn only_a_slip_of_the_finger_gets_a_suggestion() {
        assert!(read("--no-inlnie").unwrap_err().contains("did you mean --no-inline?"));
        for other_meaning in ["--inline", "--gid", "--uid", "-P", "--stats"] {
            assert!(!read(other_meaning).unwrap_err().contains("did you mean"), "{other_meaning}");
        }
        assert!(read("--stats=3").unwrap_err().starts_with("--stats is not supported: use --header"));
    }

    #[test]
    fn help_has_examples_first_and_only_names_the_rare() {
        let short = read("-h").unwrap_err();
        assert!(short.find("Examples:") < short.find("Options:") && short.contains("Tasks:\n  -p, --pid PID "));
        assert!(short.contains("--no-inline") && !short.contains("seldom"));
        let whole = read("--help-all").unwrap_err();
        assert!(whole.contains("seldom") && whole.contains("  --stats -T: use --header"));
    }
}
