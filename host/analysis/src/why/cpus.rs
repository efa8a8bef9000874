//! Who had the CPU while a thread was ready to run, and how fast its CPU was when it ran.

use std::ops::Range;

use dp_profile::{Cpu, CpuSwitch, Moment, Profile, ThreadId};
use rustc_hash::FxHashMap;

/// A thread that had a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Occupant {
    pub thread: ThreadId,
    pub priority: i16,
    /// That of the thread which waited, if it is known.
    pub waiters_priority: Option<i16>,
}

/// A thread gets a CPU.
#[derive(Clone, Copy, Debug)]
struct Arrival {
    time: u64,
    cpu: u32,
    priority: i16,
}

/// The system's switches, by the thread that each brought in.
pub(super) struct Occupancy<'a> {
    profile: &'a Profile,
    arrivals: FxHashMap<i32, Vec<Arrival>>,
}

/// Who had `cpu` in each part of `times`. All its switches within `complete` were recorded.
fn turns<'a>(
    profile: &Profile,
    cpu: &'a Cpu,
    times: Range<u64>,
    complete: &Range<u64>,
) -> Vec<(Range<u64>, &'a CpuSwitch)> {
    let mut turns = Vec::new();
    let mut start = times.start;
    for index in cpu.switches.partition_point(|switch| switch.time <= times.start)..cpu.switches.len() {
        let leaving = &cpu.switches[index];
        let tid = leaving.thread.map_or(0, |thread| profile.thread(thread).tid);
        let came_just_before = index.checked_sub(1).is_some_and(|before| cpu.switches[before].next_tid == tid);
        let end = leaving.time.min(times.end);
        if leaving.time <= complete.end || came_just_before {
            turns.push((start..end, leaving));
        }
        start = end;
        if end == times.end {
            break;
        }
    }
    turns
}

impl<'a> Occupancy<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut arrivals = FxHashMap::<i32, Vec<Arrival>>::default();
        for (&cpu, history) in &profile.cpus {
            for &CpuSwitch { time, next_tid, next_priority, .. } in &history.switches {
                arrivals.entry(next_tid).or_default().push(Arrival { time, cpu, priority: next_priority });
            }
        }
        arrivals.values_mut().for_each(|arrivals| arrivals.sort_by_key(|arrival| arrival.time));
        Self { profile, arrivals }
    }

    /// Shows `visit` who had the CPU in `times` of a runnable stretch, and for how long. That is the CPU which the thread
    /// got in the end or, while that was idle, the one that it had last. Returns for how long both were seen to be idle.
    pub fn during(&self, stretch: &Moment<'_>, times: Range<u64>, mut visit: impl FnMut(Occupant, u64)) -> u64 {
        let (profile, waiter, whole) = (self.profile, stretch.origin.thread, stretch.times());
        let arrivals = self.arrivals.get(&profile.thread(waiter).tid).map_or(&[][..], Vec::as_slice);
        let arrival =
            arrivals[arrivals.partition_point(|it| it.time < whole.start)..].first().filter(|it| it.time <= whole.end);
        let cpu = |number: Option<u32>| profile.cpus.get(&number?);
        let last_cpu = cpu(stretch.origin.cpu.map(u32::from));
        let Some(first_cpu) =
            cpu(arrival.map(|it| it.cpu)).or(last_cpu).filter(|_| !profile.may_lack_trace(stretch.times()))
        else {
            return 0;
        };
        let mut charge = |times: Range<u64>, switch: &CpuSwitch| {
            let thread = switch.thread.filter(|&thread| thread != waiter)?;
            let waiters_priority = arrival.map(|arrival| arrival.priority);
            visit(Occupant { thread, priority: switch.priority, waiters_priority }, times.end - times.start);
            Some(())
        };
        let mut idle = 0;
        for (times, switch) in turns(profile, first_cpu, times, &whole) {
            if charge(times.clone(), switch).is_none() {
                let mut length = times.end - times.start;
                for (times, switch) in last_cpu.map(|cpu| turns(profile, cpu, times, &whole)).unwrap_or_default() {
                    if charge(times.clone(), switch).is_some() {
                        length -= times.end - times.start;
                    }
                }
                idle += length;
            }
        }
        idle
    }
}

/// A mean over time.
#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    sum: f64,
    time: f64,
}

impl Mean {
    fn add(&mut self, value: Option<u32>, time: u64) {
        if let Some(value) = value {
            self.sum += f64::from(value) * time as f64;
            self.time += time as f64;
        }
    }

    fn value(self) -> Option<f64> {
        (self.time > 0.0).then(|| self.sum / self.time)
    }
}

/// How fast the CPUs were on which some operations ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speed {
    capacity: Mean,
    kilohertz: Mean,
}

impl Speed {
    pub(super) fn add(&mut self, profile: &Profile, stretch: &Moment<'_>, times: &Range<u64>) {
        if let Some(cpu) = stretch.origin.cpu.and_then(|cpu| profile.cpus.get(&cpu.into())) {
            self.capacity.add(cpu.capacity, times.end - times.start);
            self.kilohertz.add(cpu.kilohertz_at(times.start.midpoint(times.end)), times.end - times.start);
        }
    }

    /// The fastest core has 1024.
    pub fn capacity(&self) -> Option<f64> {
        self.capacity.value()
    }

    pub fn kilohertz(&self) -> Option<f64> {
        self.kilohertz.value()
    }
}
