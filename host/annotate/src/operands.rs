//! The operands of an instruction, from its text.

use dp_symbols::Arch;

use crate::instruction::Instruction;

pub(crate) fn is_x86(arch: Arch) -> bool {
    matches!(arch, Arch::X86 | Arch::X86_64)
}

fn is_att(instruction: &Instruction) -> bool {
    instruction.operands.contains('%')
}

/// x86 only: whether the destination is in memory.
pub(crate) fn writes_memory(instruction: &Instruction) -> bool {
    if is_att(instruction) {
        instruction.operands.ends_with(')')
    } else {
        instruction.operands.split(',').next().is_some_and(|first| first.contains('['))
    }
}

/// One name for all the widths of a register. `None` for any other word.
fn register(arch: Arch, word: &str) -> Option<String> {
    let number = word.trim_start_matches(char::is_alphabetic).trim_end_matches(['d', 'w', 'b']);
    let is_numbered = word.starts_with(char::is_alphabetic) && number.parse::<u8>().is_ok();
    match (arch, word.chars().next()?) {
        (Arch::Arm64, 'w' | 'x') | (_, 'r') if is_numbered => Some(format!("r{number}")),
        _ if is_numbered => Some(format!("v{number}")),
        (Arch::X86 | Arch::X86_64, _)
            if matches!(word.len(), 2 | 3) && word.starts_with(char::is_alphabetic) && word != "ptr" =>
        {
            Some(word.trim_start_matches(['r', 'e']).trim_end_matches(['x', 'l', 'h']).to_owned())
        }
        _ => ["sp", "lr", "fp", "ip", "sb", "sl"].contains(&word).then(|| word.to_owned()),
    }
}

/// The registers that it names, the destination first.
pub(crate) fn registers(arch: Arch, instruction: &Instruction) -> Vec<String> {
    let words = instruction.operands.split(|character: char| !character.is_alphanumeric());
    let mut registers: Vec<_> = words.filter_map(|word| register(arch, word)).collect();
    if is_att(instruction) {
        registers.reverse();
    }
    registers
}
