//! Unwinds a sleeping thread of which /proc gives only the pc and the stack pointer.
//!
//! Most frames need no more. Where one needs the frame pointer or the link register, each value that the
//! stack suggests is tried. A value is believed only if it leads to the thread's entry point, by calls
//! that fit the functions they are said to have called. One that leads into Java with no unwind information is believed
//! too, since any further up would leave out the middle of the stack.

use dp_symbols::{Arch, RuntimeAddress};

use crate::code::{CallSite, Code, Modules};
use crate::end::End;
use crate::frame::{Frame, FrameKind};
use crate::registers::Registers;
use crate::stack::Stack;
use crate::unwinder::{StackCopy, Unwinder};

/// How far up the stack a frame's end is looked for.
const WORDS_SEARCHED: u64 = 1024;
/// How far a frame may reach beyond its saved return address.
const WORDS_ABOVE_LINK: u64 = 64;
const THUMB_FRAME_POINTER: u16 = 7;
/// Stands for a function that is known to be in the stack, but not by name. Nothing is mapped there.
const UNKNOWN_FUNCTION: RuntimeAddress = RuntimeAddress(1);

struct Search<'a> {
    unwinder: &'a mut Unwinder,
    copy: &'a StackCopy<'a>,
    code: Code<'a>,
    stack: Stack<'a>,
    /// How the latest attempt ended.
    end: End,
}

/// Fills `frames`, innermost first. If the stack cannot be completed, they are those that are certain.
pub fn unwind_sleeper(
    unwinder: &mut Unwinder,
    copy: &StackCopy<'_>,
    modules: &dyn Modules,
    frames: &mut Vec<Frame>,
) -> End {
    let end = unwinder.unwind(copy, modules, frames);
    if !matches!(end, End::BadFrame | End::NoRule) {
        return end;
    }
    let arch = copy.registers.arch;
    let start = copy.registers.stack_pointer().unwrap_or(0);
    let code = Code { arch, space: copy.space, modules, pac_mask: unwinder.pac_mask };
    let stack = Stack { start, bytes: copy.bytes, word_size: arch.word_size() };
    let mut search = Search { unwinder, copy, code, stack, end };
    let Some(whole) = search.for_frame_pointer(frames).or_else(|| search.for_link(frames)) else {
        return if end == End::BadFrame { End::Asleep } else { end };
    };
    *frames = whole;
    search.end
}

impl Search<'_> {
    fn slots_from(&self, start: u64, count: u64) -> impl Iterator<Item = u64> + use<> {
        let word = u64::from(self.stack.word_size);
        (0..count).map(move |index| start.wrapping_add(index * word))
    }

    /// The whole stack from `registers`, if the call into its frame number `doubted` fits.
    fn attempt(&mut self, registers: Registers, doubted: usize) -> Option<Vec<Frame>> {
        let skipped = registers.stack_pointer()?.checked_sub(self.stack.start)?;
        let bytes = self.copy.bytes.get(usize::try_from(skipped).ok()?..)?;
        let mut frames = Vec::new();
        self.end = self.unwinder.unwind(&StackCopy { registers, bytes, ..*self.copy }, self.code.modules, &mut frames);
        let fits = matches!(self.end, End::Root | End::UnknownJava)
            && self.may_have_called(frames.get(doubted + 1)?, frames.get(doubted)?);
        fits.then_some(frames)
    }

    fn may_have_called(&self, caller: &Frame, callee: &Frame) -> bool {
        let function = self.code.function_at(callee.instruction());
        // A frame's address has lost its Thumb bit.
        let thumb_bits = 0..=u64::from(self.code.arch == Arch::Arm);
        thumb_bits.into_iter().any(|bit| match self.code.call_before(caller.address.0 | bit) {
            CallSite::To(target) => function.is_none_or(|function| function.start == target),
            // An earlier call of the callee's own has left such an address behind.
            CallSite::Indirect => function.is_none_or(|function| !function.holds_call_before(caller.address.0)),
            CallSite::None | CallSite::Unseen => false,
        })
    }

    /// The last of the `certain` frames may count from the frame pointer, which lies within that frame.
    fn for_frame_pointer(&mut self, certain: &[Frame]) -> Option<Vec<Frame>> {
        let stuck = certain.iter().rposition(|frame| frame.kind != FrameKind::Bytecode)?;
        self.slots_from(certain[stuck].stack_pointer, WORDS_SEARCHED).find_map(|slot| {
            let mut registers = self.copy.registers;
            registers.set(registers.convention.frame_pointer, Some(slot));
            if registers.arch == Arch::Arm {
                registers.set(THUMB_FRAME_POINTER, Some(slot));
            }
            self.attempt(registers, stuck)
        })
    }

    /// A leaf keeps its return address in the link register. But its caller has saved its own on the stack.
    fn for_link(&mut self, certain: &[Frame]) -> Option<Vec<Frame>> {
        let ([leaf], Some(_)) = (certain, self.copy.registers.convention.link) else { return None };
        self.slots_from(self.stack.start, WORDS_SEARCHED).find_map(|slot| {
            let return_address = self.stack.word(slot).ok()?;
            let caller = match self.code.call_before(return_address) {
                CallSite::To(function) if self.may_call(function, leaf) => function,
                CallSite::Indirect => UNKNOWN_FUNCTION,
                _ => return None,
            };
            let mut frames = self.above_saved_link(slot, return_address)?;
            frames[0] = Frame { kind: FrameKind::Return, address: self.code.plain(return_address), ..frames[0] };
            frames.splice(0..0, [*leaf, Frame { address: caller, ..*leaf }]);
            Some(frames)
        })
    }

    fn above_saved_link(&mut self, slot: u64, return_address: u64) -> Option<Vec<Frame>> {
        let word = u64::from(self.stack.word_size);
        // The walk takes its first frame to be running, so that must start inside the call.
        let mut registers = Registers::new(self.code.arch, self.code.plain(return_address).0.checked_sub(2)?);
        if registers.arch == Arch::Arm64 {
            registers.set(registers.convention.frame_pointer, self.stack.word(slot.wrapping_sub(word)).ok());
        }
        self.slots_from(slot.wrapping_add(word), WORDS_ABOVE_LINK).find_map(|stack_pointer| {
            registers.set_stack_pointer(stack_pointer);
            self.attempt(registers, 0)
        })
    }

    /// Whether the function at `start` holds a call that may lead to `leaf`.
    fn may_call(&self, start: RuntimeAddress, leaf: &Frame) -> bool {
        let (Some(function), Some(leaf)) = (self.code.function_at(start), self.code.function_at(leaf.address)) else {
            return true;
        };
        // Odd addresses are those of Thumb.
        (1..=function.size + 1).any(|offset| match self.code.call_before(start.0.wrapping_add(offset)) {
            CallSite::To(target) => target == leaf.start,
            site => site == CallSite::Indirect,
        })
    }
}
