//! The little machine code that an unwinder must know: calls, and what a prologue does to the stack.

use dp_symbols::Arch;

/// A call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    /// To this many bytes from its own end.
    Direct(i64),
    Indirect,
}

fn sign_extend(value: u32, bits: u32) -> i64 {
    i64::from((value << (32 - bits)) as i32 >> (32 - bits))
}

/// The call that `code` ends with, if any. `return_address` says whether ARM code is Thumb.
pub(crate) fn call_at_end(arch: Arch, code: &[u8], return_address: u64) -> Option<Call> {
    let last_word = || code.last_chunk().copied().map(u32::from_le_bytes);
    match arch {
        Arch::X86 | Arch::X86_64 => x86_call(code),
        Arch::Arm64 => match last_word()? {
            bl if bl >> 26 == 0x25 => Some(Call::Direct(4 * sign_extend(bl, 26) - 4)),
            // `blr`, with or without authentication.
            word => (word & 0xfeff_f000 == 0xd63f_0000).then_some(Call::Indirect),
        },
        Arch::Arm if return_address & 1 != 0 => thumb_call(last_word()?, return_address & !1),
        Arch::Arm => match last_word()? {
            blx if blx >> 25 == 0x7d => Some(Call::Direct(4 * sign_extend(blx, 24) + i64::from(blx >> 23 & 2) + 4)),
            bl if bl & 0x0f00_0000 == 0x0b00_0000 => Some(Call::Direct(4 * sign_extend(bl, 24) + 4)),
            word => (word & 0x0fff_fff0 == 0x012f_ff30).then_some(Call::Indirect),
        },
        Arch::Ppc64le => None,
    }
}

fn thumb_call(word: u32, end: u64) -> Option<Call> {
    let first = word & 0xffff;
    let second = word >> 16;
    if first & 0xf800 != 0xf000 || second & 0xc000 != 0xc000 {
        return (second & 0xff87 == 0x4780).then_some(Call::Indirect);
    }
    let sign = first >> 10 & 1;
    let high_bit = |position: u32| !(second >> position ^ sign) & 1;
    let halfwords = sign << 23 | high_bit(13) << 22 | high_bit(11) << 21 | (first & 0x3ff) << 11 | second & 0x7ff;
    // `blx` leads to ARM code, and counts from a whole word.
    let rounding = if second & 0x1000 == 0 { end as i64 & 2 } else { 0 };
    Some(Call::Direct(2 * sign_extend(halfwords, 24) - rounding))
}

fn x86_call(code: &[u8]) -> Option<Call> {
    if let Some([0xe8, distance @ ..]) = code.last_chunk::<5>() {
        return Some(Call::Direct(i32::from_le_bytes(*distance).into()));
    }
    for length in 2..=code.len().min(7) {
        if let [0xff, operand, rest @ ..] = &code[code.len() - length..]
            && operand >> 3 & 7 == 2
        {
            let mode = operand >> 6;
            let has_index = mode != 3 && operand & 7 == 4;
            let base = if has_index { rest.first().unwrap_or(&0) } else { operand } & 7;
            let displacement = match mode {
                1 => 1,
                2 => 4,
                0 if base == 5 => 4,
                _ => 0,
            };
            if rest.len() == usize::from(has_index) + displacement {
                return Some(Call::Indirect);
            }
        }
    }
    None
}

/// What a function has done to the stack by some instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prologue {
    /// The frame pointer leads to its own frame record.
    Framed,
    /// The frame pointer is a caller's, or nothing at all. The function seems to use this much stack.
    Frameless {
        used: u64,
    },
    Unknown,
}

/// A frame is set up within this many bytes of a function's start.
const LONGEST_PROLOGUE: usize = 256;

/// `code` starts with a function, of which `done` bytes lie before the pc.
pub(crate) fn prologue(arch: Arch, code: &[u8], done: u64) -> Prologue {
    let Some((before, next)) = usize::try_from(done).ok().and_then(|done| code.split_at_checked(done)) else {
        return Prologue::Unknown;
    };
    let before = &before[..before.len().min(LONGEST_PROLOGUE)];
    match (arch, next) {
        (Arch::X86 | Arch::X86_64, [0xc3, ..] | [0xf3, 0xc3, ..]) | (Arch::Arm64, [0xc0, 0x03, 0x5f, 0xd6, ..]) => {
            Prologue::Frameless { used: 0 }
        }
        (Arch::X86 | Arch::X86_64, _) => x86_prologue(before, arch.word_size().into()),
        (Arch::Arm64, _) => arm64_prologue(before),
        (Arch::Arm, _) => match before {
            // Thumb's two kinds of `push`, then ARM's.
            [_, 0xb4 | 0xb5, ..] | [0x2d, 0xe9, ..] | [_, _, 0x2d, 0xe9 | 0xe5, ..] => Prologue::Unknown,
            _ => Prologue::Frameless { used: 0 },
        },
        (Arch::Ppc64le, _) => Prologue::Unknown,
    }
}

fn x86_prologue(mut code: &[u8], word_size: u64) -> Prologue {
    let after_push_of_frame_pointer = code.splitn(2, |&byte| byte == 0x55).nth(1).unwrap_or_default();
    let copies_stack_pointer = |bytes: &[u8]| matches!(bytes, [0x89, 0xe5] | [0x8b, 0xec]);
    if after_push_of_frame_pointer.windows(2).any(copies_stack_pointer) {
        return Prologue::Framed;
    }
    let mut used = 0;
    loop {
        code = match code {
            // `endbr`, and the prefixes for 64-bit and high registers.
            [0xf3, 0x0f, 0x1e, _, rest @ ..] => rest,
            [0x41 | 0x48, rest @ ..] if word_size == 8 => rest,
            [0x50..=0x57, rest @ ..] => {
                used += word_size;
                rest
            }
            // `sub` from the stack pointer.
            [0x83, 0xec, size @ 0..0x80, rest @ ..] => {
                used += u64::from(*size);
                rest
            }
            [0x81, 0xec, low, high, 0, 0, rest @ ..] => {
                used += u64::from(u16::from_le_bytes([*low, *high]));
                rest
            }
            _ => return Prologue::Frameless { used },
        };
    }
}

fn arm64_prologue(code: &[u8]) -> Prologue {
    let mut used = 0;
    for &word in code.as_chunks().0 {
        match u32::from_le_bytes(word) {
            // `add x29, sp, #N`
            add if add & 0xffc0_03ff == 0x9100_03fd => return Prologue::Framed,
            // `sub sp, sp, #N`, perhaps in units of 4096
            sub if sub & 0xff80_03ff == 0xd100_03ff => used += u64::from(sub >> 10 & 0xfff) << (12 * (sub >> 22 & 1)),
            // `stp x or d, x or d, [sp, #-N]!`
            stp if matches!(stp & 0xffe0_03e0, 0xa9a0_03e0 | 0x6da0_03e0) => {
                used += 8 * sign_extend(stp >> 15, 7).unsigned_abs();
            }
            _ => {}
        }
    }
    Prologue::Frameless { used }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_told_from_other_instructions() {
        let call = |arch, code: &[u8], end| call_at_end(arch, code, end);
        assert_eq!(call(Arch::X86_64, b"\xe8\xf0\xff\xff\xff", 0), Some(Call::Direct(-16)));
        for indirect in [&b"\xff\xd0"[..], b"\xff\x50\x18", b"\xff\x15\x00\x10\x00\x00", b"\xff\x54\x24\x08"] {
            assert_eq!(call(Arch::X86_64, indirect, 0), Some(Call::Indirect), "{indirect:x?}");
        }
        assert_eq!(call(Arch::X86_64, b"\x90\xff\xe0", 0), None, "jmp *%rax");
        assert_eq!(call(Arch::Arm64, &0x97ff_fffe_u32.to_le_bytes(), 0), Some(Call::Direct(-12)), "bl .-8");
        assert_eq!(call(Arch::Arm64, &0xd63f_0100_u32.to_le_bytes(), 0), Some(Call::Indirect), "blr x8");
        assert_eq!(call(Arch::Arm64, &0xd61f_0100_u32.to_le_bytes(), 0), None, "br x8");
        assert_eq!(call(Arch::Arm, &0xebff_fffe_u32.to_le_bytes(), 0), Some(Call::Direct(-4)), "bl .");
        assert_eq!(call(Arch::Arm, b"\xff\xf7\xfe\xff", 1), Some(Call::Direct(-4)), "Thumb's bl .");
        assert_eq!(call(Arch::Arm, b"\x00\xbf\x98\x47", 1), Some(Call::Indirect), "Thumb's blx r3");
    }

    #[test]
    fn a_prologue_is_read_up_to_the_pc() {
        // push %rbp; mov %rsp,%rbp; nop; pop %rbp; ret
        let framed = b"\x55\x48\x89\xe5\x90\x5d\xc3";
        assert_eq!(prologue(Arch::X86_64, framed, 0), Prologue::Frameless { used: 0 });
        assert_eq!(prologue(Arch::X86_64, framed, 1), Prologue::Frameless { used: 8 });
        assert_eq!(prologue(Arch::X86_64, framed, 4), Prologue::Framed);
        assert_eq!(prologue(Arch::X86_64, framed, 6), Prologue::Frameless { used: 0 });
        // push %r12; sub $32,%rsp; nop
        assert_eq!(prologue(Arch::X86_64, b"\x41\x54\x48\x83\xec\x20\x90", 6), Prologue::Frameless { used: 40 });
        // stp x29, x30, [sp, #-32]!; mov x29, sp
        let arm64 = [0xa9be_7bfd_u32, 0x9100_03fd].map(u32::to_le_bytes).concat();
        assert_eq!(prologue(Arch::Arm64, &arm64, 4), Prologue::Frameless { used: 32 });
        assert_eq!(prologue(Arch::Arm64, &arm64, 8), Prologue::Framed);
    }
}
