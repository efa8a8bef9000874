//! The flags of the commands that only the host has.

use std::path::PathBuf;

use anyhow::Result;
use argh::{ArgsInfo, FromArgs};
use dp_annotate::Syntax;
use dp_args::{Exit, Spelling};
use dp_profile::aggregate::Filter;
use dp_views::layout::PercentType;
use dp_views::script::Fields;
use dp_views::text::Graph;

use crate::load::Places;

pub const HOST_COMMANDS: [(&str, &str); 9] = [
    ("deploy", "put the device binary in /data/local/tmp, for use from adb shell"),
    ("pull", "fetch a recording from the device, with its libraries"),
    ("report", "show where the samples fell"),
    ("annotate", "show a function's instructions and source, with their samples"),
    ("script", "print every sample"),
    ("diff", "compare two recordings"),
    ("export", "write a flame graph, a web page or another tool's format"),
    ("archive", "pack a recording and its binaries into one file"),
    ("completions", "print a shell's completion script"),
];

/// A request for help, or a wrong call.
#[derive(Debug)]
pub struct Early(pub Exit);

impl std::fmt::Display for Early {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Exit::Help(text) | Exit::Usage(text)) = &self.0;
        f.write_str(text)
    }
}

impl std::error::Error for Early {}

pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Early(Exit::Usage(message.into())).into()
}

pub fn parse<T: FromArgs + ArgsInfo>(command: &str, words: &[String]) -> Result<T> {
    let spelling = Spelling {
        aliases: &[("--kernel-symbols", "--kallsyms"), ("--disassembler-style", "--syntax"), ("--stdio2", "--stdio")],
        optional_value: Some(("--call-graph", |word| !word.starts_with('-'))),
    };
    Ok(dp_args::parse(command, words, spelling).map_err(Early)?)
}

/// Commas inside a C++ name's brackets do not separate.
pub fn split_lists(lists: &[String]) -> Vec<String> {
    let mut depth = 0;
    let is_separator = move |character| {
        depth += i32::from("(<".contains(character)) - i32::from(")>".contains(character));
        character == ',' && depth <= 0
    };
    let items = lists.iter().flat_map(|list| list.split(is_separator)).map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn ids(lists: &[String]) -> Result<Vec<i32>> {
    let id = |id: &String| id.parse().map_err(|_| usage(format!("`{id}` is no id; --comms takes names")));
    split_lists(lists).iter().map(id).collect()
}

fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or_else(|| "expected a percentage, such as 0.5".into())
}

fn prefix_pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(old, new)| (old.into(), new.into())).ok_or_else(|| "expected OLD=NEW".into())
}

/// Declares a command with groups of shared flags; argh cannot share fields.
macro_rules! command {
    ($(#[$($meta:tt)*])* $name:ident: { $($fields:tt)* }) => {
        #[derive(FromArgs, ArgsInfo, Debug)]
        #[argh(help_triggers("-h", "--help"))]
        $(#[$($meta)*])*
        pub struct $name { $($fields)* }
    };
    ($(#[$($meta:tt)*])* $name:ident: input $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            /// a recording or an archive, or - for stdin (default: perf.data)
            #[argh(option, short = 'i', arg_name = "file", default = "\"perf.data\".into()")]
            pub input: PathBuf,
            $($fields)*
        }}
    };
    ($(#[$($meta:tt)*])* $name:ident: places $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// look for binaries in this folder first: a mirror of the device's paths, or unstripped files
            #[argh(option, arg_name = "dir")]
            symfs: Vec<PathBuf>,
            /// the kernel's ELF file
            #[argh(option, short = 'k', arg_name = "file")]
            vmlinux: Option<PathBuf>,
            /// a copy of /proc/kallsyms from the recorded boot
            #[argh(option, arg_name = "file")]
            kallsyms: Option<PathBuf>,
            /// leave C++ and Rust names as they are stored
            #[argh(switch)]
            no_demangle: bool,
        }}
        impl $name {
            pub fn places(&self) -> Places<'_> {
                let (vmlinux, kallsyms) = (self.vmlinux.as_deref(), self.kallsyms.as_deref());
                Places { symfs: &self.symfs, vmlinux, kallsyms, demangles: !self.no_demangle }
            }
        }
    };
    ($(#[$($meta:tt)*])* $name:ident: filter $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// only threads with these names, comma-separated
            #[argh(option, short = 'c')]
            comms: Vec<String>,
            /// only these processes
            #[argh(option)]
            pid: Vec<String>,
            /// only these threads
            #[argh(option)]
            tid: Vec<String>,
            /// only these binaries, by name or path
            #[argh(option, short = 'd')]
            dsos: Vec<String>,
            /// only these functions
            #[argh(option, short = 'S')]
            symbols: Vec<String>,
        }}
        impl $name {
            pub fn filter(&self) -> Result<Filter> {
                let [comms, dsos, symbols] = [&self.comms, &self.dsos, &self.symbols].map(|lists| split_lists(lists));
                Ok(Filter { comms, pids: ids(&self.pid)?, tids: ids(&self.tid)?, dsos, symbols })
            }
        }
    };
    ($(#[$($meta:tt)*])* $name:ident: stacks $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// keep only this many of each stack's innermost frames
            #[argh(option, arg_name = "n", default = "usize::MAX")]
            pub max_stack: usize,
            /// leave out inlined functions
            #[argh(switch)]
            pub no_inline: bool,
        }}
    };
    ($(#[$($meta:tt)*])* $name:ident: code $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// look for source files in this folder too
            #[argh(option, arg_name = "dir")]
            source_dir: Vec<PathBuf>,
            /// read source paths that start with OLD from NEW
            #[argh(option, arg_name = "old=new", from_str_fn(prefix_pair))]
            prefix_map: Vec<(String, String)>,
            /// for x86: att (default) or intel
            #[argh(option, short = 'M', default = "Syntax::default()")]
            syntax: Syntax,
        }}
        impl $name {
            pub fn disassembly(&self) -> Result<dp_views::tui::Disassembly> {
                crate::load::check_folders(&self.source_dir)?;
                let prefixes = self.prefix_map.iter().map(|(old, new)| (old.into(), new.into())).collect();
                let sources = dp_annotate::Sources::new(self.source_dir.clone(), prefixes);
                Ok(dp_views::tui::Disassembly { syntax: self.syntax, style: Default::default(), sources })
            }
        }
    };
}

command! {
    /// Put the device binary at /data/local/tmp/droidperf, unless it is there already.
    #[argh(example = "droidperf deploy && adb shell /data/local/tmp/droidperf list")]
    Deploy: {}
}

command! {
    /// Fetch a recording that was made on the device, and the libraries that it hit.
    #[argh(example = "droidperf pull /data/local/tmp/perf.data -o boot.data")]
    Pull: {
        /// the file to write (default: perf.data); an existing one is kept as FILE.old
        #[argh(option, short = 'o', arg_name = "file", default = "\"perf.data\".into()")]
        pub output: PathBuf,
        /// the debuggable app that was recorded, for its private libraries
        #[argh(option, arg_name = "package")]
        pub app: Option<String>,
        #[argh(positional)]
        pub device_file: String,
    }
}

command! {
    /// Show where the samples fell. On a terminal this opens the browser, where h lists the keys.
    #[argh(
        example = "droidperf report --sort comm,dso",
        example = "droidperf report --stdio --no-children -g callee",
        example = "droidperf report --json --symfs out/symbols"
    )]
    Report: input filter stacks places code {
        /// any of comm, pid, tid, cpu, dso and symbol (default: comm,dso,symbol)
        #[argh(option, short = 's', arg_name = "keys")]
        pub sort: Option<String>,
        /// add a column with the number of samples
        #[argh(switch, short = 'n')]
        pub show_nr_samples: bool,
        /// add a column with the sum of their periods
        #[argh(switch)]
        pub show_total_period: bool,
        /// leave out rows under this percentage
        #[argh(option, default = "0.0", arg_name = "percent", from_str_fn(percentage))]
        pub percent_limit: f64,
        /// graph, fractal, flat, folded or none; a threshold; caller or callee (default: graph,0.5,caller)
        #[argh(option, short = 'g', arg_name = "form")]
        pub call_graph: Option<Graph>,
        /// give callers rows of their own (default)
        #[argh(switch)]
        pub children: bool,
        /// count each sample only where it fell
        #[argh(switch)]
        pub no_children: bool,
        /// show each level of a recursion
        #[argh(switch)]
        pub expand_recursion: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
        /// first describe the recording
        #[argh(switch)]
        pub header: bool,
        /// list each binary, and where it was looked for
        #[argh(switch, short = 'v')]
        pub verbose: bool,
        /// print text, even on a terminal
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
    }
}

command! {
    /// Show a function's instructions and source, with their samples. With no symbol, the hottest functions.
    #[argh(
        example = "droidperf annotate fib",
        example = "droidperf annotate --stdio --source-dir ~/aosp android::Parcel::writeInt32",
        example = "droidperf annotate --vmlinux out/vmlinux schedule"
    )]
    Annotate: input filter places code {
        /// the same as naming the symbol
        #[argh(option, short = 's', long = "symbol", arg_name = "symbol")]
        pub symbol_flag: Option<String>,
        /// show numbers of samples instead of percentages
        #[argh(switch, short = 'n')]
        pub show_nr_samples: bool,
        /// show periods instead of percentages
        #[argh(switch)]
        pub show_total_period: bool,
        /// local-period (default), local-hits, global-period or global-hits
        #[argh(option, default = "PercentType::default()", arg_name = "type")]
        pub percent_type: PercentType,
        /// interleave source lines (default)
        #[argh(switch)]
        pub source: bool,
        /// show only instructions
        #[argh(switch)]
        pub no_source: bool,
        /// show each instruction's bytes
        #[argh(switch)]
        pub asm_raw: bool,
        /// print text, even on a terminal
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        #[argh(positional)]
        pub symbol: Option<String>,
    }
}

command! {
    /// Print every sample as `perf script` does, with the fields of tracepoints and probes.
    #[argh(example = "droidperf script", example = "droidperf script -F comm,time,trace")]
    Script: input filter stacks places {
        /// any of comm, pid, tid, cpu, time, period, event, trace, ip, sym, symoff and dso, or changes such as +pid
        #[argh(option, short = 'F', default = "Fields::default()")]
        pub fields: Fields,
        /// print no stacks
        #[argh(switch, short = 'G')]
        pub hide_call_graph: bool,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
    }
}

command! {
    /// Compare each function's events in two recordings of the same amount of work.
    #[argh(example = "droidperf diff", example = "droidperf diff before.data after.data --fail-above 5")]
    Diff: filter places {
        /// exit with 1 if a function grew by more than noise, and by more than this percentage
        #[argh(option, arg_name = "percent", from_str_fn(percentage))]
        pub fail_above: Option<f64>,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        /// BEFORE and AFTER (default: perf.data.old and perf.data)
        #[argh(positional)]
        pub recordings: Vec<PathBuf>,
    }
}

command! {
    /// Write one event's stacks as a flame graph, a web page, or for another tool.
    #[argh(
        example = "droidperf export --format html -o profile.html",
        example = "droidperf export --format pprof -o profile.pb.gz",
        example = "droidperf export --format folded"
    )]
    Export: input stacks places code {
        /// folded, svg, html, pprof or firefox
        #[argh(option)]
        pub format: crate::commands::export::Format,
        /// the file to write (default: stdout)
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// the event (default: the first with samples)
        #[argh(option, short = 'e')]
        pub event: Option<String>,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
    }
}

command! {
    /// Pack a recording and its binaries into one file, which every command opens with -i.
    #[argh(example = "droidperf archive -o slow-start.tar.zst", example = "droidperf annotate -i slow-start.tar.zst")]
    Archive: input places {
        /// the file to write (default: the input's name and .tar.zst)
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// the same as -i
        #[argh(positional)]
        pub recording: Option<PathBuf>,
    }
}

command! {
    /// Print the completion script for bash, zsh or fish.
    #[argh(example = "source <(droidperf completions bash)")]
    Completions: {
        #[argh(positional)]
        pub shell: String,
    }
}
