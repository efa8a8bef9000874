//! The features that are known before the first sample.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use dp_args::Clock;
use dp_events::system::{boot_id, identity, online_cpus};
use dp_events::tracefs::Tracefs;
use dp_events::{Channel, Result, read_clock};
use dp_perfdata::features::{self, FORMAT_VERSION, Sections, encode_text, meta};
use dp_perfdata::{Event, Put};

use crate::plan::Plan;

static IS_LOCAL: AtomicBool = AtomicBool::new(false);

/// From now on, recordings say that they were made with `--local`, so that advice can repeat their command.
pub fn mark_as_local() {
    IS_LOCAL.store(true, Relaxed);
}

/// `words` is the command line, without the program's name.
pub fn early_features(plan: &Plan, words: &[String]) -> Result<Sections> {
    let events: Vec<_> =
        plan.specs.iter().map(|spec| plan.stored(&Event { name: spec.name.clone(), attr: spec.attr })).collect();
    let system = identity();
    let mut sections = Sections::from([
        (features::HOSTNAME, encode_text(&system.hostname)),
        (features::OS_RELEASE, encode_text(&system.release)),
        (features::VERSION, encode_text(concat!("droidperf ", env!("CARGO_PKG_VERSION")))),
        (features::ARCH, encode_text(&system.machine)),
        (features::CPU_COUNT, cpu_counts()),
        (features::CMDLINE, features::encode_cmdline(&[&["droidperf".to_owned()], words].concat())),
        (features::EVENT_DESC, features::encode_event_desc(&events)),
        (features::CLOCK_DATA, clock_data(plan.options.clock)),
        (features::META_INFO, meta_info(plan, &events)),
    ]);
    let mut tracepoints = plan.specs.iter().filter_map(|spec| spec.tracepoint.as_ref()).peekable();
    if tracepoints.peek().is_some() {
        sections.insert(features::TRACING_DATA, Tracefs::find()?.tracing_data(tracepoints)?);
    }
    Ok(sections)
}

fn cpu_counts() -> Vec<u8> {
    let online = online_cpus();
    let mut section = Vec::new();
    section.put_u32(online.last().map_or(1, |last| last + 1));
    section.put_u32(online.len() as u32);
    section
}

/// One moment on both the recording's clock and the wall's, from which perf prints the time of day.
fn clock_data(clock: Clock) -> Vec<u8> {
    const VERSION: u32 = 1;
    let mut section = Vec::new();
    section.put_u32(VERSION);
    section.put_u32(clock.id());
    section.put_u64(read_clock(Clock::Realtime));
    section.put_u64(read_clock(clock));
    section
}

fn meta_info(plan: &Plan, events: &[Event]) -> Vec<u8> {
    let describe =
        |event: &Event| format!("{},{},{}", event.name.replace(',', ";"), event.attr.kind, event.attr.config);
    let event_types: Vec<_> = events.iter().map(describe).collect();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let is_traced = |&index: &usize| plan.specs[index].channel == Channel::TraceBuffer;
    let traced: Vec<_> = (0..events.len()).filter(is_traced).map(|index| index.to_string()).collect();
    let facts = [
        (meta::TRACED_EVENTS, traced.join(" ")),
        (meta::FORMAT, FORMAT_VERSION.to_string()),
        (meta::UNWOUND, if plan.unwinds() { "true" } else { "" }.to_owned()),
        (meta::LOCAL, if IS_LOCAL.load(Relaxed) { "true" } else { "" }.to_owned()),
        (meta::EVENT_TYPES, event_types.join("\n")),
        (meta::CLOCK, plan.options.clock.name().to_owned()),
        (meta::BOOT_ID, boot_id()),
        (meta::TIMESTAMP, now.to_string()),
    ];
    features::encode_meta(facts.iter().chain(&plan.facts).map(|(key, value)| (*key, value.as_str())))
}
