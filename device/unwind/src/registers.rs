//! Registers by DWARF number, and where perf keeps each of them.

use dp_perfdata::UserRegisters;
use dp_symbols::Arch;

pub(crate) const COUNT: usize = 32;

/// The DWARF numbers of the registers that have a part in a call.
#[derive(Debug)]
pub(crate) struct Convention {
    pub stack_pointer: u16,
    pub frame_pointer: u16,
    /// Where a call leaves its return address, if not on the stack.
    pub link: Option<u16>,
    /// Only x86 has one, for the expressions of its PLT stubs.
    pc: Option<u16>,
    word_mask: u64,
    /// perf's number for each DWARF register.
    perf_numbers: &'static [u8],
}

const ARM64: Convention = Convention {
    stack_pointer: 31,
    frame_pointer: 29,
    link: Some(30),
    pc: None,
    word_mask: u64::MAX,
    perf_numbers: &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29,
        30, 31,
    ],
};
const ARM: Convention = Convention {
    stack_pointer: 13,
    frame_pointer: 11,
    link: Some(14),
    pc: None,
    word_mask: 0xffff_ffff,
    perf_numbers: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14],
};
const X86_64: Convention = Convention {
    stack_pointer: 7,
    frame_pointer: 6,
    link: None,
    pc: Some(16),
    word_mask: u64::MAX,
    perf_numbers: &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23],
};
const X86: Convention = Convention {
    stack_pointer: 4,
    frame_pointer: 5,
    link: None,
    pc: Some(8),
    word_mask: 0xffff_ffff,
    perf_numbers: &[0, 2, 3, 1, 7, 6, 4, 5],
};
const PPC64: Convention =
    Convention { stack_pointer: 1, frame_pointer: 31, link: None, pc: None, word_mask: u64::MAX, perf_numbers: &[] };

/// The `sample_regs_user` that mends a chain of frame pointers on arm64: x30 alone, as perf records it.
pub const LINK_REGISTER_MASK: u64 = 1 << 30;

/// The same for x86, with the top of the stack: the frame pointer, the stack pointer and the pc.
pub const FRAME_REGISTERS_MASK: u64 = 0b111 << 6;

/// The `sample_regs_user` that unwinding needs, on a kernel of this architecture.
pub fn sample_mask(kernel: Arch) -> u64 {
    match kernel {
        Arch::Arm64 | Arch::Ppc64le => (1 << 33) - 1,
        Arch::Arm => 0xffff,
        Arch::X86_64 => 0xff_01ff,
        Arch::X86 => 0x1ff,
    }
}

/// The registers of one frame, as far as they are known.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub arch: Arch,
    pub pc: u64,
    pub(crate) convention: &'static Convention,
    values: [u64; COUNT],
    /// One bit for each value.
    known: u32,
}

impl Registers {
    pub fn new(arch: Arch, pc: u64) -> Self {
        let convention = match arch {
            Arch::Arm64 => &ARM64,
            Arch::Arm => &ARM,
            Arch::X86_64 => &X86_64,
            Arch::X86 => &X86,
            Arch::Ppc64le => &PPC64,
        };
        Self { arch, pc, convention, values: [0; COUNT], known: 0 }
    }

    /// A 32-bit task on a 64-bit kernel reports the kernel's register set, with its pc in the kernel's slot.
    pub fn from_sample(kernel: Arch, sampled: &UserRegisters<'_>) -> Option<Self> {
        let pc = match kernel {
            Arch::Arm64 | Arch::Ppc64le => 32,
            Arch::Arm => 15,
            Arch::X86_64 | Arch::X86 => 8,
        };
        let arch = if sampled.is_32_bit { kernel.narrowed() } else { kernel };
        let mut registers = Self::new(arch, sampled.get(pc)?);
        for (number, &in_perf) in registers.convention.perf_numbers.iter().enumerate() {
            registers.set(number as u16, sampled.get(in_perf));
        }
        Some(registers)
    }

    #[inline]
    pub fn get(&self, number: u16) -> Option<u64> {
        let value = *self.values.get(usize::from(number))?;
        (self.known >> number & 1 != 0).then_some(value)
    }

    pub(crate) fn get_or_pc(&self, number: u16) -> Option<u64> {
        if self.convention.pc == Some(number) { Some(self.pc) } else { self.get(number) }
    }

    #[inline]
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        let Some(slot) = self.values.get_mut(usize::from(number)) else { return };
        match value {
            Some(value) => {
                *slot = value & self.convention.word_mask;
                self.known |= 1 << number;
            }
            None => self.known &= !(1 << number),
        }
    }

    #[inline]
    pub fn stack_pointer(&self) -> Option<u64> {
        self.get(self.convention.stack_pointer)
    }

    #[inline]
    pub fn set_stack_pointer(&mut self, value: u64) {
        self.set(self.convention.stack_pointer, Some(value));
    }

    #[inline]
    pub(crate) fn frame_pointer(&self) -> Option<u64> {
        self.get(self.convention.frame_pointer)
    }

    pub(crate) fn link(&self) -> Option<u64> {
        self.get(self.convention.link?)
    }

    /// Moves to the caller, whose link register the call has overwritten.
    #[inline]
    pub(crate) fn leave_frame(&mut self, return_address: u64, stack_pointer: u64) {
        self.pc = return_address;
        self.set_stack_pointer(stack_pointer);
        if let Some(link) = self.convention.link {
            self.set(link, None);
        }
    }
}
