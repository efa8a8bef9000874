//! Follows the code from a function's entry to every instruction by which a call of it can end. That includes the
//! returns of the functions that it jumps to in a tail call, and of its cold part.

use dp_perfdata::Cursor;
use dp_symbols::elf::Mode;
use dp_symbols::{Arch, Elf, ElfAddress};
use rustc_hash::FxHashSet;

use super::step::{Flow, Step};
use super::{arm, x86};

const MAX_INSTRUCTIONS: usize = 200_000;

/// A return instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Return {
    pub address: ElfAddress,
    /// How far the stack pointer there is below its value at the entry. If not 0, the last word of that is the
    /// return address.
    pub pops: u32,
    /// In the function itself. The others also end calls that are not being timed.
    pub is_own: bool,
}

/// A tail call through the PLT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub jump: ElfAddress,
    pub is_conditional: bool,
    pub name: String,
}

/// The ways out of one function, as far as they lie in its file.
#[derive(Clone, Debug, Default)]
pub struct Exits {
    pub returns: Vec<Return>,
    pub imports: Vec<Import>,
    /// Jumps back to the first instruction, which the probe there must not take for new calls.
    pub jumps_to_entry: Vec<ElfAddress>,
    /// Some way out cannot be followed, such as a tail call through a pointer.
    pub is_incomplete: bool,
}

/// A straight run of decoded instructions.
type Run = Vec<(ElfAddress, Step)>;

struct Walk<'a> {
    elf: &'a Elf,
    arch: Arch,
    entry: ElfAddress,
    /// ARM's mapping symbols, if the file has kept them.
    modes: Vec<(ElfAddress, Mode)>,
    /// The addresses of the instructions that have been looked at.
    seen: FxHashSet<u64>,
    /// Words that the code reads as data.
    literals: FxHashSet<u64>,
    targets: Vec<ElfAddress>,
    exits: Exits,
}

impl Exits {
    pub fn find(elf: &Elf, arch: Arch, entry: ElfAddress) -> Self {
        let mut walk = Walk {
            elf,
            arch,
            entry,
            modes: if matches!(arch, Arch::Arm | Arch::Arm64) { elf.modes() } else { Vec::new() },
            seen: FxHashSet::default(),
            literals: FxHashSet::default(),
            targets: Vec::new(),
            exits: Self::default(),
        };
        walk.visit(entry, true);
        while let Some(target) = walk.targets.pop() {
            if !walk.seen.contains(&target.0) {
                walk.visit(target, false);
            }
        }
        walk.exits
    }
}

impl Walk<'_> {
    fn decode(&self, address: ElfAddress, follows_addition: bool) -> Option<Step> {
        let code = self.elf.loaded_bytes(address)?;
        self.elf.layout.offset_of(address)?;
        match self.arch {
            Arch::X86 | Arch::X86_64 => x86::step(code, address, self.arch == Arch::X86_64, follows_addition),
            Arch::Arm64 => Some(arm::a64(Cursor(code).u32()?, address, follows_addition)),
            Arch::Arm => Some(arm::a32(Cursor(code).u32()?, address)),
            Arch::Ppc64le => None,
        }
    }

    fn is_data(&self, address: ElfAddress) -> bool {
        let mode = self.modes[..self.modes.partition_point(|&(from, _)| from <= address)].last();
        self.literals.contains(&address.0) || mode.is_some_and(|&(_, mode)| mode != Mode::Code)
    }

    /// Decodes up to `end` or, with no known end, for as long as the code runs straight on. `None` if the bytes
    /// may be something else than code.
    fn read_run(&mut self, start: ElfAddress, end: Option<ElfAddress>) -> Option<Run> {
        let mut run = Run::new();
        let mut address = start;
        while end.is_none_or(|end| address < end) && !self.seen.contains(&address.0) {
            if self.seen.len() + run.len() > MAX_INSTRUCTIONS {
                return None;
            }
            let step = match self.is_data(address) {
                true => Step::new(4, Flow::Stop),
                false => self.decode(address, run.last().is_some_and(|(_, before)| before.is_addition))?,
            };
            if let Some((literal, size)) = step.literal {
                self.literals.extend((0..size).step_by(4).map(|offset| literal.plus(offset).0));
            }
            run.push((address, step));
            address = address.plus(step.size as u64);
            // After a call that does not return comes the next function.
            if end.is_none() && (!step.falls_through() || self.elf.symbols().lookup(address).is_some()) {
                break;
            }
        }
        end.is_none_or(|end| address <= end).then_some(run)
    }

    /// Takes in the whole of the function at `address`, because cases and exception handlers are reached by no jump.
    fn visit(&mut self, address: ElfAddress, is_own: bool) {
        let run = match self.elf.symbols().lookup(address) {
            Some(function) if function.is_thumb => None,
            Some(function) => self.read_run(function.address, Some(function.address.plus(function.size))),
            None => self.read_run(address, None),
        };
        let Some(run) = run.filter(|run| is_consistent(run, address)) else {
            self.exits.is_incomplete = true;
            self.seen.insert(address.0);
            return;
        };
        for (address, step) in run {
            self.seen.insert(address.0);
            if !self.literals.contains(&address.0) {
                self.note(address, step, is_own);
            }
        }
    }

    fn note(&mut self, address: ElfAddress, step: Step, is_own: bool) {
        match step.flow {
            Flow::Next | Flow::Stop => {}
            Flow::Return { pops } => self.exits.returns.push(Return { address, pops, is_own }),
            Flow::Switch => self.exits.is_incomplete |= self.elf.symbols().lookup(address).is_none(),
            Flow::Unknown => self.exits.is_incomplete = true,
            Flow::Jump(target) if target == self.entry => self.exits.jumps_to_entry.push(address),
            Flow::Jump(target) => {
                let callee = self.elf.symbols().lookup(target);
                match callee.as_ref().and_then(|callee| callee.name.strip_suffix("@plt")) {
                    Some(name) => {
                        let is_conditional = step.is_conditional;
                        self.exits.imports.push(Import { jump: address, is_conditional, name: name.to_owned() });
                    }
                    None => self.targets.push(target),
                }
            }
        }
    }
}

/// Whether `wanted`, and every jump within the run, leads to the start of one of its instructions. If not, the run
/// holds data that put the decoding out of step.
fn is_consistent(run: &Run, wanted: ElfAddress) -> bool {
    let Some(&(last, _)) = run.last() else { return false };
    let is_start = |address: ElfAddress| {
        address < run[0].0 || address > last || run.binary_search_by_key(&address, |&(start, _)| start).is_ok()
    };
    is_start(wanted) && run.iter().all(|(_, step)| if let Flow::Jump(to) = step.flow { is_start(to) } else { true })
}
