//! How long an instruction can hold up those behind it, and which instructions wait for which. All is judged
//! from the text: capstone's own access data is missing for PowerPC and for many arm64 opcodes.

use dp_symbols::Arch;

use crate::instruction::{Flow, Instruction};
use crate::operands::{is_x86, registers, writes_memory};

/// Instructions by what they make the processor wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Simple,
    Branch,
    Multiply,
    Store,
    Load,
    /// Divides and square roots.
    Divide,
    /// Atomics, barriers and system calls.
    Serial,
}

const SERIAL_PREFIXES: [&str; 30] = [
    "lock", "ldx", "ldax", "stx", "stlx", "ldrex", "strex", "ldaex", "stlex", "cas", "swp", "ldadd", "ldclr", "ldset",
    "ldeor", "dmb", "dsb", "isb", "svc", "sysc", "sysenter", "cpuid", "rdtsc", "pause", "sync", "lwsync", "lwarx",
    "ldarx", "stwcx", "stdcx",
];

fn touches_memory(instruction: &Instruction) -> bool {
    instruction.operands.contains(['(', '[']) && !instruction.is_one_of(&["lea", "nop", "prefetch", "prfm", "pld"])
}

fn is_serial(arch: Arch, instruction: &Instruction) -> bool {
    // On PowerPC, `stx` starts the vector stores.
    if arch == Arch::Ppc64le && instruction.is_one_of(&["stx"]) {
        return false;
    }
    instruction.is_one_of(&SERIAL_PREFIXES)
        || instruction.mnemonic.ends_with("fence")
        || instruction.is_one_of(&["xchg"]) && touches_memory(instruction)
}

fn is_store(arch: Arch, instruction: &Instruction) -> bool {
    if is_x86(arch) {
        instruction.mnemonic.contains("mov") && touches_memory(instruction) && writes_memory(instruction)
    } else {
        instruction.is_one_of(&["st", "vst", "push", "vpush"])
    }
}

impl Kind {
    pub fn of(arch: Arch, instruction: &Instruction) -> Self {
        let name = &instruction.mnemonic;
        if instruction.flow != Flow::Next {
            Self::Branch
        } else if is_serial(arch, instruction) {
            Self::Serial
        } else if name.contains("div") || name.contains("sqrt") {
            Self::Divide
        } else if is_store(arch, instruction) {
            Self::Store
        } else if touches_memory(instruction) || instruction.is_one_of(&["ld", "vld"]) {
            Self::Load
        } else if name.contains("mul") || name.contains("madd") {
            Self::Multiply
        } else {
            Self::Simple
        }
    }
}

/// Whether the first of its registers is a result.
fn writes_register(arch: Arch, instruction: &Instruction) -> bool {
    let has_no_result = matches!(Kind::of(arch, instruction), Kind::Store | Kind::Branch)
        || instruction.is_one_of(&["cmp", "test", "tst"])
        || is_x86(arch) && writes_memory(instruction);
    !has_no_result
}

/// Whether `later` reads the register that `earlier` writes.
pub(crate) fn depends_on(arch: Arch, later: &Instruction, earlier: &Instruction) -> bool {
    if !writes_register(arch, earlier) {
        return false;
    }
    // x86's arithmetic reads its destination too.
    let reads_destination = is_x86(arch) && !later.mnemonic.contains("mov") && !later.is_one_of(&["lea"]);
    let first_read = usize::from(writes_register(arch, later) && !reads_destination);
    let Some(written) = registers(arch, earlier).into_iter().next() else { return false };
    registers(arch, later).into_iter().skip(first_read).any(|read| read == written)
}
