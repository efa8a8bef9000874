//! argh matches whole words, and perf's users type `-aR`, `-F99` and `--sort=comm`. One pass
//! rewrites those forms, guided by argh's own table of flags.

use argh::{ArgsInfo, FlagInfo, FlagInfoKind, FromArgs, Optionality};

use crate::spelling::suggestion;

/// A command line that asks for no work.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    Help(String),
    Usage(String),
}

/// Forms of a command's flags that argh cannot describe.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    /// (what the user may type, the long flag that it stands for)
    pub aliases: &'static [(&'static str, &'static str)],
    /// An option whose value may be left out, and the test of whether the next word is its value.
    pub optional_value: Option<(&'static str, ValueTest)>,
}

type ValueTest = fn(&str) -> bool;

impl Spelling {
    fn find<'a>(&self, flags: &'a [FlagInfo<'a>], typed: &str) -> Result<&'a FlagInfo<'a>, String> {
        let name = self.aliases.iter().find(|(alias, _)| *alias == typed).map_or(typed, |(_, long)| long);
        let is_short = |flag: &FlagInfo<'_>| flag.short.is_some_and(|short| name == format!("-{short}"));
        if let Some(flag) = flags.iter().find(|flag| flag.long == name || is_short(flag)) {
            return Ok(flag);
        }
        // As in perf, a long flag may be cut to any unique prefix.
        let visible = flags.iter().filter(|flag| !flag.hidden);
        match visible.clone().filter(|flag| name.len() > 2 && flag.long.starts_with(name)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [first, second, ..] => Err(format!("{typed} could mean {} or {}", first.long, second.long)),
            [] if matches!(typed, "-s" | "--local") => Err(format!("{typed} goes before the command")),
            [] => Err(format!("unknown option {typed}{}", suggestion(typed, visible.map(|flag| flag.long)))),
        }
    }
}

/// Rewrites `words` as long flags with separate values, then `--`, then the positional words.
pub fn normalize<T: ArgsInfo>(
    words: &[String],
    spelling: Spelling,
) -> Result<Vec<(&'static str, Vec<String>)>, String> {
    let info = T::get_args_info();
    let takes_workload = info.positionals.iter().any(|positional| positional.optionality == Optionality::Greedy);
    let (mut options, mut positionals) = (Vec::<(&str, Vec<String>)>::new(), Vec::new());
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        if word == "--" || word == "-" || !word.starts_with('-') {
            positionals.extend(Some(word.clone()).filter(|word| word != "--"));
            if word == "--" || takes_workload {
                positionals.extend(words.by_ref().cloned());
            }
            continue;
        }
        let mut cluster = Some(word.clone());
        while let Some(word) = cluster.take() {
            let is_long = word.starts_with("--");
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) if is_long => (name, Some(value)),
                _ => match word.char_indices().nth(2).filter(|_| !is_long) {
                    Some((at, _)) => (&word[..at], Some(&word[at..])),
                    None => (&word[..], None),
                },
            };
            let flag = spelling.find(info.flags, if name == "-h" { "--help" } else { name })?;
            let value = match (&flag.kind, attached, spelling.optional_value) {
                (FlagInfoKind::Switch, Some(_), _) if is_long => return Err(format!("{name} takes no value")),
                (FlagInfoKind::Switch, rest, _) => {
                    cluster = rest.map(|rest| format!("-{rest}"));
                    None
                }
                (_, Some(value), _) => Some(value.to_owned()),
                (_, None, Some((long, is_value))) if long == flag.long => {
                    Some(words.next_if(|next| is_value(next)).cloned().unwrap_or_default())
                }
                _ => Some(words.next().ok_or_else(|| format!("{name} needs a value"))?.clone()),
            };
            // As in perf, the last of a repeated option wins.
            options.retain(|(long, _)| *long != flag.long || flag.optionality == Optionality::Repeating);
            options.push((flag.long, value.into_iter().collect()));
        }
    }
    options.push(("--", positionals));
    Ok(options)
}

/// Flat words again, less one option.
pub fn without_option(normalized: &[(&str, Vec<String>)], dropped: &str) -> Vec<String> {
    let kept = normalized.iter().filter(|(long, _)| *long != dropped);
    kept.flat_map(|(long, values)| [long.to_string()].into_iter().chain(values.iter().cloned())).collect()
}

pub fn parse<T: FromArgs + ArgsInfo>(command: &str, words: &[String], spelling: Spelling) -> Result<T, Exit> {
    let usage = |message: &str| {
        let message = message.trim_end().trim_end_matches('.');
        let takes_input = T::get_args_info().flags.iter().any(|flag| flag.long == "--input");
        let hint =
            if takes_input && message.starts_with("Unrecognized argument") { "; name a recording with -i" } else { "" };
        let link = if message.ends_with('?') { " See" } else { "; see" };
        Exit::Usage(format!("{message}{hint}{link} `droidperf {command} --help`"))
    };
    let mut words = without_option(&normalize::<T>(words, spelling).map_err(|message| usage(&message))?, "");
    if words.iter().take_while(|word| *word != "--").any(|word| word == "--help") {
        words = vec!["--help".to_owned()];
    }
    T::from_args(&["droidperf", command], &words.iter().map(String::as_str).collect::<Vec<_>>()).map_err(|exit| {
        match exit.status {
            Ok(()) => Exit::Help(exit.output),
            Err(()) => usage(&exit.output.split_whitespace().collect::<Vec<_>>().join(" ")),
        }
    })
}
