//! The return addresses that return probes hide.
//!
//! On entry to a function with a return probe, the kernel replaces the return address with that of a
//! trampoline. A probe on the function's entry is hit just before, so its stack still has the true one.

use dp_symbols::RuntimeAddress;
use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::frame::{Frame, FrameKind};

/// Bounds the recorder's memory; a full table starts again.
const MAX_CALLS: usize = 1 << 14;

#[derive(Clone, Copy, Debug)]
struct Entered {
    probed: RuntimeAddress,
    return_address: RuntimeAddress,
}

/// The latest probed call at each place on each thread's stack.
#[derive(Debug, Default)]
pub struct ProbedCalls {
    /// By thread and the caller's stack pointer.
    calls: FxHashMap<(i32, u64), Entered>,
}

impl ProbedCalls {
    /// Takes the stack of a probe's hit. Every hit must be given, or else [`Self::forget`] called.
    pub fn note_hit(&mut self, thread: i32, frames: &[Frame]) {
        if self.calls.len() >= MAX_CALLS {
            self.forget();
        }
        if let [probed, caller @ Frame { kind: FrameKind::Return, .. }, ..] = frames {
            let entered = Entered { probed: probed.address, return_address: caller.address };
            self.calls.insert((thread, caller.stack_pointer), entered);
        }
    }

    /// For when hits were lost: a call on record may no longer be the latest at its place.
    pub fn forget(&mut self) {
        self.calls.clear();
    }

    /// Where `callee` will return to, leaving the stack pointer at `stack_pointer`.
    pub(crate) fn return_address(
        &self,
        thread: i32,
        callee: &Frame,
        stack_pointer: u64,
        code: &Code<'_>,
    ) -> Option<RuntimeAddress> {
        let entered = self.calls.get(&(thread, stack_pointer))?;
        // Another function, with only a return probe, may have been called at that place since.
        let is_same_function = code.binary_at(entered.probed) == code.binary_at(callee.instruction())
            && code.function_at(entered.probed) == code.function_at(callee.instruction());
        is_same_function.then_some(entered.return_address)
    }
}
