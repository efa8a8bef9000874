//! From what the user typed to one of a command's flags.

use argh::FlagInfo;

use crate::spelling::is_slip_for;

/// What argh cannot describe of a command's flags. A *list* here is flags with spaces between them.
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    /// (what the user may type, the long flag that it stands for). It wins over a flag of that name.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Options whose value may be left out, each with the test of whether the next word is its value.
    /// A value that is left out reads as the empty string.
    pub optional_values: &'static [(&'static str, ValueTest)],
    /// (a list of flags of perf or simpleperf that the command does not take, why not and what to use)
    pub refused: &'static [(&'static str, &'static str)],
    /// The list of long flags in version 0.1. A prefix that meant one of them still does, whatever is added.
    pub released: &'static str,
    /// (a heading in the help, the list of long flags under it). Flags in no group come first.
    pub groups: &'static [(&'static str, &'static str)],
    /// The list of long flags that `--help` only names, and `--help-all` describes.
    pub rare: &'static str,
}

type ValueTest = fn(&str) -> bool;

pub fn is_listed(list: &str, flag: &str) -> bool {
    list.split(' ').any(|listed| listed == flag)
}

impl Spelling {
    pub const PLAIN: Self =
        Self { aliases: &[], optional_values: &[], refused: &[], released: "", groups: &[], rare: "" };

    pub(crate) fn find<'a>(&self, flags: &'a [FlagInfo<'a>], typed: &str) -> Result<&'a FlagInfo<'a>, String> {
        if let Some(flag) = self.named(flags, typed) {
            return Ok(flag);
        }
        // As in perf, a long flag may be cut to any unique prefix.
        let is_prefix_of = |flag: &&FlagInfo<'_>| !flag.hidden && typed.len() > 2 && flag.long.starts_with(typed);
        let meant: Vec<_> = flags.iter().filter(is_prefix_of).collect();
        let mut released = meant.iter().filter(|flag| flag.long == "--help" || is_listed(self.released, flag.long));
        if let Some(only) = released.next()
            && released.next().is_none()
        {
            return Ok(only);
        }
        if let Some((_, reason)) = self.refused.iter().find(|(list, _)| is_listed(list, typed)) {
            return Err(format!("{typed} is not supported: {reason}"));
        }
        match meant[..] {
            [only] => Ok(only),
            [first, second, ..] => Err(format!("{typed} could mean {} or {}", first.long, second.long)),
            [] if matches!(typed, "-s" | "--local") => Err(format!("{typed} goes before the command")),
            [] => match flags.iter().find(|flag| !flag.hidden && is_slip_for(typed, flag.long)) {
                Some(flag) => Err(format!("unknown option {typed}; did you mean {}?", flag.long)),
                None => Err(format!("unknown option {typed}")),
            },
        }
    }

    pub(crate) fn named<'a>(&self, flags: &'a [FlagInfo<'a>], typed: &str) -> Option<&'a FlagInfo<'a>> {
        let with_long = |long: &str| flags.iter().find(|flag| flag.long == long);
        let has_short = |flag: &&FlagInfo<'_>| flag.short.is_some_and(|short| typed == format!("-{short}"));
        let aliased = self.aliases.iter().find(|(alias, _)| *alias == typed).and_then(|(_, long)| with_long(long));
        aliased.or_else(|| with_long(typed)).or_else(|| flags.iter().find(has_short))
    }
}
