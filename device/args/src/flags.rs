//! From what the user typed to one of a command's flags.

use argh::FlagInfo;

use crate::spelling::is_slip_for;

/// What argh cannot describe of a command's flags. A *list* here is flags with spaces between them. A unit test
/// holds every command's spelling to [`Spelling::mistakes`].
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    /// The spellings of the groups of flags that the command shares with others.
    pub includes: &'static [&'static Spelling],
    /// (what the user may type, the long flag that it stands for). It wins over a flag of that name.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Options whose value may be left out, each with the test of whether the next word is its value.
    /// A value that is left out reads as the empty string.
    pub optional_values: &'static [(&'static str, ValueTest)],
    /// (a list of flags of perf or simpleperf that the command does not take, why not and what to use)
    pub refused: &'static [(&'static str, &'static str)],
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
        Self { includes: &[], aliases: &[], optional_values: &[], refused: &[], groups: &[], rare: "" };

    /// The command's own table, then those that it includes.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.includes.iter().copied())
    }

    /// Each flag that the table names and the command lacks, or that it refuses and the command has.
    pub fn mistakes(&self, flags: &[FlagInfo<'_>]) -> Vec<&'static str> {
        let mut named = Vec::new();
        let mut refused = Vec::new();
        for part in self.parts() {
            named.extend(part.aliases.iter().map(|&(_, long)| long));
            named.extend(part.optional_values.iter().map(|&(long, _)| long));
            named.extend(part.groups.iter().flat_map(|(_, list)| list.split_whitespace()));
            named.extend(part.rare.split_whitespace());
            refused.extend(part.refused.iter().flat_map(|(list, _)| list.split_whitespace()));
        }
        named.retain(|&long| flags.iter().all(|flag| flag.long != long));
        refused.retain(|typed| self.named(flags, typed).is_some());
        [named, refused].concat()
    }

    pub(crate) fn find<'a>(&self, flags: &'a [FlagInfo<'a>], typed: &str) -> Result<&'a FlagInfo<'a>, String> {
        if let Some(flag) = self.named(flags, typed) {
            return Ok(flag);
        }
        // As in perf, a long flag may be cut to any unique prefix.
        let is_prefix_of = |flag: &&FlagInfo<'_>| !flag.hidden && typed.len() > 2 && flag.long.starts_with(typed);
        let meant: Vec<_> = flags.iter().filter(is_prefix_of).collect();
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
        let mut aliases = self.parts().flat_map(|part| part.aliases);
        let aliased = aliases.find(|(alias, _)| *alias == typed).and_then(|(_, long)| with_long(long));
        aliased.or_else(|| with_long(typed)).or_else(|| flags.iter().find(has_short))
    }
}
