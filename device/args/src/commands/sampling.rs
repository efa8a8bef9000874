//! The flags that `record` and `top` share: how samples are taken.

use crate::flags::Spelling;

pub const SAMPLING: Spelling = Spelling {
    aliases: &[("-f", "--freq"), ("--trace-offcpu", "--wall"), ("--off-cpu", "--wall")],
    rare: "--mmap-pages",
    ..Spelling::PLAIN
};

/// Declares a measuring command that also has these flags.
macro_rules! sampling_command {
    ($(#[$($meta:tt)*])* $name:ident { $($fields:tt)* }) => {
        $crate::commands::selection::measuring_command! { $(#[$($meta)*])* $name {
            /// samples a second, or max (default: 4000)
            #[argh(option, short = 'F')]
            pub freq: Option<Frequency>,
            /// sample once in this many events
            #[argh(option, short = 'c')]
            pub count: Option<u64>,
            /// the ring buffer of each CPU: pages, or a size such as 4M
            #[argh(option, short = 'm', arg_name = "pages")]
            pub mmap_pages: Option<RingSize>,
            /// take call graphs: --call-graph dwarf, with larger stack copies if the target needs them
            #[argh(switch, short = 'g')]
            pub callers: bool,
            /// fp, dwarf or dwarf,SIZE (default size: 16384 bytes of stack)
            #[argh(option, arg_name = "method")]
            pub call_graph: Option<CallGraph>,
            /// account for all of each thread's time, with the stacks of its waits and their wakers
            #[argh(switch)]
            pub wall: bool,
            /// take names and debug information from the unstripped binaries in this folder
            #[argh(option, arg_name = "dir")]
            pub symfs: Vec<String>,
            $($fields)*
        }}

        impl $name {
            /// How stacks are taken. A wait is sampled in the scheduler, and only its stack says what waits.
            pub fn method(&self) -> Option<CallGraph> {
                self.call_graph.or((self.callers || self.wall).then_some(CallGraph::DEFAULT))
            }

            fn check_rate(&self) -> Result<(), Exit> {
                refuse([
                    (self.freq.is_some() && self.count.is_some(), "choose one of -F and -c"),
                    (self.count == Some(0), "-c must be at least 1"),
                ])
            }
        }
    };
}
pub(super) use sampling_command;
