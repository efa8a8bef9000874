use std::io::sink;

use dp_analysis::{Key, Quality, Query, Selection, Shape, Table, follow_binder};
use dp_binaries::Search;
use dp_perfdata::Sample;
use dp_profile::{Builder, Detail, Origin, Reader, Recording};
use dp_symbols::Bytes;
use dp_views::export::{Format, Request};
use dp_views::json;
use dp_views::layout::Column;
use dp_views::script::{Script, ScriptStyle};
use dp_views::text::{Printer, ReportStyle};

/// A perf.data file or an archive, through `script`, `report` and the exports.
pub fn recording(input: &[u8]) {
    let Ok(recording) = Recording::parse(Bytes::new(input.to_vec())) else { return };
    let mut script = Script::new(sink(), ScriptStyle::default());
    let mut observer =
        |builder: &mut Builder, origin: &Origin, sample: &Sample<'_>| script.sample(builder.so_far(), origin, sample);
    let detail = Detail { cpus: true, times: true, ..Detail::with_stacks() };
    let reader = Reader::new(recording.header.clone(), Search::default(), detail);
    let Ok(profile) = reader.read(&recording, &|_| {}, Some(&mut observer)) else {
        return;
    };

    let profile = follow_binder(profile);
    let profile = &Selection::all(&profile);
    let shape = Shape { folds_recursion: true, ..Shape::default() };
    let keys = vec![Key::Comm, Key::Cpu, Key::Dso, Key::Symbol];
    let query = Query::new(keys, true, shape);
    let style = ReportStyle { columns: Column::usual(&query.keys), ..ReportStyle::default() };
    let mut printer = Printer { width: Some(80), ..Printer::plain(sink()) };
    for metric in profile.shown_metrics() {
        let table = Table::new(profile, metric, &query);
        json::table(profile, &table, &query.keys, 0.0);
        _ = printer.table(profile, &table, &style);
        let sources = &mut Default::default();
        let mut request =
            Request { selection: profile, metric, shape: Shape::default(), syntax: Default::default(), sources };
        for format in Format::ALL {
            _ = (format.write)(&mut request, &mut sink());
        }
    }
    _ = printer.summary(profile, &query, &style, None);
    _ = (printer.header(profile), printer.binaries(profile), printer.verdict(&Quality::of(profile)));
}
