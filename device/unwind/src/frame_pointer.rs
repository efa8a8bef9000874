//! The step for code that has no tables: follow the frame record.

use dp_symbols::Arch;

use crate::registers::convention;
use crate::stack::Stack;
use crate::{End, Registers};

/// ARM and Thumb keep their frames differently, and neither says so; guessing there invents callers.
pub(crate) fn step(registers: &mut Registers, stack: &Stack<'_>) -> Result<(), End> {
    let (convention, word) = (convention(registers.arch), u64::from(stack.word_size));
    let (frame, sp) = registers.get(convention.frame_pointer).zip(registers.stack_pointer()).ok_or(End::NoRule)?;
    if matches!(registers.arch, Arch::Arm | Arch::Ppc64le) || frame < sp || frame % word != 0 {
        return Err(End::NoRule);
    }
    let mut caller = Registers::new(registers.arch, stack.word(frame.wrapping_add(word))?);
    caller.set(convention.frame_pointer, Some(stack.word(frame)?));
    caller.set(convention.stack_pointer, Some(frame.wrapping_add(2 * word)));
    *registers = caller;
    Ok(())
}

/// The step for a function that has not touched the stack, such as a PLT stub.
pub(crate) fn step_from_entry(registers: &mut Registers, stack: &Stack<'_>) -> Result<(), End> {
    let convention = convention(registers.arch);
    if let Some(link) = convention.link {
        registers.pc = registers.get(link).ok_or(End::NoRule)?;
        registers.set(link, None);
    } else {
        let sp = registers.stack_pointer().ok_or(End::NoRule)?;
        registers.pc = stack.word(sp)?;
        registers.set(convention.stack_pointer, Some(sp.wrapping_add(stack.word_size.into())));
    }
    Ok(())
}
