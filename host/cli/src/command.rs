//! What a command that only the host has consists of.

use anyhow::Result;
use argh::{ArgsInfo, CommandInfoWithArgs, FromArgs};
use dp_args::Spelling;

use crate::target::Choice;
use crate::usage::Early;

/// What the shared groups of flags need. A command adds to it with `Spelling { refused, ..SHARED_SPELLING }`.
pub const SHARED_SPELLING: Spelling = Spelling {
    aliases: &[
        ("--kernel-symbols", "--kallsyms"),
        ("--disassembler-style", "--syntax"),
        ("--stdio2", "--stdio"),
        ("--pids", "--pid"),
        ("--tids", "--tid"),
        ("--symdir", "--symfs"),
    ],
    optional_values: &[("--call-graph", |word| !word.starts_with('-'))],
    groups: &[
        (
            "Which samples",
            "--time --state --slower-than --weight --follow-binder --comms --pid --tid --cpu --dsos --symbols",
        ),
        (
            "Names and code",
            "--symfs --vmlinux --kallsyms --no-demangle --proguard-mapping-file --source-dir --prefix-map --syntax",
        ),
    ],
    rare: "--kallsyms --no-demangle --prefix-map --syntax --max-stack --no-inline --inline --demangle --force --hide-unresolved",
    ..Spelling::PLAIN
};

/// See [`Spelling::released`].
fn released_flags(command: &str) -> &'static str {
    match command {
        "pull" => "--output --app",
        "report" => {
            "--input --sort --show-nr-samples --show-total-period --percent-limit --call-graph --children \
             --no-children --expand-recursion --show-art-frames --header --verbose --stdio --json --comms --pid --tid \
             --dsos --symbols --max-stack --no-inline --symfs --vmlinux --kallsyms --no-demangle --source-dir \
             --prefix-map --syntax"
        }
        "annotate" => {
            "--input --symbol --show-nr-samples --show-total-period --percent-type --source --no-source --asm-raw \
             --stdio --json --comms --pid --tid --dsos --symbols --symfs --vmlinux --kallsyms --no-demangle \
             --source-dir --prefix-map --syntax"
        }
        "script" => {
            "--input --fields --hide-call-graph --show-art-frames --comms --pid --tid --dsos --symbols --max-stack \
             --no-inline --symfs --vmlinux --kallsyms --no-demangle"
        }
        "diff" => "--fail-above --json --comms --pid --tid --dsos --symbols --symfs --vmlinux --kallsyms --no-demangle",
        "export" => {
            "--input --format --output --event --show-art-frames --max-stack --no-inline --symfs --vmlinux --kallsyms \
             --no-demangle --source-dir --prefix-map --syntax"
        }
        "archive" => "--input --output --symfs --vmlinux --kallsyms --no-demangle",
        _ => "",
    }
}

/// A command, implemented by the struct that holds its flags.
pub trait Command: FromArgs + ArgsInfo {
    const NAME: &str;
    /// Its line in `droidperf --help`.
    const SUMMARY: &str;
    const SPELLING: Spelling = SHARED_SPELLING;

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
    pub flags: fn() -> CommandInfoWithArgs,
    /// Takes the words after the command's name.
    pub run: fn(&[String], &Setting<'_>) -> Result<()>,
}

impl Entry {
    pub const fn of<C: Command>() -> Self {
        Self { name: C::NAME, summary: C::SUMMARY, flags: C::get_args_info, run: parse_and_run::<C> }
    }
}

fn parse_and_run<C: Command>(words: &[String], setting: &Setting<'_>) -> Result<()> {
    let spelling = Spelling { released: released_flags(C::NAME), ..C::SPELLING };
    dp_args::parse::<C>(C::NAME, words, spelling).map_err(Early)?.run(setting)
}

/// The name and summary of every command, the device's first.
pub fn summaries(host_commands: &[Entry]) -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    dp_args::COMMANDS.into_iter().chain(host_commands.iter().map(|entry| (entry.name, entry.summary)))
}
