//! What a probe fetches, so that its hit can be matched with a call.

use dp_events::probe::syntax::Definition;
use dp_latency::code::Saved;
use dp_latency::{Probe, Role};
use dp_symbols::Arch;

/// What the probes of one event have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub role: Role,
    /// The bytes of the function's frame that are still on the stack.
    pub pops: u32,
    pub return_address: Saved,
}

impl Shape {
    /// For an instruction at which the stack is as at the function's entry.
    pub fn plain(role: Role) -> Self {
        Self { role, pops: 0, return_address: Saved::AsAtEntry }
    }

    pub fn at_call(role: Role) -> Self {
        Self { return_address: Saved::Following, ..Self::plain(role) }
    }

    pub fn after_call() -> Self {
        Self { return_address: Saved::Reached, ..Self::plain(Role::CalleeReturn) }
    }

    /// A probe that fetches the stack pointer and the return address, as [`Probe`] describes them.
    pub fn definition(self, arch: Arch) -> Definition {
        let return_address = match self.return_address {
            Saved::AsAtEntry if arch.is_x86() => "+0(%sp)".to_owned(),
            Saved::AsAtEntry => if arch == Arch::Arm64 { "%x30" } else { "%lr" }.to_owned(),
            Saved::OnStack(offset) => format!("+{offset}(%sp)"),
            Saved::OnShadowStack => "-8(%x18)".to_owned(),
            Saved::Reached | Saved::Following => if arch.is_x86() { "%ip" } else { "%pc" }.to_owned(),
        };
        Definition { arguments: vec!["sp=%sp:x64".into(), format!("ra={return_address}:x32")], ..Definition::default() }
    }

    /// `probe`, with what takes its fields to their values at the function's entry.
    pub fn adjust(self, probe: Probe, arch: Arch) -> Probe {
        let is_in_caller = matches!(self.return_address, Saved::Reached | Saved::Following);
        let call_size = if arch.is_x86() { 5 } else { 4 };
        Probe {
            to_entry: if is_in_caller && arch.is_x86() { -i32::from(arch.word_size()) } else { self.pops as i32 },
            to_return: if self.return_address == Saved::Following { call_size } else { 0 },
            ..probe
        }
    }
}
