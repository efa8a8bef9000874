//! Completes a stack that is deeper than its copy, from readings of the thread's memory.
//!
//! No reading is of the sample's own instant, and two jobs can have the same frames at the same addresses. So the
//! callers are believed only if a reading from before the sample and one from after it both show them, with no
//! other callers in between, and if one of the two has the very bytes with which the copy ends.

use std::sync::Arc;

use dp_perfdata::features::{self, Sections, meta};
use dp_unwind::{Doubt, Frame};

/// A reading counts for samples up to this many nanoseconds away.
pub const REACH: u64 = 10_000_000;
const COMPARED_BYTES: usize = 512;
/// Past this many, nothing more is joined.
const MAX_DOUBTS: usize = 1000;

/// The outer part of a thread's stack at one moment.
#[derive(Debug)]
pub struct Reading {
    pub time: u64,
    pub start: u64,
    pub bytes: Vec<u8>,
}

/// A stack copy that ends too soon.
pub struct Sampled<'a> {
    pub time: u64,
    pub stack_pointer: u64,
    pub copy: &'a [u8],
}

/// What the readings say of a sample's callers.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole stack, innermost first.
    Confirmed(Vec<Frame>),
    Unconfirmed,
    /// Two routes take turns more quickly than the readings do, so those confirm nothing for either.
    Doubtful([Doubt; 2]),
}

/// Returns the whole stack if the copy is continued with these bytes.
type Unwind<'a> = &'a mut dyn FnMut(&[u8]) -> Option<Vec<Frame>>;

/// The stack that one reading gives.
struct Route {
    reading: usize,
    frames: Vec<Frame>,
    matches_copy: bool,
}

fn route(readings: &[Arc<Reading>], index: usize, sampled: &Sampled<'_>, unwind: Unwind<'_>) -> Option<Route> {
    let reading = readings.get(index)?;
    let copy_end = sampled.stack_pointer.checked_add(sampled.copy.len() as u64)?;
    let (inner, outer) = reading.bytes.split_at_checked(copy_end.checked_sub(reading.start)?.try_into().ok()?)?;
    let matches_copy = inner.ends_with(&sampled.copy[sampled.copy.len().saturating_sub(COMPARED_BYTES)..]);
    Some(Route { reading: index, frames: unwind(outer)?, matches_copy })
}

/// Whether two stacks are those of different jobs. A reading may also catch a recursion on its way down, where one
/// of its levels is at some other call.
fn are_rivals(a: &[Frame], b: &[Frame]) -> bool {
    let recurs = |frames: &[Frame], index: usize| index > 0 && frames[index].address == frames[index - 1].address;
    a.len() != b.len() || (0..a.len()).any(|index| a[index] != b[index] && !recurs(a, index) && !recurs(b, index))
}

/// For neighbouring readings that disagree: whether either is contradicted by its other neighbour too.
fn judge_rivals(readings: &[Arc<Reading>], routes: [&Route; 2], sampled: &Sampled<'_>, unwind: Unwind<'_>) -> Verdict {
    let [earlier, later] = if routes[0].reading < routes[1].reading { routes } else { [routes[1], routes[0]] };
    let mut comes_back = |index: usize, like: &Route| {
        let is_near = readings.get(index).is_some_and(|it| it.time.abs_diff(readings[like.reading].time) < REACH);
        is_near && route(readings, index, sampled, unwind).is_some_and(|it| !are_rivals(&it.frames, &like.frames))
    };
    if !comes_back(later.reading + 1, earlier) && !comes_back(earlier.reading.wrapping_sub(1), later) {
        return Verdict::Unconfirmed;
    }
    let shared = earlier.frames.iter().zip(&later.frames).take_while(|(a, b)| a == b).count();
    let Some(fork) = earlier.frames[..shared].last() else { return Verdict::Unconfirmed };
    let doubt = |route: &Route| Doubt { address: fork.instruction(), callers: (route.frames.len() - shared) as u16 };
    Verdict::Doubtful(routes.map(doubt))
}

/// `readings` are in time order.
pub fn confirm(readings: &[Arc<Reading>], sampled: &Sampled<'_>, unwind: Unwind<'_>) -> Verdict {
    let first_after = readings.partition_point(|reading| reading.time < sampled.time);
    let mut routes = Vec::<Route>::new();
    let outwards = (0..readings.len()).flat_map(|step| [first_after.wrapping_sub(step + 1), first_after + step]);
    for index in outwards.filter(|&index| readings.get(index).is_some_and(|it| it.time.abs_diff(sampled.time) < REACH))
    {
        let Some(new) = route(readings, index, sampled, unwind) else { continue };
        if let Some(rival) = routes.iter().rev().find(|other| are_rivals(&other.frames, &new.frames)) {
            return judge_rivals(readings, [rival, &new], sampled, unwind);
        }
        let confirms = |other: &Route| {
            (other.reading < first_after) != (index < first_after)
                && other.frames == new.frames
                && (other.matches_copy || new.matches_copy)
        };
        if routes.iter().any(confirms) {
            return Verdict::Confirmed(new.frames);
        }
        routes.push(new);
    }
    Verdict::Unconfirmed
}

/// The frames through which no stack may be joined, each with its thread.
#[derive(Debug, Default)]
pub struct Doubts(Vec<(i32, Doubt)>);

impl Doubts {
    pub fn add(&mut self, tid: i32, doubt: Doubt) {
        if self.0.len() < MAX_DOUBTS && !self.0.contains(&(tid, doubt)) {
            self.0.push((tid, doubt));
        }
    }

    pub fn allow(&self, tid: i32, frames: &[Frame]) -> bool {
        let is_in_stack = |doubt: &Doubt| {
            frames.iter().rev().nth(doubt.callers.into()).is_some_and(|frame| frame.instruction() == doubt.address)
        };
        self.0.len() < MAX_DOUBTS && !self.0.iter().any(|(thread, doubt)| *thread == tid && is_in_stack(doubt))
    }

    /// Tells readers which earlier joins to take back.
    pub fn describe(&self, sections: &mut Sections) {
        let mut text = String::new();
        for (thread, doubt) in &self.0 {
            text += &format!("{thread}:{}:{} ", doubt.callers, doubt.address.0);
        }
        if !text.is_empty() {
            let entry = features::encode_meta([(meta::DOUBTS, text.as_str())]);
            sections.entry(features::META_INFO).or_default().extend(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_symbols::RuntimeAddress;
    use dp_unwind::FrameKind;

    use super::*;

    /// Each byte stands for a frame at that address.
    fn frames(bytes: &[u8]) -> Vec<Frame> {
        let frame = |(depth, &byte): (usize, &u8)| Frame {
            kind: FrameKind::Running,
            address: RuntimeAddress(byte.into()),
            stack_pointer: depth as u64,
        };
        bytes.iter().enumerate().map(frame).collect()
    }

    /// The copy is `lw`. The readings are 2 ms apart, and one with a `?` cannot be unwound.
    fn verdict(before: &[&str], after: &[&str]) -> Verdict {
        let reading = |(index, text): (usize, &&str)| {
            Arc::new(Reading { time: 2_000_000 * (index as u64 + 1), start: 0, bytes: text.as_bytes().to_vec() })
        };
        let readings: Vec<_> = before.iter().chain(after).enumerate().map(reading).collect();
        let sampled = Sampled { time: 2_000_000 * before.len() as u64 + 1, stack_pointer: 0, copy: b"lw" };
        confirm(&readings, &sampled, &mut |outer| (!outer.contains(&b'?')).then(|| frames(&[b"lw", outer].concat())))
    }

    #[test]
    fn callers_need_a_reading_on_each_side_and_the_copys_own_bytes() {
        let whole = Verdict::Confirmed(frames(b"lwwAm"));
        assert_eq!(verdict(&["lwwAm"], &["..wAm"]), whole);
        assert_eq!(verdict(&["lwwAm", "lw?"], &["lwxAm", "lwwAm"]), whole);
        assert_eq!(verdict(&[], &["lwwAm", "lwwAm"]), Verdict::Unconfirmed);
        assert_eq!(verdict(&["..wAm"], &["..wAm"]), Verdict::Unconfirmed);
        assert_eq!(verdict(&["lwwAm", "?", "?", "?", "?", "?"], &["lwwAm"]), Verdict::Unconfirmed);
    }

    #[test]
    fn a_change_of_job_cuts_one_stack_and_quick_turns_cut_all() {
        assert_eq!(verdict(&["lwwAm", "lwwAm"], &["lwwBm", "lwwBm"]), Verdict::Unconfirmed);
        let doubt = Doubt { address: RuntimeAddress(b'w'.into()), callers: 2 };
        assert_eq!(verdict(&["lwwAm"], &["lwwBm", "lwwAm"]), Verdict::Doubtful([doubt; 2]));
        let mut doubts = Doubts::default();
        doubts.add(7, doubt);
        assert_eq!([7, 8].map(|tid| doubts.allow(tid, &frames(b"lwwwwAm"))), [false, true]);
    }
}
