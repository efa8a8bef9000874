//! What a command that only the host has consists of.

use anyhow::Result;
use argh::{ArgsInfo, CommandInfoWithArgs, FromArgs};
use dp_args::Spelling;

use crate::target::Choice;
use crate::usage::Early;

/// A command, implemented by the struct that holds its flags.
pub trait Command: FromArgs + ArgsInfo {
    const NAME: &str;
    /// Its line in `droidperf --help`.
    const SUMMARY: &str;
    const SPELLING: Spelling = Spelling::PLAIN;

    fn run(&self, setting: &Setting<'_>) -> Result<()>;
}

/// What a command is given besides its own flags.
pub struct Setting<'a> {
    /// The flags before the command's name.
    pub choice: &'a Choice,
    pub host_commands: &'a [Entry],
}

/// A [`Command`] in the table of commands.
pub struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    #[cfg(test)]
    pub spelling: Spelling,
    pub flags: fn() -> CommandInfoWithArgs,
    /// Takes the words after the command's name.
    pub run: fn(&[String], &Setting<'_>) -> Result<()>,
}

impl Entry {
    pub const fn of<C: Command>() -> Self {
        Self {
            name: C::NAME,
            summary: C::SUMMARY,
            #[cfg(test)]
            spelling: C::SPELLING,
            flags: C::get_args_info,
            run: parse_and_run::<C>,
        }
    }
}

fn parse_and_run<C: Command>(words: &[String], setting: &Setting<'_>) -> Result<()> {
    dp_args::parse::<C>(C::NAME, words, C::SPELLING).map_err(Early)?.run(setting)
}

/// The name and summary of every command, the device's first.
pub fn summaries(host_commands: &[Entry]) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    dp_args::COMMANDS.into_iter().chain(host_commands.iter().map(|entry| (entry.name, entry.summary)))
}
