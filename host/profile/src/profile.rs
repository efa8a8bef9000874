//! The model that every view shows: weights by event, thread and stack, and names for the frames.

use dp_perfdata::{Damage, Event};
use dp_symbols::{BinaryId, ElfAddress, Location, Symbol};
use dp_unwind::End;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::binaries::{Library, Module};
use crate::functions::Functions;
use crate::stacks::Stacks;
use crate::{Detail, Function, FunctionId, FunctionKind, StackId, Weight};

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

#[derive(Clone, Debug)]
pub struct Frame {
    pub location: Location,
    /// `None` where the binary's layout is unknown.
    pub address: Option<ElfAddress>,
    pub function: FunctionId,
    /// The calls that were inlined into `function` here, innermost first.
    pub inlined: Box<[FunctionId]>,
}

#[derive(Debug)]
pub struct Profile {
    pub library: Library,
    pub detail: Detail,
    pub weights: FxHashMap<Origin, Weight>,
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
    pub(crate) stacks: Stacks,
    frames: Vec<Frame>,
    functions: Functions,
}

/// What a module knows of one location.
struct Finding<'a> {
    frame: usize,
    address: Option<ElfAddress>,
    symbol: Option<Symbol<'a>>,
    inlined: Vec<String>,
}

fn look_up<'a>(module: &'a Module, frame: usize, location: Location, with_inlined: bool) -> Finding<'a> {
    let address = module.address_of(location.position);
    let symbol = address.and_then(|address| module.symbol_at(address));
    let debug_info =
        address.filter(|_| with_inlined && symbol.is_some()).and_then(|it| Some((it, module.debug_info()?)));
    let mut source = debug_info.map(|(address, info)| info.frames_at(address)).unwrap_or_default();
    source.pop();
    Finding { frame, address, symbol, inlined: source.into_iter().filter_map(|frame| frame.function).collect() }
}

impl Profile {
    pub(crate) fn new(library: Library, detail: Detail) -> Self {
        Self {
            has_stacks: vec![false; library.header.events.list.len()],
            library,
            detail,
            weights: FxHashMap::default(),
            threads: Vec::new(),
            lost: 0,
            throttles: 0,
            damage: None,
            malformed: 0,
            span: None,
            stacks: Stacks::default(),
            frames: Vec::new(),
            functions: Functions::new(detail.demangles),
        }
    }

    /// Names the frames that are new since the last call, one binary to a core.
    pub fn name_frames(&mut self) {
        let (first, locations) = (self.frames.len(), &self.stacks.locations);
        if first == locations.len() {
            return;
        }
        let mut fresh: Vec<usize> = (first..locations.len()).collect();
        fresh.sort_unstable_by_key(|&frame| locations[frame]);
        let groups: Vec<_> = fresh.chunk_by(|&a, &b| locations[a].binary == locations[b].binary).collect();
        let look_up_all = |group: &&[usize]| {
            let module = self.library.module(locations[group[0]].binary);
            let finding =
                |&frame: &usize| look_up(module, frame, locations[frame], self.detail.inlined && self.detail.stacks);
            group.iter().map(finding).collect::<Vec<_>>()
        };
        let findings: Vec<_> = match groups.len() {
            1 => groups.iter().map(look_up_all).collect(),
            _ => groups.par_iter().with_max_len(1).map(look_up_all).collect(),
        };
        let blank = |&location| Frame { location, address: None, function: FunctionId(0), inlined: Box::default() };
        self.frames.extend(locations[first..].iter().map(blank));
        let nameless =
            |name: &str| Symbol { address: ElfAddress(0), size: 0, name: name.to_owned().into(), is_thumb: false };
        for Finding { frame, address, symbol, inlined } in findings.into_iter().flatten() {
            let frame = &mut self.frames[frame];
            let (binary, module) = (frame.location.binary, self.library.module(frame.location.binary));
            let mut intern = |kind, symbol: &Symbol<'_>| self.functions.intern(kind, symbol, binary, module);
            let function = match &symbol {
                Some(symbol) => intern(FunctionKind::Symbol, symbol),
                None => intern(FunctionKind::Unnamed, &nameless("[unknown]")),
            };
            // A function inlined into itself is recursion like any other.
            let inlined = inlined.iter().map(|name| match &symbol {
                Some(outer) if outer.name == *name => function,
                _ => intern(FunctionKind::Inlined, &nameless(name)),
            });
            *frame = Frame { location: frame.location, address, function, inlined: inlined.collect() };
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
        self.weights.retain(|_, weight| {
            let scale = |value: u64| (value as f64 * kept) as u64;
            let samples = scale(weight.samples);
            *weight = Weight { period: scale(weight.period), samples };
            samples != 0
        });
    }

    pub fn events(&self) -> &[Event] {
        &self.library.header.events.list
    }

    pub fn weights_of(&self, event: usize) -> impl Iterator<Item = (&Origin, &Weight)> {
        self.weights.iter().filter(move |(origin, _)| usize::from(origin.event) == event)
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
        self.stacks.frames(stack).filter_map(|frame| self.frames.get(frame))
    }

    /// The frame that was running.
    #[inline]
    pub fn leaf(&self, stack: StackId) -> &Frame {
        self.frames(stack).next().expect("a sample's stack has a frame, and it has been named")
    }

    /// What stands in for the missing root of a stack that was cut.
    pub fn cut_marker(&self, stack: StackId) -> Option<&Function> {
        Functions::cut(self.end(stack)).map(|id| self.function(id))
    }

    pub fn end(&self, stack: StackId) -> End {
        let is_rooted = || self.frames(stack).any(|frame| self.function(frame.function).is_entry_point);
        match self.stacks.end(stack) {
            End::Early if is_rooted() => End::Root,
            end => end,
        }
    }
}
