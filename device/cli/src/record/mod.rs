//! `record`, and the sampling pipeline that it shares with `top`.
//!
//! The main thread only drains the rings (`drain`). A second thread orders, unwinds and describes
//! the records (`worker`), and hands them to a [`Sink`].

mod catalog;
mod drain;
mod header;
mod kernel;
mod mapped;
mod plan;
mod recover;
mod snapshot;
mod worker;

use std::fs::File;

pub use catalog::Catalog;
use dp_args::ByteSize;
use dp_args::message::with_commas;
use dp_args::shell::shell_quote;
use dp_args::{Record, Selection, note};
use dp_events::{Error, Result, Targets};
use dp_perfdata::Writer;
pub use drain::Recorder;
pub use header::early_features;
pub use kernel::text_start as kernel_text_start;
pub use plan::Wishes;
pub use recover::describe_unfinished;
pub use worker::{Flow, Sink};

use crate::job::Context;

pub fn check(selection: &Selection, wishes: &Wishes) -> Result<()> {
    let targets = Targets::find(selection)?;
    plan::Plan::new(selection, &targets, wishes)?;
    crate::privilege::check_future_tasks(selection, &targets)
}

/// Renames an earlier recording to `PATH.old`, as perf does.
pub fn keep_old(path: &str) -> Result<()> {
    if std::fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() > 0) {
        std::fs::rename(path, format!("{path}.old"))
            .map_err(|error| Error::cannot(&format!("rename {path}"), error))?;
    }
    Ok(())
}

struct FileSink<'a> {
    writer: Writer<File>,
    path: &'a str,
}

impl FileSink<'_> {
    fn failure(&self, error: std::io::Error) -> Error {
        let mut error = Error::cannot(&format!("write {}", self.path), error);
        error.message += "; the file keeps the samples up to there, and `droidperf pull` adds their names";
        error
    }
}

impl Sink for FileSink<'_> {
    fn round(&mut self, records: &[u8], _: &mut Catalog) -> Result<Flow> {
        self.writer.write_records(records).map(|()| Flow::Continue).map_err(|error| self.failure(error))
    }
}

pub fn run(flags: &Record, selection: &Selection, words: &[String], context: Context) -> Result<u8> {
    let mut recorder = Recorder::attach(selection, flags.into(), context)?;
    note!("Sampling {}", recorder.plan.describe());
    let path = flags.output();
    let features = header::early_features(&recorder.plan, words)?;
    // The file is made only once the workload runs, so that a mistyped command displaces no recording.
    let open_sink = |events: &[dp_perfdata::Event]| {
        if !context.has_output() {
            keep_old(path)?;
        }
        let writer = Writer::new(context.create_output(path, 0o600)?, events, features);
        Ok(FileSink { writer: writer.map_err(|error| Error::cannot(&format!("write {path}"), error))?, path })
    };
    let (mut sink, mut catalog, totals) = recorder.run(open_sink)?;
    if flags.no_unwind {
        catalog.include_every_file();
    }
    let size = sink.writer.finish(catalog.take_news()).map_err(|error| sink.failure(error))?;
    let status = recorder.finish();
    if totals.is_full {
        note!("note: stopped at the size limit");
    }
    if totals.lost > 0 {
        note!("warning: samples were lost; lower -F, raise -m, or record fewer tasks");
    }
    if totals.throttles > 0 {
        note!(
            "warning: the kernel throttled sampling {} times, so some time may be under-counted; lower -F, or raise \
             kernel.perf_event_max_sample_rate",
            totals.throttles
        );
    }
    if totals.samples == 0 {
        note!("warning: no samples: the target did not run for long enough, or the event did not occur");
    }
    let place = if context.is_supervised { String::new() } else { format!(" in {}", shell_quote(path)) };
    note!(
        "Recorded {} samples, {} lost, {}{place}",
        with_commas(totals.samples),
        with_commas(totals.lost),
        ByteSize(size)
    );
    Ok(status)
}
