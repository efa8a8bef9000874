//! The flags of `list`.

use argh::{ArgsInfo, FromArgs};

/// List the events that this device can really open.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(help_triggers("-h", "--help"), example = "droidperf list", example = "droidperf list 'sched:*'")]
pub struct List {
    /// hw, sw, cache, pmu, tracepoint, part of a name, or a pattern with * and ?
    #[argh(positional)]
    pub pattern: Vec<String>,
}
