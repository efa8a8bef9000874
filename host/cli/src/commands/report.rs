use std::io::{self, Write};

use anyhow::{Result, ensure};
use dp_perfdata::attr::field;
use dp_profile::aggregate::{Key, Query, Shape, Table};
use dp_profile::{Detail, Profile, Quality};
use dp_views::layout::Extras;
use dp_views::text::{GraphForm, Printer, ReportStyle};
use dp_views::{json, shown_events, tui};
use serde_json::{Value, json};

use crate::flags::{Report, split_lists, usage};
use crate::load::Finished;
use crate::terminal;

fn query(flags: &Report) -> Result<Query> {
    let names = split_lists(&[flags.sort.clone().unwrap_or("comm,dso,symbol".into())]);
    let keys = names.iter().map(|name| name.parse().map_err(usage)).collect::<Result<Vec<Key>>>()?;
    if keys.is_empty() {
        return Err(usage("--sort needs a key, such as comm, dso or symbol"));
    } else if flags.children && flags.no_children {
        return Err(usage("choose one of --children and --no-children"));
    }
    let (folds_recursion, shows_art_frames) = (!flags.expand_recursion, flags.show_art_frames);
    let shape = Shape { folds_recursion, shows_art_frames, max_stack: flags.max_stack };
    Ok(Query { keys, filter: flags.filter()?, children: !flags.no_children, shape })
}

pub fn run(flags: &Report) -> Result<()> {
    let (query, disassembly) = (query(flags)?, flags.disassembly()?);
    let extras = Extras { samples: flags.show_nr_samples, period: flags.show_total_period };
    let style = ReportStyle { extras, percent_limit: flags.percent_limit, graph: flags.call_graph.unwrap_or_default() };
    let stacks = flags.json || query.children || style.graph.form != GraphForm::None;
    let cpus = query.keys.contains(&Key::Cpu);
    let browses = terminal::is_interactive() && !(flags.json || flags.stdio || flags.header || flags.verbose);
    let thread_ids =
        browses || query.filter.needs_thread_ids() || query.keys.iter().any(|key| matches!(key, Key::Pid | Key::Tid));
    let detail = Detail { stacks, inlined: !flags.no_inline, cpus, thread_ids, ..Detail::FLAT };
    let profile = flags.places().read(&flags.input, detail)?;
    ensure!(
        !cpus || profile.events().iter().any(|event| event.attr.samples(field::CPU)),
        "this recording does not say on which CPU a sample fell; record with -a, or with perf's --sample-cpu"
    );
    if flags.json {
        print_json(&profile, &query, flags)
    } else if browses {
        let (filter, report) = (query.filter.clone(), tui::Report::new(&profile, query, style));
        tui::browse(
            &mut Finished(profile),
            tui::Browser::new(Some(report), filter, disassembly, terminal::has_colour()),
        )
    } else {
        print_text(&profile, &query, style, flags)?;
        profile.abandon();
        Ok(())
    }
}

fn print_json(profile: &Profile, query: &Query, flags: &Report) -> Result<()> {
    let table = |event| json::table(profile, &Table::new(profile, event, query), &query.keys, flags.percent_limit);
    let events: Value = (0..profile.events().len()).map(table).collect();
    let mut report = json!({"events": events, "quality": json::quality(&Quality::of(profile))});
    if flags.header {
        report["header"] = json::header(profile);
    }
    if flags.verbose {
        Printer { out: io::stderr(), has_colour: false }.binaries(profile)?;
    }
    Ok(terminal::print_json(&report)?)
}

fn print_text(profile: &Profile, query: &Query, style: ReportStyle, flags: &Report) -> io::Result<()> {
    let mut printer = terminal::printer();
    if flags.header {
        printer.header(profile)?;
    }
    let print = |event| printer.table(profile, &Table::new(profile, event, query), &query.keys, style);
    let (printed, quality) = Quality::beside(profile, || shown_events(profile).into_iter().try_for_each(print));
    printed?;
    if flags.verbose {
        printer.binaries(profile)?;
    }
    printer.verdict(&quality)?;
    printer.out.flush()
}
