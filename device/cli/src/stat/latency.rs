//! `stat --latency` and `stat --atrace`: the sampling pipeline, with nothing at its end but a summary of the operations.

use std::io::Write;
use std::time::Duration;

use dp_args::message::with_commas;
use dp_args::{Selection, Stat, note};
use dp_events::{Error, Result, Supervision};
use dp_recorder::{Catalog, Flow, Options, Recorder, Sink, Stop, Summary, Timings};

struct Nowhere;

impl Sink for Nowhere {
    fn round(&mut self, _: &[u8], _: &mut Catalog) -> Result<Flow> {
        Ok(Flow::Continue)
    }
}

pub fn options(flags: &Stat, timings: Timings) -> Options {
    Options {
        latency: flags.latency.clone(),
        latency_symbols: flags.latency_symbol.clone(),
        symfs: flags.symfs.clone(),
        atrace: flags.atrace,
        stop: Stop::new(flags.stop_above, &flags.stop_in, &flags.latency),
        delay: Duration::from_millis(flags.delay.into()),
        timings: Some(timings),
        ..Options::default()
    }
}

pub fn run(flags: &Stat, selection: &Selection, supervision: Supervision, out: &mut dyn Write) -> Result<u8> {
    let timings = Timings::default();
    let mut recorder = Recorder::attach(selection, options(flags, timings.clone()), supervision)?;
    let lost = recorder.run(|_| Ok(Nowhere))?.totals.lost;
    let status = recorder.finish();
    let summaries = timings.take();
    let text = if flags.json {
        Summary::json(&summaries) + "\n"
    } else if Summary::need_table(&summaries) {
        Summary::table(&summaries)
    } else if summaries.is_empty() {
        "The target wrote no section; `droidperf list atrace` shows the categories\n".to_owned()
    } else {
        summaries.iter().map(|summary| format!("\n{}", summary.text())).collect()
    };
    out.write_all(text.as_bytes()).map_err(|error| Error::cannot("write the summary", error))?;
    if lost > 0 {
        note!(
            "warning: {} hits were lost, so calls are missing; time a function that runs less often",
            with_commas(lost)
        );
    }
    Ok(status)
}
