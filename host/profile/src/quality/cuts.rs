//! The stacks that do not reach their thread's start, and why.

use std::collections::BTreeMap;

use dp_symbols::{BinaryId, file_name};
use dp_unwind::End;

use super::shares::largest;
use crate::profile::Profile;
use crate::stacks::StackId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    end: End,
    /// Where unwinding stopped, if that is part of the reason.
    binary: BinaryId,
}

/// The number of samples with a cut stack, by cause.
#[derive(Debug, Default)]
pub(super) struct Cuts(BTreeMap<Cause, u64>);

impl Cuts {
    pub fn add(&mut self, profile: &Profile, stack: StackId, samples: u64) {
        let end = profile.end(stack);
        let outermost = match end {
            End::Root => return,
            End::NoBinary | End::NoRule | End::BadFrame => profile.frames(stack).last(),
            _ => None,
        };
        let binary = outermost.map_or(BinaryId::KERNEL, |frame| profile.function(frame.function).binary);
        *self.0.entry(Cause { end, binary }).or_default() += samples;
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn findings(self, profile: &Profile, samples: u64) -> Vec<String> {
        let finding = |(cause, share)| format!("{share:.0}% of stacks cut: {}", explain(profile, cause));
        largest(self.0, samples).into_iter().map(finding).collect()
    }
}

fn explain(profile: &Profile, cause: Cause) -> String {
    let module = profile.module(cause.binary);
    let name = file_name(&module.name);
    match cause.end {
        End::StackCopy => "the stack is deeper than the copy taken; record with --call-graph dwarf,65528".into(),
        End::NoBinary => format!("unwinding stopped in {name}: {}", module.why_missing()),
        End::NoRule => format!("{name} has no unwind information there; build it with -fasynchronous-unwind-tables"),
        End::BadFrame => {
            format!("the unwind information of {name} led to no valid caller, as in hand-written assembly")
        }
        End::TooDeep => format!("the stack has more than {} frames; its inner part is right", dp_unwind::MAX_DEPTH),
        End::Overload => "the recorder fell behind and dropped stack copies; lower -F, or use --call-graph fp".into(),
        End::Early | End::Root => {
            "they show no thread's entry point, as with code built without frame pointers; record with droidperf's -g"
                .into()
        }
    }
}
