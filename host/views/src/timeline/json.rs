//! A timeline for scripts.

use dp_analysis::{Spike, Strip, Timeline};
use dp_profile::{Profile, State};
use serde_json::{Value, json};

use crate::json::seconds;

fn strip(profile: &Profile, strip: &Strip) -> Value {
    let thread = profile.thread(strip.thread);
    let mut value = json!({"pid": thread.pid, "tid": thread.tid, "comm": thread.comm, "periods": strip.periods});
    if !strip.by_state.is_empty() {
        for state in State::ALL {
            value["states"][state.name()] = strip.by_state.iter().map(|periods| periods[state as usize]).collect();
        }
    }
    value
}

fn spike(profile: &Profile, spike: &Spike) -> Value {
    let function = profile.function(spike.function);
    let thread = profile.thread(spike.thread);
    json!({
        "start": seconds(spike.times.start),
        "end": seconds(spike.times.end),
        "symbol": function.symbol(),
        "dso": *function.dso,
        "tid": thread.tid,
        "comm": thread.comm,
        "state": spike.state.map(State::name),
        "excess": spike.excess,
    })
}

/// One event's entry.
pub fn json(profile: &Profile, timeline: &Timeline, spikes: &[Spike]) -> Value {
    json!({
        "name": profile.name_of(timeline.metric),
        "start": seconds(timeline.quanta.start),
        "quantum": seconds(timeline.quanta.quantum),
        "threads": timeline.strips.iter().map(|it| strip(profile, it)).collect::<Value>(),
        "spikes": spikes.iter().map(|it| spike(profile, it)).collect::<Value>(),
    })
}
