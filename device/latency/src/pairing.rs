//! Pairs the entries of timed functions with their returns.
//!
//! A call is known by its thread and by the stack pointer at its entry, which is the same at its return. That
//! tells apart recursive calls and those of coroutines, and shows when `longjmp` or an exception has left one.

use dp_perfdata::{Cursor, Record, Sample};
use rustc_hash::FxHashMap;

use crate::probes::{Probe, Role, Timed};
use crate::unpaired::Unpaired;

/// Of one function on one thread. Entries past this are counted as unpaired.
const MAX_OPEN_CALLS: usize = 1 << 16;

/// A call whose entry and return were both seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// An index into the list that [`Pairing::new`] was given.
    pub function: usize,
    pub start: u64,
    pub duration: u64,
}

/// What a sample turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hit {
    /// Not of a probe that times a function.
    Other,
    /// A probe's hit that changed nothing, so that it need not be stored.
    Irrelevant,
    Noted,
    /// A return of the function with this index, from a call that began before the recording.
    EndedEarlier(usize),
    Ended(Call),
}

/// Where a call stands on its thread's stack. All 0 in the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Frame {
    stack_pointer: u64,
    return_address: u32,
}

impl Frame {
    fn of(sample: &Sample<'_>, probe: &Probe) -> Option<Self> {
        let Some(offset) = probe.fields_at else { return Some(Self::default()) };
        let mut fields = Cursor(sample.raw.get(offset..)?);
        let stack_pointer = fields.u64()?.wrapping_add_signed(probe.to_entry.into());
        // Bit 0 may or may not say Thumb.
        Some(Self { stack_pointer, return_address: fields.u32()?.wrapping_add(probe.to_return) & !1 })
    }
}

#[derive(Clone, Copy, Debug)]
struct OpenCall {
    frame: Frame,
    start: u64,
    /// How often records had been lost when it started.
    losses: u32,
    /// The next hit at an entry is still this call.
    awaits_entry: bool,
    /// It is the function's call of its own outlined part.
    is_part: bool,
}

/// The open calls of one function on one thread, highest on the stack first. A thread may have many stacks, so a
/// call says nothing about those below it.
#[derive(Debug, Default)]
struct OpenCalls(Vec<OpenCall>);

impl OpenCalls {
    /// Where the latest call at `frame` is, or else where it would go.
    fn find(&self, frame: Frame) -> Result<usize, usize> {
        let end = self.0.partition_point(|call| call.frame.stack_pointer >= frame.stack_pointer);
        end.checked_sub(1).filter(|&last| self.0[last].frame.stack_pointer == frame.stack_pointer).ok_or(end)
    }

    fn calls(&self) -> impl Iterator<Item = &OpenCall> {
        self.0.iter().filter(|call| !call.is_part)
    }
}

/// Follows the hits of every timed function, in time order.
#[derive(Debug, Default)]
pub struct Pairing {
    /// Each with the index of its function.
    probes: Vec<(usize, Probe)>,
    /// By thread, then by function.
    threads: FxHashMap<i64, Vec<OpenCalls>>,
    /// By function.
    unpaired: Vec<Unpaired>,
    losses: u32,
}

/// Every CPU has an idle task, and they all have the id 0.
fn thread_of(sample: &Sample<'_>) -> i64 {
    if sample.tid == 0 { -1 - i64::from(sample.cpu.unwrap_or(0)) } else { sample.tid.into() }
}

impl Pairing {
    pub fn new(functions: &[Timed]) -> Self {
        let mut probes = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            probes.extend(function.probes.iter().map(|&probe| (index, probe)));
        }
        Self { probes, unpaired: vec![Unpaired::default(); functions.len()], ..Self::default() }
    }

    /// Takes any record.
    pub fn follow(&mut self, record: &Record<'_>) -> Hit {
        match record {
            Record::Sample(event, sample) => return self.sample(*event, sample),
            // A new thread's id may be one whose end was not seen.
            Record::Exit(task) | Record::Fork(task) => self.end_thread(task.tid),
            Record::Comm(comm) if comm.is_exec => self.end_thread(comm.tid),
            Record::Lost(_) | Record::LostSamples(_) => self.lose_records(),
            _ => {}
        }
        Hit::Other
    }

    /// An open call's return and the next call's entry may both be among the lost, which would make one call of two.
    pub fn lose_records(&mut self) {
        self.losses = self.losses.wrapping_add(1);
    }

    pub fn end_thread(&mut self, tid: i32) {
        for (unpaired, open) in self.unpaired.iter_mut().zip(self.threads.remove(&tid.into()).unwrap_or_default()) {
            for call in open.calls() {
                *(if call.losses == self.losses {
                    &mut unpaired.open_at_thread_end
                } else {
                    &mut unpaired.across_loss
                }) += 1;
            }
        }
    }

    pub fn sample(&mut self, event: usize, sample: &Sample<'_>) -> Hit {
        let Some(&(function, probe)) = self.probes.iter().find(|(_, probe)| probe.event == event) else {
            return Hit::Other;
        };
        let Some(frame) = Frame::of(sample, &probe) else { return Hit::Irrelevant };
        let by_function = self.threads.entry(thread_of(sample)).or_default();
        by_function.resize_with(self.unpaired.len(), OpenCalls::default);
        let open = &mut by_function[function];
        let unpaired = &mut self.unpaired[function];
        let place = open.find(frame);
        let same_call = place.ok().filter(|&index| open.0[index].frame == frame);
        match (probe.role, place, same_call) {
            (Role::EntryAndReturn, ..) => return Hit::Ended(Call { function, start: sample.time, duration: 0 }),
            // Such code runs for other callers too, even at the same depth.
            (Role::CalleeReturn | Role::JumpToEntry, _, None) => return Hit::Irrelevant,
            (Role::JumpToEntry, _, Some(index)) => open.0[index].awaits_entry = true,
            (Role::Entry, _, Some(index)) if open.0[index].awaits_entry => open.0[index].awaits_entry = false,
            (Role::Entry | Role::CallOfPart, ..) => {
                let is_part = probe.role == Role::CallOfPart;
                let call = OpenCall { frame, start: sample.time, losses: self.losses, awaits_entry: is_part, is_part };
                match place {
                    Ok(index) if probe.fields_at.is_some() => match std::mem::replace(&mut open.0[index], call) {
                        OpenCall { is_part: true, .. } => {}
                        earlier if earlier.losses == self.losses => unpaired.replaced += 1,
                        _ => unpaired.across_loss += 1,
                    },
                    // Later returns could otherwise be taken for those of the wrong calls.
                    _ if open.0.len() >= MAX_OPEN_CALLS => unpaired.replaced += 1 + open.0.drain(..).len() as u64,
                    Ok(index) => open.0.insert(index + 1, call),
                    Err(index) => open.0.insert(index, call),
                }
            }
            (Role::Return | Role::CalleeReturn, Ok(index), _) => match open.0.remove(index) {
                OpenCall { is_part: true, .. } => {}
                OpenCall { start, losses, .. } if losses == self.losses => {
                    return Hit::Ended(Call { function, start, duration: sample.time.saturating_sub(start) });
                }
                _ => unpaired.across_loss += 1,
            },
            (_, Err(_), _) if self.losses != 0 => unpaired.across_loss += 1,
            (_, Err(_), _) => {
                unpaired.returns_without_entry += 1;
                // A coroutine may have begun the call on another thread.
                let mut elsewhere = self.threads.values().filter_map(|open| open.get(function));
                if probe.fields_at.is_none() || !elsewhere.any(|open| open.find(frame).is_ok()) {
                    return Hit::EndedEarlier(function);
                }
            }
        }
        Hit::Noted
    }

    /// The thread and the start of each of a function's calls that is known to be under way.
    pub fn open_calls(&self, function: usize) -> Vec<(i32, u64)> {
        let mut calls = Vec::new();
        for (&thread, open) in &self.threads {
            let known = open.get(function).into_iter().flat_map(OpenCalls::calls).filter(|it| it.losses == self.losses);
            calls.extend(known.map(|call| (thread.max(0) as i32, call.start)));
        }
        calls
    }

    /// When each call that is under way began.
    pub fn open_since(&self) -> impl Iterator<Item = u64> {
        self.threads.values().flatten().flat_map(OpenCalls::calls).map(|call| call.start)
    }

    /// The entries and returns of a function that have no other half, counting the calls that are still open.
    pub fn unpaired(&self, function: usize) -> Unpaired {
        let mut unpaired = self.unpaired[function];
        for call in self.threads.values().filter_map(|open| open.get(function)).flat_map(OpenCalls::calls) {
            *(if call.losses == self.losses { &mut unpaired.open_at_end } else { &mut unpaired.across_loss }) += 1;
        }
        unpaired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLES: [Role; 5] = [Role::Entry, Role::Return, Role::CalleeReturn, Role::JumpToEntry, Role::CallOfPart];

    /// Hits happen at the times 1, 2, 3 and so on.
    struct Trial {
        pairing: Pairing,
        time: u64,
        /// (start, end)
        calls: Vec<(u64, u64)>,
    }

    impl Trial {
        fn new(fields_at: Option<usize>) -> Self {
            let probe = |(event, role)| Probe { event, role, fields_at, to_entry: 0, to_return: 0 };
            let function = Timed { probes: ROLES.into_iter().enumerate().map(probe).collect(), ..Timed::default() };
            Self { pairing: Pairing::new(&[function]), time: 0, calls: Vec::new() }
        }

        fn on(&mut self, tid: i32, role: Role, stack_pointer: u64, caller: u32) -> &mut Self {
            self.time += 1;
            let raw = [&[0][..], &stack_pointer.to_le_bytes(), &caller.to_le_bytes()].concat();
            let sample = Sample { tid, time: self.time, raw: &raw, ..Sample::default() };
            let event = ROLES.iter().position(|&it| it == role).unwrap();
            if let Hit::Ended(call) = self.pairing.sample(event, &sample) {
                self.calls.push((call.start, call.start + call.duration));
            }
            self
        }

        fn enter(&mut self, stack_pointer: u64) -> &mut Self {
            self.on(7, Role::Entry, stack_pointer, 0x40)
        }

        fn leave(&mut self, stack_pointer: u64) -> &mut Self {
            self.on(7, Role::Return, stack_pointer, 0x40)
        }

        #[track_caller]
        fn gives(&self, calls: &[(u64, u64)], unpaired: u64) {
            let causes = self.pairing.unpaired(0).causes(&Timed::default());
            assert_eq!((&self.calls[..], causes.iter().map(|cause| cause.count).sum()), (calls, unpaired));
        }
    }

    fn user() -> Trial {
        Trial::new(Some(1))
    }

    #[test]
    fn recursion_and_threads_are_kept_apart() {
        user().enter(900).enter(800).leave(800).leave(900).gives(&[(2, 3), (1, 4)], 0);
        user().enter(900).on(8, Role::Entry, 900, 0x40).leave(900).gives(&[(1, 3)], 1);
        Trial::new(None).enter(0).enter(0).leave(0).leave(0).gives(&[(2, 3), (1, 4)], 0);
    }

    #[test]
    fn a_call_left_by_longjmp_or_an_exception_is_unpaired() {
        user().enter(900).enter(900).leave(900).gives(&[(2, 3)], 1);
        user().enter(900).enter(800).enter(700).leave(900).gives(&[(1, 4)], 2);
        user().enter(800).enter(900).leave(900).gives(&[(2, 3)], 1);
    }

    #[test]
    fn calls_open_at_either_end_or_at_a_threads_exit_are_unpaired() {
        user().leave(900).enter(900).leave(900).enter(900).gives(&[(2, 3)], 2);
        let mut trial = user();
        trial.enter(900).pairing.end_thread(7);
        trial.leave(900).gives(&[], 2);
    }

    #[test]
    fn a_tail_call_ends_with_its_callee_and_with_no_other_call_of_that() {
        let mut trial = user();
        trial.on(7, Role::CalleeReturn, 900, 0x40).enter(900).on(7, Role::CalleeReturn, 800, 0x50);
        trial.on(7, Role::CalleeReturn, 900, 0x40).gives(&[(2, 4)], 0);
        user().enter(900).on(7, Role::CalleeReturn, 900, 0x50).gives(&[], 1);
    }

    #[test]
    fn a_loop_to_the_first_instruction_is_one_call() {
        user().enter(900).on(7, Role::JumpToEntry, 900, 0x40).enter(900).leave(900).gives(&[(1, 4)], 0);
    }

    #[test]
    fn coroutines_of_one_thread_may_end_their_calls_in_any_order() {
        user().enter(100).enter(900).enter(500).leave(100).leave(900).leave(500).gives(&[(1, 4), (2, 5), (3, 6)], 0);
    }

    #[test]
    fn a_function_and_the_part_that_it_calls_are_one_call() {
        user().enter(900).on(7, Role::CallOfPart, 800, 0x40).enter(800).leave(800).leave(900).gives(&[(1, 5)], 0);
    }

    #[test]
    fn each_unpaired_call_has_its_cause() {
        let mut trial = user();
        trial.leave(700).enter(900).enter(900).on(8, Role::Entry, 900, 0x40).pairing.end_thread(8);
        let ones =
            Unpaired { returns_without_entry: 1, replaced: 1, open_at_thread_end: 1, open_at_end: 1, across_loss: 0 };
        assert_eq!(trial.pairing.unpaired(0), ones);
        trial.pairing.lose_records();
        assert_eq!(trial.leave(900).pairing.unpaired(0), Unpaired { open_at_end: 0, across_loss: 1, ..ones });
    }

    #[test]
    fn no_call_is_timed_across_lost_records() {
        let mut trial = user();
        trial.enter(900).pairing.lose_records();
        trial.leave(900).enter(900).leave(900).gives(&[(3, 4)], 1);
    }
}
