//! An instruction, and what its mnemonic says about control flow and cost.

use dp_symbols::{Arch, ElfAddress};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump,
    Call,
    Return,
    /// Not an instruction: a literal, a jump table, or a word that does not decode.
    Data,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: ElfAddress,
    pub bytes: Vec<u8>,
    pub mnemonic: String,
    pub operands: String,
    pub flow: Flow,
    /// A jump or return that may also go on to the next instruction.
    pub is_conditional: bool,
    /// Only for direct jumps and calls.
    pub target: Option<ElfAddress>,
}

/// How long an instruction can hold up those behind it.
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

const ARM_CONDITIONS: [&str; 16] =
    ["eq", "ne", "cs", "hs", "cc", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];

pub(crate) fn parse_number(text: &str) -> Option<u64> {
    let text = text.trim().trim_start_matches('#');
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
}

fn arm_flow(mnemonic: &str, operands: &str) -> (Flow, bool) {
    let mnemonic = mnemonic.split('.').next().unwrap_or(mnemonic);
    let form = |base: &str| mnemonic.strip_prefix(base).filter(|rest| rest.is_empty() || ARM_CONDITIONS.contains(rest));
    let is_conditional = ARM_CONDITIONS.iter().any(|condition| mnemonic.ends_with(condition));
    let loads_pc = operands.starts_with("pc,") && !mnemonic.starts_with("st") || operands.ends_with("pc}");
    let flow = match () {
        () if matches!(mnemonic, "cbz" | "cbnz") => return (Flow::Jump, true),
        () if form("b").is_some() || matches!(mnemonic, "tbb" | "tbh") => Flow::Jump,
        () if form("bl").or(form("blx")).is_some() => Flow::Call,
        () if form("bx").is_some() && operands != "lr" => Flow::Jump,
        () if form("bx").is_some() => Flow::Return,
        () if !loads_pc || mnemonic.starts_with("push") || mnemonic.starts_with("stm") => Flow::Next,
        () if operands.ends_with("pc}") || operands.contains("[sp]") || operands == "pc, lr" => Flow::Return,
        () => Flow::Jump,
    };
    (flow, is_conditional && flow != Flow::Next)
}

fn flow_of(arch: Arch, mnemonic: &str, operands: &str) -> (Flow, bool) {
    match arch {
        Arch::Arm => arm_flow(mnemonic, operands),
        Arch::Arm64 => match mnemonic {
            "bl" | "blr" | "blraa" | "blraaz" | "blrab" | "blrabz" => (Flow::Call, false),
            "b" | "br" | "braa" | "braaz" | "brab" | "brabz" => (Flow::Jump, false),
            "ret" | "retaa" | "retab" | "eret" => (Flow::Return, false),
            "cbz" | "cbnz" | "tbz" | "tbnz" => (Flow::Jump, true),
            _ if mnemonic.starts_with("b.") || mnemonic.starts_with("bc.") => (Flow::Jump, true),
            _ => (Flow::Next, false),
        },
        // Prefixes such as `notrack` and `repz` come first.
        Arch::X86 | Arch::X86_64 => match mnemonic.rsplit(' ').next().unwrap_or(mnemonic) {
            name if name.starts_with("call") => (Flow::Call, false),
            name if name.starts_with("ret") || name.starts_with("iret") => (Flow::Return, false),
            name if name.starts_with('j') || name.starts_with("loop") => (Flow::Jump, !name.starts_with("jmp")),
            _ => (Flow::Next, false),
        },
        Arch::Ppc64le => match mnemonic.trim_end_matches(['+', '-']) {
            name if !name.starts_with('b') || ["bcd", "bperm", "br"].iter().any(|it| name.starts_with(it)) => {
                (Flow::Next, false)
            }
            name if name.ends_with('l') && name != "bnl" || name == "bla" => (Flow::Call, false),
            name if name.ends_with("lr") => (Flow::Return, name != "blr"),
            name => (Flow::Jump, !matches!(name, "b" | "ba" | "bctr")),
        },
    }
}

impl Instruction {
    pub(crate) fn new(arch: Arch, address: ElfAddress, bytes: &[u8], mnemonic: &str, operands: &str) -> Self {
        let (flow, is_conditional) = flow_of(arch, mnemonic, operands);
        let last = operands
            .rsplit(',')
            .next()
            .filter(|_| matches!(flow, Flow::Jump | Flow::Call) && !operands.starts_with("pc,"));
        let is_indirect = arch == Arch::Ppc64le && (mnemonic.contains("ctr") || mnemonic.contains("lr"));
        let target = last.filter(|_| !is_indirect).and_then(parse_number).map(ElfAddress);
        let operands = match (target, operands.rsplit_once(',')) {
            (Some(target), Some((others, _))) => format!("{others}, {:#x}", target.0),
            (Some(target), None) => format!("{:#x}", target.0),
            (None, _) => operands.to_owned(),
        };
        Self { address, bytes: bytes.to_vec(), mnemonic: mnemonic.to_owned(), operands, flow, is_conditional, target }
    }

    pub(crate) fn data(address: ElfAddress, bytes: &[u8]) -> Self {
        let mnemonic = [".byte", ".short", "", ".word"][bytes.len() - 1].to_owned();
        let operands = bytes.iter().rev().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}"));
        Self {
            address,
            bytes: bytes.to_vec(),
            mnemonic,
            operands,
            flow: Flow::Data,
            is_conditional: false,
            target: None,
        }
    }

    pub fn text(&self) -> String {
        format!("{} {}", self.mnemonic, self.operands).trim_end().to_owned()
    }

    pub fn end(&self) -> ElfAddress {
        self.address.plus(self.bytes.len() as u64)
    }

    pub(crate) fn falls_through(&self) -> bool {
        matches!(self.flow, Flow::Next | Flow::Call) || self.is_conditional
    }

    pub(crate) fn kind(&self, arch: Arch) -> Kind {
        let name = &*self.mnemonic;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_x86 = matches!(arch, Arch::X86 | Arch::X86_64);
        let touches_memory = self.operands.contains(['(', '[']) && !starts(&["lea", "nop", "prefetch", "prfm", "pld"]);
        let serial = [
            "lock", "ldx", "ldax", "stx", "stlx", "ldrex", "strex", "ldaex", "stlex", "cas", "swp", "ldadd", "ldclr",
            "ldset", "ldeor", "dmb", "dsb", "isb", "svc", "sysc", "sysenter", "cpuid", "rdtsc", "pause", "sync",
            "lwsync", "lwarx", "ldarx", "stwcx", "stdcx",
        ];
        match () {
            () if self.flow != Flow::Next => Kind::Branch,
            () if starts(&serial) && (arch != Arch::Ppc64le || !starts(&["stx"])) || name.ends_with("fence") => {
                Kind::Serial
            }
            () if starts(&["xchg"]) && touches_memory => Kind::Serial,
            () if name.contains("div") || name.contains("sqrt") => Kind::Divide,
            () if !is_x86 && starts(&["st", "vst", "push", "vpush"]) => Kind::Store,
            () if is_x86 && touches_memory && name.contains("mov") && crate::operands::writes_memory(self) => {
                Kind::Store
            }
            () if touches_memory || starts(&["ld", "vld"]) => Kind::Load,
            () if name.contains("mul") || name.contains("madd") => Kind::Multiply,
            () => Kind::Simple,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arm_conditions_are_not_mistaken_for_links() {
        let flow = |mnemonic, operands| flow_of(Arch::Arm, mnemonic, operands);
        assert_eq!(flow("bls.w", "#0x10"), (Flow::Jump, true));
        assert_eq!(flow("ble", "#0x10"), (Flow::Jump, true));
        assert_eq!(flow("blle", "#0x10").0, Flow::Call);
        assert_eq!(flow("popeq", "{r4, pc}"), (Flow::Return, true));
        assert_eq!(flow("bic", "r0, r0, #1"), (Flow::Next, false));
    }
}
