/// Why a stack ends where it does. The numbers are stored in recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    /// The outermost frame of the thread.
    Root = 0,
    StackCopy = 1,
    NoBinary = 2,
    NoRule = 3,
    BadFrame = 4,
    TooDeep = 5,
    Overload = 6,
    /// Another unwinder stopped before the thread's entry point, and did not say why.
    Early = 7,
}

impl End {
    pub const CUTS: [Self; 7] =
        [Self::StackCopy, Self::NoBinary, Self::NoRule, Self::BadFrame, Self::TooDeep, Self::Overload, Self::Early];

    /// What follows the last address of a cut call chain. perf discards a chain with a context word
    /// that it does not know, so the mark is an address in the null page, which it shows as unknown.
    pub fn mark(self) -> Option<u64> {
        (self != Self::Root).then_some(0xc00 + self as u64)
    }

    pub fn from_mark(word: u64) -> Option<Self> {
        Self::CUTS.into_iter().find(|end| end.mark() == Some(word))
    }
}
