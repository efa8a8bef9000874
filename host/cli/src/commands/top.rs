use std::path::PathBuf;

use anyhow::Result;
use dp_analysis::{Key, Query, Shape};
use dp_args::Top;
use dp_profile::Detail;
use dp_views::layout::Column;
use dp_views::text::ReportStyle;
use dp_views::tui::{Browser, Disassembly, Report};

use crate::live::{Link, Live};
use crate::load::check_folders;
use crate::terminal;
use crate::transfer::Origin;
use crate::usage::{forbid, usage};

/// Otherwise the device prints its plain table.
pub fn wants_browser(flags: &Top) -> Result<bool> {
    let is_plain = flags.stdio || flags.batch || flags.stream || flags.iterations.is_some() || flags.entries.is_some();
    let browses = terminal::is_interactive() && !is_plain;
    forbid(!browses && !flags.symfs.is_empty(), "the plain table has the device's names; --symfs needs the browser")?;
    Ok(browses)
}

pub fn run(flags: &Top, words: Vec<String>, connect: impl FnOnce() -> Result<Origin>) -> Result<u8> {
    let symfs: Vec<_> = flags.symfs.iter().map(PathBuf::from).collect();
    check_folders(&symfs)?;
    let keys = flags.sort_keys().split(',').map(str::parse).collect::<Result<Vec<Key>, _>>().map_err(usage)?;
    if let Some(Key::Field(name)) = keys.iter().find(|key| matches!(key, Key::Field(_))) {
        return Err(usage(format!("top cannot sort by `{name}`; use comm, pid, tid, cpu, dso, symbol or state")));
    }
    let has_stacks = flags.counts_callers();
    let detail = Key::widen(&keys, Detail { thread_ids: false, stacks: has_stacks, ..Detail::flat() });
    let origin = Origin { shows_progress: false, ..connect()? };
    let mut link = Link::start(origin.device.clone(), words);
    let browsed = Live::start(&mut link, origin, flags, &symfs, detail).and_then(|live| {
        let Some(live) = live else { return Ok(()) };
        let query = Query::new(keys, has_stacks, Shape::default());
        let style = ReportStyle { columns: Column::usual(&query.keys), ..ReportStyle::default() };
        let disassembly = Disassembly::default();
        live.browse(|all| Browser::new(Some(Report::new(all, query, style)), disassembly, terminal::has_colour()))
    });
    browsed.and(link.finish())
}
