//! From locations to frames with names.

use dp_symbols::{ElfAddress, Location, Symbol};
use rayon::prelude::*;

use crate::binaries::Library;
use crate::functions::{FunctionId, FunctionKind, Functions};

/// A place in the code that was sampled, or is in a stack.
#[derive(Clone, Debug)]
pub struct Frame {
    pub location: Location,
    /// `None` where the binary's layout is unknown.
    pub address: Option<ElfAddress>,
    pub function: FunctionId,
    /// The calls that were inlined into `function` here, innermost first.
    pub inlined: Box<[FunctionId]>,
}

/// A frame that has no name yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Fresh {
    location: Location,
    number: usize,
}

/// Frames that follow one another in a binary and have the same names.
struct Run<'a> {
    length: usize,
    symbol: Option<Symbol<'a>>,
    inlined: Vec<&'a str>,
}

/// `frames` are of one binary, in order.
fn look_up<'a>(library: &'a Library, frames: &[Fresh], with_inlined: bool) -> Vec<Run<'a>> {
    let mut runs = Vec::<Run<'a>>::new();
    for frame in frames {
        let module = library.module(frame.location.binary);
        let address = module.address_of(frame.location.position);
        let marker = library.markers.name(frame.location).map(placeless);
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

/// The binaries are read one to a core.
fn look_up_all<'a>(library: &'a Library, frames: &[Fresh], with_inlined: bool) -> Vec<Vec<Run<'a>>> {
    let by_binary: Vec<_> = frames.chunk_by(|a, b| a.location.binary == b.location.binary).collect();
    match by_binary[..] {
        [only] => vec![look_up(library, only, with_inlined)],
        _ => by_binary.par_iter().with_max_len(1).map(|frames| look_up(library, frames, with_inlined)).collect(),
    }
}

fn placeless(name: &str) -> Symbol<'_> {
    Symbol { address: ElfAddress(0), size: 0, name: name.into(), is_thumb: false }
}

/// Appends a frame for each of `locations`.
pub(crate) fn name(
    locations: &[Location],
    library: &Library,
    with_inlined: bool,
    functions: &mut Functions,
    frames: &mut Vec<Frame>,
) {
    let mut fresh = Vec::with_capacity(locations.len());
    frames.reserve(locations.len());
    for &location in locations {
        fresh.push(Fresh { location, number: frames.len() });
        frames.push(Frame { location, address: None, function: FunctionId(0), inlined: Box::default() });
    }
    fresh.par_sort_unstable();
    let mut rest = &fresh[..];
    for run in look_up_all(library, &fresh, with_inlined).into_iter().flatten() {
        let (members, after) = rest.split_at(run.length);
        rest = after;
        let binary = members[0].location.binary;
        let module = library.module(binary);
        let function = match &run.symbol {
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
        for member in members {
            let frame = &mut frames[member.number];
            frame.address = module.address_of(member.location.position);
            frame.function = function;
            frame.inlined = inlined[..].into();
        }
    }
}
