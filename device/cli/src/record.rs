//! `record`: the sampling pipeline, with a file at its end.

use dp_args::message::with_commas;
use dp_args::protocol::snapshot_name;
use dp_args::shell::shell_quote;
use dp_args::{ByteSize, Record, Selection, note};
use dp_events::{Result, Targets};
use dp_perfdata::Event;
use dp_recorder::{FileSink, Options, Recorded, Recorder, Totals, Written, early_features, plan};

use crate::context::Context;
use crate::future_tasks::check_future_tasks;
use crate::output_file::Claim;

/// Whether this user may sample what `record` or `top` was asked to.
pub fn check(selection: &Selection, options: Options) -> Result<()> {
    let targets = Targets::find(selection)?;
    plan(selection, &targets, options)?;
    check_future_tasks(selection, &targets)
}

pub fn run(flags: &Record, selection: &Selection, words: &[String], context: Context) -> Result<u8> {
    let path = flags.output();
    let claim = if context.has_output() { None } else { Some(Claim::take(path)?) };
    let mut recorder = Recorder::attach(selection, flags.into(), context.supervision())?;
    note!("Sampling {}", recorder.plan.description);
    if flags.compression_level.is_some_and(|level| level.0 > 1) {
        note!("note: compressing at level 1, which is all that the recorder has time for");
    }
    let features = early_features(&recorder.plan, words)?;
    let ring_size = recorder.sampler.rings.size();
    let all_rings_size = recorder.sampler.rings.total_size();
    let mut snapshots = 0;
    let next_file = Box::new(move |written| {
        snapshots += 1;
        let file = context.next_output(path, snapshots)?;
        note!("Snapshot {snapshots}: {}", summary(written, &snapshot_name(path, snapshots), context));
        Ok(file)
    });
    // An earlier recording is displaced only once the workload runs, and not by a mistyped command.
    let open_sink = |events: &[Event]| {
        let file = match claim {
            Some(claim) => claim.into_file().inspect(|_| context.let_adbd_read(path))?,
            None => context.create_output(path, 0o600)?,
        };
        FileSink::new(flags, events, features, all_rings_size, file, next_file)
    };
    let Recorded { mut sink, mut catalog, totals } = recorder.run(open_sink)?;
    let written = sink.finish(&mut catalog)?;
    let could_run = recorder.session.standstills.is_empty();
    let status = recorder.finish();
    warn_of_shortfalls(&totals, ring_size);
    if totals.samples == 0 {
        let cause =
            if could_run { "did not run for long enough, or the event did not occur" } else { "was frozen or stopped" };
        note!("warning: no samples: the target {cause}");
    }
    note!("Recorded {}", summary(written, path, context));
    Ok(status)
}

fn summary(written: Written, path: &str, context: Context) -> String {
    // The host says where it has put the file.
    let place = if context.is_supervised { String::new() } else { format!(" in {}", shell_quote(path)) };
    let Written { samples, lost, bytes } = written;
    format!("{} samples, {} lost, {}{place}", with_commas(samples), with_commas(lost), ByteSize(bytes))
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
    if totals.lost_from_trace > 0 {
        note!("warning: the kernel's trace buffer lost events, so some sections or wakers are missing");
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
}
