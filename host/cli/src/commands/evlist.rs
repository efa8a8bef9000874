use std::io::Write;

use anyhow::Result;
use dp_args::Spelling;
use dp_args::message::printable;
use dp_perfdata::attr::{field, flag};
use dp_perfdata::{Attr, Event, Header};
use dp_profile::Recording;

use crate::command::{Command, Setting};
use crate::flags::command;
use crate::terminal;

const SAMPLED_FIELDS: [(u64, &str); 15] = [
    (field::IP, "IP"),
    (field::TID, "TID"),
    (field::TIME, "TIME"),
    (field::ADDR, "ADDR"),
    (field::READ, "READ"),
    (field::CALLCHAIN, "CALLCHAIN"),
    (field::ID, "ID"),
    (field::CPU, "CPU"),
    (field::PERIOD, "PERIOD"),
    (field::STREAM_ID, "STREAM_ID"),
    (field::RAW, "RAW"),
    (field::BRANCH_STACK, "BRANCH_STACK"),
    (field::REGS_USER, "REGS_USER"),
    (field::STACK_USER, "STACK_USER"),
    (field::IDENTIFIER, "IDENTIFIER"),
];

/// Those that decide which samples there are.
const FLAGS: [(u64, &str); 8] = [
    (flag::INHERIT, "inherit"),
    (flag::EXCLUDE_USER, "exclude_user"),
    (flag::EXCLUDE_KERNEL, "exclude_kernel"),
    (flag::EXCLUDE_HV, "exclude_hv"),
    (flag::EXCLUDE_IDLE, "exclude_idle"),
    (flag::FREQ, "freq"),
    (flag::USE_CLOCKID, "use_clockid"),
    (flag::CONTEXT_SWITCH, "context_switch"),
];

command! {
    /// List the events of a recording, as `perf evlist` does.
    #[argh(example = "droidperf evlist", example = "droidperf evlist -v -i boot.data")]
    Evlist: input {
        /// add each event's frequency or period
        #[argh(switch, short = 'F')]
        freq: bool,
        /// add how each event was opened
        #[argh(switch, short = 'v')]
        verbose: bool,
        /// add the fields of tracepoints and probes, which --sort and --weight take
        #[argh(switch)]
        trace_fields: bool,
        /// read a recording that another user owns (default)
        #[argh(switch, short = 'f', long = "force")]
        _force: bool,
    }
}

fn attributes(attr: &Attr) -> Vec<String> {
    let sampled: Vec<_> = SAMPLED_FIELDS.iter().filter(|(bit, _)| attr.samples(*bit)).map(|(_, name)| *name).collect();
    let mut parts = vec![
        format!("type: {}", attr.kind),
        format!("config: {:#x}", attr.config),
        format!("{{ sample_period, sample_freq }}: {}", attr.sample_period),
        format!("sample_type: {}", sampled.join("|")),
    ];
    parts.extend(FLAGS.iter().filter(|(bit, _)| attr.has(*bit)).map(|(_, name)| format!("{name}: 1")));
    if attr.precision() != 0 {
        parts.push(format!("precise_ip: {}", attr.precision()));
    }
    if attr.samples(field::STACK_USER) {
        parts.push(format!("sample_stack_user: {}", attr.sample_stack_user));
    }
    if attr.has(flag::USE_CLOCKID) {
        parts.push(format!("clockid: {}", attr.clockid));
    }
    parts
}

impl Evlist {
    fn line(&self, header: &Header, event: &Event) -> String {
        let attr = &event.attr;
        let mut parts = Vec::new();
        if self.verbose {
            parts = attributes(attr);
        } else if self.freq {
            let rate = if attr.has(flag::FREQ) { "sample_freq" } else { "sample_period" };
            parts.push(format!("{rate}={}", attr.sample_period));
        }
        if self.trace_fields {
            parts.push(match header.format_of(attr) {
                Some(format) => {
                    let names = format.fields.iter().map(|field| field.name.as_str());
                    let own: Vec<_> = names.filter(|name| !name.starts_with("common_")).collect();
                    format!("trace_fields: {}", own.join(","))
                }
                None => "(not a tracepoint)".into(),
            });
        }
        if parts.is_empty() { event.name.clone() } else { format!("{}: {}", event.name, parts.join(", ")) }
    }
}

impl Command for Evlist {
    const NAME: &str = "evlist";
    const SUMMARY: &str = "list the events of a recording";
    const SPELLING: Spelling = Spelling {
        refused: &[("-g --group", "groups are not kept; the events are listed one by one")],
        ..Spelling::PLAIN
    };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let header = Recording::open(&self.input)?.header;
        let mut out = terminal::stdout();
        for event in &header.events.list {
            writeln!(out, "{}", printable(&self.line(&header, event)))?;
        }
        Ok(out.flush()?)
    }
}
