//! From locations to frames with names.

use dp_symbols::{BinaryId, ElfAddress, Location, Symbol};
use rayon::prelude::*;

use crate::binaries::Library;
use crate::functions::{FunctionId, FunctionKind, Functions};
use crate::packed_location::PackedLocation;

/// The few frames that one more sample brings are named sooner than another thread wakes.
const FEWEST_FOR_OTHER_THREADS: usize = 256;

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
}

/// A frame that has no name yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// `frames` are of one binary, in order.
fn look_up<'a>(library: &'a Library, frames: &[Fresh], with_inlined: bool) -> Vec<Run<'a>> {
    if let Some(first) = frames.first() {
        let positions = frames.iter().map(|frame| frame.location.unpack().position);
        library.module(first.location.binary()).expect(positions);
    }
    let mut runs = Vec::<Run<'a>>::new();
    for frame in frames {
        let location = frame.location.unpack();
        let module = library.module(location.binary);
        let address = module.address_of(location.position);
        let marker = library.markers.name(location).map(placeless);
        let symbol = marker.or_else(|| module.symbol_at(address?));
        let inlined = match address {
            Some(address) if with_inlined && symbol.is_some() => module.inlined_at(address),
            _ => Vec::new(),
        };
        match runs.last_mut() {
            Some(run) if run.symbol == symbol && run.inlined == inlined => run.length += 1,
            _ => runs.push(Run { length: 1, symbol, inlined }),
        }
    }
    runs
}

fn by_binary(frames: &[Fresh]) -> impl Iterator<Item = &[Fresh]> {
    frames.chunk_by(|a, b| a.location.binary() == b.location.binary())
}

/// The binaries are read one to a core.
fn look_up_all<'a>(library: &'a Library, frames: &[Fresh], with_inlined: bool) -> Vec<Vec<Run<'a>>> {
    let by_binary: Vec<_> = by_binary(frames).collect();
    match by_binary[..] {
        [only] => vec![look_up(library, only, with_inlined)],
        _ => by_binary.par_iter().with_max_len(1).map(|frames| look_up(library, frames, with_inlined)).collect(),
    }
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
        fresh.par_sort_unstable();
        let runs = if !self.names.is_empty() && fresh.len() < FEWEST_FOR_OTHER_THREADS {
            by_binary(&fresh).map(|frames| look_up(library, frames, with_inlined)).collect()
        } else {
            look_up_all(library, &fresh, with_inlined)
        };
        self.names.resize(locations.len(), Name { function: FunctionId(0), inlined: 0 });
        let mut rest = &fresh[..];
        for run in runs.into_iter().flatten() {
            let (members, after) = rest.split_at(run.length);
            rest = after;
            let name = self.intern(&run, members[0].location.binary(), library, functions);
            for member in members {
                self.names[member.number as usize] = name;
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
    pub fn function(&self, number: usize) -> FunctionId {
        self.names[number].function
    }

    #[inline]
    pub fn frame<'a>(&'a self, number: usize, locations: &[PackedLocation], library: &'a Library) -> Frame<'a> {
        let name = self.names[number];
        let inlined = &self.inlined[name.inlined as usize];
        Frame { location: locations[number].unpack(), function: name.function, inlined, library }
    }
}
