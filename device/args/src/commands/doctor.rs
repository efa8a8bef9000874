//! The flags of `doctor`.

use argh::{ArgsInfo, FromArgs};

/// Say what this device allows, and how to get the rest.
#[derive(FromArgs, ArgsInfo, Debug)]
#[argh(help_triggers("-h", "--help"), example = "droidperf doctor")]
pub struct Doctor {}
