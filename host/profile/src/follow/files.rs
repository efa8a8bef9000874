//! Ties uninterruptible waits to the files that they were for.
//!
//! The recorder names the file of a read or a write during the wait. That of a page fault is known only when the fault
//! has ended, so a thread's latest waits are held back until then.

use dp_schedule::{StackId, State, Stretch, Whereabouts};
use dp_symbols::PackedLocation;
use rustc_hash::FxHashMap;

use crate::model::{Profile, TextId};

/// One fault seldom waits more often than this.
const MOST_HELD: usize = 8;

/// The waits whose files are not settled yet.
#[derive(Debug, Default)]
pub(super) struct AwaitedFiles {
    /// By tid: the file of the wait that the thread is in, and when that was seen.
    seen: FxHashMap<i32, (TextId, u64)>,
    /// By tid: its latest waits, all at one instruction of the program.
    held: FxHashMap<i32, (PackedLocation, Vec<Stretch>)>,
    /// Each with the file that it waited for.
    settled: Vec<(Stretch, Option<TextId>)>,
}

fn user_instruction(stack: StackId, profile: &Profile) -> Option<PackedLocation> {
    let mut locations = profile.stacks.frames(stack).map(|frame| profile.stacks.location(frame));
    locations.find(|location| !profile.library.binary(location.binary()).in_kernel())
}

impl AwaitedFiles {
    pub fn see(&mut self, tid: i32, file: TextId, time: u64) {
        self.seen.insert(tid, (file, time));
    }

    fn release(&mut self, tid: i32, file: Option<TextId>) {
        let held = self.held.remove(&tid).map(|(_, stretches)| stretches).unwrap_or_default();
        self.settled.extend(held.into_iter().map(|stretch| (stretch, file)));
    }

    fn take(&mut self, stretch: Stretch, profile: &Profile) {
        let tid = stretch.start.tid;
        if stretch.state != Some(State::Blocked) {
            if stretch.state == Some(State::Sleeping) {
                self.release(tid, None);
            }
            return self.settled.push((stretch, None));
        }
        let seen = self.seen.remove(&tid).filter(|&(_, time)| time >= stretch.start.time).map(|(file, _)| file);
        let instruction = match stretch.whereabouts {
            Whereabouts::In(stack) if seen.is_none() => user_instruction(stack, profile),
            _ => None,
        };
        if self.held.get(&tid).is_some_and(|(at, held)| Some(*at) != instruction || held.len() == MOST_HELD) {
            self.release(tid, None);
        }
        match instruction {
            Some(at) => self.held.entry(tid).or_insert((at, Vec::new())).1.push(stretch),
            None => self.settled.push((stretch, seen)),
        }
    }

    /// `stack` is that of the fault's sample.
    pub fn end_fault(&mut self, tid: i32, stack: StackId, file: Option<TextId>, profile: &Profile) {
        let is_of_fault = self.held.get(&tid).map(|&(at, _)| at) == user_instruction(stack, profile);
        self.release(tid, file.filter(|_| is_of_fault));
    }

    /// Trades the stretches that have ended for those that are settled, and returns the file of each.
    pub fn settle(&mut self, stretches: &mut Vec<Stretch>, holds_none: bool, profile: &Profile) -> Vec<Option<TextId>> {
        stretches.drain(..).for_each(|stretch| self.take(stretch, profile));
        if holds_none {
            self.settled.extend(self.held.drain().flat_map(|(_, (_, held))| held).map(|stretch| (stretch, None)));
        }
        stretches.extend(self.settled.iter().map(|&(stretch, _)| stretch));
        self.settled.drain(..).map(|(_, file)| file).collect()
    }
}
