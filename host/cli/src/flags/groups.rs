//! The groups of flags that several commands have.
//!
//! | Group | Flags | Read with | Spelling |
//! |---|---|---|---|
//! | `input` | `-i` | `.input` | |
//! | `filter` | which samples count | `.criteria()` | [`FILTER`] |
//! | `stacks` | how stacks are shown | its fields | [`STACKS`] |
//! | `places` | where names come from | `.places()` | [`PLACES`] |
//! | `code` | disassembly and source | `.disassembly()` | [`CODE`] |

use dp_args::Spelling;

pub const FILTER: Spelling = Spelling {
    aliases: &[("--pids", "--pid"), ("--tids", "--tid")],
    groups: &[(
        "Which samples",
        "--time --state --in --slower-than --weight --critical-path --follow-binder --comms --pid --tid --cpu --dsos --symbols",
    )],
    rare: "--hide-unresolved",
    ..Spelling::PLAIN
};
pub const STACKS: Spelling = Spelling { rare: "--max-stack --no-inline --inline", ..Spelling::PLAIN };
pub const PLACES: Spelling = Spelling {
    aliases: &[("--kernel-symbols", "--kallsyms"), ("--symdir", "--symfs")],
    groups: &[("Names and code", "--symfs --vmlinux --kallsyms --no-demangle --proguard-mapping-file --aidl")],
    rare: "--aidl --kallsyms --no-demangle --demangle --force",
    ..Spelling::PLAIN
};
pub const CODE: Spelling = Spelling {
    aliases: &[("--disassembler-style", "--syntax")],
    groups: &[("Names and code", "--source-dir --prefix-map --syntax")],
    rare: "--prefix-map --syntax",
    ..Spelling::PLAIN
};

/// Declares a command's flags: `Name: GROUP... { its own fields }`. A macro, because argh cannot share fields.
macro_rules! command {
    ($(#[$($meta:tt)*])* $name:ident: { $($fields:tt)* }) => {
        #[derive(argh::FromArgs, argh::ArgsInfo, Debug)]
        #[argh(help_triggers("-h", "--help"))]
        $(#[$($meta)*])*
        pub struct $name { $($fields)* }
    };
    ($(#[$($meta:tt)*])* $name:ident: input $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            /// a recording or an archive, or - for stdin (default: perf.data)
            #[argh(option, short = 'i', arg_name = "file", default = "\"perf.data\".into()")]
            pub input: std::path::PathBuf,
            $($fields)*
        }}
    };
    ($(#[$($meta:tt)*])* $name:ident: places $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// look for binaries in this folder first: a mirror of the device's paths, or unstripped files
            #[argh(option, arg_name = "dir")]
            symfs: Vec<std::path::PathBuf>,
            /// the kernel's ELF file
            #[argh(option, short = 'k', arg_name = "file")]
            vmlinux: Option<std::path::PathBuf>,
            /// a copy of /proc/kallsyms from the recorded boot
            #[argh(option, arg_name = "file")]
            kallsyms: Option<std::path::PathBuf>,
            /// leave C++ and Rust names as they are stored
            #[argh(switch)]
            no_demangle: bool,
            /// restore Java names with this mapping.txt of R8 or ProGuard
            #[argh(option, arg_name = "file")]
            proguard_mapping_file: Vec<std::path::PathBuf>,
            /// name binder methods from this .aidl file, dex file or jar, or from all in this folder
            #[argh(option, arg_name = "path")]
            aidl: Vec<std::path::PathBuf>,
            /// show C++ and Rust names as in their source (default); wins over --no-demangle
            #[argh(switch)]
            demangle: bool,
            /// read a recording that another user owns (default)
            #[argh(switch, short = 'f', long = "force")]
            _force: bool,
        }}
        impl $name {
            pub fn places(&self) -> $crate::load::Places<'_> {
                $crate::load::Places {
                    symfs: &self.symfs,
                    vmlinux: self.vmlinux.as_deref(),
                    kallsyms: self.kallsyms.as_deref(),
                    proguard_mappings: &self.proguard_mapping_file,
                    aidl_files: &self.aidl,
                    demangles: self.demangle || !self.no_demangle,
                }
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
            /// only samples on these CPUs, such as 0,2-3
            #[argh(option, short = 'C', arg_name = "list")]
            cpu: Option<dp_args::CpuList>,
            /// only these binaries, by name or path
            #[argh(option, short = 'd')]
            dsos: Vec<String>,
            /// only these functions
            #[argh(option, short = 'S')]
            symbols: Vec<String>,
            /// only code that has a name
            #[argh(switch, short = 'U')]
            hide_unresolved: bool,
            /// only this time: seconds (12.5,13.1), from the first sample (+1.5,+2), or percent (10%/2, 0%-10%)
            #[argh(option, arg_name = "range")]
            time: Option<dp_analysis::TimeRanges>,
            /// only time spent running, runnable, sleeping or blocked, comma-separated
            #[argh(option, arg_name = "list")]
            state: Vec<String>,
            /// only what happened inside calls or sections of this name, which may hold wildcards
            #[argh(option, long = "in", arg_name = "name")]
            inside: Vec<String>,
            /// only what happened inside calls or sections that took longer, such as 10ms
            #[argh(option, arg_name = "duration", from_str_fn($crate::flags::duration))]
            slower_than: Option<u64>,
            /// take this field of a tracepoint or probe as the period
            #[argh(option, arg_name = "field")]
            weight: Option<String>,
            /// continue each wait for a binder reply into the stacks of the thread that served it
            #[argh(switch)]
            follow_binder: bool,
            /// continue each wait into the stacks of the thread that it waited for, and so on
            #[argh(switch)]
            critical_path: bool,
        }}
        impl $name {
            pub fn criteria(&self) -> anyhow::Result<dp_analysis::Criteria> {
                use $crate::flags::{ids, split_lists, states, symbols};
                let filter = dp_analysis::Filter {
                    comms: split_lists(&self.comms),
                    pids: ids(&self.pid)?,
                    tids: ids(&self.tid)?,
                    dsos: split_lists(&self.dsos),
                    symbols: symbols(&self.symbols),
                    hides_unnamed: self.hide_unresolved,
                };
                Ok(dp_analysis::Criteria {
                    time: self.time.clone(),
                    inverts_time: false,
                    states: states(&self.state)?,
                    cpus: self.cpu.clone().map_or(Vec::new(), |list| list.0),
                    slower_than: self.slower_than,
                    filter,
                    inside: self.inside.clone(),
                    follows_binder: self.follow_binder && !self.critical_path,
                    follows_waits: self.critical_path,
                    weight: self.weight.as_deref().map(|name| name.trim().to_owned()),
                })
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
            /// show inlined functions (default)
            #[argh(switch, long = "inline")]
            _inline: bool,
        }}
    };
    ($(#[$($meta:tt)*])* $name:ident: code $($more:ident)* { $($fields:tt)* }) => {
        command! { $(#[$($meta)*])* $name: $($more)* {
            $($fields)*
            /// look for source files in this folder too
            #[argh(option, arg_name = "dir")]
            source_dir: Vec<std::path::PathBuf>,
            /// read source paths that start with OLD from NEW
            #[argh(option, arg_name = "old=new", from_str_fn($crate::flags::prefix_pair))]
            prefix_map: Vec<(String, String)>,
            /// for x86: att (default) or intel
            #[argh(option, short = 'M', default = "Default::default()")]
            syntax: dp_annotate::Syntax,
        }}
        impl $name {
            pub fn disassembly(&self) -> anyhow::Result<dp_views::tui::Disassembly> {
                $crate::load::check_folders(&self.source_dir)?;
                let prefixes = self.prefix_map.iter().map(|(old, new)| (old.into(), new.into())).collect();
                let sources = dp_annotate::Sources::new(self.source_dir.clone(), prefixes);
                Ok(dp_views::tui::Disassembly { syntax: self.syntax, style: Default::default(), sources })
            }
        }
    };
}

pub(crate) use command;
