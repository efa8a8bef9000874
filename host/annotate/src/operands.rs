//! The registers that an instruction reads and writes, from its text. capstone's own access data
//! is missing for PowerPC and for many arm64 opcodes.

use dp_symbols::Arch;

use crate::Instruction;
use crate::instruction::Kind;

fn is_att(instruction: &Instruction) -> bool {
    instruction.operands.contains('%')
}

/// x86 only: whether the destination is in memory.
pub(crate) fn writes_memory(instruction: &Instruction) -> bool {
    match is_att(instruction) {
        true => instruction.operands.ends_with(')'),
        false => instruction.operands.split(',').next().is_some_and(|first| first.contains('[')),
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

fn registers(arch: Arch, instruction: &Instruction) -> Vec<String> {
    let words = instruction.operands.split(|character: char| !character.is_alphanumeric());
    let mut registers: Vec<_> = words.filter_map(|word| register(arch, word)).collect();
    if is_att(instruction) {
        registers.reverse();
    }
    registers
}

/// Whether `later` reads the register that `earlier` writes.
pub(crate) fn depends_on(arch: Arch, later: &Instruction, earlier: &Instruction) -> bool {
    let is_x86 = matches!(arch, Arch::X86 | Arch::X86_64);
    let writes = |it: &Instruction| {
        let only_reads = ["cmp", "test", "tst"].iter().any(|name| it.mnemonic.starts_with(name));
        !(matches!(it.kind(arch), Kind::Store | Kind::Branch) || only_reads || is_x86 && writes_memory(it))
    };
    // x86's arithmetic reads its destination too.
    let only_writes_first =
        writes(later) && (!is_x86 || later.mnemonic.contains("mov") || later.mnemonic.starts_with("lea"));
    let read = registers(arch, later).into_iter().skip(only_writes_first.into()).collect::<Vec<_>>();
    writes(earlier) && registers(arch, earlier).first().is_some_and(|written| read.contains(written))
}
