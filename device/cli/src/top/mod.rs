//! `top`: a table that refreshes, or the same samples as a stream for the host's browser.

mod column;
mod table;
mod waits;
mod weights;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

use column::Column;
use dp_args::{Selection, Top};
use dp_events::{Error, Result, fail};
use dp_perfdata::features::Sections;
use dp_perfdata::{Header, stream};
use dp_recorder::{Catalog, Flow, Recorded, Recorder, Sink, early_features};
use table::Table;
use waits::Waits;

use crate::context::Context;

pub fn run(flags: &Top, selection: &Selection, context: Context) -> Result<()> {
    let cannot = |error| Error::cannot("write the output", error);
    let out = File::from(std::io::stdout().as_fd().try_clone_to_owned().map_err(cannot)?);
    if !flags.stream {
        return show_table(flags, selection, context, out);
    }
    // A workload's output must stay out of the stream.
    nix::unistd::dup2_stdout(std::io::stderr()).map_err(|errno| cannot(errno.into()))?;
    let mut recorder = Recorder::attach(selection, flags.into(), context.supervision())?;
    let features = early_features(&recorder.plan, &[])?;
    recorder.run(|_| Ok(Stream { out, features }))?;
    recorder.finish();
    Ok(())
}

fn show_table(flags: &Top, selection: &Selection, context: Context, out: File) -> Result<()> {
    let columns = Column::parse_list(flags.sort_keys())?;
    if columns.contains(&Column::State) && !flags.wall {
        fail!(Usage, "sorting by state needs --wall");
    }
    let mut recorder = Recorder::attach(selection, flags.into(), context.supervision())?;
    let title = format!("[{}], {} CPUs", recorder.plan.description, recorder.session.targets.cpus.len());
    let mut header = Header::of_stream();
    for (feature, section) in &early_features(&recorder.plan, &[])? {
        header.absorb_feature(*feature, section);
    }
    let waits = flags.wall.then(|| Waits::new(&header));
    let Recorded { sink: table, mut catalog, .. } =
        recorder.run(|events| Ok(Table::new(flags, columns, events, waits, title, out)))?;
    table.finish(&mut catalog);
    recorder.finish();
    Ok(())
}

/// Sends the records to the host, each after the names that it needs.
struct Stream {
    out: File,
    features: Sections,
}

impl Sink for Stream {
    fn round(&mut self, records: &[u8], catalog: &mut Catalog) -> Result<Flow> {
        let mut frames = Vec::new();
        stream::encode_features(&std::mem::take(&mut self.features), &mut frames);
        stream::encode_features(&catalog.take_news(), &mut frames);
        stream::encode_records(records, &mut frames);
        Ok(if self.out.write_all(&frames).is_ok() { Flow::Continue } else { Flow::Stop })
    }
}
