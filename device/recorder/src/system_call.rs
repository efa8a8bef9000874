//! The system call that a thread is waiting in.

use dp_events::system::{kernel_arch, read_line};
use dp_perfdata::UserRegisters;
use dp_symbols::Arch;

/// What x86 has in place of the call's number while the call lasts.
const X86_IN_CALL: i32 = -38;
/// The options among a futex operation's bits: private, and on the realtime clock.
const FUTEX_OPTIONS: u32 = 0x180;
const FUTEX_PRIVATE: u64 = 0x80;

/// A call's number, and its first arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemCall {
    /// Of the thread.
    pub arch: Arch,
    pub number: i64,
    pub arguments: [u64; 2],
}

/// A wait on a futex, which is what every lock and condition in user space comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FutexWait {
    pub address: u64,
    pub inherits_priority: bool,
    /// Other processes, or the kernel itself, may wake it.
    pub is_shared: bool,
}

impl SystemCall {
    /// From /proc. `None` for a thread that is running, or that we may not trace.
    pub fn of(tid: i32) -> Option<Self> {
        Self::parse(&read_line(format!("/proc/{tid}/syscall"))?, kernel_arch()?)
    }

    /// The line has the number, six arguments, the stack pointer and the pc.
    pub fn parse(line: &str, kernel: Arch) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let hex = |index: usize| u64::from_str_radix(words.get(index)?.strip_prefix("0x")?, 16).ok();
        let arch = if hex(7)? <= u32::MAX.into() { kernel.narrowed() } else { kernel };
        Some(Self { arch, number: words.first()?.parse().ok()?, arguments: [hex(1)?, hex(2)?] })
    }

    /// From the registers of a thread that is leaving the CPU. On x86 they lack the number, and futex's stands for any.
    pub fn in_registers(registers: &UserRegisters<'_>) -> Option<Self> {
        let arch = if registers.is_32_bit { kernel_arch()?.narrowed() } else { kernel_arch()? };
        let (number, arguments) = match arch {
            Arch::Arm64 => (registers.get(8)? as i64, [0, 1]),
            Arch::Arm => (registers.get(7)? as i64, [0, 1]),
            Arch::X86_64 if registers.get(0)? as i32 == X86_IN_CALL => (202, [5, 4]),
            Arch::X86 if registers.get(0)? as i32 == X86_IN_CALL => (240, [1, 2]),
            _ => return None,
        };
        Some(Self { arch, number, arguments: [registers.get(arguments[0])?, registers.get(arguments[1])?] })
    }

    pub fn futex_wait(&self) -> Option<FutexWait> {
        let is_futex = matches!(
            (self.arch, self.number),
            (Arch::Arm64, 98) | (Arch::X86_64, 202) | (Arch::Arm | Arch::X86, 240 | 422)
        );
        let inherits_priority = match self.arguments[1] as u32 & !FUTEX_OPTIONS {
            0 | 9 => false,
            6 | 13 => true,
            _ => return None,
        };
        let is_shared = self.arguments[1] & FUTEX_PRIVATE == 0;
        // Android's heap pointers have a tag in their top byte.
        is_futex.then_some(FutexWait { address: self.arguments[0] & (u64::MAX >> 8), inherits_priority, is_shared })
    }
}
