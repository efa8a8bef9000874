use std::io::{self, BufWriter, IsTerminal, Write};
use std::str::FromStr;

use anyhow::{Context, Result};
use dp_args::note;
use dp_perfdata::Sample;
use dp_profile::aggregate::{Filter, Shape};
use dp_profile::{Detail, Observer, Origin, Profile, Recording};
use dp_views::export::{Export, Moment};
use dp_views::shown_events;

use super::annotate::{annotate_all, hottest};
use crate::flags::{self, usage};
use crate::load::warn_of_findings;
use crate::terminal;
use crate::transfer::Output;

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

pub fn run(flags: &flags::Export) -> Result<()> {
    let path = flags.output.as_deref().filter(|path| path.as_os_str() != "-");
    if flags.format == Format::Pprof && path.is_none() && io::stdout().is_terminal() {
        return Err(usage("pprof's format is binary; name a file with -o"));
    } else if path.and_then(|it| it.canonicalize().ok()).is_some_and(|it| flags.input.canonicalize().ok() == Some(it)) {
        return Err(usage("-o names the recording itself; choose another file"));
    }
    let (mut output, mut disassembly, mut moments) =
        (path.map(Output::create).transpose()?, flags.disassembly()?, Vec::new());
    let mut keep_time = |_: &mut Profile, origin: &Origin, sample: &Sample<'_>| {
        moments.push(Moment { origin: *origin, time: sample.time, period: sample.period });
        Ok(())
    };
    let observer = (flags.format == Format::Firefox).then_some(&mut keep_time as Observer<'_>);
    let detail = Detail { inlined: !flags.no_inline, ..Detail::STACKS };
    let profile = &flags.places().observe(&Recording::open(&flags.input)?, detail, true, observer)?;
    let shape = Shape { folds_recursion: false, shows_art_frames: flags.show_art_frames, max_stack: flags.max_stack };
    let export = Export { profile, event: choose_event(profile, flags.event.as_deref())?, shape };
    let mut out: Box<dyn Write> = match &mut output {
        Some(output) => Box::new(BufWriter::new(output.file())),
        None => Box::new(terminal::stdout()),
    };
    match flags.format {
        Format::Folded => export.folded(&mut out)?,
        Format::Svg => export.svg(&mut out)?,
        Format::Pprof => export.pprof(&mut out)?,
        Format::Firefox => export.firefox(&moments, &mut out)?,
        Format::Html => {
            let all = Filter::default();
            let (annotations, missing) = annotate_all(
                profile,
                hottest(profile, &all, export.event, ANNOTATED_IN_PAGE),
                &all,
                disassembly.syntax,
            );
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
