//! One step, from a frame to its caller, by whichever rule applies. A new unwind method goes here and in
//! [`Rule`].

use dp_symbols::Arch;

use crate::bare::{Bare, frameless_caller};
use crate::code::Code;
use crate::end::End;
use crate::frame::{Frame, FrameKind};
use crate::last_stack::Evidence;
use crate::registers::Registers;
use crate::stack::Stack;
use crate::tables::Rule;
use crate::{exidx, signal};

/// What a step found out, besides the caller's registers.
pub(crate) struct Step {
    pub evidence: Evidence,
    /// The caller made no call: a signal interrupted it.
    pub is_signal_frame: bool,
    /// If the step was only a guess, the reason to give should it prove wrong.
    pub doubt: Option<End>,
}

impl Step {
    const CERTAIN: Self = Self { evidence: Evidence::Intricate, is_signal_frame: false, doubt: None };
    const GUESSED: Self = Self { doubt: Some(End::NoRule), ..Self::CERTAIN };
}

/// Moves `registers` from `frame` to its caller.
#[inline]
pub(crate) fn step(
    rule: &Rule,
    frame: &Frame,
    registers: &mut Registers,
    stack: &Stack<'_>,
    code: &Code<'_>,
) -> Result<Step, End> {
    match rule {
        Rule::Cfi(row) => {
            let evidence = row.apply(registers, stack)?;
            Ok(Step { evidence, is_signal_frame: row.is_signal_frame, doubt: None })
        }
        Rule::Exidx(program) => by_exidx(program, frame, registers, stack, code),
        Rule::Signal(offset) => {
            signal::step(*offset, registers, stack)?;
            Ok(Step { is_signal_frame: true, ..Step::CERTAIN })
        }
        Rule::Stub => {
            *registers = frameless_caller(registers, 0, stack).ok_or(End::NoRule)?;
            Ok(Step::GUESSED)
        }
        Rule::Bare => {
            let bare = Bare { frame: *frame, registers: *registers, stack, code: *code };
            *registers = bare.caller().ok_or_else(|| if bare.is_past_copy() { End::StackCopy } else { End::NoRule })?;
            Ok(Step::GUESSED)
        }
        Rule::Stop(end) => Err(*end),
    }
}

fn by_exidx(
    program: &exidx::Program,
    frame: &Frame,
    registers: &mut Registers,
    stack: &Stack<'_>,
    code: &Code<'_>,
) -> Result<Step, End> {
    let callee = *registers;
    program.apply(registers, stack)?;
    if program.is_signal_frame() {
        return Ok(Step { is_signal_frame: true, ..Step::CERTAIN });
    }
    // In a prologue or an epilogue the program pops what is not on the stack. If that shows,
    // the link register still holds the caller.
    if frame.kind == FrameKind::Running
        && !code.can_return_to(registers.pc)
        && let Some(caller) = frameless_caller(&callee, 0, stack)
        && code.can_return_to(caller.pc)
    {
        *registers = caller;
        return Ok(Step { doubt: Some(End::BadFrame), ..Step::CERTAIN });
    }
    Ok(Step::CERTAIN)
}

/// After a step out of code with no tables, the stack pointer on arm64 is only known not to be too high.
pub(crate) fn correct_stack_pointer(rule: &Rule, registers: &mut Registers) {
    const LARGEST_FRAME: u64 = 1 << 20;
    if registers.arch == Arch::Arm64
        && let Rule::Cfi(row) = rule
        && let Some(corrected) = row.stack_pointer_from_record(registers)
        && registers.stack_pointer().is_some_and(|estimate| corrected.wrapping_sub(estimate) < LARGEST_FRAME)
    {
        registers.set_stack_pointer(corrected);
    }
}
