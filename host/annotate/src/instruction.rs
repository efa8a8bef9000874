//! An instruction, and what its mnemonic says about control flow.

use std::str::FromStr;

use dp_binaries::Bytecode;
use dp_symbols::{Arch, ElfAddress};

/// How x86 instructions are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

impl FromStr for Syntax {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "att" | "at&t" => Ok(Self::Att),
            "intel" => Ok(Self::Intel),
            _ => Err("the styles are att and intel".into()),
        }
    }
}

/// Where the processor goes after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Jump,
    Call,
    Return,
    /// Not an instruction: a literal, a jump table, or a word that does not decode.
    Data,
}

/// One row of a listing: an instruction, or a piece of data.
#[derive(Clone, Debug, Default)]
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
    let writes_pc = loads_pc && !mnemonic.starts_with("push") && !mnemonic.starts_with("stm");
    let flow = if matches!(mnemonic, "cbz" | "cbnz") {
        return (Flow::Jump, true);
    } else if form("b").is_some() || matches!(mnemonic, "tbb" | "tbh") {
        Flow::Jump
    } else if form("bl").or(form("blx")).is_some() {
        Flow::Call
    } else if form("bx").is_some() {
        if operands == "lr" { Flow::Return } else { Flow::Jump }
    } else if !writes_pc {
        Flow::Next
    } else if operands.ends_with("pc}") || operands.contains("[sp]") || operands == "pc, lr" {
        Flow::Return
    } else {
        Flow::Jump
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
        let is_indirect = operands.starts_with("pc,")
            || arch == Arch::Ppc64le && (mnemonic.contains("ctr") || mnemonic.contains("lr"));
        let target = match flow {
            Flow::Jump | Flow::Call if !is_indirect => operands.rsplit(',').next().and_then(parse_number),
            _ => None,
        };
        let target = target.map(ElfAddress);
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
        Self { address, bytes: bytes.to_vec(), mnemonic, operands, flow: Flow::Data, ..Self::default() }
    }

    /// A row for each run of a method's bytecode that is of one line. It is numbered in 16-bit units, as in dexdump.
    pub(crate) fn runs_of(bytecode: &Bytecode, start: ElfAddress) -> Vec<Self> {
        let size = bytecode.bytes.len();
        let mut edges = Vec::from_iter(bytecode.lines.iter().map(|row| size.min(row.offset as usize)).chain([0, size]));
        edges.sort_unstable();
        edges.dedup();
        let run = |edges: &[usize]| Self {
            address: start.plus(edges[0] as u64),
            bytes: bytecode.bytes[edges[0]..edges[1]].to_vec(),
            mnemonic: "bytecode".into(),
            operands: format!("{:04x} to {:04x}", edges[0] / 2, edges[1] / 2),
            ..Self::default()
        };
        edges.windows(2).map(run).collect()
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

    /// Whether the mnemonic starts with any of `prefixes`.
    pub(crate) fn is_one_of(&self, prefixes: &[&str]) -> bool {
        prefixes.iter().any(|prefix| self.mnemonic.starts_with(prefix))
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
