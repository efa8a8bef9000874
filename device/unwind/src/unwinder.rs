use dp_symbols::{AddressSpace, Arch, BinaryId, ElfAddress, Location, RuntimeAddress};
use rustc_hash::FxHashMap;

use crate::cfi::Context;
use crate::stack::Stack;
use crate::tables::Rule;
use crate::{End, Registers, Tables, exidx, frame_pointer, signal};

pub const MAX_DEPTH: usize = 1024;
/// Bounds the recorder's memory; a full cache starts again.
const MAX_CACHED_RULES: usize = 1 << 16;

/// Where the unwinder gets a binary's tables.
pub trait Modules {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The instruction that was running, or that a signal interrupted.
    At(RuntimeAddress),
    /// The instruction after a call.
    Return(RuntimeAddress),
}

impl Frame {
    /// An address within the instruction that the frame is executing. A return address may already
    /// belong to another line or function, so this is the one place that moves it back.
    #[inline]
    pub fn instruction(self) -> RuntimeAddress {
        match self {
            Self::At(address) => address,
            Self::Return(address) => RuntimeAddress(address.0.wrapping_sub(1)),
        }
    }
}

pub struct StackCopy<'a> {
    pub registers: Registers,
    pub bytes: &'a [u8],
    pub space: &'a AddressSpace,
}

#[derive(Default)]
pub struct Unwinder {
    rules: FxHashMap<(Location, bool), Result<Rule, End>>,
    context: Box<Context>,
    /// The bits of a return address that hold its signature, where the recording says.
    pub pac_mask: Option<u64>,
}

impl Unwinder {
    /// Forgets what was learnt, for when binaries have arrived since.
    pub fn clear(&mut self) {
        self.rules.clear();
    }

    /// Fills `frames`, innermost first.
    pub fn unwind(&mut self, copy: &StackCopy<'_>, modules: &dyn Modules, frames: &mut Vec<Frame>) -> End {
        let (mut registers, arch) = (copy.registers, copy.registers.arch);
        let stack =
            Stack { start: registers.stack_pointer().unwrap_or(0), bytes: copy.bytes, word_size: arch.word_size() };
        let without_thumb_bit = |pc: u64| RuntimeAddress(if arch == Arch::Arm { pc & !1 } else { pc });
        if self.rules.len() > MAX_CACHED_RULES {
            self.clear();
        }
        let mut frame = Frame::At(without_thumb_bit(registers.pc));
        let mut location = copy.space.locate(frame.instruction());
        frames.clear();
        while frames.len() < MAX_DEPTH {
            frames.push(frame);
            let Some(here) = location else { return End::NoBinary };
            let is_return = matches!(frame, Frame::Return(_));
            let rule = self.rules.entry((here, is_return)).or_insert_with(|| {
                let tables = modules.tables(here.binary)?;
                let address = tables.layout.locate(here.position).ok_or(End::NoRule)?;
                Ok(tables.rule(arch, address, address.plus(is_return.into()), &mut self.context))
            });
            let (old_pc, old_sp) = (registers.pc, registers.stack_pointer());
            let is_valid = |pc: u64| follows_arm_call(pc, copy.space, modules);
            let (is_signal_frame, failure) = match step(rule, &mut registers, &stack, is_return, &is_valid) {
                Ok(outcome) => outcome,
                Err(end) => return end,
            };
            if registers.pc == 0 {
                return failure.unwrap_or(End::Root);
            }
            if arch == Arch::Arm64 {
                registers.pc = strip_signature(registers.pc, self.pac_mask, copy.space);
            }
            let pc = without_thumb_bit(registers.pc);
            if is_signal_frame && let Some(last @ Frame::Return(_)) = frames.last_mut() {
                // No call precedes a signal trampoline.
                *last = Frame::At(RuntimeAddress(last.instruction().0.wrapping_add(1)));
            }
            frame = if is_signal_frame { Frame::At(pc) } else { Frame::Return(pc) };
            location = copy.space.locate(frame.instruction());
            let sp = registers.stack_pointer();
            if location.is_none() || !is_signal_frame && (sp < old_sp || sp == old_sp && registers.pc == old_pc) {
                return failure.unwrap_or(End::BadFrame);
            }
        }
        End::TooDeep
    }
}

/// Moves `registers` to the caller. Returns whether this was a signal frame and, if the step was
/// only a guess, the reason to give should it prove wrong.
fn step(
    rule: &Result<Rule, End>,
    registers: &mut Registers,
    stack: &Stack<'_>,
    is_return: bool,
    follows_call: &dyn Fn(u64) -> bool,
) -> Result<(bool, Option<End>), End> {
    let reason = match rule {
        Ok(Rule::Cfi(row)) => return row.apply(registers, stack).map(|()| (row.is_signal_frame, None)),
        Ok(Rule::Exidx(program)) => {
            let callee = *registers;
            let outcome = program.apply(registers, stack);
            // In a prologue or an epilogue the program pops what is not on the stack. If that shows,
            // the link register still holds the caller.
            let is_wrong = outcome.is_ok() && !program.is_signal_frame() && !is_return && !follows_call(registers.pc);
            if is_wrong && callee.get(14).is_some_and(follows_call) {
                *registers = callee;
                return frame_pointer::step_from_entry(registers, stack).map(|()| (false, Some(End::BadFrame)));
            }
            return outcome.map(|()| (program.is_signal_frame(), None));
        }
        Ok(Rule::Signal(offset)) => return signal::step(*offset, registers, stack).map(|()| (true, None)),
        Ok(Rule::Stub) => return frame_pointer::step_from_entry(registers, stack).map(|()| (false, Some(End::NoRule))),
        Ok(Rule::Root) => return Err(End::Root),
        Ok(Rule::None) => End::NoRule,
        // The binary may well have tables and no frame pointer, so a guess would skip frames.
        Err(End::NoBinary) => return Err(End::NoBinary),
        Err(reason) => *reason,
    };
    frame_pointer::step(registers, stack).map(|()| (false, Some(reason))).map_err(|_| reason)
}

/// True also where the code is not at hand, or is a signal trampoline.
fn follows_arm_call(pc: u64, space: &AddressSpace, modules: &dyn Modules) -> bool {
    let Some(location) = space.locate(RuntimeAddress(pc & !1)) else { return false };
    let code = modules.tables(location.binary).ok().and_then(|tables| {
        tables.code(ElfAddress(tables.layout.locate(location.position)?.0.checked_sub(4)?))?.split_first_chunk()
    });
    code.is_none_or(|(before, after)| {
        exidx::ends_with_call(*before, pc & 1 != 0) || signal::saved_registers(Arch::Arm, after).is_some()
    })
}

/// With no mask on record, the address space's width is found by trying those that kernels use.
fn strip_signature(pc: u64, mask: Option<u64>, space: &AddressSpace) -> u64 {
    if let Some(mask) = mask {
        return pc & !mask;
    }
    let mut candidates = [52, 48, 47, 42, 39, 36].into_iter().map(|bits| pc & ((1 << bits) - 1));
    candidates.find(|&candidate| space.mapping_at(RuntimeAddress(candidate)).is_some()).unwrap_or(pc)
}
