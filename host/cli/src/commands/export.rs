use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use dp_args::note;
use dp_profile::aggregate::Shape;
use dp_profile::{Detail, Profile};
use dp_views::export;
use dp_views::shown_events;

use super::annotate::{annotate_all, hottest};
use crate::command::{Command, Setting};
use crate::flags::command;
use crate::load::warn_of_findings;
use crate::terminal;
use crate::transfer::Output;
use crate::usage::usage;

command! {
    /// Write one event's stacks as a flame graph, a web page, or for another tool.
    #[argh(
        example = "droidperf export --format html -o profile.html",
        example = "droidperf export --format pprof -o profile.pb.gz",
        example = "droidperf export --format folded"
    )]
    Export: input filter stacks places code {
        /// folded, svg, html, pprof or firefox
        #[argh(option)]
        pub format: Format,
        /// the file to write (default: stdout)
        #[argh(option, short = 'o', arg_name = "file")]
        pub output: Option<PathBuf>,
        /// the event (default: the first with samples)
        #[argh(option, short = 'e')]
        pub event: Option<String>,
        /// keep ART's interpreter frames in stacks
        #[argh(switch)]
        pub show_art_frames: bool,
    }
}

const ANNOTATED_IN_PAGE: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Folded,
    Svg,
    Html,
    Pprof,
    Firefox,
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let formats = [Self::Folded, Self::Svg, Self::Html, Self::Pprof, Self::Firefox];
        let found = formats.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(name.trim()));
        found.ok_or("expected folded, svg, html, pprof or firefox")
    }
}

fn choose_event(profile: &Profile, name: Option<&str>) -> Result<usize> {
    let names: Vec<_> = profile.events().iter().map(|event| event.name.as_str()).collect();
    let Some(name) = name.map(str::trim) else {
        let events = shown_events(profile);
        let first = *events.first().context("the recording has no events")?;
        if events.len() > 1 {
            note!("Exporting {}; -e chooses among {}", names[first], names.join(", "));
        }
        return Ok(first);
    };
    let without_modifiers =
        || names.iter().position(|other| other.rsplit_once(':').is_some_and(|(bare, _)| bare == name));
    let found = names.iter().position(|other| other.eq_ignore_ascii_case(name)).or_else(without_modifiers);
    found.with_context(|| format!("the recording has no event {name}; it has {}", names.join(", ")))
}

impl Command for Export {
    const NAME: &str = "export";
    const SUMMARY: &str = "write a flame graph, a web page or another tool's format";

    fn run(&self, _: &Setting<'_>) -> Result<()> {
        let path = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        if self.format == Format::Pprof && path.is_none() && io::stdout().is_terminal() {
            return Err(usage("pprof's format is binary; name a file with -o"));
        } else if path
            .and_then(|it| it.canonicalize().ok())
            .is_some_and(|it| self.input.canonicalize().ok() == Some(it))
        {
            return Err(usage("-o names the recording itself; choose another file"));
        }
        let selection = self.selection()?;
        let mut output = path.map(Output::create).transpose()?;
        let mut disassembly = self.disassembly()?;
        let detail = Detail { inlined: !self.no_inline, times: self.format == Format::Firefox, ..Detail::STACKS };
        let profile = &self.places().read(&self.input, detail, &selection)?;
        let shape = Shape { folds_recursion: false, shows_art_frames: self.show_art_frames, max_stack: self.max_stack };
        let export = export::Export { profile, event: choose_event(profile, self.event.as_deref())?, shape };
        let mut out: Box<dyn Write> = match &mut output {
            Some(output) => Box::new(BufWriter::new(output.file())),
            None => Box::new(terminal::stdout()),
        };
        match self.format {
            Format::Folded => export.folded(&mut out)?,
            Format::Svg => export.svg(&mut out)?,
            Format::Pprof => export.pprof(&mut out)?,
            Format::Firefox => export.firefox(&mut out)?,
            Format::Html => {
                let (annotations, missing) =
                    annotate_all(profile, hottest(profile, export.event, ANNOTATED_IN_PAGE), disassembly.syntax);
                export.html(&annotations, &missing, &mut disassembly.sources, &mut out)?;
                // The paths come from the binaries, which may be someone else's, and the page is made to be shared.
                disassembly.sources.files_read().iter().for_each(|path| note!("The page quotes {}", path.display()));
            }
        }
        out.flush()?;
        drop(out);
        warn_of_findings(profile);
        output.map_or(Ok(()), |output| output.commit(false).map(drop))
    }
}
