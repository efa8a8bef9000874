//! From locations to frames with names.

use dp_symbols::{ElfAddress, Location, Symbol};
use rayon::prelude::*;

use crate::binaries::{Library, Module};
use crate::functions::Functions;
use crate::{FunctionId, FunctionKind};

#[derive(Clone, Debug)]
pub struct Frame {
    pub location: Location,
    /// `None` where the binary's layout is unknown.
    pub address: Option<ElfAddress>,
    pub function: FunctionId,
    /// The calls that were inlined into `function` here, innermost first.
    pub inlined: Box<[FunctionId]>,
}

/// Frames that follow one another in a binary and have the same names.
struct Run<'a> {
    length: usize,
    symbol: Option<Symbol<'a>>,
    inlined: Vec<String>,
}

fn look_up<'a>(module: &'a Module, group: &[(Location, usize)], with_inlined: bool) -> Vec<Run<'a>> {
    let mut runs = Vec::<Run<'a>>::new();
    for (location, _) in group {
        let address = module.address_of(location.position);
        let symbol = address.and_then(|address| module.symbol_at(address));
        let debug_info =
            address.filter(|_| with_inlined && symbol.is_some()).and_then(|it| Some((it, module.debug_info()?)));
        let mut source = debug_info.map(|(address, info)| info.frames_at(address)).unwrap_or_default();
        source.pop();
        let inlined: Vec<_> = source.into_iter().filter_map(|frame| frame.function).collect();
        match runs.last_mut() {
            Some(run) if run.symbol == symbol && run.inlined == inlined => run.length += 1,
            _ => runs.push(Run { length: 1, symbol, inlined }),
        }
    }
    runs
}

/// Appends a frame for each of `locations`. The binaries are read one to a core.
pub(crate) fn name(
    locations: &[Location],
    library: &Library,
    with_inlined: bool,
    functions: &mut Functions,
    frames: &mut Vec<Frame>,
) {
    let mut fresh: Vec<_> = locations.iter().copied().zip(frames.len()..).collect();
    fresh.par_sort_unstable();
    let groups: Vec<_> = fresh.chunk_by(|a, b| a.0.binary == b.0.binary).collect();
    let look_up = |group: &&[(Location, usize)]| look_up(library.module(group[0].0.binary), group, with_inlined);
    let runs: Vec<_> = match groups.len() {
        1 => groups.iter().map(look_up).collect(),
        _ => groups.par_iter().with_max_len(1).map(look_up).collect(),
    };
    let blank = |&location| Frame { location, address: None, function: FunctionId(0), inlined: Box::default() };
    frames.extend(locations.iter().map(blank));
    let nameless =
        |name: &str| Symbol { address: ElfAddress(0), size: 0, name: name.to_owned().into(), is_thumb: false };
    let mut rest = &fresh[..];
    for Run { length, symbol, inlined } in runs.into_iter().flatten() {
        let members;
        (members, rest) = rest.split_at(length);
        let (binary, module) = (members[0].0.binary, library.module(members[0].0.binary));
        let mut intern = |kind, symbol: &Symbol<'_>| functions.intern(kind, symbol, binary, module);
        let function = match &symbol {
            Some(symbol) => intern(FunctionKind::Symbol, symbol),
            None => intern(FunctionKind::Unnamed, &nameless("[unknown]")),
        };
        // A function inlined into itself is recursion like any other.
        let inlined = inlined.iter().map(|name| match &symbol {
            Some(outer) if outer.name == *name => function,
            _ => intern(FunctionKind::Inlined, &nameless(name)),
        });
        let inlined: Box<[_]> = inlined.collect();
        for &(location, frame) in members {
            let frame = &mut frames[frame];
            (frame.address, frame.function) = (module.address_of(location.position), function);
            if !inlined.is_empty() {
                frame.inlined.clone_from(&inlined);
            }
        }
    }
}
