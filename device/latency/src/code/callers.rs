//! The places that call a function. They stand in where its own entry or exit can take no probe.

use dp_symbols::{Arch, ElfAddress};

use super::file::Code;
use super::step::Flow;
use super::walk::Reached;

/// An instruction that leads straight to a function's entry, whenever it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub address: ElfAddress,
    /// If not, it is the jump of a tail call.
    pub is_call: bool,
    /// The next instruction, if nothing but the call's return leads there.
    pub resumption: Option<ElfAddress>,
}

impl Code {
    /// The PLT stubs through which this file calls `name`.
    pub fn stubs_of(&self, name: &str) -> Vec<ElfAddress> {
        let symbols = self.elf.symbols().iter();
        symbols.filter(|symbol| symbol.name.strip_suffix("@plt") == Some(name)).map(|stub| stub.address).collect()
    }

    /// Those that control flow is shown to reach from the start of their own function, up to `limit` of them.
    pub fn callers_of(&self, callee: ElfAddress, limit: usize) -> Vec<CallSite> {
        let mut sites = Vec::new();
        let mut walked: Option<(ElfAddress, Reached)> = None;
        for address in self.likely_callers(callee) {
            let Some(function) = self.function_at(address) else { continue };
            if walked.as_ref().is_none_or(|(start, _)| *start != function.start) {
                walked = Some((function.start, Reached::from(self, function.start, &|to| !function.contains(&to))));
            }
            let Some((_, reached)) = &walked else { continue };
            let Some(step) = reached.probeable(address).filter(|step| !step.is_conditional) else { continue };
            let is_call = step.flow == Flow::Call(Some(callee));
            if !is_call && step.flow != Flow::Jump(callee) {
                continue;
            }
            let next = address.plus(step.size.into());
            let resumption = (is_call && reached.probeable(next).is_some() && !reached.is_join(next)).then_some(next);
            sites.push(CallSite { address, is_call, resumption });
            if sites.len() == limit {
                break;
            }
        }
        sites
    }

    /// Every place whose bytes read as a call or a jump to `callee`, in order.
    fn likely_callers(&self, callee: ElfAddress) -> Vec<ElfAddress> {
        let mut found = Vec::new();
        for section in self.elf.sections.iter().filter(|section| section.is_code) {
            let bytes = self.elf.section_bytes(section).unwrap_or_default();
            let distance_from = |offset: usize| callee.0.wrapping_sub(section.address.0).wrapping_sub(offset as u64);
            let mut add = |offset: usize| found.push(section.address.plus(offset as u64));
            if self.arch.is_x86() {
                for (offset, bytes) in bytes.windows(2).enumerate() {
                    if bytes[0] == 0xeb && i64::from(bytes[1] as i8) as u64 == distance_from(offset + 2) {
                        add(offset);
                    }
                }
                for (offset, bytes) in bytes.windows(5).enumerate() {
                    if bytes[0] & 0xfe == 0xe8 && bytes[1..] == (distance_from(offset + 5) as u32).to_le_bytes() {
                        add(offset);
                    }
                }
                continue;
            }
            // The instruction's low bits hold its distance in words. A32 counts from two instructions on.
            let (ahead, mask) = if self.arch == Arch::Arm { (8, 0x00ff_ffff) } else { (0, 0x03ff_ffff) };
            for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
                if u32::from_le_bytes(word) & mask == (distance_from(4 * index + ahead) >> 2) as u32 & mask {
                    add(4 * index);
                }
            }
        }
        found
    }
}
