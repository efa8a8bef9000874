//! Why a stack ends where it does, and how a recording says so.

use dp_symbols::RuntimeAddress;

/// Why a stack ends where it does. The numbers are stored in recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    /// The outermost frame of the thread.
    Root = 0,
    /// The stack is deeper than its copy.
    StackCopy = 1,
    NoBinary = 2,
    NoRule = 3,
    BadFrame = 4,
    TooDeep = 5,
    Overload = 6,
    /// Another unwinder stopped before the thread's entry point, and did not say why.
    Early = 7,
    /// The kernel's trampoline for user probes, which stands in for a return address or an instruction.
    Probe = 8,
    /// A signal handler ran on a stack of its own, so the interrupted stack was not copied.
    SignalStack = 9,
    /// A return address of 0, in a function that is no entry point.
    NullReturn = 10,
    /// The kernel's copy stopped at a page that was not in memory.
    AbsentPage = 11,
    /// The kernel copies nothing from a stack pointer that has a tag in its top byte.
    TaggedStack = 12,
    /// Compiled Java that ART did not describe. It keeps no frame pointer to fall back on.
    UnknownJava = 13,
    /// The outermost frame of the thread, reached through frames from beyond the copy.
    Joined = 14,
    /// The thread was asleep when the recording began, and /proc does not give the registers that were needed.
    Asleep = 15,
}

/// A frame through which stacks were joined, before it turned out to have callers that take quick turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    pub address: RuntimeAddress,
    /// How many frames lie outside it in those stacks.
    pub callers: u16,
}

impl End {
    /// Every end but [`End::Root`], in the order of their numbers.
    pub const MARKED: [Self; 15] = [
        Self::StackCopy,
        Self::NoBinary,
        Self::NoRule,
        Self::BadFrame,
        Self::TooDeep,
        Self::Overload,
        Self::Early,
        Self::Probe,
        Self::SignalStack,
        Self::NullReturn,
        Self::AbsentPage,
        Self::TaggedStack,
        Self::UnknownJava,
        Self::Joined,
        Self::Asleep,
    ];

    const FIRST_MARK: u64 = 0xc01;

    pub fn is_whole(self) -> bool {
        matches!(self, Self::Root | Self::Joined)
    }

    /// What follows the last address of a call chain. perf discards a chain with a context word
    /// that it does not know, so the mark is an address in the null page, which it shows as unknown.
    pub fn mark(self) -> Option<u64> {
        (self as u64).checked_sub(1).map(|index| Self::FIRST_MARK + index)
    }

    #[inline]
    pub fn from_mark(word: u64) -> Option<Self> {
        let index = usize::try_from(word.wrapping_sub(Self::FIRST_MARK)).ok()?;
        Self::MARKED.get(index).copied()
    }

    /// What views show in place of the missing callers.
    pub fn label(self) -> &'static str {
        match self {
            Self::Root | Self::Joined => "",
            Self::StackCopy => "[cut: stack copy ended]",
            Self::NoBinary => "[cut: binary missing]",
            Self::NoRule => "[cut: no unwind information]",
            Self::BadFrame => "[cut: bad frame]",
            Self::TooDeep => "[cut: too deep]",
            Self::Overload => "[cut: recorder overloaded]",
            Self::Early => "[cut: no entry point seen]",
            Self::Probe => "[cut: probe trampoline]",
            Self::SignalStack => "[cut: alternate signal stack]",
            Self::NullReturn => "[cut: return address is 0]",
            Self::AbsentPage => "[cut: stack page not in memory]",
            Self::TaggedStack => "[cut: tagged stack]",
            Self::Asleep => "[cut: asleep since before the recording]",
            Self::UnknownJava => "[cut: unknown Java code]",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_keep_their_stored_values() {
        assert_eq!(End::Root.mark(), None);
        assert_eq!(End::from_mark(0xc00), None);
        assert_eq!(End::from_mark(0xc04), Some(End::BadFrame));
        for end in End::MARKED {
            assert_eq!(end.mark().and_then(End::from_mark), Some(end));
        }
    }
}
