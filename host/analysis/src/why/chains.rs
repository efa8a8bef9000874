//! The chains of waits that lead from an operation's thread to a cause, as a tree of shared beginnings.

use dp_profile::{StackId, TextId, ThreadId};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::sums::WaitKind;

/// A longer chain keeps its beginning and its last wait. Nobody could read more, and it would grow with the square.
const LONGEST: u8 = 12;

/// One thread's wait for the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub thread: ThreadId,
    pub wait: WaitKind,
    /// `None` for a binder client that is not recorded.
    pub stack: Option<StackId>,
    /// The name of ART's section around the wait.
    pub contention: Option<TextId>,
}

/// A chain. Its id is greater than that of the chain before its last wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ChainId(pub usize);

impl ChainId {
    /// That of the time in which the operation's own thread is the cause.
    pub const EMPTY: Self = Self(0);
}

/// A chain's last wait, and the chain before that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    pub before: ChainId,
    pub last: Hop,
    /// Waits are left out before the last.
    pub skips: bool,
    length: u8,
}

/// Every distinct chain.
#[derive(Debug, Default)]
pub(super) struct Chains(IndexSet<Chain, FxBuildHasher>);

impl Chains {
    /// `None` for the empty chain.
    pub fn get(&self, id: ChainId) -> Option<Chain> {
        self.0.get_index(id.0.checked_sub(1)?).copied()
    }

    /// One more than the greatest id.
    pub fn count(&self) -> usize {
        self.0.len() + 1
    }

    pub fn extend(&mut self, before: ChainId, last: Hop) -> ChainId {
        let chain = match self.get(before) {
            Some(full) if full.length == LONGEST => Chain { last, skips: true, ..full },
            shorter => Chain { before, last, skips: false, length: shorter.map_or(0, |it| it.length) + 1 },
        };
        ChainId(self.0.insert_full(chain).0 + 1)
    }

    /// From the last wait back to the first.
    pub fn links(&self, id: ChainId) -> impl Iterator<Item = Chain> {
        std::iter::successors(self.get(id), |chain| self.get(chain.before))
    }
}
