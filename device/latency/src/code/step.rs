//! What one instruction does to the flow of control, and to the registers that a `switch` computes its target in.

use dp_symbols::ElfAddress;

/// Stands for the program counter among the registers of an [`Effect`].
pub(super) const PC: u8 = 32;

/// Where the return address is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Saved {
    /// As at a function's entry: in the link register, or on x86 at the top of the stack.
    #[default]
    AsAtEntry,
    /// This many bytes above the stack pointer.
    OnStack(u32),
    /// At the top of arm64's shadow call stack.
    OnShadowStack,
    /// In the program counter, as the call has just returned.
    Reached,
    /// Just after the instruction, which is the call.
    Following,
}

/// How an instruction at the end of a function finds its frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Epilogue {
    /// How many bytes of the function's own frame it takes off the stack.
    pub pops: u32,
    pub return_address: Saved,
}

/// Where the processor goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// `None` for a call through a pointer, and for a system call.
    Call(Option<ElfAddress>),
    Return,
    /// `retaa` or `retab`, which the kernel cannot probe.
    SignedReturn,
    Jump(ElfAddress),
    /// To whatever its [`Effect`] puts in the [`PC`].
    Indirect,
    /// A trap.
    Stop,
}

/// A load of an entry from an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Indexed {
    /// One of these may hold the array's address. The other is then the index.
    pub registers: [Option<u8>; 2],
    pub displacement: i64,
    pub width: u8,
}

/// What an instruction computes, as far as that can be part of a jump through a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Overwrite(u8),
    Address {
        to: u8,
        address: ElfAddress,
    },
    /// A copy from a register, plus a constant.
    Move {
        to: u8,
        from: u8,
        plus: i64,
    },
    Load {
        to: u8,
        entry: Indexed,
    },
    /// `is_signed` and `shift` apply to `right`.
    Add {
        to: u8,
        left: u8,
        right: u8,
        is_signed: bool,
        shift: u8,
    },
    /// x86's addition from memory.
    AddEntry {
        to: u8,
        entry: Indexed,
    },
    /// With a constant.
    Compare(u64),
    /// A branch on an unsigned comparison. The indexes that pass are as many as the constant, plus this.
    RangeCheck(u64),
    /// ARM's jump into the row of branches at this address.
    Branches(ElfAddress),
}

/// One decoded instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub size: u8,
    pub flow: Flow,
    /// It may go on to the next instruction instead.
    pub is_conditional: bool,
    pub effect: Effect,
    /// What it reads, or takes the address of. That may be data among the code.
    pub mentions: Option<ElfAddress>,
    /// Only ARM's instructions have other than the default.
    pub epilogue: Epilogue,
}

impl Step {
    pub fn new(size: u8, flow: Flow) -> Self {
        Self { size, flow, is_conditional: false, effect: Effect::None, mentions: None, epilogue: Epilogue::default() }
    }
}

/// `address` plus the signed number of words that `word` holds in `bits` bits from bit `lowest`.
pub(super) fn words_from(address: ElfAddress, word: u32, lowest: u32, bits: u32) -> ElfAddress {
    let words = (word << (32 - lowest - bits)) as i32 >> (32 - bits);
    address.plus((i64::from(words) * 4) as u64)
}
