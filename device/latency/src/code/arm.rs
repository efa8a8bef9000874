//! A64 and A32. The kernel cannot probe Thumb.

use dp_symbols::ElfAddress;

use super::step::{Flow, Step};

/// `address` plus the signed number of words that `word` holds in `bits` bits from bit `lowest`.
fn relative(address: ElfAddress, word: u32, lowest: u32, bits: u32) -> ElfAddress {
    let words = (word << (32 - lowest - bits)) as i32 >> (32 - bits);
    address.plus((i64::from(words) * 4) as u64)
}

/// `follows_addition` is whether the instruction before added two registers.
pub(super) fn a64(word: u32, address: ElfAddress, follows_addition: bool) -> Step {
    let is = |mask: u32, value: u32| word & mask == value;
    let plain = |flow| Step::new(4, flow);
    let branch = |bits| Step::conditional(4, Flow::Jump(relative(address, word, 5, bits)));
    match word {
        // ret
        0xd65f_03c0 => plain(Flow::Return { pops: 0 }),
        // b
        _ if is(0xfc00_0000, 0x1400_0000) => plain(Flow::Jump(relative(address, word, 0, 26))),
        // b.cond, cbz and cbnz
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => branch(19),
        // tbz and tbnz
        _ if is(0x7e00_0000, 0x3600_0000) => branch(14),
        // br
        _ if is(0xffff_fc1f, 0xd61f_0000) && follows_addition => plain(Flow::Switch),
        // The other jumps to a register, and retaa, which the kernel cannot probe.
        _ if is(0xfe20_0000, 0xd600_0000) => plain(Flow::Unknown),
        // udf and brk
        _ if is(0xffff_0000, 0) || is(0xffe0_0000, 0xd420_0000) => plain(Flow::Stop),
        // ldr of a literal
        _ if is(0x3b00_0000, 0x1800_0000) => {
            let size = if word >> 26 & 1 == 1 { 4 << (word >> 30) } else { 4 << (word >> 30 & 1) };
            Step { literal: Some((relative(address, word, 5, 19), size)), ..plain(Flow::Next) }
        }
        _ => Step { is_addition: is(0xff00_0000, 0x8b00_0000), ..plain(Flow::Next) },
    }
}

/// The constant that `ldr` or `vldr` loads from near the pc, which reads 8 bytes ahead.
fn a32_literal(word: u32, address: ElfAddress) -> Option<(ElfAddress, u64)> {
    let (distance, size) = match word {
        _ if word & 0x0f7f_0000 == 0x051f_0000 => (word & 0xfff, 4),
        _ if word & 0x0f3f_0e00 == 0x0d1f_0a00 => ((word & 0xff) * 4, if word & 0x100 != 0 { 8 } else { 4 }),
        _ if word & 0x0f7f_00f0 == 0x014f_00d0 => (word >> 4 & 0xf0 | word & 0xf, 8),
        _ => return None,
    };
    let is_ahead = word >> 23 & 1 == 1;
    let distance = if is_ahead { u64::from(distance) } else { u64::from(distance).wrapping_neg() };
    Some((address.plus(8).plus(distance), size))
}

pub(super) fn a32(word: u32, address: ElfAddress) -> Step {
    const ALWAYS: u32 = 0xe;
    let condition = word >> 28;
    let is = |mask: u32, value: u32| word & mask == value;
    let flow = match word & 0x0fff_ffff {
        _ if condition > ALWAYS => Flow::Next,
        // bx lr, and mov pc, lr
        0x012f_ff1e | 0x01a0_f00e => Flow::Return { pops: 0 },
        // pop {pc}
        0x049d_f004 => Flow::Return { pops: 4 },
        // pop {..., pc}
        _ if is(0x0fff_8000, 0x08bd_8000) => Flow::Return { pops: 4 * (word & 0xffff).count_ones() },
        // b
        _ if is(0x0f00_0000, 0x0a00_0000) => Flow::Jump(relative(address.plus(8), word, 0, 24)),
        // add pc, Rn, Rm, and ldr pc, [Rn, Rm, lsl #2]
        _ if is(0x0ff0_f010, 0x0080_f000) || is(0x0ff0_fff0, 0x0790_f100) => Flow::Switch,
        // bx, and any other load of the pc
        _ if is(0x0fff_fff0, 0x012f_ff10) || is(0x0e10_f000, 0x0410_f000) || is(0x0e10_8000, 0x0810_8000) => {
            Flow::Unknown
        }
        // udf
        _ if is(0xfff0_00f0, 0xe7f0_00f0) => Flow::Stop,
        _ => Flow::Next,
    };
    Step { is_conditional: condition < ALWAYS, literal: a32_literal(word, address), ..Step::new(4, flow) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT: ElfAddress = ElfAddress(0x1000);

    /// The words are GNU as's.
    #[test]
    fn a64_flow() {
        let flow = |word| a64(word, AT, false).flow;
        assert_eq!(flow(0xd65f_03c0), Flow::Return { pops: 0 });
        assert_eq!(flow(0x17ff_fffc), Flow::Jump(ElfAddress(0xff0)));
        assert_eq!(flow(0x5400_0081), Flow::Jump(ElfAddress(0x1010)));
        assert_eq!(flow(0x37ff_ffe0), Flow::Jump(ElfAddress(0xffc)));
        // bl, blr, br and retaa
        assert_eq!([0x9400_0004, 0xd63f_0020].map(flow), [Flow::Next; 2]);
        assert_eq!([0xd61f_0200, 0xd65f_0bff].map(flow), [Flow::Unknown; 2]);
        assert_eq!(a64(0xd61f_0020, AT, a64(0x8b20_8821, AT, false).is_addition).flow, Flow::Switch);
    }

    #[test]
    fn a32_flow() {
        assert_eq!(a32(0xe8bd_8070, AT), Step::new(4, Flow::Return { pops: 16 }));
        assert_eq!(a32(0x012f_ff1e, AT), Step::conditional(4, Flow::Return { pops: 0 }));
        assert_eq!(a32(0xeaff_fffe, AT).flow, Flow::Jump(AT));
        assert_eq!(a32(0xe12f_ff13, AT).flow, Flow::Unknown);
        assert_eq!(a32(0xe59f_3010, AT).literal, Some((ElfAddress(0x1018), 4)));
    }
}
