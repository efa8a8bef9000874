//! Output for scripts. Fields are only ever added.

use dp_analysis::{Change, Comparison, Key, Quality, Row, Table};
use dp_annotate::{Annotation, Flow, Heat};
use dp_profile::{FunctionKind, Profile, Weight};
use serde_json::{Value, json};

use crate::text::Method;

fn weight(weight: Weight) -> Value {
    json!({"samples": weight.samples, "period": weight.period})
}

pub fn quality(quality: &Quality) -> Value {
    let cut_stacks = quality.cut_stacks.unwrap_or(0);
    json!({"lost": quality.lost, "unnamed": quality.unnamed, "cut_stacks": cut_stacks, "joined_stacks": quality.joined_stacks, "findings": quality.findings})
}

/// A time, as seconds on the recording's clock.
pub fn seconds(nanoseconds: u64) -> Value {
    json!(nanoseconds as f64 / 1e9)
}

fn key_value(value: dp_profile::Value) -> Value {
    match value {
        dp_profile::Value::Unknown => Value::Null,
        dp_profile::Value::Signed(number) => json!(number),
        dp_profile::Value::Unsigned(number) | dp_profile::Value::Hex(number) => json!(number),
        dp_profile::Value::Time(time) => seconds(time),
        dp_profile::Value::Text(text) => json!(*text),
    }
}

fn row(profile: &Profile, table: &Table, row: &Row, keys: &[Key]) -> Value {
    let function = profile.function(row.function);
    let mut value = json!({});
    for key in keys {
        value[key.name()] = key_value(key.value(profile, &row.group, row.function));
    }
    if keys.contains(&Key::Symbol) && function.kind == FunctionKind::Inlined {
        value["inlined"] = json!(true);
    }
    value["samples"] = json!(row.own.samples);
    value["period"] = json!(row.own.period);
    if table.has_children {
        value["children_samples"] = json!(row.children.samples);
        value["children_period"] = json!(row.children.period);
    }
    value
}

pub fn table(profile: &Profile, table: &Table, keys: &[Key], percent_limit: f64) -> Value {
    let rows = table.rows.iter().filter(|row| row.children.share_of(table.total) >= percent_limit);
    json!({
        "name": profile.name_of(table.metric),
        "samples": table.total.samples,
        "period": table.total.period,
        "rows": rows.map(|it| row(profile, table, it, keys)).collect::<Value>(),
    })
}

pub fn header(profile: &Profile) -> Value {
    let header = &profile.library.header;
    json!({
        "hostname": header.hostname,
        "os_release": header.os_release,
        "recorder": header.conventions().recorder,
        "arch": header.arch,
        "cmdline": header.cmdline,
        "meta": header.meta,
    })
}

/// The figures at the top level are those of the first event with samples here; `events` has all.
pub fn annotation(profile: &Profile, annotation: &Annotation) -> Value {
    let main = annotation.main_heat();
    let name = |heat: &Heat| profile.name_of(heat.metric);
    let instruction = |index: usize| {
        let it = &annotation.instructions[index];
        let line = &annotation.lines[index];
        let source = line.source.as_ref();
        let mut value = json!({
            "address": it.address.0,
            "size": it.bytes.len(),
            "text": it.text(),
            "target": it.target.map(|target| target.0),
            "target_name": line.target_name,
            "samples": main.raw[index].samples,
            "period": main.raw[index].period,
            "blamed": main.blamed_samples[index],
            "file": source.map(|source| source.file.name()),
            "path": source.map(|source| &source.file.path),
            "line": source.map(|source| source.number),
            "inlined": source.and_then(|source| source.inlined.as_deref()),
        });
        if it.flow == Flow::Data {
            value["data"] = json!(true);
        }
        if annotation.inlined_name.is_some() {
            value["in_inlined_symbol"] = json!(line.is_wanted);
        }
        if annotation.heat.len() > 1 {
            let figures = |heat: &Heat| {
                let Weight { samples, period } = heat.raw[index];
                json!({"samples": samples, "period": period, "blamed": heat.blamed_samples[index]})
            };
            value["events"] = annotation.heat.iter().map(figures).collect();
        }
        value
    };
    let metric = |heat: &Heat| json!({"name": name(heat), "samples": heat.total.samples, "period": heat.total.period});
    json!({
        "symbol": annotation.name,
        "dso": annotation.dso,
        "inlined_symbol": annotation.inlined_name,
        "shared_by": annotation.shared_by,
        "event": name(main),
        "samples": main.total.samples,
        "period": main.total.period,
        "events": annotation.heat.iter().map(metric).collect::<Value>(),
        "instructions": (0..annotation.instructions.len()).map(instruction).collect::<Value>(),
    })
}

pub fn comparison(metric: &str, comparison: &Comparison, method: Option<Method>) -> Value {
    let row = |change: &Change| {
        let mut row = json!({});
        for (key, value) in comparison.keys.iter().zip(&change.name) {
            row[key.name()] = key_value(value.clone());
        }
        row["before"] = weight(change.before);
        row["after"] = weight(change.after);
        // What is infinite becomes null.
        row["percent"] = json!(change.interval.percent);
        row["low"] = json!(change.interval.low);
        row["high"] = json!(change.interval.high);
        row["noise"] = json!(change.interval.noise.round());
        row["significant"] = json!(change.is_significant);
        if let Some(method) = method {
            row["computed"] = json!(method.compute(comparison.total.as_ref(), change));
        }
        row
    };
    json!({
        "name": metric,
        "rows": comparison.changes.iter().map(row).collect::<Value>(),
        "total": comparison.total.as_ref().map(row),
        "evened": comparison.is_evened,
        "common_percent": comparison.common_change,
    })
}
