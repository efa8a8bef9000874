//! The flags of `list`.

use argh::{ArgsInfo, FromArgs};

use crate::flags::Spelling;

/// List the events that this device can really open.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(help_triggers("-h", "--help"), example = "droidperf list", example = "droidperf list 'sched:*'")]
pub struct List {
    /// leave out what each event means
    #[argh(switch)]
    pub no_desc: bool,
    /// print only the names, one a line
    #[argh(switch)]
    pub raw_dump: bool,
    /// hw, sw, cache, raw, pmu, metric, tracepoint, atrace, part of a name, or a pattern with * and ?
    #[argh(positional)]
    pub pattern: Vec<String>,
}

impl List {
    pub(super) const SPELLING: Spelling = Spelling {
        refused: &[
            ("-d --desc -v --long-desc --details", "the list already has all that is known of each event"),
            ("--show-features", "use `droidperf doctor`"),
            ("-j --json", "use --raw-dump for the names alone"),
            ("--unit --cputype --deprecated", "choose with a pattern, such as 'armv8*'"),
        ],
        ..Spelling::PLAIN
    };
}
