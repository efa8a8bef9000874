//! `probe`: adds, lists and deletes the probes that outlast a command.

use dp_args::message::printable;
use dp_args::shell::shell_quote;
use dp_args::{Probe, note};
use dp_events::probe::syntax::{Definition, identifier};
use dp_events::probe::{Defined, ProbedFile, Registry, find_file, function_names, sites};
use dp_events::tracefs::Tracefs;
use dp_events::{Result, fail};
use dp_symbols::pattern::glob_matches;
use dp_symbols::{file_name, without_parameters};

use crate::output::print;

pub fn check(flags: &Probe) -> Result<()> {
    if flags.funcs {
        return functions(flags).map(drop);
    }
    Registry(Tracefs::find()?).open(flags.exec.is_some()).map(drop)
}

pub fn run(flags: &Probe) -> Result<()> {
    if flags.funcs {
        return print(&functions(flags)?);
    }
    let registry = Registry(Tracefs::find()?);
    let file = file(flags)?;
    let opened = file.as_deref().and_then(|path| ProbedFile::open(path).ok());
    let is_in_file = |probe: &Defined| match (&opened, &file) {
        (Some(opened), _) => opened.holds(&probe.detail),
        // The probes of a file outlast it.
        (None, Some(path)) => probe.detail.starts_with(&format!("{path}:")),
        (None, None) => true,
    };
    if flags.list {
        let is_named = |probe: &Defined| flags.words.is_empty() || flags.words.iter().any(|it| matches(it, probe));
        let probes = registry.list()?;
        return print(&probes.iter().filter(|it| is_named(it) && is_in_file(it)).map(describe).collect::<String>());
    } else if !flags.del.is_empty() && !flags.words.is_empty() {
        fail!(Usage, "'{}' follows -d; join the names to delete with commas, and add with -a", flags.words[0]);
    }
    let typed = typed_probes(&flags.words);
    let additions = flags.add.iter().chain(&typed).map(|text| Definition::parse(text)).collect::<Result<Vec<_>>>()?;
    for pattern in flags.del.iter().flat_map(|list| list.split(',')) {
        delete(&registry, pattern, &is_in_file, flags)?;
    }
    add(&registry, &additions, file.as_deref(), flags)
}

/// As in perf, a probe's arguments may be words of their own. Any other word starts another probe.
fn typed_probes(words: &[String]) -> Vec<String> {
    let mut probes = Vec::<String>::new();
    for word in words {
        let first = word.split_whitespace().next().unwrap_or_default();
        let is_argument =
            first.split_once('=').map_or(first, |(_, value)| value).starts_with(['$', '%', '+', '-', '@']);
        match probes.last_mut().filter(|_| is_argument) {
            Some(probe) => *probe = format!("{probe} {word}"),
            None => probes.push(word.clone()),
        }
    }
    probes
}

fn file(flags: &Probe) -> Result<Option<String>> {
    flags.exec.as_deref().map(|name| find_file(name, &[])).transpose()
}

fn functions(flags: &Probe) -> Result<String> {
    let is_wanted = |name: &&String| {
        let matches = |pattern: &String| glob_matches(pattern, name) || glob_matches(pattern, without_parameters(name));
        flags.words.is_empty() || flags.words.iter().any(matches)
    };
    let names = function_names(file(flags)?.as_deref())?;
    Ok(names.iter().filter(is_wanted).map(|name| format!("{}\n", printable(name))).collect())
}

fn matches(pattern: &str, probe: &Defined) -> bool {
    let (group, name) = pattern.trim().split_once(':').unwrap_or(("*", pattern.trim()));
    glob_matches(group, &probe.event.0) && glob_matches(name, &probe.event.1)
}

fn event_name(probe: &Defined) -> String {
    format!("{}:{}", probe.event.0, probe.event.1)
}

fn describe(probe: &Defined) -> String {
    let place = if probe.is_return { "on return from" } else { "on" };
    format!("  {:<20} ({place} {})\n", event_name(probe), printable(&probe.detail))
}

/// The probes that a running droidperf made for itself are not the user's to match.
fn delete(registry: &Registry, pattern: &str, is_in_file: &dyn Fn(&Defined) -> bool, flags: &Probe) -> Result<()> {
    let mut doomed = registry.list()?;
    doomed.retain(|probe| matches(pattern, probe) && is_in_file(probe) && probe.owner().is_none());
    if doomed.is_empty() {
        fail!(Other, "no probe matches '{pattern}'; `droidperf probe -l` lists them");
    }
    for probe in &doomed {
        if flags.dry_run {
            note!("Would remove: {}", event_name(probe));
            continue;
        }
        registry.delete(probe)?;
        if !flags.quiet {
            note!("Removed event: {}", event_name(probe));
        }
    }
    Ok(())
}

/// Adds all of the probes or none.
fn add(registry: &Registry, probes: &[Definition], file: Option<&str>, flags: &Probe) -> Result<()> {
    let mut added = Vec::new();
    if let Err(error) = probes.iter().try_for_each(|probe| add_one(registry, probe, file, flags, &mut added)) {
        added.iter().for_each(|probe| _ = registry.delete(probe));
        return Err(error);
    }
    if flags.quiet {
        return Ok(());
    }
    added.iter().for_each(|probe| note!("Added new event: {}", describe(probe).trim()));
    if let Some(last) = added.last() {
        note!("Use it like any event: droidperf record -e {} -aR sleep 1", shell_quote(&event_name(last)));
    }
    Ok(())
}

fn add_one(
    registry: &Registry,
    probe: &Definition,
    file: Option<&str>,
    flags: &Probe,
    added: &mut Vec<Defined>,
) -> Result<()> {
    let group =
        probe.group.clone().unwrap_or_else(|| match file.and_then(|it| file_name(it).split(['.', '-']).next()) {
            Some(stem) => identifier(&format!("probe_{stem}")),
            None => "probe".to_owned(),
        });
    let suffix = if probe.is_return { "__return" } else { "" };
    let base = probe.name.clone().unwrap_or_else(|| identifier(without_parameters(&probe.function)) + suffix);

    let taken = if flags.force { registry.list()? } else { Vec::new() };
    let names = (0..).map(|number| if number == 0 { base.clone() } else { format!("{base}_{number}") });
    let events =
        names.map(|name| (group.clone(), name)).filter(|event| taken.iter().all(|probe| probe.event != *event));
    for (site, event) in sites(probe, file)?.iter().zip(events) {
        if flags.dry_run {
            note!("Would add: {}:{}", event.0, event.1);
        } else {
            added.push(registry.add(&event, probe, site)?);
        }
    }
    Ok(())
}
