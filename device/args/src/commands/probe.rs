//! The flags of `probe`.

use argh::{ArgsInfo, FromArgs};

use super::rules::refuse;
use crate::flags::Spelling;
use crate::parse::{Exit, parse};

/// Define probes, which then work as events. A probe is [NAME=]FUNC[+OFFSET][%return] [[NAME=]ARG[:TYPE] ...],
/// where ARG is $argN, $retval or %REGISTER, and TYPE is string, or u, s or x and a number of bits.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(
    help_triggers("-h", "--help"),
    example = "droidperf probe -a schedule",
    example = "droidperf probe -x /system/lib64/libc.so 'malloc size=$arg1:u64'",
    example = "droidperf probe -d 'probe_libc:*'"
)]
pub struct Probe {
    /// add a probe
    #[argh(option, short = 'a', arg_name = "probe")]
    pub add: Vec<String>,
    /// delete the probes that match [GROUP:]NAME, with * and ?
    #[argh(option, short = 'd', arg_name = "pattern")]
    pub del: Vec<String>,
    /// list the probes, or those that match a pattern
    #[argh(switch, short = 'l')]
    pub list: bool,
    /// list the functions that can be probed, or those that match a pattern
    #[argh(switch, short = 'F')]
    pub funcs: bool,
    /// probe this program or library instead of the kernel
    #[argh(option, short = 'x', arg_name = "file")]
    pub exec: Option<String>,
    /// if a probe's name is taken, add it under that name and a number
    #[argh(switch, short = 'f')]
    pub force: bool,
    /// say what would be added and deleted, and change nothing
    #[argh(switch, short = 'n')]
    pub dry_run: bool,
    /// do not say what was added and deleted
    #[argh(switch, short = 'q')]
    pub quiet: bool,
    /// a pattern for -l or -F
    #[argh(option, arg_name = "pattern")]
    filter: Option<String>,
    #[argh(positional, arg_name = "probe")]
    pub words: Vec<String>,
}

impl Probe {
    pub(super) const SPELLING: Spelling = Spelling {
        refused: &[
            (
                "-L --line -V --vars --externs --range -s --source",
                "probes are placed by symbol, with no debug information; `annotate` shows the offset of each line",
            ),
            (
                "-k --vmlinux -m --module",
                "the kernel's functions, and its modules', come from /proc/kallsyms; name the function alone",
            ),
            ("-D --definition -v --verbose", "-n says what would be added, and -l where each probe is"),
            ("--demangle --no-demangle", "a probe takes either name, and -F shows the demangled one"),
            (
                "--no-inlines --max-probes --cache --target-ns",
                "a probe goes on each function of that name in the one file, and on no inlined copy",
            ),
        ],
        ..Spelling::PLAIN
    };

    pub(super) fn read(words: &[String]) -> Result<Self, Exit> {
        let mut flags: Self = parse("probe", words, Self::SPELLING)?;
        flags.check()?;
        flags.words.extend(flags.filter.take());
        Ok(flags)
    }

    fn check(&self) -> Result<(), Exit> {
        let changes = !self.add.is_empty() || !self.del.is_empty();
        refuse([
            (
                !changes && !self.list && !self.funcs && self.words.is_empty(),
                "nothing to do; give a probe to add, or -d, -l or -F",
            ),
            (self.filter.is_some() && !self.list && !self.funcs, "--filter goes with -l or -F"),
            (u8::from(changes) + u8::from(self.list) + u8::from(self.funcs) > 1, "-l and -F each stand alone"),
        ])
    }
}
