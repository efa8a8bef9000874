//! Completes a stack that is deeper than its copy, from the same thread's earlier stacks.
//!
//! A call in progress is known by its return address and stack pointer together. Each stack tells which call
//! lies outside which. A cut stack whose outermost calls are on record is continued along those links, unless
//! one of them has ever been seen to lead two ways.

use dp_symbols::RuntimeAddress;
use rustc_hash::FxHashMap;

use crate::end::End;
use crate::frame::{Frame, FrameKind};
use crate::unwinder::MAX_DEPTH;

/// This many frames of the cut stack must be those of an earlier whole one.
const OVERLAP: usize = 3;

/// (stack pointer, address)
type Place = (u64, RuntimeAddress);

fn place(frame: &Frame) -> Place {
    (frame.stack_pointer, frame.address)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outside {
    /// It has only been seen at the end of a copy.
    Unseen,
    Nothing,
    Caller(Place),
    /// It has been reached by more than one route.
    Ambiguous,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    outside: Outside,
    kind: FrameKind,
    /// It was part of a whole stack.
    is_rooted: bool,
    /// If a join has relied on `outside`, how many frames it found there.
    lent_callers: Option<u16>,
}

/// A frame through which stacks were joined, before a second route to it showed. Its callers are in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub address: RuntimeAddress,
    /// How many frames lie outside it in those stacks.
    pub callers: u16,
}

/// What one thread's stacks have shown.
#[derive(Debug, Default)]
pub struct History {
    links: FxHashMap<Place, Link>,
    /// The last whole stack, innermost first. What the next one shares with it is on record already.
    last: Vec<Frame>,
}

impl History {
    /// The number of calls on record.
    pub fn size(&self) -> usize {
        self.links.len()
    }

    /// Learns from a stack, and completes it if it can. Returns how it ends now.
    pub fn join(&mut self, frames: &mut Vec<Frame>, end: End, doubts: &mut Vec<Doubt>) -> End {
        let own_frames = frames.len();
        let can_join = matches!(end, End::StackCopy | End::AbsentPage) && self.overlaps(frames);
        let end = if can_join && self.lend(frames) { End::Joined } else { end };
        self.learn(frames, own_frames, end.is_whole(), doubts);
        end
    }

    fn overlaps(&self, frames: &[Frame]) -> bool {
        // The first frame is the sampled instruction, which is no call.
        let Some(outermost) = frames.get(1..).and_then(|calls| calls.last_chunk::<OVERLAP>()) else { return false };
        outermost.windows(2).all(|pair| {
            let link = self.links.get(&place(&pair[0]));
            link.is_some_and(|link| link.is_rooted && link.outside == Outside::Caller(place(&pair[1])))
        })
    }

    /// Appends the callers of the last frame, if they are certain all the way to the entry point.
    fn lend(&mut self, frames: &mut Vec<Frame>) -> bool {
        let own_frames = frames.len();
        let mut outside = self.links.get(&place(&frames[own_frames - 1])).map(|link| link.outside);
        while let Some(Outside::Caller(caller)) = outside
            && let Some(link) = self.links.get(&caller)
            && frames.len() < MAX_DEPTH
        {
            frames.push(Frame { kind: link.kind, stack_pointer: caller.0, address: caller.1 });
            outside = Some(link.outside);
        }
        if outside != Some(Outside::Nothing) {
            frames.truncate(own_frames);
            return false;
        }
        for (callers, frame) in frames[own_frames - 1..].iter().rev().enumerate() {
            if let Some(link) = self.links.get_mut(&place(frame)) {
                link.lent_callers = Some(callers as u16);
            }
        }
        true
    }

    fn learn(&mut self, frames: &[Frame], own_frames: usize, is_whole: bool, doubts: &mut Vec<Doubt>) {
        let mut news = own_frames;
        if is_whole {
            let calls = |frames: &'_ [Frame]| frames.len().saturating_sub(1);
            let pairs = frames.iter().rev().zip(self.last.iter().rev().take(calls(&self.last)));
            news = news.min(frames.len() - pairs.take_while(|(new, old)| new == old).count());
            self.last.clear();
            self.last.extend_from_slice(frames);
        }
        for (index, frame) in frames.iter().enumerate().take(news).skip(1) {
            let seen = match frames.get(index + 1) {
                Some(caller) => Outside::Caller(place(caller)),
                None if is_whole => Outside::Nothing,
                None => Outside::Unseen,
            };
            let new_link = Link { outside: seen, kind: frame.kind, is_rooted: false, lent_callers: None };
            let link = self.links.entry(place(frame)).or_insert(new_link);
            link.is_rooted |= is_whole;
            if link.outside == Outside::Unseen {
                link.outside = seen;
            } else if seen != Outside::Unseen && seen != link.outside {
                link.outside = Outside::Ambiguous;
                if let Some(callers) = link.lent_callers.take() {
                    doubts.push(Doubt { address: frame.instruction(), callers });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAIN: u64 = 0x100;
    const DESCEND: u64 = 0x500;
    const COPIED: usize = 8;

    /// main calls `route`, which recurses `depth` deep. Every frame has the same size.
    fn stack(route: u64, depth: usize) -> Vec<Frame> {
        let addresses = [MAIN, route].into_iter().chain(std::iter::repeat_n(DESCEND, depth)).chain([0x900]);
        let frame = |(level, address): (usize, u64)| Frame {
            kind: FrameKind::Return,
            address: RuntimeAddress(address),
            stack_pointer: 0x9000 - 16 * level as u64,
        };
        let mut frames: Vec<_> = addresses.enumerate().map(frame).collect();
        frames.reverse();
        frames
    }

    /// Whether the sample comes out whole. If it does, it must be right.
    fn sample(history: &mut History, route: u64, depth: usize, doubts: &mut Vec<Doubt>) -> bool {
        let whole = stack(route, depth);
        let mut frames = whole[..whole.len().min(COPIED)].to_vec();
        let end = if frames.len() < whole.len() { End::StackCopy } else { End::Root };
        let is_whole = history.join(&mut frames, end, doubts).is_whole();
        assert_eq!(frames, whole[..if is_whole { whole.len() } else { COPIED }]);
        is_whole
    }

    #[test]
    fn stacks_are_completed_step_by_step_but_not_across_a_gap() {
        let mut history = History::default();
        let mut sample = |depth| sample(&mut history, 0x200, depth, &mut Vec::new());
        assert!((0..50).step_by(2).all(&mut sample));
        assert!(sample(20), "going back up");
        assert!(!sample(53), "two frames of overlap are too few");
        assert!(!sample(53), "a cut stack is no evidence for itself");
        assert!(sample(52));
    }

    #[test]
    fn a_place_that_two_routes_reach_is_not_passed() {
        let mut history = History::default();
        let mut doubts = Vec::new();
        assert!((0..50).all(|depth| sample(&mut history, 0x200, depth, &mut doubts)));
        assert!(sample(&mut history, 0x300, 3, &mut doubts));
        assert!(!sample(&mut history, 0x300, 30, &mut doubts));
        assert!(!sample(&mut history, 0x200, 30, &mut doubts));
        assert_eq!(doubts, [Doubt { address: RuntimeAddress(DESCEND - 1), callers: 2 }]);
    }
}
