//! The instructions of 32-bit ARM. The kernel cannot probe Thumb.

use dp_symbols::ElfAddress;

use super::step::{Effect, Epilogue, Flow, Indexed, PC, Saved, Step, words_from};

const ALWAYS: u32 = 0xe;
/// An instruction reads the pc as this far past itself.
const AHEAD: u64 = 8;

fn register(word: u32, lowest: u32) -> u8 {
    match word >> lowest & 15 {
        15 => PC,
        number => number as u8,
    }
}

fn immediate(word: u32) -> u64 {
    (word & 0xff).rotate_right((word >> 8 & 15) * 2).into()
}

/// The constant near the pc that `ldr`, `ldrd` or `vldr` loads, or that `adr` takes the address of.
fn mentioned(word: u32, address: ElfAddress) -> Option<ElfAddress> {
    let distance = match word {
        _ if word & 0x0f7f_0000 == 0x051f_0000 => u64::from(word & 0xfff),
        _ if word & 0x0f3f_0e00 == 0x0d1f_0a00 => u64::from(word & 0xff) * 4,
        _ if word & 0x0f7f_00f0 == 0x014f_00d0 => u64::from(word >> 4 & 0xf0 | word & 0xf),
        _ if matches!(word & 0x0fff_0000, 0x028f_0000 | 0x024f_0000) => immediate(word),
        _ => return None,
    };
    let is_ahead = word >> 23 & 1 == 1;
    Some(address.plus(AHEAD).plus(if is_ahead { distance } else { distance.wrapping_neg() }))
}

fn flow(word: u32, address: ElfAddress) -> Flow {
    let is = |mask: u32, value: u32| word & mask == value;
    let target = words_from(address.plus(AHEAD), word, 0, 24);
    match word & 0x0fff_ffff {
        // blx, to Thumb code
        _ if is(0xfe00_0000, 0xfa00_0000) => Flow::Call(Some(target.plus((word >> 23 & 2).into()))),
        _ if word >> 28 > ALWAYS => Flow::Next,
        // bx lr; mov pc, lr; pop {pc}; pop {..., pc}
        0x012f_ff1e | 0x01a0_f00e | 0x049d_f004 => Flow::Return,
        _ if is(0x0fff_8000, 0x08bd_8000) => Flow::Return,
        // b, and bl
        _ if is(0x0f00_0000, 0x0a00_0000) => Flow::Jump(target),
        _ if is(0x0f00_0000, 0x0b00_0000) => Flow::Call(Some(target)),
        // blx through a register, and svc
        _ if is(0x0fff_fff0, 0x012f_ff30) || is(0x0f00_0000, 0x0f00_0000) => Flow::Call(None),
        // udf
        _ if is(0xfff0_00f0, 0xe7f0_00f0) => Flow::Stop,
        // bx; add and mov to the pc; any other load of the pc
        _ if is(0x0fff_fff0, 0x012f_ff10) || is(0x0de0_f000, 0x0080_f000) || is(0x0fef_f000, 0x01a0_f000) => {
            Flow::Indirect
        }
        _ if is(0x0e10_f000, 0x0410_f000) || is(0x0e10_f010, 0x0610_f000) || is(0x0e10_8000, 0x0810_8000) => {
            Flow::Indirect
        }
        _ => Flow::Next,
    }
}

fn effect(word: u32, address: ElfAddress) -> Effect {
    let is = |mask: u32, value: u32| word & mask == value;
    let to = register(word, 12);
    let first = register(word, 16);
    let second = register(word, 0);
    match word {
        // add pc, pc, Rm, lsl #2
        _ if is(0x0fff_fff0, 0x008f_f100) => Effect::Branches(address.plus(AHEAD)),
        // adr
        _ if is(0x0fff_0000, 0x028f_0000) => Effect::Address { to, address: address.plus(AHEAD).plus(immediate(word)) },
        // ldr Rd, [Rn, Rm, lsl #2]
        _ if is(0x0ff0_0ff0, 0x0790_0100) => {
            let entry = match first {
                PC => Indexed { registers: [None; 2], displacement: address.plus(AHEAD).0 as i64, width: 4 },
                base => Indexed { registers: [Some(base), None], displacement: 0, width: 4 },
            };
            Effect::Load { to, entry }
        }
        // add Rd, Rn, Rm
        _ if is(0x0ff0_0ff0, 0x0080_0000) => Effect::Add { to, left: first, right: second, is_signed: true, shift: 0 },
        // bx, and mov
        _ if is(0x0fff_fff0, 0x012f_ff10) => Effect::Move { to: PC, from: second, plus: 0 },
        _ if is(0x0fff_0ff0, 0x01a0_0000) => Effect::Move { to, from: second, plus: 0 },
        // cmp with a constant; then bhi and bls
        _ if is(0x0ff0_0000, 0x0350_0000) => Effect::Compare(immediate(word)),
        _ if is(0xef00_0000, 0x8a00_0000) => Effect::RangeCheck(1),
        // Any other load of a word or a byte
        _ if is(0x0c10_0000, 0x0410_0000) => Effect::Overwrite(to),
        _ => Effect::None,
    }
}

pub(super) fn step(word: u32, address: ElfAddress) -> Step {
    let flow = flow(word, address);
    let pops = match word & 0x0fff_0000 {
        0x049d_0000 if flow == Flow::Return => 4,
        0x08bd_0000 if flow == Flow::Return => 4 * (word & 0xffff).count_ones(),
        _ => 0,
    };
    let return_address = pops.checked_sub(4).map_or(Saved::AsAtEntry, Saved::OnStack);
    Step {
        size: 4,
        flow,
        is_conditional: word >> 28 < ALWAYS,
        effect: effect(word, address),
        mentions: mentioned(word, address),
        epilogue: Epilogue { pops, return_address },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT: ElfAddress = ElfAddress(0x1000);

    /// The words are GNU as's.
    #[test]
    fn flow_of_control() {
        let pop = step(0xe8bd_8070, AT);
        assert_eq!((pop.flow, pop.epilogue), (Flow::Return, Epilogue { pops: 16, return_address: Saved::OnStack(12) }));
        let if_equal = step(0x012f_ff1e, AT);
        assert_eq!((if_equal.flow, if_equal.is_conditional), (Flow::Return, true));
        assert_eq!(step(0xeaff_fffe, AT).flow, Flow::Jump(AT));
        assert_eq!(step(0xe12f_ff13, AT).flow, Flow::Indirect);
        assert_eq!(step(0xe59f_3010, AT).mentions, Some(ElfAddress(0x1018)));
    }
}
