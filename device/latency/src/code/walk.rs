//! Finds the instructions that control flow reaches from a function's entry: by running on, by jumps, through the
//! tables of `switch` statements, and by exceptions. Whatever else lies in the function may be data.

use std::ops::Range;

use dp_symbols::ElfAddress;
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::Code;
use super::step::{Flow, Step};
use super::switches::{Entries, Registers, Table};

const MAX_INSTRUCTIONS: usize = 200_000;
const MAX_CASES: u64 = 4096;
const LONGEST_INSTRUCTION: u64 = 15;

/// Why the code cannot be followed further, or probed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Pointer,
    Undecodable,
    Thumb,
    SignedReturn,
    TooLarge,
}

/// An obstacle, and the instruction at which it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Obstruction {
    pub obstacle: Obstacle,
    pub address: ElfAddress,
}

/// The instructions that a call of one function can run, without those of the functions that it calls.
#[derive(Debug, Default)]
pub(super) struct Reached {
    steps: FxHashMap<ElfAddress, Step>,
    /// In the order in which they were found.
    order: Vec<ElfAddress>,
    /// Those that are reached otherwise than from the instruction before.
    joins: FxHashSet<ElfAddress>,
    /// The first that was met.
    pub obstruction: Option<Obstruction>,
}

impl Reached {
    /// Jumps are followed also into other functions, unless `is_boundary` says so of their target.
    pub fn from(code: &Code, entry: ElfAddress, is_boundary: &dyn Fn(ElfAddress) -> bool) -> Self {
        let walk = |mentioned| Walk::new(code, is_boundary, mentioned).run(entry);
        // The instruction that shows some bytes to be data may be found only after they have been taken for code.
        let first = walk(FxHashSet::default());
        let mentioned: FxHashSet<_> = first.steps.values().filter_map(|step| step.mentions).collect();
        let is_in_doubt = |address| first.steps.contains_key(address) && !first.joins.contains(address);
        if mentioned.iter().any(is_in_doubt) { walk(mentioned) } else { first }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ElfAddress, &Step)> {
        self.order.iter().map(|address| (*address, &self.steps[address]))
    }

    pub fn is_join(&self, address: ElfAddress) -> bool {
        self.joins.contains(&address)
    }

    /// The instruction at `address`, if a breakpoint there would change no other. On x86, two can overlap.
    pub fn probeable(&self, address: ElfAddress) -> Option<&Step> {
        let covers = |distance: u64| {
            let earlier = self.steps.get(&ElfAddress(address.0.wrapping_sub(distance)));
            earlier.is_some_and(|step| u64::from(step.size) > distance)
        };
        self.steps.get(&address).filter(|_| !(1..LONGEST_INSTRUCTION).any(covers))
    }
}

struct Walk<'a> {
    code: &'a Code,
    is_boundary: &'a dyn Fn(ElfAddress) -> bool,
    /// Addresses that the code reads or computes.
    mentioned: FxHashSet<ElfAddress>,
    /// The starts of the functions whose landing pads have been looked up.
    entered: Vec<ElfAddress>,
    may_return: FxHashMap<ElfAddress, bool>,
    pending: Vec<(ElfAddress, Registers)>,
    reached: Reached,
}

impl<'a> Walk<'a> {
    fn new(code: &'a Code, is_boundary: &'a dyn Fn(ElfAddress) -> bool, mentioned: FxHashSet<ElfAddress>) -> Self {
        Self {
            code,
            is_boundary,
            mentioned,
            entered: Vec::new(),
            may_return: FxHashMap::default(),
            pending: Vec::new(),
            reached: Reached::default(),
        }
    }

    fn run(mut self, entry: ElfAddress) -> Reached {
        self.pending.push((entry, Registers::new(self.code.implied_base())));
        while let Some((start, registers)) = self.pending.pop() {
            if !self.reached.steps.contains_key(&start) {
                self.run_on(start, registers);
            }
        }
        self.reached
    }

    fn obstruct(&mut self, obstacle: Obstacle, address: ElfAddress) {
        self.reached.obstruction.get_or_insert(Obstruction { obstacle, address });
    }

    fn branch_to(&mut self, target: ElfAddress, registers: &Registers) {
        self.reached.joins.insert(target);
        if !self.reached.steps.contains_key(&target) && !(self.is_boundary)(target) {
            self.pending.push((target, registers.clone()));
        }
    }

    /// The extent of the function that holds `address`. Its exception handlers are followed last.
    fn enter(&mut self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let function = self.code.function_at(address)?;
        if !self.entered.contains(&function.start) {
            self.entered.push(function.start);
            for pad in self.code.landing_pads(address).into_iter().filter(|pad| function.contains(pad)) {
                if self.reached.joins.insert(pad) {
                    self.pending.insert(0, (pad, Registers::new(self.code.implied_base())));
                }
            }
        }
        Some(function)
    }

    /// Follows instructions for as long as each can lead to the next.
    fn run_on(&mut self, mut address: ElfAddress, mut registers: Registers) {
        if self.code.is_thumb(address) {
            return self.obstruct(Obstacle::Thumb, address);
        }
        let function = self.enter(address);
        // Whether the run is only presumed to get here, since a call that it has passed might never return.
        let mut is_presumed = false;
        while !self.reached.steps.contains_key(&address) {
            if self.reached.order.len() >= MAX_INSTRUCTIONS {
                return self.obstruct(Obstacle::TooLarge, address);
            }
            let is_outside = match &function {
                Some(function) => !function.contains(&address),
                None => self.code.function_at(address).is_some(),
            };
            if is_presumed && (is_outside || self.mentioned.contains(&address)) {
                return;
            } else if is_outside {
                return self.branch_to(address, &registers);
            }
            let Some(step) = self.code.decode(address) else {
                if !is_presumed || self.code.arch.is_x86() {
                    self.obstruct(Obstacle::Undecodable, address);
                }
                return;
            };
            self.reached.steps.insert(address, step);
            self.reached.order.push(address);
            registers.apply(&step);
            if !self.follow(address, &step, &registers, function.as_ref()) && !step.is_conditional {
                return;
            }
            is_presumed |= matches!(step.flow, Flow::Call(_));
            address = address.plus(step.size.into());
        }
    }

    /// Notes where an instruction can lead. Returns whether the next one is among those places.
    fn follow(
        &mut self,
        address: ElfAddress,
        step: &Step,
        registers: &Registers,
        function: Option<&Range<ElfAddress>>,
    ) -> bool {
        match step.flow {
            Flow::Next | Flow::Call(None) => return true,
            Flow::Return | Flow::SignedReturn | Flow::Stop => {}
            Flow::Jump(target) => self.branch_to(target, registers),
            // Code calls into itself to learn its own address, or that of the data which follows the call.
            Flow::Call(Some(target)) if function.is_some_and(|it| it.contains(&target) && it.start != target) => {
                self.branch_to(target, registers);
            }
            Flow::Call(Some(callee)) => {
                return *self.may_return.entry(callee).or_insert_with(|| self.code.may_return(callee));
            }
            Flow::Indirect => {
                let cases = registers.table().zip(function).and_then(|(table, function)| self.cases(&table, function));
                match cases {
                    Some(cases) => cases.into_iter().rev().for_each(|case| self.branch_to(case, registers)),
                    None => self.obstruct(Obstacle::Pointer, address),
                }
            }
        }
        false
    }

    /// Where a jump through `table` can lead. `None` unless that is shown to be a `switch` of `function`.
    fn cases(&self, table: &Table, function: &Range<ElfAddress>) -> Option<Vec<ElfAddress>> {
        let bytes = self.code.elf.loaded_bytes(table.start)?;
        let is_inline = function.contains(&table.start) && table.entries != Entries::Branches;
        let mut cases = Vec::new();
        let mut table_end = table.start;
        for index in 0..table.count.unwrap_or(MAX_CASES).min(MAX_CASES) {
            let Some(target) = table.target(index, bytes) else { break };
            // With no count, the table ends where its entries stop making sense, or where one of its cases begins.
            let is_past_end = !(function.start..=function.end).contains(&target)
                || is_inline && cases.contains(&table_end)
                || table.entries == Entries::Branches
                    && !self.code.decode(target).is_some_and(|step| matches!(step.flow, Flow::Jump(_)));
            if table.count.is_none() && is_past_end {
                break;
            }
            table_end = table_end.plus(table.width.into());
            // Compilers send the values that cannot occur to the end of the function.
            if target != function.end && !cases.contains(&target) {
                cases.push(target);
            }
        }
        // An array of pointers to functions can change while the program runs.
        if !cases.iter().any(|case| function.contains(case) && *case != function.start) {
            return None;
        }
        let data = if is_inline { table.start..table_end } else { function.end..function.end };
        let starts = self.instruction_starts(function, &data, &cases);
        cases.retain(|case| starts.contains(case));
        Some(cases).filter(|cases| !cases.is_empty())
    }

    /// The starts of instructions in `function`, which may hold `data`, and in the cold parts that `cases` lie in.
    /// A table can be read past its true end, and on x86 a breakpoint inside an instruction would corrupt it.
    fn instruction_starts(
        &self,
        function: &Range<ElfAddress>,
        data: &Range<ElfAddress>,
        cases: &[ElfAddress],
    ) -> FxHashSet<ElfAddress> {
        if !self.code.arch.is_x86() {
            return cases.iter().copied().filter(|case| !data.contains(case)).collect();
        }
        let mut parts = vec![function.start..data.start, data.end..function.end];
        for &case in cases {
            if !function.contains(&case) && !parts.iter().any(|part| part.contains(&case)) {
                parts.extend(self.code.function_at(case));
            }
        }
        parts.into_iter().flat_map(|part| self.code.sweep(part)).map(|(address, _)| address).collect()
    }
}
