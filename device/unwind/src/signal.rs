//! ARM signal frames. Their trampolines have no usable tables, so they are known by their code.

use dp_symbols::Arch;

use crate::end::End;
use crate::registers::Registers;
use crate::stack::Stack;

/// Where the interrupted registers lie above the stack pointer, if `code` starts with a sigreturn call.
pub(crate) fn saved_registers(arch: Arch, code: &[u8]) -> Option<u64> {
    const SIGINFO: u64 = 128;
    match (arch, code) {
        (Arch::Arm64, [0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4, ..]) => Some(SIGINFO + 176 + 8),
        (Arch::Arm, [call @ (0x77 | 0xad), 0x70, 0xa0, 0xe3, _, _, _, 0xef, ..])
        | (Arch::Arm, [call @ (0x77 | 0xad), 0x27, 0, 0xdf, ..])
        | (Arch::Arm, [0x4f, 0xf0, call @ (0x77 | 0xad), 0x07, 0, 0xdf, ..]) => {
            Some(if *call == 0xad { SIGINFO + 32 } else { 32 })
        }
        _ => None,
    }
}

pub(crate) fn step(offset: u64, registers: &mut Registers, stack: &Stack<'_>) -> Result<(), End> {
    let start = registers.stack_pointer().ok_or(End::BadFrame)?.wrapping_add(offset);
    let saved = |number: u16| stack.word(start.wrapping_add(u64::from(number) * u64::from(stack.word_size)));
    let pc = if registers.arch == Arch::Arm { 15 } else { 32 };
    registers.pc = saved(pc)?;
    (0..pc).for_each(|number| registers.set(number, saved(number).ok()));
    Ok(())
}
