use std::io::Write;

use anyhow::{Result, ensure};
use dp_analysis::{Basis, Behind, CauseKind, Criteria, Explanation, Quality};
use dp_args::Spelling;
use dp_args::shell::shell_argument;
use dp_perfdata::features::meta;
use dp_profile::{Detail, Profile, percent};
use dp_views::layout::Extent;
use dp_views::why::Findings;
use dp_views::{json, why};

use crate::command::{Command, Setting};
use crate::flags::{FILTER, PLACES, command, input_flag};
use crate::terminal;
use crate::usage::forbid;

/// A cause with a smaller share, in percent, is not worth another recording.
const WORTH_FOLLOWING: f64 = 10.0;

command! {
    /// Say why the slow calls and sections were slow: follow each wait to the thread that caused it, and sum the causes.
    #[argh(
        example = "droidperf record --why --service cameraserver --duration 10",
        example = "droidperf why",
        example = "droidperf why 'Choreographer#doFrame*' --slower-than 16ms",
        example = "droidperf why --time 12.5,12.7 --comms RenderThread"
    )]
    Why: input filter places {
        /// show every cause, however small
        #[argh(switch, short = 'a')]
        pub all: bool,
        /// print text (default)
        #[argh(switch)]
        pub stdio: bool,
        /// print JSON
        #[argh(switch)]
        pub json: bool,
        /// the operations to explain, by names that may hold wildcards (default: those whose slow ones cost most)
        #[argh(positional)]
        pub names: Vec<String>,
    }
}

/// The command that made the recording, with `--why`, and with these processes among its targets.
fn wider_recording(profile: &Profile, processes: &[&str]) -> String {
    let header = &profile.library.header;
    let program = if header.meta.contains_key(meta::LOCAL) { "droidperf --local" } else { "droidperf" };
    let words = header.cmdline.get(2..).unwrap_or_default();
    let Some(Ok(command)) = dp_args::Command::parse("record", words) else {
        return format!("{program} record --why -a");
    };
    let names_tasks = command.selection().is_some_and(dp_args::Selection::names_tasks);
    let mut added = vec!["--why"];
    let mut dropped = vec!["--output", "--why", "--wall", "--binder", "--latency-symbol"];
    // Kernel threads, whose names have a slash, are no services.
    if names_tasks && !processes.iter().any(|name| name.contains('/') || name.starts_with(':')) {
        added.extend(processes.iter().flat_map(|&name| ["--service", name]));
    } else if !processes.is_empty() {
        added.push("-a");
        dropped.extend(["--pid", "--tid", "--service", "--app", "--uid", "--all-cpus"]);
    }
    let words: Vec<_> = command.rewrite(words, &dropped, &added).iter().map(|word| shell_argument(word)).collect();
    format!("{program} {}", words.join(" "))
}

/// What to record for the causes that this recording leaves open.
fn advice(profile: &Profile, explanations: &[Explanation]) -> Option<String> {
    let mut outside = Vec::new();
    let mut lacks_detail = false;
    for Explanation { causes, total, .. } in explanations {
        for cause in causes.iter().filter(|cause| percent(cause.time, *total) >= WORTH_FOLLOWING) {
            if let Some(&(Behind::Process(process), _)) = cause.behind.first() {
                outside.push(profile.process(process).name.as_str());
            }
            lacks_detail |= matches!(cause.kind, CauseKind::Runnable | CauseKind::Storage | CauseKind::Unknown);
        }
    }
    outside.sort_unstable();
    outside.dedup();
    let command = wider_recording(profile, &outside);
    if !outside.is_empty() {
        return Some(format!(
            "The chain leaves the recording at {}. To follow it, as root: {command}",
            outside.join(" and ")
        ));
    }
    let was_for_why = profile.library.header.meta.contains_key(meta::CPU_SPEEDS);
    (lacks_detail && !was_for_why)
        .then(|| format!("To see who had the CPU, which file it was, and who holds a lock: {command}"))
}

impl Why {
    /// How to see the stacks of all the first subject's causes.
    fn next_step(&self, explanation: &Explanation) -> Option<String> {
        let subject = &explanation.subject;
        let slower_than = match subject.basis {
            Basis::Over(limit) => format!(" --slower-than {}", crate::flags::duration_flag(limit)),
            Basis::All => String::new(),
            Basis::Spike | Basis::Range => return None,
        };
        let (file, name) = (input_flag(&self.input), shell_argument(&subject.name));
        Some(format!("Their stacks: droidperf report{file} --critical-path --in {name}{slower_than}"))
    }
}

impl Command for Why {
    const NAME: &str = "why";
    const SUMMARY: &str = "name the root causes of the slow calls and sections";
    const SPELLING: Spelling =
        Spelling { includes: &[&FILTER, &PLACES], aliases: &[("--stdio2", "--stdio")], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let mut criteria = self.criteria()?;
        forbid(self.json && self.stdio, "choose one of --stdio and --json")?;
        forbid(
            criteria.chooses_samples(),
            "--state, --cpu, --dsos, --weight, --follow-binder and --critical-path choose samples, and why explains all of an operation's time; use them with report",
        )?;
        let inside = std::mem::take(&mut criteria.inside);
        let names = [self.names.clone(), inside, std::mem::take(&mut criteria.filter.symbols)].concat();
        let detail = Detail { times: true, cpus: true, files: true, ..Detail::with_stacks() };
        let profile = self.places().read(&self.input, detail, &Criteria::default())?;
        ensure!(profile.has_wall_clock, "why needs each thread's waits; record with --why");

        let findings = Findings::new(&profile, &names, &criteria, false)?;
        let quality = Quality::of_recording(&profile);
        let advice = advice(&profile, &findings.explanations);
        if self.json {
            let mut value = why::json(&findings);
            value["advice"] = advice.into();
            value["untimed"] = findings.untimed().into();
            value["quality"] = json::quality(&quality);
            return Ok(terminal::print_json(&value)?);
        }
        let mut printer = terminal::printer();
        let style = Extent { width: printer.prose_width(), shows_all: self.all };
        printer.lines(&why::lines(&findings, style))?;
        let next_step = findings.explanations.first().and_then(|first| self.next_step(first));
        for line in quality.findings.into_iter().chain(advice).chain(next_step) {
            printer.line(&line)?;
        }
        Ok(printer.out.flush()?)
    }
}
