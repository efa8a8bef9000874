//! The instructions of arm64. The encodings are those of chapter C4 of Arm's Architecture Reference Manual.

use dp_symbols::ElfAddress;

use super::step::{Effect, Epilogue, Flow, Indexed, PC, Saved, Step, words_from};

const LINK: u8 = 30;
const STACK_POINTER: u8 = 31;

fn register(word: u32, lowest: u32) -> u8 {
    (word >> lowest & 31) as u8
}

fn flow(word: u32, address: ElfAddress) -> Flow {
    let is = |mask: u32, value: u32| word & mask == value;
    match word {
        0xd65f_03c0 => Flow::Return,
        0xd65f_0bff | 0xd65f_0fff => Flow::SignedReturn,
        // b, and bl
        _ if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(words_from(address, word, 0, 26)),
        _ if is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(words_from(address, word, 0, 26))),
        // b.cond, cbz and cbnz
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            Flow::Jump(words_from(address, word, 5, 19))
        }
        // tbz and tbnz
        _ if is(0x7e00_0000, 0x3600_0000) => Flow::Jump(words_from(address, word, 5, 14)),
        // blr in all its forms, and svc
        _ if is(0xfee0_0000, 0xd620_0000) || is(0xffe0_001f, 0xd400_0001) => Flow::Call(None),
        // br in all its forms, and ret through another register
        _ if is(0xfe00_0000, 0xd600_0000) => Flow::Indirect,
        // udf and brk
        _ if is(0xffff_0000, 0) || is(0xffe0_0000, 0xd420_0000) => Flow::Stop,
        _ => Flow::Next,
    }
}

/// What `adr` or `adrp` computes.
fn computed_address(word: u32, address: ElfAddress) -> ElfAddress {
    let distance = i64::from((((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3) << 11) as i32 >> 11);
    if word >> 31 == 1 {
        ElfAddress(address.0 & !0xfff).plus((distance << 12) as u64)
    } else {
        address.plus(distance as u64)
    }
}

fn effect(word: u32, address: ElfAddress) -> Effect {
    let is = |mask: u32, value: u32| word & mask == value;
    let to = register(word, 0);
    let first = register(word, 5);
    let second = register(word, 16);
    let immediate = u64::from(word >> 10 & 0xfff) << (12 * (word >> 22 & 1));
    match word {
        // adr and adrp
        _ if is(0x1f00_0000, 0x1000_0000) => Effect::Address { to, address: computed_address(word, address) },
        // add of a constant, mov, and br
        _ if is(0xff80_0000, 0x9100_0000) => Effect::Move { to, from: first, plus: immediate as i64 },
        _ if is(0xffe0_ffe0, 0xaa00_03e0) => Effect::Move { to, from: second, plus: 0 },
        _ if is(0xffff_fc1f, 0xd61f_0000) => Effect::Move { to: PC, from: first, plus: 0 },
        // cmp and subs of a constant
        _ if is(0x7f80_0000, 0x7100_0000) => Effect::Compare(immediate),
        // b.hi and b.ls, then b.hs and b.lo
        _ if is(0xff00_001e, 0x5400_0008) => Effect::RangeCheck(1),
        _ if is(0xff00_001e, 0x5400_0002) => Effect::RangeCheck(0),
        // add of a shifted register, and of an extended one
        _ if is(0xffe0_0000, 0x8b00_0000) => {
            Effect::Add { to, left: first, right: second, is_signed: false, shift: (word >> 10 & 63) as u8 }
        }
        _ if is(0xffe0_0000, 0x8b20_0000) => Effect::Add {
            to,
            left: first,
            right: second,
            is_signed: word >> 15 & 1 == 1,
            shift: (word >> 10 & 7) as u8,
        },
        // A load with a register as its offset
        _ if is(0x3f20_0c00, 0x3820_0800) && word >> 22 & 3 != 0 => {
            let entry = Indexed { registers: [Some(first), None], displacement: 0, width: 1 << (word >> 30) };
            Effect::Load { to, entry }
        }
        // Any other arithmetic on constants or registers, or load of a general register
        _ if is(0x1c00_0000, 0x1000_0000) || is(0x0e00_0000, 0x0a00_0000) || is(0x0e40_0000, 0x0840_0000) => {
            Effect::Overwrite(to)
        }
        _ => Effect::None,
    }
}

/// What an instruction does to the frame, if it is the last before a return.
fn epilogue(word: u32) -> Epilogue {
    let is = |mask: u32, value: u32| word & mask == value;
    let is_on_stack = register(word, 5) == STACK_POINTER;
    let place_of_link = |first: u8, second: Option<u8>| match (first, second) {
        (LINK, _) => Saved::OnStack(0),
        (_, Some(LINK)) => Saved::OnStack(8),
        _ => Saved::AsAtEntry,
    };
    let is_general = word >> 26 & 1 == 0;
    match word {
        // ldr x30, [x18, #-8]!
        0xf85f_8e5e => Epilogue { pops: 0, return_address: Saved::OnShadowStack },
        // add sp, sp, #N
        _ if is(0xff80_03ff, 0x9100_03ff) => {
            Epilogue { pops: (word >> 10 & 0xfff) << (12 * (word >> 22 & 1)), return_address: Saved::AsAtEntry }
        }
        // ldp A, B, [sp], #N
        _ if is_on_stack && is(0x3bc0_0000, 0x28c0_0000) => {
            let unit = if is_general { 4 << (word >> 31) } else { 4 << (word >> 30) };
            let link = place_of_link(register(word, 0), Some(register(word, 10)));
            Epilogue {
                pops: (word >> 15 & 0x3f) * unit,
                return_address: if is_general { link } else { Saved::AsAtEntry },
            }
        }
        // ldr A, [sp], #N
        _ if is_on_stack && is(0x3b60_0c00, 0x3840_0400) => {
            let link = place_of_link(register(word, 0), None);
            Epilogue { pops: word >> 12 & 0xff, return_address: if is_general { link } else { Saved::AsAtEntry } }
        }
        _ => Epilogue::default(),
    }
}

/// Whether it sets the stack pointer by an amount that the code does not state, as `add sp, sp, x12` does.
pub(super) fn moves_stack_pointer_unseen(step: &Step) -> bool {
    let is_to_stack_pointer =
        matches!(step.effect, Effect::Add { to: STACK_POINTER, .. } | Effect::Move { to: STACK_POINTER, .. });
    is_to_stack_pointer && step.epilogue.pops == 0
}

pub(super) fn step(word: u32, address: ElfAddress) -> Step {
    let is = |mask: u32, value: u32| word & mask == value;
    let flow = flow(word, address);
    let mentions = match word {
        // ldr of a literal, and adr
        _ if is(0x3b00_0000, 0x1800_0000) => Some(words_from(address, word, 5, 19)),
        _ if is(0x9f00_0000, 0x1000_0000) => Some(computed_address(word, address)),
        _ => None,
    };
    let is_conditional = matches!(flow, Flow::Jump(_)) && !is(0xfc00_0000, 0x1400_0000);
    Step { size: 4, flow, is_conditional, effect: effect(word, address), mentions, epilogue: epilogue(word) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT: ElfAddress = ElfAddress(0x1000);

    /// The words are GNU as's.
    #[test]
    fn flow_of_control() {
        let flow = |word| step(word, AT).flow;
        assert_eq!([0xd65f_03c0, 0xd65f_0bff].map(flow), [Flow::Return, Flow::SignedReturn]);
        assert_eq!(flow(0x17ff_fffc), Flow::Jump(ElfAddress(0xff0)));
        assert_eq!(flow(0x5400_0081), Flow::Jump(ElfAddress(0x1010)));
        assert_eq!(flow(0x37ff_ffe0), Flow::Jump(ElfAddress(0xffc)));
        // bl, blr and br
        assert_eq!([0x9400_0004, 0xd63f_0020].map(flow), [Flow::Call(Some(ElfAddress(0x1010))), Flow::Call(None)]);
        assert_eq!(flow(0xd61f_0200), Flow::Indirect);
    }

    #[test]
    fn the_last_instruction_before_a_signed_return_tells_the_frame() {
        for (word, source, pops, return_address) in [
            (0xa8c2_7bfd, "ldp x29, x30, [sp], #32", 32, Saved::OnStack(8)),
            (0xa8c3_53f3, "ldp x19, x20, [sp], #48", 48, Saved::AsAtEntry),
            (0x6cc4_27e8, "ldp d8, d9, [sp], #64", 64, Saved::AsAtEntry),
            (0xf841_07fe, "ldr x30, [sp], #16", 16, Saved::OnStack(0)),
            (0x9101_03ff, "add sp, sp, #64", 64, Saved::AsAtEntry),
            (0xf85f_8e5e, "ldr x30, [x18, #-8]!", 0, Saved::OnShadowStack),
            (0x5280_0020, "mov w0, #1", 0, Saved::AsAtEntry),
        ] {
            assert_eq!(step(word, AT).epilogue, Epilogue { pops, return_address }, "{source}");
        }
        assert!(moves_stack_pointer_unseen(&step(0x8b2c_63ff, AT)), "add sp, sp, x12");
    }
}
