//! `record`: the sampling pipeline, with a file at its end.

use std::fs::File;

use dp_args::message::with_commas;
use dp_args::shell::shell_quote;
use dp_args::{ByteSize, Record, Selection, note};
use dp_events::{Error, Result, Targets};
use dp_perfdata::Writer;
use dp_recorder::{Catalog, Flow, Recorded, Recorder, Sink, Totals, Wishes, early_features, plan};

use crate::context::{Context, keep_old};
use crate::future_tasks::check_future_tasks;

/// Whether this user may sample what `record` or `top` was asked to.
pub fn check(selection: &Selection, wishes: Wishes) -> Result<()> {
    let targets = Targets::find(selection)?;
    plan(selection, &targets, wishes)?;
    check_future_tasks(selection, &targets)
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
    let mut recorder = Recorder::attach(selection, flags.into(), context.supervision())?;
    note!("Sampling {}", recorder.plan.description);
    let path = flags.output();
    let features = early_features(&recorder.plan, words)?;
    // The file is made only once the workload runs, so that a mistyped command displaces no recording.
    let open_sink = |events: &[dp_perfdata::Event]| {
        if !context.has_output() {
            keep_old(path)?;
        }
        let writer = Writer::new(context.create_output(path, 0o600)?, events, features);
        Ok(FileSink { writer: writer.map_err(|error| Error::cannot(&format!("write {path}"), error))?, path })
    };
    let Recorded { mut sink, mut catalog, totals } = recorder.run(open_sink)?;
    if flags.no_unwind {
        catalog.include_every_file();
    }
    let size = sink.writer.finish(catalog.take_news()).map_err(|error| sink.failure(error))?;
    let ring_size = recorder.sampler.rings.size();
    let status = recorder.finish();
    warn_of_shortfalls(&totals, ring_size);
    let place = if context.is_supervised { String::new() } else { format!(" in {}", shell_quote(path)) };
    note!(
        "Recorded {} samples, {} lost, {}{place}",
        with_commas(totals.samples),
        with_commas(totals.lost),
        ByteSize(size)
    );
    Ok(status)
}

fn warn_of_shortfalls(totals: &Totals, ring_size: u64) {
    if totals.is_full {
        note!("note: stopped at the size limit");
    }
    // Records wait in their rings while the recorder is behind, so larger rings help with any burst.
    let remedy = format!("lower -F, record fewer tasks or events, or for bursts raise -m from {}", ByteSize(ring_size));
    if totals.lost > 0 {
        note!("warning: samples were lost; {remedy}");
    }
    if totals.thinned > 0 {
        note!(
            "warning: {} samples keep their time but not their stack, as the recorder could not keep up; {remedy}",
            with_commas(totals.thinned)
        );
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
}
