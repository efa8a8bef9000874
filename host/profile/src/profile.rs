//! The model that every view shows: weights by event, thread and stack, and names for the frames.

use dp_perfdata::{Damage, Event};
use dp_symbols::BinaryId;
use dp_unwind::End;

use crate::binaries::{Library, Module};
use crate::functions::Functions;
use crate::tally::Tally;
use crate::{Detail, Frame, Function, FunctionId, StackId, Weight, naming};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadId(pub u32);

/// A thread under one of its names.
#[derive(Clone, Debug)]
pub struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub comm: String,
    /// The same number for every thread of one name.
    pub(crate) comm_number: u32,
}

/// All that tells samples apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub event: u16,
    pub thread: ThreadId,
    /// Only with [`Detail::cpus`], and where the recording has it.
    pub cpu: Option<u16>,
    pub stack: StackId,
    /// The hardware gave the very instruction that caused the event.
    pub is_exact: bool,
}

#[derive(Debug)]
pub struct Profile {
    pub library: Library,
    pub detail: Detail,

    pub threads: Vec<Thread>,
    /// By event: whether its samples carry stacks, and these were read.
    pub has_stacks: Vec<bool>,
    pub lost: u64,
    pub throttles: u64,
    pub damage: Option<Damage>,
    /// Records that could not be understood.
    pub malformed: u64,
    /// The times of the first and last sample, in nanoseconds.
    pub span: Option<(u64, u64)>,
    pub(crate) tally: Tally,
    frames: Vec<Frame>,
    functions: Functions,
}

impl Profile {
    pub(crate) fn new(library: Library, detail: Detail) -> Self {
        Self {
            has_stacks: vec![false; library.header.events.list.len()],
            library,
            detail,

            threads: Vec::new(),
            lost: 0,
            throttles: 0,
            damage: None,
            malformed: 0,
            span: None,
            tally: Tally::default(),
            frames: Vec::new(),
            functions: Functions::new(detail.demangles),
        }
    }

    /// Names the frames that are new since the last call.
    pub fn name_frames(&mut self) {
        let fresh = &self.tally.stacks.locations()[self.frames.len()..];
        if !fresh.is_empty() {
            let with_inlined = self.detail.inlined && self.detail.stacks;
            naming::name(fresh, &self.library, with_inlined, &mut self.functions, &mut self.frames);
        }
    }

    /// Names everything again, for when the header has grown or files have been pulled.
    pub fn rename_frames(&mut self) {
        self.library.reload();
        self.frames.clear();
        self.name_frames();
    }

    /// Keeps a share of every weight, and forgets those that are used up.
    pub fn decay(&mut self, kept: f64) {
        self.tally.decay(kept);
    }

    /// For a program that is about to end: freeing a large profile takes longer than printing it.
    pub fn abandon(self) {
        std::mem::forget(self);
    }

    pub fn events(&self) -> &[Event] {
        &self.library.header.events.list
    }

    #[inline]
    pub fn weights(&self) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.tally.weights()
    }

    pub fn weights_of(&self, event: usize) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.weights().filter(move |(origin, _)| usize::from(origin.event) == event)
    }

    pub fn total(&self, event: usize) -> Weight {
        self.weights_of(event).map(|(_, &weight)| weight).sum()
    }

    pub fn thread(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions.list[id.0 as usize]
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions.list
    }

    /// Also for a function that no sample hit.
    pub fn module(&self, binary: BinaryId) -> &Module {
        self.library.module(binary)
    }

    /// Innermost first.
    #[inline]
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = &Frame> {
        self.tally.stacks.frames(stack).filter_map(|frame| self.frames.get(frame))
    }

    /// The frame that was running.
    #[inline]
    pub fn leaf(&self, stack: StackId) -> &Frame {
        self.frames(stack).next().expect("a sample's stack has a frame, and it has been named")
    }

    pub fn end(&self, stack: StackId) -> End {
        let is_rooted = || self.frames(stack).any(|frame| self.function(frame.function).is_entry_point);
        match self.tally.stacks.end(stack) {
            End::Early if is_rooted() => End::Root,
            end => end,
        }
    }
}
