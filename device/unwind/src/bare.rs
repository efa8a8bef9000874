//! The step out of code that has no unwind tables.
//!
//! The frame pointer leads to a function's caller only if the function set it. Otherwise it leads to some
//! outer caller, and following it would drop frames unnoticed. So the function's first instructions are read
//! to see what it did, and a return address from anywhere else must have a call before it.

use dp_symbols::{Arch, RuntimeAddress};

use crate::code::{CallSite, Code, Extent};
use crate::frame::{Frame, FrameKind};
use crate::instructions::Prologue;
use crate::registers::Registers;
use crate::stack::Stack;
use crate::thumb;

/// How far up the stack a return address is looked for.
const WORDS_SEARCHED: u64 = 1024;
/// In a stripped file, a call to this far before the pc may be a call of the running function.
const LARGEST_FUNCTION: u64 = 16 << 10;

/// A frame whose function has no tables.
pub(crate) struct Bare<'a> {
    pub frame: Frame,
    pub registers: Registers,
    pub stack: &'a Stack<'a>,
    pub code: Code<'a>,
}

/// The caller of a function that has used `used` bytes of stack, and has left the other registers alone.
pub(crate) fn frameless_caller(callee: &Registers, used: u64, stack: &Stack<'_>) -> Option<Registers> {
    let before_prologue = callee.stack_pointer()?.checked_add(used)?;
    let mut caller = *callee;
    if callee.convention.link.is_some() {
        caller.leave_frame(callee.link()?, before_prologue);
    } else {
        caller.leave_frame(stack.word(before_prologue).ok()?, before_prologue.wrapping_add(stack.word_size.into()));
    }
    Some(caller)
}

impl Bare<'_> {
    /// `None` where the caller cannot be known.
    pub fn caller(&self) -> Option<Registers> {
        if let Some(caller) = self.through_thumb_prologue() {
            return Some(caller);
        }
        let Some(function) = self.code.function_at(self.frame.instruction()) else { return self.without_symbol() };
        match self.code.prologue(function.start, self.frame.address) {
            Prologue::Framed => self.outside_own_frame(function).or_else(|| self.through_frame_record()),
            Prologue::Frameless { used } => self.frameless(function, used),
            // The code is not at hand. On 32-bit ARM this finds nothing.
            Prologue::Unknown => self.through_frame_record(),
        }
    }

    /// Only at a call is the frame sure to be complete. The return address must be where the prologue
    /// says, after a call that can have led to this function.
    fn through_thumb_prologue(&self) -> Option<Registers> {
        const CODE_SEARCHED: u64 = 2048;
        const LATEST_PUSH: u64 = 64;
        if self.code.arch != Arch::Arm || self.frame.kind != FrameKind::Return || self.registers.pc & 1 == 0 {
            return None;
        }
        let frame = thumb::frame_before(self.code.leading_to(self.frame.address, CODE_SEARCHED)?)?;
        let mut caller = self.registers;
        let mut slot = self.frame.stack_pointer.checked_add(frame.locals)?;
        for register in (0..13).filter(|register| frame.pushed >> register & 1 != 0) {
            caller.set(register, self.stack.word(slot).ok());
            slot = slot.checked_add(4)?;
        }
        caller.leave_frame(self.stack.word(slot).ok()?, slot.checked_add(4)?);
        let push = self.frame.address.0.wrapping_sub(frame.distance);
        match self.code.call_before(caller.pc) {
            CallSite::To(start) if push.wrapping_sub(start.0) < LATEST_PUSH => Some(caller),
            CallSite::Indirect => Some(caller),
            _ => None,
        }
    }

    /// ARM and Thumb keep their frames differently, and neither says so; guessing there invents callers.
    fn through_frame_record(&self) -> Option<Registers> {
        let word = u64::from(self.stack.word_size);
        let record = self.registers.frame_pointer()?;
        if matches!(self.code.arch, Arch::Arm | Arch::Ppc64le)
            || record < self.frame.stack_pointer
            || !record.is_multiple_of(word)
        {
            return None;
        }
        let mut caller = Registers::new(self.code.arch, self.stack.word(record.wrapping_add(word)).ok()?);
        caller.set(caller.convention.frame_pointer, self.stack.word(record).ok());
        caller.set_stack_pointer(record.wrapping_add(2 * word));
        Some(caller)
    }

    /// Whether the frame record lies in the part of the stack that was not copied.
    pub fn is_past_copy(&self) -> bool {
        const LARGEST_FRAME: u64 = 1 << 20;
        let last_slot = self.registers.frame_pointer().map(|record| record.wrapping_add(self.stack.word_size.into()));
        self.code.arch != Arch::Arm && last_slot.is_some_and(|slot| slot.wrapping_sub(self.stack.end()) < LARGEST_FRAME)
    }

    /// The return address where a call leaves it, unless it is the frame record's anyway.
    fn fresh_caller(&self) -> Option<Registers> {
        if self.frame.kind != FrameKind::Running {
            return None;
        }
        let caller = frameless_caller(&self.registers, 0, self.stack)?;
        let in_record = self.through_frame_record().map(|record| self.code.plain(record.pc));
        (in_record != Some(self.code.plain(caller.pc))).then_some(caller)
    }

    /// A function with a frame also has instructions outside it: its epilogue, and early ways out.
    fn outside_own_frame(&self, function: Extent) -> Option<Registers> {
        let caller = self.fresh_caller()?;
        let is_proven = if self.registers.convention.link.is_some() {
            self.is_link_to_caller(caller.pc, function)
        } else {
            // The top of the stack may be left over from an earlier call, so the record must also be another's.
            let record_call = self.code.call_before(self.through_frame_record()?.pc);
            self.code.call_before(caller.pc) == CallSite::To(function.start)
                && matches!(record_call, CallSite::To(target) if target != function.start)
        };
        is_proven.then_some(caller)
    }

    /// After a call of its own, a function's link register no longer holds its return address.
    fn is_link_to_caller(&self, link: u64, function: Extent) -> bool {
        match self.code.call_before(link) {
            _ if function.holds_call_before(self.code.plain(link).0) => false,
            // ARM returns by `pop {pc}`, which leaves the link register pointing into the callee.
            CallSite::To(target) if self.code.arch == Arch::Arm => target == function.start,
            _ => self.code.can_return_to(link),
        }
    }

    fn frameless(&self, function: Extent, used: u64) -> Option<Registers> {
        let expected = frameless_caller(&self.registers, used, self.stack);
        if self.registers.convention.link.is_some() {
            return expected.filter(|caller| self.is_link_to_caller(caller.pc, function));
        }
        let is_own_call = |caller: &Registers| self.code.call_before(caller.pc) == CallSite::To(function.start);
        match expected {
            Some(caller) if is_own_call(&caller) || self.code.call_before(caller.pc) == CallSite::Indirect => expected,
            // The prologue was misread, or the function was reached by a jump.
            _ => self.stacked_callers().find(is_own_call).or(expected.filter(|it| self.code.can_return_to(it.pc))),
        }
    }

    /// On x86, the caller for each place near the top of the stack where the return address might be.
    fn stacked_callers(&self) -> impl Iterator<Item = Registers> {
        let word = u64::from(self.stack.word_size);
        // A frame record is this function's or a caller's, so the search ends there.
        let below_record =
            self.registers.frame_pointer().map(|record| record.wrapping_sub(self.frame.stack_pointer) / word);
        let count = match self.registers.convention.link {
            Some(_) => 1,
            None => below_record.unwrap_or(u64::MAX).min(WORDS_SEARCHED) + 1,
        };
        (0..count).map_while(move |index| frameless_caller(&self.registers, index * word, self.stack))
    }

    /// In a stripped file or a JIT's code.
    fn without_symbol(&self) -> Option<Registers> {
        if self.frame.kind != FrameKind::Running {
            return self.through_frame_record();
        }
        if let Some(caller) = self.fresh_caller()
            && self.code.call_before(caller.pc) == CallSite::Indirect
        {
            // Within one binary, this may as well be a call that the function itself has made.
            let is_foreign = self.code.binary_at(self.code.plain(caller.pc)) != self.code.binary_at(self.frame.address);
            return is_foreign.then_some(caller);
        }
        if let Some(start) = self.nearest_call_target()
            && let Prologue::Frameless { used } = self.code.prologue(start, self.frame.address)
        {
            return self.frameless(Extent { start, size: self.frame.address.0 - start.0 }, used);
        }
        self.through_frame_record()
    }

    /// Every direct call shows where some function starts. The last start before the pc is likely the right one.
    fn nearest_call_target(&self) -> Option<RuntimeAddress> {
        let mut nearest = None;
        for caller in self.stacked_callers().chain(self.through_frame_record()) {
            if let CallSite::To(target) = self.code.call_before(caller.pc)
                && self.frame.address.0.wrapping_sub(target.0) < LARGEST_FUNCTION
            {
                nearest = nearest.max(Some(target));
            }
        }
        nearest
    }
}
