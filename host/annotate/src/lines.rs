//! What is known about each instruction beside its text: its source line, and where it leads.

use std::sync::Arc;

use dp_binaries::{Module, SourceFile, demangle};
use dp_profile::Profile;
use dp_symbols::{BinaryId, ElfAddress, without_parameters};
use rustc_hash::FxHashMap;

use crate::flow::index_at;
use crate::instruction::{Flow, Instruction};

/// The line of source that an instruction was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: Arc<SourceFile>,
    pub number: u32,
    /// The function that this line belongs to, if that was inlined here.
    pub inlined: Option<Arc<str>>,
}

/// What is known about one instruction, beside its text.
#[derive(Clone, Debug)]
pub struct Line {
    pub source: Option<SourceLine>,
    /// As in `fib+0x10`.
    pub target_name: Option<String>,
    /// For a jump within the function, the index of its target.
    pub jumps_to: Option<usize>,
    pub jumps_in: usize,
    /// False only where an inlined function was asked for, and this instruction is no part of it.
    pub is_wanted: bool,
}

pub(crate) fn shown_name(stored: &str, demangles: bool) -> String {
    if demangles { demangle(stored).into_owned() } else { stored.to_owned() }
}

/// Looks up the instructions of one function. Each name is demangled once.
pub(crate) struct Describer<'a> {
    profile: &'a Profile,
    binary: BinaryId,
    module: &'a Module,
    names: FxHashMap<String, Arc<str>>,
    files: FxHashMap<&'a SourceFile, Arc<SourceFile>>,
}

impl<'a> Describer<'a> {
    pub fn new(profile: &'a Profile, binary: BinaryId) -> Self {
        let module = profile.module(binary);
        Self { profile, binary, module, names: FxHashMap::default(), files: FxHashMap::default() }
    }

    fn shown(&mut self, stored: &str) -> Arc<str> {
        if !self.names.contains_key(stored) {
            self.names.insert(stored.to_owned(), shown_name(stored, self.profile.detail.demangles).into());
        }
        self.names[stored].clone()
    }

    fn source(&mut self, address: ElfAddress, inlined: Option<&str>) -> Option<SourceLine> {
        let place = self.profile.line_at(self.binary, address)?;
        let file = self.files.entry(place.file).or_insert_with(|| place.file.clone().into()).clone();
        Some(SourceLine { file, number: place.line, inlined: inlined.map(|name| self.shown(name)) })
    }

    fn target_name(&mut self, target: ElfAddress) -> Option<String> {
        let symbol = self.module.symbol_at(target)?;
        let shown = self.shown(&symbol.name);
        let name = without_parameters(&shown);
        Some(match target.0 - symbol.address.0 {
            0 => name.to_owned(),
            offset => format!("{name}+{offset:#x}"),
        })
    }

    /// `wanted` is the stored name of an inlined function, if only its instructions are of interest.
    pub fn describe(mut self, instructions: &[Instruction], wanted: Option<&str>) -> Vec<Line> {
        let mut lines = Vec::with_capacity(instructions.len());
        for instruction in instructions {
            let Instruction { address, flow, target, .. } = *instruction;
            let inlined = self.module.inlined_at(address);
            lines.push(Line {
                source: if flow == Flow::Data { None } else { self.source(address, inlined.first().copied()) },
                target_name: target.and_then(|target| self.target_name(target)),
                jumps_to: if flow == Flow::Jump { target.and_then(|it| index_at(instructions, it)) } else { None },
                jumps_in: 0,
                is_wanted: wanted.is_none_or(|name| inlined.contains(&name)),
            });
        }
        // A frame's address may lie inside an instruction that starts outside the inlined function.
        if !lines.iter().any(|line| line.is_wanted) {
            lines.iter_mut().for_each(|line| line.is_wanted = true);
        }
        for index in 0..lines.len() {
            if let Some(target) = lines[index].jumps_to {
                lines[target].jumps_in += 1;
            }
        }
        lines
    }
}
