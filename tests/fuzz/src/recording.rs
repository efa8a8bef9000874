use std::io::sink;

use dp_perfdata::Sample;
use dp_profile::aggregate::{Key, Query, Shape, Table};
use dp_profile::binaries::Search;
use dp_profile::{Detail, Origin, Profile, Quality, Reader, Recording};
use dp_symbols::Bytes;
use dp_views::export::{Format, Request};
use dp_views::layout::Column;
use dp_views::script::{Script, ScriptStyle};
use dp_views::text::{Printer, ReportStyle};
use dp_views::{json, shown_events};

/// A perf.data file or an archive, through `script`, `report` and the exports.
pub fn recording(input: &[u8]) {
    let Ok(recording) = Recording::parse(Bytes::new(input.to_vec())) else { return };
    let mut script = Script::new(sink(), ScriptStyle::default());
    let mut observer = |profile: &mut Profile, origin: &Origin, sample: &Sample<'_>| {
        profile.name_frames();
        script.sample(profile, origin, sample)
    };
    let detail = Detail { cpus: true, times: true, ..Detail::STACKS };
    let reader = Reader::new(recording.header.clone(), Search::default(), detail);
    let Ok(profile) = &reader.read(&recording, &|_| {}, Some(&mut observer)) else {
        return;
    };

    let shape = Shape { folds_recursion: true, ..Shape::default() };
    let keys = vec![Key::Comm, Key::Cpu, Key::Dso, Key::Symbol];
    let query = Query::new(keys, true, shape);
    let style = ReportStyle::new(Column::usual(&query.keys));
    let mut printer = Printer { width: Some(80), ..Printer::plain(sink()) };
    for event in shown_events(profile) {
        let table = Table::new(profile, event, &query);
        json::table(profile, &table, &query.keys, 0.0);
        _ = printer.table(profile, &table, &style);
        let sources = &mut Default::default();
        let mut request = Request { profile, event, shape: Shape::default(), syntax: Default::default(), sources };
        for format in Format::ALL {
            _ = (format.write)(&mut request, &mut sink());
        }
    }
    _ = printer.summary(profile, &query, &style, None);
    _ = (printer.header(profile), printer.binaries(profile), printer.verdict(&Quality::of(profile)));
}
