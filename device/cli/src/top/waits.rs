//! For `top --wall`: the wait that each thread is in. The host's follower does far more, and does not fit here.

use dp_perfdata::record::{Direction, Switch};
use dp_perfdata::scheduling::{BLOCKED_SWITCHES, WakeupFields};
use dp_perfdata::{Event, Sample};
use rustc_hash::FxHashMap;

use super::weights::Hit;

/// What the samples of an event tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    Running,
    Leaving,
    Blocking,
    Waking,
    Nothing,
}

/// A thread that is leaving the CPU, or has left it.
struct Wait {
    hit: Hit,
    /// Its time is counted up to here. `None` until its switch record has come.
    since: Option<u64>,
}

/// Turns samples and switches into hits whose periods are nanoseconds.
pub struct Waits {
    /// By event.
    meanings: Vec<Meaning>,
    wakeup_fields: Option<WakeupFields>,
    /// By tid.
    waits: FxHashMap<i32, Wait>,
}

fn meaning(event: &Event) -> Meaning {
    if event.attr.is_clock() {
        Meaning::Running
    } else if event.attr.counts_switches() {
        Meaning::Leaving
    } else if event.name == BLOCKED_SWITCHES {
        Meaning::Blocking
    } else if event.name == "sched:sched_waking" || event.name.starts_with("outside-") {
        Meaning::Waking
    } else {
        Meaning::Nothing
    }
}

impl Wait {
    fn count_until(&mut self, time: u64) -> Option<Hit> {
        let since = self.since?;
        self.since = Some(time.max(since));
        Some(Hit { period: time.saturating_sub(since), ..self.hit.clone() })
    }
}

impl Waits {
    pub fn new(events: &[Event], wakeup_fields: Option<WakeupFields>) -> Self {
        Self { meanings: events.iter().map(meaning).collect(), wakeup_fields, waits: FxHashMap::default() }
    }

    pub fn is_running(&self, event: usize) -> bool {
        self.meanings[event] == Meaning::Running
    }

    /// Returns the sleep that a wake-up ends. From here the thread waits for a CPU.
    fn wake(&mut self, sample: &Sample<'_>) -> Option<Hit> {
        let wait = self.waits.get_mut(&self.wakeup_fields.as_ref()?.read(sample.raw)?.woken_tid)?;
        let sleep = wait.count_until(sample.time);
        wait.hit.state = "runnable";
        sleep
    }

    /// Returns what is to be counted now. `hit` is that of `sample`.
    pub fn sample(&mut self, event: usize, sample: &Sample<'_>, hit: Hit) -> Option<Hit> {
        let meaning = self.meanings[event];
        match meaning {
            Meaning::Waking => return self.wake(sample),
            // An idle CPU is no thread.
            _ if hit.tid <= 0 => return None,
            Meaning::Running => return Some(Hit { state: "running", ..hit }),
            Meaning::Nothing => return None,
            Meaning::Leaving | Meaning::Blocking => {}
        }
        let wait =
            self.waits.entry(hit.tid).or_insert(Wait { hit: Hit { state: "sleeping", ..hit.clone() }, since: None });
        if meaning == Meaning::Blocking {
            wait.hit.state = "blocked";
        } else {
            wait.hit.stack = hit.stack;
        }
        None
    }

    /// Returns the wait that this ends.
    pub fn switch(&mut self, switch: &Switch) -> Option<Hit> {
        if switch.direction == Direction::In {
            return self.waits.remove(&switch.tid)?.count_until(switch.time);
        }
        let wait = self.waits.get_mut(&switch.tid)?;
        wait.since = Some(switch.time);
        if switch.direction == Direction::Preempted {
            wait.hit.state = "runnable";
        }
        None
    }

    /// The waits that go on, up to `time`.
    pub fn count_until(&mut self, time: u64) -> Vec<Hit> {
        // Where whole CPUs are watched, a thread that exits is seen to leave its CPU for good.
        self.waits.retain(|&tid, _| dp_events::procfs::start_time(tid).is_some());
        self.waits.values_mut().filter_map(|wait| wait.count_until(time)).collect()
    }

    /// After a loss, any wait may have ended unseen.
    pub fn forget(&mut self) {
        self.waits.clear();
    }
}
