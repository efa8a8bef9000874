use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dp_analysis::{Selection, Shape};
use dp_annotate::Sources;
use dp_args::Spelling;
use dp_args::note;
use dp_profile::{Detail, Metric, Recording};
use dp_views::export::{Format, Request};

use crate::command::{Command, Setting};
use crate::flags::{CODE, FILTER, PLACES, STACKS, command};
use crate::load::{select, warn_of_findings};
use crate::terminal;
use crate::transfer::Output;
use crate::usage::{forbid, usage};

command! {
    /// Write the samples as an interactive page, as a flame graph, or for another tool.
    #[argh(
        example = "droidperf export -o profile.html",
        example = "droidperf export -o slow-calls.svg --slower-than 10ms",
        example = "droidperf export -o profile.pftrace",
        example = "droidperf export --format folded"
    )]
    Export: input filter stacks places code {
        /// html, svg, folded, pprof, firefox or perfetto (default: by the name after -o)
        #[argh(option)]
        pub format: Option<Format>,
        /// the file to write (default: stdout)
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// the event (default: the first with samples)
        #[argh(option, short = 'e')]
        pub event: Option<String>,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
        /// put the source code of the hottest functions into the page; without it, only file names and line numbers
        #[argh(switch)]
        pub source: bool,
    }
}

fn choose_metric(selection: &Selection<'_>, name: Option<&str>, format: Format) -> Result<Metric> {
    let names: Vec<_> = selection.metrics().map(|metric| selection.name_of(metric)).collect();
    let Some(name) = name.map(str::trim) else {
        let shown = selection.shown_metrics();
        if shown.len() > 1 && !format.holds_all_events {
            note!("Exporting {}; -e chooses among {}", selection.name_of(shown[0]), names.join(", "));
        }
        return Ok(shown[0]);
    };
    let without_modifiers =
        || names.iter().position(|other| other.rsplit_once(':').is_some_and(|(bare, _)| bare == name));
    let found = names.iter().position(|other| other.eq_ignore_ascii_case(name)).or_else(without_modifiers);
    let found = found.and_then(|index| selection.metrics().nth(index));
    found.with_context(|| format!("the recording has no event {name}; it has {}", names.join(", ")))
}

impl Command for Export {
    const NAME: &str = "export";
    const SUMMARY: &str = "write a flame graph, a web page or another tool's format";
    const SPELLING: Spelling = Spelling { includes: &[&FILTER, &STACKS, &PLACES, &CODE], ..Spelling::PLAIN };

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let path = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        let format = self.format(path)?;
        let criteria = self.criteria()?;
        let mut disassembly = self.disassembly()?;
        forbid(self.source && format.name != "html", "only the page can hold source code; leave out --source")?;
        if !self.source {
            if format.name == "html" && !(self.source_dir.is_empty() && self.prefix_map.is_empty()) {
                note!("warning: the page holds source code only with --source");
            }
            disassembly.sources = Sources::withheld();
        }
        let mut output = path.map(|path| Output::apart_from(path, &[&self.input])).transpose()?;

        let recording = Recording::open(&self.input)?;
        let detail = Detail { inlined: !self.no_inline, ..format.detail(&recording.header) };
        let profile = self.places().read_recording(&recording, detail, &criteria)?;
        drop(recording);
        let selection = &select(&profile, criteria)?;
        let metric = choose_metric(selection, self.event.as_deref(), format)?;
        let shape = Shape { folds_recursion: false, shows_art_frames: self.show_art_frames, max_stack: self.max_stack };
        let sources = &mut disassembly.sources;
        let mut request = Request { selection, metric, shape, syntax: disassembly.syntax, sources };

        let mut out: Box<dyn Write> = match &mut output {
            Some(output) => Box::new(BufWriter::with_capacity(1 << 16, output.file())),
            None => Box::new(terminal::stdout()),
        };
        (format.write)(&mut request, &mut out)?;
        out.flush()?;
        drop(out);

        // The paths come from the binaries, which may be someone else's, and the page is made to be shared.
        for source in disassembly.sources.files_read() {
            note!("The page quotes {}", source.display());
        }
        if selection.weights(metric).next().is_none() && selection.total(metric).samples != 0 {
            note!("warning: no sample passes the filters");
        }
        warn_of_findings(selection);
        profile.abandon();
        output.map_or(Ok(()), |output| output.commit(false).map(drop))
    }
}

impl Export {
    /// `path` is `None` for stdout.
    fn format(&self, path: Option<&Path>) -> Result<Format> {
        let unknown =
            || usage(format!("choose a format with --format, or by the name after -o: {}", Format::choices()));
        let format = self.format.or_else(|| Format::of_file(path?)).ok_or_else(unknown)?;
        if format.is_binary && path.is_none() && io::stdout().is_terminal() {
            return Err(usage(format!("{}'s format is binary; name a file with -o", format.name)));
        }
        Ok(format)
    }
}
