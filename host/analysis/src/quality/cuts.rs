//! The stacks that do not reach their thread's start, and why.

use std::collections::BTreeMap;

use dp_profile::{Profile, StackId};
use dp_symbols::{BinaryId, BinaryKind, PROBE_TRAMPOLINE, file_name};
use dp_unwind::End;

use super::names::{JIT_NOT_LISTED, lists_no_jit_code};
use super::shares::largest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    end: End,
    /// Where unwinding stopped, if that is part of the reason.
    binary: BinaryId,
}

/// The number of samples with a cut stack, by cause.
#[derive(Debug, Default)]
pub(super) struct Cuts {
    by_cause: BTreeMap<Cause, u64>,
    /// Those that would have been cut, had the recorder not completed them.
    pub joined: u64,
}

impl Cuts {
    pub fn add(&mut self, profile: &Profile, stack: StackId, samples: u64) {
        let end = profile.end(stack);
        let outermost = match end {
            End::Root => return,
            End::Joined => {
                self.joined += samples;
                return;
            }
            End::NoBinary | End::NoRule | End::BadFrame | End::Probe | End::NullReturn | End::UnknownJava => {
                profile.frames(stack).last()
            }
            _ => None,
        };
        let mut binary = outermost.map_or(BinaryId::KERNEL, |frame| profile.function(frame.function).binary);
        // Each JIT-compiled method is a binary of its own, and one line does for all.
        if end == End::UnknownJava && profile.library.binary(binary).kind.is_fileless() {
            binary = BinaryId::KERNEL;
        }
        *self.by_cause.entry(Cause { end, binary }).or_default() += samples;
    }

    pub fn total(&self) -> u64 {
        self.by_cause.values().sum()
    }

    pub fn findings(self, profile: &Profile, samples: u64) -> Vec<String> {
        let finding = |(cause, share)| format!("{share:.0}% of stacks cut: {}", explain(profile, cause));
        largest(self.by_cause, samples).into_iter().map(finding).collect()
    }
}

fn explain(profile: &Profile, cause: Cause) -> String {
    let module = profile.module(cause.binary);
    let name = file_name(&module.name);
    match cause.end {
        End::StackCopy => {
            "the stack is deeper than the copy taken; --call-graph dwarf,65528 takes the largest, and root \
                           can read the rest from memory; --call-graph fp stops at kernel.perf_event_max_stack frames"
                .into()
        }
        // The stack copies are gone, so a file found now would not bring the callers back.
        End::NoBinary if profile.library.header.chain_style().has_marks && !module.kind.is_fileless() => format!(
            "the recorder could not read {name}; record as root, or with --no-unwind and pass a copy with --symfs"
        ),
        End::NoBinary => format!("unwinding stopped in {name}: {}", module.why_missing()),
        End::NoRule => format!("{name} has no unwind information there; build it with -fasynchronous-unwind-tables"),
        End::BadFrame => {
            format!("the unwind information of {name} led to no valid caller, as in hand-written assembly")
        }
        End::TooDeep => format!("the stack has more than {} frames; its inner part is right", dp_unwind::MAX_DEPTH),
        End::Overload => "the recorder fell behind and dropped stack copies; lower -F, or use --call-graph fp".into(),
        End::Probe if module.name == PROBE_TRAMPOLINE => {
            "they are in the kernel's trampoline for probes, which has no caller; probe a function that runs less often"
                .into()
        }
        End::Probe => "the kernel's trampoline for probes hides the caller; beside uretprobe:LIB:FUNC, record \
                       uprobe:LIB:FUNC, which shows it"
            .into(),
        End::SignalStack => "a signal handler ran on a stack of its own, and only that one is copied; \
                             --call-graph fp follows frame pointers across both"
            .into(),
        End::NullReturn => {
            format!("a function of {name} has 0 for its return address, as the first on a coroutine's stack may")
        }
        End::AbsentPage => "the kernel's copy stopped at a stack page that was not in memory, such as one of a large \
                            unused array; --call-graph fp does not read those"
            .into(),
        End::TaggedStack => "the stack lies in tagged heap memory, as a coroutine's may, and the kernel does not \
                             copy that; record with --call-graph fp"
            .into(),
        End::UnknownJava if module.kind == BinaryKind::File => format!(
            "{name} was compiled without unwind information; run `setprop debug.generate-debug-info true`, then \
             `cmd package compile -f -m speed PACKAGE`"
        ),
        End::UnknownJava if lists_no_jit_code(profile) => JIT_NOT_LISTED.into(),
        End::UnknownJava => "ART's description of its JIT code could not be read; record as root or with --app, \
                             and without --no-unwind"
            .into(),
        End::Asleep => "the thread was asleep before the recording began, and /proc has too few of its registers; \
                        start recording before it waits"
            .into(),
        End::Early | End::Root | End::Joined => {
            "they show no thread's entry point, as with code built without frame pointers; record with droidperf's -g"
                .into()
        }
    }
}
