//! What one instruction does to the flow of control.

use dp_symbols::ElfAddress;

/// Where the processor goes after an instruction. A call comes back, so it counts as `Next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// `pops` is how many bytes of the function's own frame it takes off the stack, as only ARM's do.
    Return {
        pops: u32,
    },
    Jump(ElfAddress),
    /// Through a table, to a case of a `switch`.
    Switch,
    /// Perhaps out of the function, in a way that a probe cannot follow.
    Unknown,
    /// A trap, or padding.
    Stop,
}

/// One decoded instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub size: usize,
    pub flow: Flow,
    /// It may go on to the next instruction instead.
    pub is_conditional: bool,
    /// It adds two registers, as code does just before it jumps through a table of offsets.
    pub is_addition: bool,
    /// The address and size of a constant that it loads from among the code.
    pub literal: Option<(ElfAddress, u64)>,
}

impl Step {
    pub fn new(size: usize, flow: Flow) -> Self {
        Self { size, flow, is_conditional: false, is_addition: false, literal: None }
    }

    pub fn conditional(size: usize, flow: Flow) -> Self {
        Self { is_conditional: true, ..Self::new(size, flow) }
    }

    pub fn falls_through(&self) -> bool {
        self.flow == Flow::Next || self.is_conditional
    }
}
