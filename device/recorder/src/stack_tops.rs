//! Cuts from a stack copy what cannot hold a frame, before it is copied again.
//!
//! Above a main thread's first frame lie its arguments, its environment and up to 8 KiB of random
//! padding. That is most of a typical copy, and copying is the largest cost of recording stacks.

use dp_events::procfs;
use dp_events::system::kernel_arch;
use dp_perfdata::Sample;
use dp_symbols::Arch;
use rustc_hash::FxHashMap;

/// The entry code may have popped a little, or be about to read its arguments.
const MARGIN: u64 = 64;

/// Where each process's first frame ends, by pid. 0 where /proc does not tell.
#[derive(Debug)]
pub struct StackTops {
    tops: FxHashMap<i32, u64>,
    kernel_arch: Option<Arch>,
}

impl StackTops {
    pub fn new() -> Self {
        Self { tops: FxHashMap::default(), kernel_arch: kernel_arch() }
    }

    /// Call this when a process execs or exits.
    pub fn forget(&mut self, pid: i32) {
        self.tops.remove(&pid);
    }

    /// The part of the sample's stack copy that is worth keeping.
    pub fn trim<'a>(&mut self, sample: &Sample<'a>) -> &'a [u8] {
        match self.depth_of(sample) {
            Some(depth) if depth < sample.stack.len() as u64 => &sample.stack[..depth as usize],
            _ => sample.stack,
        }
    }

    /// How far the sample's stack pointer lies below the top of the main thread's stack.
    fn depth_of(&mut self, sample: &Sample<'_>) -> Option<u64> {
        if sample.pid != sample.tid {
            return None;
        }
        let registers = sample.registers?;
        // In perf's numbering.
        let stack_pointer = registers.get(match self.kernel_arch? {
            Arch::X86 | Arch::X86_64 => 7,
            Arch::Arm64 if !registers.is_32_bit => 31,
            Arch::Arm64 | Arch::Arm => 13,
            Arch::Ppc64le => 1,
        })?;
        let top = *self.tops.entry(sample.pid).or_insert_with(|| procfs::stack_start(sample.pid).unwrap_or(0));
        top.checked_sub(stack_pointer)?.checked_add(MARGIN)
    }
}
