//! From locations to frames with names.

use dp_binaries::Library;
use dp_symbols::{BinaryId, ElfAddress, Location, PackedLocation, Symbol};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::functions::{FunctionId, FunctionKind, Functions};
use super::stacks::FrameId;

/// The frames that a few more samples bring are named sooner than another thread wakes.
const FEWEST_FOR_OTHER_THREADS: usize = 2048;

/// A place in the code that was sampled, or is in a stack.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub location: Location,
    pub function: FunctionId,
    /// The calls that were inlined into `function` here, innermost first.
    pub inlined: &'a [FunctionId],
    library: &'a Library,
}

impl Frame<'_> {
    /// `None` where the binary's layout is unknown.
    #[inline]
    pub fn address(&self) -> Option<ElfAddress> {
        self.library.module(self.location.binary).address_of(self.location.position)
    }
}

/// What one frame is called.
#[derive(Clone, Copy, Debug)]
struct Name {
    function: FunctionId,
    /// An index into [`Names::inlined`].
    inlined: u32,
}

/// What every frame is called. There are far more frames than functions, so each takes only eight bytes.
#[derive(Debug, Default)]
pub(crate) struct Names {
    /// By frame number.
    names: Vec<Name>,
    inlined: Vec<Box<[FunctionId]>>,
    /// The frames in functions that start a thread.
    entry_points: FxHashSet<u32>,
}

/// A frame that has no name yet.
#[derive(Clone, Copy, Debug)]
struct Fresh {
    location: PackedLocation,
    number: u32,
}

/// Frames that follow one another in a binary and have the same names.
struct Run<'a> {
    length: usize,
    symbol: Option<Symbol<'a>>,
    inlined: Vec<&'a str>,
}

/// `frames` are of one binary. They are left in the order of the runs.
fn look_up<'a>(library: &'a Library, frames: &mut [Fresh], with_inlined: bool) -> Vec<Run<'a>> {
    frames.sort_unstable_by_key(|frame| frame.location.place());
    let module = library.module(frames[0].location.binary());
    module.expect(frames.iter().map(|frame| frame.location.unpack().position));
    let mut runs = Vec::<Run<'a>>::new();
    // The addresses that have the last run's symbol.
    let mut known = ElfAddress(0)..ElfAddress(0);
    for frame in frames {
        let location = frame.location.unpack();
        let address = module.address_of(location.position);
        let inlined_in = |symbol: &Option<Symbol<'_>>| match address {
            Some(address) if with_inlined && symbol.is_some() => module.inlined_at(address),
            _ => Vec::new(),
        };
        if let Some(run) = runs.last_mut()
            && address.is_some_and(|address| known.contains(&address))
            && run.inlined == inlined_in(&run.symbol)
        {
            run.length += 1;
            continue;
        }
        known = ElfAddress(0)..ElfAddress(0);
        let mut symbol = library.markers.name(location).map(placeless);
        if symbol.is_none()
            && let Some(address) = address
        {
            let found = module.look_up(address);
            known = address..found.until;
            symbol = found.symbol;
        }
        let inlined = inlined_in(&symbol);
        match runs.last_mut() {
            Some(run) if run.symbol == symbol && run.inlined == inlined => run.length += 1,
            _ => runs.push(Run { length: 1, symbol, inlined }),
        }
    }
    runs
}

/// The runs of each binary. If that `is_much` work, the binaries are read one to a core.
fn look_up_all<'a>(library: &'a Library, frames: &mut [Fresh], with_inlined: bool, is_much: bool) -> Vec<Vec<Run<'a>>> {
    frames.sort_unstable_by_key(|frame| frame.location.binary());
    let by_binary = frames.chunk_by_mut(|a, b| a.location.binary() == b.location.binary());
    if !is_much {
        return by_binary.map(|frames| look_up(library, frames, with_inlined)).collect();
    }
    let by_binary: Vec<_> = by_binary.collect();
    let look_up_once = |frames: &mut [Fresh]| {
        let runs = look_up(library, frames, with_inlined);
        library.module(frames[0].location.binary()).files.give_back_pages();
        runs
    };
    by_binary.into_par_iter().with_max_len(1).map(look_up_once).collect()
}

fn placeless(name: &str) -> Symbol<'_> {
    Symbol { address: ElfAddress(0), size: 0, name: name.into(), is_thumb: false }
}

impl Names {
    /// Names those of `locations` that are new since the last call.
    pub fn catch_up(
        &mut self,
        locations: &[PackedLocation],
        library: &Library,
        with_inlined: bool,
        functions: &mut Functions,
    ) {
        if self.names.len() == locations.len() {
            return;
        }
        let numbers = self.names.len()..locations.len();
        let mut fresh: Vec<_> =
            numbers.map(|number| Fresh { location: locations[number], number: number as u32 }).collect();
        let is_much = self.names.is_empty() || fresh.len() >= FEWEST_FOR_OTHER_THREADS;
        let runs = look_up_all(library, &mut fresh, with_inlined, is_much);
        self.names.resize(locations.len(), Name { function: FunctionId(0), inlined: 0 });
        let mut rest = &fresh[..];
        for run in runs.into_iter().flatten() {
            let (members, after) = rest.split_at(run.length);
            rest = after;
            let name = self.intern(&run, members[0].location.binary(), library, functions);
            for member in members {
                self.names[member.number as usize] = name;
            }
            if functions.list[name.function.0 as usize].is_entry_point {
                self.entry_points.extend(members.iter().map(|member| member.number));
            }
        }
    }

    fn intern(&mut self, run: &Run<'_>, binary: BinaryId, library: &Library, functions: &mut Functions) -> Name {
        let module = library.module(binary);
        let function = match &run.symbol {
            Some(name) if library.markers.binary == Some(binary) => {
                functions.intern(FunctionKind::Marker, name, binary, module)
            }
            Some(symbol) => functions.intern(FunctionKind::Symbol, symbol, binary, module),
            None => functions.intern(FunctionKind::Unnamed, &placeless("[unknown]"), binary, module),
        };
        let mut inlined = Vec::new();
        for &name in &run.inlined {
            // A function inlined into itself is recursion like any other.
            inlined.push(match &run.symbol {
                Some(outer) if outer.name == name => function,
                _ => functions.intern(FunctionKind::Inlined, &placeless(name), binary, module),
            });
        }
        if self.inlined.last().is_none_or(|last| **last != *inlined) {
            self.inlined.push(inlined.into());
        }
        Name { function, inlined: self.inlined.len() as u32 - 1 }
    }

    #[inline]
    pub fn is_entry_point(&self, frame: FrameId) -> bool {
        self.entry_points.contains(&frame.0)
    }

    #[inline]
    pub fn frame<'a>(&'a self, id: FrameId, location: PackedLocation, library: &'a Library) -> Frame<'a> {
        let name = self.names[id.0 as usize];
        let inlined = &self.inlined[name.inlined as usize];
        Frame { location: location.unpack(), function: name.function, inlined, library }
    }
}
