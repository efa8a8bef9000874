//! Tells where in its own code a thread is, when a sample finds it in the middle of a user probe.
//!
//! The kernel puts a breakpoint on the probed instruction, and runs a copy of that in a slot of the page
//! `[uprobes]`. The thread's latest hit says which instruction that is.

use dp_events::Spec;
use dp_perfdata::attr::flag;
use dp_perfdata::{Cursor, Sample};
use dp_symbols::Arch;
use rustc_hash::{FxHashMap, FxHashSet};

/// Bounds the recorder's memory; a full set starts again.
const MAX_ADDRESSES: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
struct Hit {
    address: u64,
    stack_pointer: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Probe {
    sees_every_hit: bool,
    stack_pointer_at: Option<usize>,
}

/// Where a thread is in user space, as its registers have it.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub pc: u64,
    pub stack_pointer: Option<u64>,
    pub is_in_slot: bool,
}

/// The latest hit of each thread.
#[derive(Debug, Default)]
pub struct ProbeHits {
    /// By event, for those that may be user probes.
    probes: Vec<Option<Probe>>,
    latest: FxHashMap<i32, Hit>,
    /// All that have been hit, each with its process.
    addresses: FxHashSet<(i32, u64)>,
}

impl ProbeHits {
    pub fn new(specs: &[Spec]) -> Self {
        let probe = |spec: &Spec| Probe {
            sees_every_hit: spec.filter.is_none() && !spec.attr.has(flag::FREQ) && spec.attr.sample_period == 1,
            stack_pointer_at: spec.stack_pointer_at,
        };
        let probes = specs.iter().map(|spec| spec.is_probe_or_tracepoint().then(|| probe(spec))).collect();
        Self { probes, ..Self::default() }
    }

    /// Whether the sample is one of all the hits of a user probe.
    pub fn is_hit(&self, event: usize, sample: &Sample<'_>) -> bool {
        !sample.in_kernel() && self.probes[event].is_some_and(|probe| probe.sees_every_hit)
    }

    pub fn is_empty(&self) -> bool {
        self.latest.is_empty()
    }

    /// Takes every sample, also those that are not stored.
    pub fn note(&mut self, event: usize, sample: &Sample<'_>) {
        let Some(probe) = self.probes[event].filter(|_| !sample.in_kernel()) else { return };
        if !probe.sees_every_hit {
            // Its other hits go unseen, so no thread's latest is known any more.
            self.probes.iter_mut().flatten().for_each(|probe| probe.sees_every_hit = false);
            return self.forget_all();
        } else if self.addresses.len() >= MAX_ADDRESSES {
            self.addresses.clear();
        }
        let stack_pointer = probe.stack_pointer_at.and_then(|offset| Cursor(sample.raw.get(offset..)?).u64());
        self.latest.insert(sample.tid, Hit { address: sample.ip, stack_pointer });
        self.addresses.insert((sample.pid, sample.ip));
    }

    pub fn forget(&mut self, tid: i32) {
        self.latest.remove(&tid);
    }

    pub fn forget_all(&mut self) {
        self.latest.clear();
    }

    /// The addresses in the thread's own code that `position` may stand for, the likelier first.
    pub fn own_addresses(&self, sample: &Sample<'_>, position: Position, arch: Arch) -> Option<[u64; 2]> {
        let Position { pc, stack_pointer, is_in_slot } = position;
        let hit = self.latest.get(&sample.tid)?;
        let descent = hit.stack_pointer.zip(stack_pointer).map_or(0, |(then, now)| then.wrapping_sub(now));
        if !is_in_slot {
            // x86 traps with its pc past the breakpoint's one byte, and the kernel moves that back only later.
            let probed = pc.wrapping_sub(1);
            let is_trapped = arch.is_x86() && sample.in_kernel() && self.addresses.contains(&(sample.pid, probed));
            // A push also takes one byte. A recursion that hits the same probe again has moved further than that.
            let has_pushed = hit.address == probed && matches!(descent, 4 | 8);
            return (is_trapped && !has_pushed).then_some([probed, pc]);
        }
        // UPROBE_XOL_SLOT_BYTES. The first slot is the trampoline of return probes.
        let slot_size = match arch {
            Arch::Arm64 => 4,
            Arch::Arm => 64,
            _ => 128,
        };
        let after = hit.address.wrapping_add(if arch == Arch::Arm64 { 4 } else { pc % slot_size });
        match arch {
            _ if pc % 4096 < slot_size => None,
            // The end of one slot is the start of the next, so only the stack tells whether the instruction has run.
            Arch::Arm64 if descent != 0 => Some([after; 2]),
            Arch::Arm64 => Some([hit.address, after]),
            _ => Some([after; 2]),
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::record::misc;

    use super::*;

    const PROBED: u64 = 0x1000;

    /// The thread has hit the probe with its stack pointer at 800, and is now in the kernel.
    fn own_address(arch: Arch, pc: u64, stack_pointer: u64, is_in_slot: bool) -> Option<u64> {
        let probe = Probe { sees_every_hit: true, stack_pointer_at: Some(0) };
        let mut hits = ProbeHits { probes: vec![Some(probe)], ..ProbeHits::default() };
        hits.note(0, &Sample { misc: misc::USER, ip: PROBED, raw: &800u64.to_le_bytes(), ..Sample::default() });
        let position = Position { pc, stack_pointer: Some(stack_pointer), is_in_slot };
        hits.own_addresses(&Sample { misc: misc::KERNEL, ..Sample::default() }, position, arch).map(|it| it[0])
    }

    #[test]
    fn x86_is_moved_back_to_the_breakpoint_unless_a_push_has_run() {
        let after = |stack_pointer| own_address(Arch::X86_64, PROBED + 1, stack_pointer, false);
        assert_eq!([800, 792, 768].map(after), [Some(PROBED), None, Some(PROBED)]);
    }

    #[test]
    fn a_slot_stands_for_the_probed_instruction_and_the_trampoline_for_none() {
        assert_eq!(own_address(Arch::X86_64, 0x7000 + 128 + 3, 800, true), Some(PROBED + 3));
        assert_eq!([800, 784].map(|sp| own_address(Arch::Arm64, 0x7004, sp, true)), [Some(PROBED), Some(PROBED + 4)]);
        assert_eq!(own_address(Arch::Arm64, 0x7000, 800, true), None);
    }
}
