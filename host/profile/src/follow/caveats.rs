//! What a wall-clock profile cannot tell, in words.

use dp_perfdata::Header;
use dp_perfdata::attr::flag;
use dp_perfdata::features::meta;
use dp_schedule::{Roles, Stretch, Whereabouts};

use crate::model::percent;

/// A smaller share of the time, in percent, gets no line.
const MATTERS: f64 = 0.5;

/// How much of the time has gone without a stack or a state.
#[derive(Debug, Default)]
pub(crate) struct Caveats {
    total: u64,
    without_stack: u64,
    from_before: u64,
    lost: u64,
}

/// Switch records mark a preemption from Linux 4.17.
fn marks_preemption(release: &str) -> bool {
    let mut numbers = release.split(|it: char| !it.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
    match [numbers.next().flatten(), numbers.next().flatten()] {
        [Some(major), Some(minor)] => [major, minor] >= [4, 17],
        _ => true,
    }
}

fn limits_of_recording(roles: &Roles, header: &Header) -> Vec<String> {
    let mut within_sleeping = Vec::new();
    if !roles.tells_blocked() {
        within_sleeping.push("blocked time");
    }
    if !roles.has_states() && !marks_preemption(&header.os_release) {
        within_sleeping.push("preemptions (before Linux 4.17)");
    }
    if !roles.has_wakeups() {
        within_sleeping.push("the time from a wake-up to running");
    }
    let mut lines = Vec::new();
    if !within_sleeping.is_empty() {
        let mut line = format!("sleeping includes {}", within_sleeping.join(" and "));
        if !roles.has_wakeups() {
            let problem = header.meta.get(meta::WAKERS_PROBLEM);
            let remedy = problem.map_or("`droidperf record --wall` as root tells more", String::as_str);
            line += &format!(", and wakers are unknown; {remedy}");
        } else if !roles.tells_blocked() {
            line += "; `droidperf record --wall` tells more";
        }
        lines.push(line);
    }
    if !roles.has_switch_records {
        lines.push("this recording has no switch records, so each wait lasts until its thread's next sample".into());
    }
    lines
}

impl Caveats {
    #[inline]
    pub fn note(&mut self, stretch: &Stretch) {
        self.total = self.total.saturating_add(stretch.length);
        let sum = match stretch.whereabouts {
            Whereabouts::StackNotKept => &mut self.without_stack,
            Whereabouts::BeforeRecording => &mut self.from_before,
            Whereabouts::Lost => &mut self.lost,
            _ => return,
        };
        *sum = sum.saturating_add(stretch.length);
    }

    /// One line each: what is missing, why, and the remedy.
    pub fn lines(&self, roles: &Roles, header: &Header, has_losses: bool) -> Vec<String> {
        let samples_kernel = header.events.list.iter().any(|event| !event.attr.has(flag::EXCLUDE_KERNEL));
        let why_no_stack = if samples_kernel {
            "switches came too fast to keep every stack, though their times are exact; \
             record with a smaller copy, such as --call-graph dwarf,4096, or with --call-graph fp"
        } else {
            "sampling the kernel was refused; record as root, or set kernel.perf_event_paranoid to 1"
        };
        let shares = [
            (self.lost, "is in no known state", "switch records were lost; record fewer threads, or with a larger -m"),
            (self.without_stack, "has no stack", why_no_stack),
            (
                self.from_before,
                "is in waits that began before the recording, and has no stack",
                "`droidperf record --wall` as root reads those from /proc",
            ),
        ];
        let mut lines = Vec::new();
        for (time, what, why) in shares {
            let share = percent(time, self.total);
            if share >= MATTERS {
                lines.push(format!("{share:.0}% of the wall-clock time {what}: {why}"));
            }
        }
        if has_losses && roles.has_wakeups() {
            lines.push("where a wake-up was lost, a wait has no waker and its wait for a CPU counts as sleep".into());
        }
        lines.extend(limits_of_recording(roles, header));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_compared_by_number() {
        let releases = ["3.18.71-g1", "4.9.270", "4.14.180-perf+", "4.19.0", "10.1", ""];
        assert_eq!(releases.map(marks_preemption), [false, false, false, true, true, true]);
    }
}
