//! Walks a stack copy from the sampled instruction to the thread's entry point.

use dp_symbols::{AddressSpace, Arch, RuntimeAddress};

use crate::code::{CallSite, Code, Modules};
use crate::end::End;
use crate::frame::{Frame, FrameKind};
use crate::instructions::Prologue;
use crate::last_stack::{Evidence, LastStack};
use crate::registers::Registers;
use crate::return_probes::ProbedCalls;
use crate::rules::Rules;
use crate::stack::Stack;
use crate::step::{Step, correct_stack_pointer, step};
use crate::tables::Rule;

/// As many frames as fit in one record, beside the kernel's frames and a tracepoint's fields.
pub const MAX_DEPTH: usize = 6900;
/// Threads share this many remembered stacks, by the remainder of their ids.
const LAST_STACKS: usize = 61;
/// With the widest vector registers, a signal frame takes about 11 KiB.
const LARGEST_SIGNAL_FRAME: u64 = 16 << 10;

/// What a sample holds of its thread, and the memory map at that moment.
pub struct StackCopy<'a> {
    pub thread: i32,
    pub registers: Registers,
    pub bytes: &'a [u8],
    pub space: &'a AddressSpace,
}

/// The caller of a function that has made no frame, which a walk of frame pointers goes past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkippedCaller {
    ReturnsTo(RuntimeAddress),
    /// Its return address lies beyond the copy.
    Unknown,
}

/// Unwinds stacks, and keeps what makes the next one quicker.
#[derive(Default)]
pub struct Unwinder {
    /// The bits of a return address that hold its signature, where the recording says.
    pub pac_mask: Option<u64>,
    pub probed_calls: ProbedCalls,
    rules: Rules,
    last_stacks: Vec<LastStack>,
    evidence: Vec<Evidence>,
}

/// The state of one walk.
struct Walk<'a> {
    thread: i32,
    code: Code<'a>,
    stack: Stack<'a>,
    registers: Registers,
    probed_calls: &'a ProbedCalls,
    frames: &'a mut Vec<Frame>,
    /// One for each of `frames`.
    evidence: &'a mut Vec<Evidence>,
    /// A signal handler's stack has been left for another, which was not copied.
    has_left_copy: bool,
}

impl Unwinder {
    /// Forgets what was learnt, for when binaries have arrived since.
    pub fn clear(&mut self) {
        self.rules.clear();
        self.last_stacks.clear();
    }

    /// Fills `frames`, innermost first.
    pub fn unwind(&mut self, copy: &StackCopy<'_>, modules: &dyn Modules, frames: &mut Vec<Frame>) -> End {
        frames.clear();
        self.evidence.clear();
        self.last_stacks.resize_with(LAST_STACKS, LastStack::default);
        let last_stack = &mut self.last_stacks[copy.thread.unsigned_abs() as usize % LAST_STACKS];
        last_stack.begin(copy.space.version());
        let arch = copy.registers.arch;
        let start = copy.registers.stack_pointer().unwrap_or(0);
        let mut walk = Walk {
            thread: copy.thread,
            code: Code { arch, space: copy.space, modules, pac_mask: self.pac_mask },
            stack: Stack { start, bytes: copy.bytes, word_size: arch.word_size() },
            registers: copy.registers,
            probed_calls: &self.probed_calls,
            frames,
            evidence: &mut self.evidence,
            has_left_copy: false,
        };
        match walk.run(&mut self.rules, last_stack) {
            Ok(shared) => last_stack.complete(shared, walk.frames, walk.evidence),
            Err(End::Root) => last_stack.complete(0, walk.frames, walk.evidence),
            Err(End::StackCopy | End::BadFrame) if walk.has_left_copy => return End::SignalStack,
            Err(End::StackCopy) => return walk.stack.why_short(),
            Err(end) => return end,
        }
        if frames.len() > MAX_DEPTH {
            frames.truncate(MAX_DEPTH);
            return End::TooDeep;
        }
        End::Root
    }

    /// The call that a walk of frame pointers on arm64 misses, because the function at `pc` has made no frame
    /// record and its return address is still in the link register. The address lies within that call.
    pub fn caller_in_link_register(
        &mut self,
        pc: RuntimeAddress,
        link: u64,
        space: &AddressSpace,
        modules: &dyn Modules,
    ) -> Option<RuntimeAddress> {
        const LINK: u16 = 30;
        let code = Code { arch: Arch::Arm64, space, modules, pac_mask: self.pac_mask };
        let caller = code.plain(link);
        let is_in_link = match self.rules.at(space.locate(pc)?, FrameKind::Running, &code) {
            Rule::Cfi(row) => row.returns_through(LINK),
            Rule::Stub => true,
            Rule::Bare => code.function_at(pc).is_some_and(|function| {
                matches!(code.prologue(function.start, pc), Prologue::Frameless { .. })
                    && !function.holds_call_before(caller.0)
            }),
            _ => false,
        };
        (is_in_link && code.call_before(link) != CallSite::None).then(|| RuntimeAddress(caller.0 - 1))
    }

    /// The same for x86, where that return address is near the top of the stack. `None` if no call is missed.
    pub fn caller_on_stack(&mut self, copy: &StackCopy<'_>, modules: &dyn Modules) -> Option<SkippedCaller> {
        let StackCopy { registers, space, .. } = copy;
        let word_size = registers.arch.word_size();
        let code = Code { arch: registers.arch, space, modules, pac_mask: None };
        let stack = Stack { start: registers.stack_pointer()?, bytes: copy.bytes, word_size };
        let pc = RuntimeAddress(registers.pc);
        let rule = self.rules.at(space.locate(pc)?, FrameKind::Running, &code);
        let slot = match rule {
            Rule::Cfi(row) => row.callers_stack_pointer(registers, &stack)?.checked_sub(word_size.into())?,
            Rule::Stub => stack.start,
            Rule::Bare => match code.prologue(code.function_at(pc)?.start, pc) {
                Prologue::Frameless { used } => stack.start.checked_add(used)?,
                Prologue::Framed | Prologue::Unknown => return None,
            },
            _ => return None,
        };
        if slot >= registers.frame_pointer()? {
            return None;
        }
        let is_certain = matches!(rule, Rule::Cfi(_));
        let return_address = stack.word(slot).ok().filter(|&address| is_certain || code.can_return_to(address));
        Some(return_address.map_or(SkippedCaller::Unknown, |address| SkippedCaller::ReturnsTo(RuntimeAddress(address))))
    }
}

impl Walk<'_> {
    /// Goes on until the rest is known from the last stack, and returns how many frames that rest has.
    fn run(&mut self, rules: &mut Rules, last_stack: &mut LastStack) -> Result<usize, End> {
        let address = self.code.plain(self.registers.pc);
        let mut frame = Frame { kind: FrameKind::Running, address, stack_pointer: self.stack.start };
        let Some(mut location) = self.code.space.locate(address) else {
            self.push(frame, Evidence::Intricate);
            return Err(End::NoBinary);
        };
        let mut was_guessed = false;
        while self.frames.len() < MAX_DEPTH - 1 {
            let rule = rules.at(location, frame.kind, &self.code);
            if was_guessed {
                correct_stack_pointer(rule, &mut self.registers);
                frame.stack_pointer = self.registers.stack_pointer().unwrap_or(0);
            }
            let step = self.leave(frame, rule)?;
            was_guessed = step.doubt.is_some();
            let caller = self.caller_of(&frame, &step)?;
            if !was_guessed
                && let Some(shared) = last_stack.shared_from(&caller, self.registers.frame_pointer(), &self.stack)
            {
                return Ok(shared);
            }
            (frame, location) = match self.code.space.locate(caller.instruction()) {
                Some(location) if !self.may_be_trampoline(&caller) => (caller, location),
                _ => {
                    let caller = self.behind_trampoline(&frame, caller)?;
                    let location = self.code.space.locate(caller.instruction());
                    (caller, location.ok_or(step.doubt.unwrap_or(End::BadFrame))?)
                }
            };
        }
        Err(End::TooDeep)
    }

    fn push(&mut self, frame: Frame, evidence: Evidence) {
        self.frames.push(frame);
        self.evidence.push(evidence);
    }

    /// Adds `frame`, and any Java method that it interprets, and moves the registers to its caller.
    #[inline]
    fn leave(&mut self, mut frame: Frame, rule: &Rule) -> Result<Step, End> {
        let bytecode = match rule {
            Rule::Cfi(row) => row.bytecode(&self.registers, &self.stack).filter(|&address| address != 0),
            _ => None,
        };
        let outcome = step(rule, &frame, &mut self.registers, &self.stack, &self.code);
        let evidence = match &outcome {
            Ok(step) => {
                if step.is_signal_frame {
                    // No call precedes a signal trampoline.
                    frame.kind = FrameKind::Running;
                }
                step.evidence
            }
            Err(End::Root) if bytecode.is_none() => Evidence::Outermost,
            Err(_) => Evidence::Intricate,
        };
        self.push(frame, evidence);
        if let Some(address) = bytecode {
            self.push(Frame { kind: FrameKind::Bytecode, address: RuntimeAddress(address), ..frame }, evidence);
        }
        outcome
    }

    /// The frame that the registers now describe, unless they make no sense as a caller of `callee`.
    #[inline]
    fn caller_of(&mut self, callee: &Frame, step: &Step) -> Result<Frame, End> {
        if self.registers.pc == 0 && !step.is_signal_frame {
            let is_root = self.code.is_entry_code(callee.instruction());
            return Err(step.doubt.unwrap_or(if is_root { End::Root } else { End::NullReturn }));
        }
        let address = self.code.plain(self.registers.pc);
        let stack_pointer = self.registers.stack_pointer().ok_or(End::BadFrame)?;
        if step.is_signal_frame {
            let is_near =
                (callee.stack_pointer..self.stack.end().saturating_add(LARGEST_SIGNAL_FRAME)).contains(&stack_pointer);
            self.has_left_copy |= !is_near;
            return Ok(Frame { kind: FrameKind::Running, address, stack_pointer });
        }
        let is_stuck = stack_pointer == callee.stack_pointer && address == callee.address;
        if stack_pointer < callee.stack_pointer || is_stuck {
            return Err(step.doubt.unwrap_or(End::BadFrame));
        }
        Ok(Frame { kind: FrameKind::Return, address, stack_pointer })
    }

    /// The kernel's trampoline is the first instruction of its page.
    #[inline]
    fn may_be_trampoline(&self, caller: &Frame) -> bool {
        caller.address.0.is_multiple_of(4096)
    }

    /// The true caller, if a return probe has replaced its address. Else `caller` as it is.
    fn behind_trampoline(&mut self, callee: &Frame, caller: Frame) -> Result<Frame, End> {
        if caller.kind != FrameKind::Return || !self.code.is_probe_trampoline(caller.address) {
            return Ok(caller);
        }
        // The stack slot does not show which call this is, so the next stack must not rely on it.
        if let Some(evidence) = self.evidence.last_mut() {
            *evidence = Evidence::Intricate;
        }
        let address = self.probed_calls.return_address(self.thread, callee, caller.stack_pointer, &self.code);
        let address = address.ok_or(End::Probe)?;
        self.registers.pc = address.0;
        Ok(Frame { address, ..caller })
    }
}

#[cfg(test)]
mod tests;
