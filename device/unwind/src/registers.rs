//! Registers by DWARF number, and where perf keeps each of them.

use dp_perfdata::UserRegisters;
use dp_symbols::Arch;

const COUNT: usize = 32;

pub(crate) struct Convention {
    pub stack_pointer: u16,
    pub frame_pointer: u16,
    /// Where a call leaves its return address, if not on the stack.
    pub link: Option<u16>,
    /// perf's number for each DWARF register.
    perf_numbers: &'static [u8],
}

const IN_ORDER: [u8; COUNT] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
    31,
];

pub(crate) fn convention(arch: Arch) -> Convention {
    let (stack_pointer, frame_pointer, link, perf_numbers): (_, _, _, &[u8]) = match arch {
        Arch::Arm64 => (31, 29, Some(30), &IN_ORDER),
        Arch::Arm => (13, 11, Some(14), &IN_ORDER[..15]),
        Arch::X86_64 => (7, 6, None, &[0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23]),
        Arch::X86 => (4, 5, None, &[0, 2, 3, 1, 7, 6, 4, 5]),
        Arch::Ppc64le => (1, 31, None, &[]),
    };
    Convention { stack_pointer, frame_pointer, link, perf_numbers }
}

/// The `sample_regs_user` that unwinding needs, on a kernel of this architecture.
pub fn sample_mask(kernel: Arch) -> u64 {
    match kernel {
        Arch::Arm64 | Arch::Ppc64le => (1 << 33) - 1,
        Arch::Arm => 0xffff,
        Arch::X86_64 => 0xff_01ff,
        Arch::X86 => 0x1ff,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub arch: Arch,
    pub pc: u64,
    values: [u64; COUNT],
    known: u32,
}

impl Registers {
    pub fn new(arch: Arch, pc: u64) -> Self {
        Self { arch, pc, values: [0; COUNT], known: 0 }
    }

    /// A 32-bit task on a 64-bit kernel reports the kernel's register set, with its pc in the kernel's slot.
    pub fn from_sample(kernel: Arch, sampled: &UserRegisters<'_>) -> Option<Self> {
        let pc = match kernel {
            Arch::Arm64 | Arch::Ppc64le => 32,
            Arch::Arm => 15,
            Arch::X86_64 | Arch::X86 => 8,
        };
        let mut registers = Self::new(if sampled.is_32_bit { kernel.narrowed() } else { kernel }, sampled.get(pc)?);
        for (number, &in_perf) in convention(registers.arch).perf_numbers.iter().enumerate() {
            registers.set(number as u16, sampled.get(in_perf));
        }
        Some(registers)
    }

    #[inline]
    pub fn get(&self, number: u16) -> Option<u64> {
        self.values.get(usize::from(number)).copied().filter(|_| self.known >> number & 1 != 0)
    }

    #[inline]
    pub fn set(&mut self, number: u16, value: Option<u64>) {
        let mask = if self.arch.word_size() == 4 { u32::MAX.into() } else { u64::MAX };
        if let Some(slot) = self.values.get_mut(usize::from(number)) {
            *slot = value.unwrap_or(0) & mask;
            self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        }
    }

    #[inline]
    pub fn stack_pointer(&self) -> Option<u64> {
        self.get(convention(self.arch).stack_pointer)
    }
}
