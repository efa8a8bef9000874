//! One file for each command, with its flags. A new one needs a line in each list below.

mod annotate;
mod archive;
mod buildid_list;
mod completions;
mod deploy;
mod diff;
mod evlist;
mod export;
mod latency;
pub mod measure;
mod pull;
mod record;
mod report;
mod script;
mod timeline;
mod top;
mod why;

use crate::command::Entry;

/// The commands that only the host has, in the order of `droidperf --help`.
pub const HOST_COMMANDS: &[Entry] = &[
    Entry::of::<deploy::Deploy>(),
    Entry::of::<pull::Pull>(),
    Entry::of::<why::Why>(),
    Entry::of::<report::Report>(),
    Entry::of::<annotate::Annotate>(),
    Entry::of::<timeline::Timeline>(),
    Entry::of::<latency::Latency>(),
    Entry::of::<script::Script>(),
    Entry::of::<diff::Diff>(),
    Entry::of::<export::Export>(),
    Entry::of::<archive::Archive>(),
    Entry::of::<evlist::Evlist>(),
    Entry::of::<buildid_list::BuildidList>(),
    Entry::of::<completions::Completions>(),
];

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_agrees_with_its_commands_flags() {
        for entry in super::HOST_COMMANDS {
            assert_eq!(entry.spelling.mistakes((entry.flags)().flags), [""; 0], "{}", entry.name);
        }
    }
}
