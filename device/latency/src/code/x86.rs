//! The length of an x86 instruction, and what it does to the flow of control. A probe that is off by a byte would corrupt
//! the code, so what is not certain is refused.

use dp_perfdata::Cursor;
use dp_symbols::ElfAddress;

use super::step::{Effect, Flow, Indexed, PC, Step};

const MAX_SIZE: usize = 15;

/// What the prefixes of an instruction change about its length.
#[derive(Clone, Copy, Default)]
struct Sizes {
    is_64_bit: bool,
    has_short_operand: bool,
    has_short_address: bool,
    /// 0 if there is none.
    rex: u8,
}

impl Sizes {
    fn has_wide_operand(self) -> bool {
        self.rex & 8 != 0
    }

    /// The register whose low bits are `field`, and whose high bit is this one of the REX prefix.
    fn register(self, field: u8, bit: u8) -> u8 {
        field & 7 | (self.rex >> bit & 1) << 3
    }

    /// That of an immediate which is as wide as the operand, but at most 4 bytes.
    fn immediate(self) -> u64 {
        if self.has_short_operand && !self.has_wide_operand() { 2 } else { 4 }
    }
}

/// Reads the prefixes, and returns the byte after them.
fn read_prefixes(c: &mut Cursor<'_>, sizes: &mut Sizes) -> Option<u8> {
    loop {
        match c.u8()? {
            0x66 => sizes.has_short_operand = true,
            0x67 => sizes.has_short_address = true,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64 | 0x65 | 0xf0 | 0xf2 | 0xf3 => {}
            rex @ 0x40..=0x4f if sizes.is_64_bit => {
                sizes.rex = rex;
                continue;
            }
            opcode => return Some(opcode),
        }
        // REX counts only as the last prefix.
        sizes.rex = 0;
    }
}

/// The operand that a ModRM byte describes.
#[derive(Clone, Copy)]
enum Place {
    Register(u8),
    /// This far from the next instruction.
    Nearby(i64),
    Memory {
        base: Option<u8>,
        index: Option<u8>,
        is_scaled: bool,
        displacement: i64,
    },
}

/// A ModRM byte, and what follows from it.
#[derive(Clone, Copy)]
struct Operand {
    /// The middle field, which for some opcodes chooses the operation.
    operation: u8,
    /// The same, as the number of a register.
    register: u8,
    place: Place,
}

fn read_operand(c: &mut Cursor<'_>, sizes: Sizes) -> Option<Operand> {
    const NO_INDEX: u8 = 4;
    if sizes.has_short_address && !sizes.is_64_bit {
        return None;
    }
    let modrm = c.u8()?;
    let mode = modrm >> 6;
    let sib = if mode != 3 && modrm & 7 == 4 { Some(c.u8()?) } else { None };
    let base = sizes.register(sib.unwrap_or(modrm), 0);
    let has_no_base = mode == 0 && base & 7 == 5;
    let displacement = match mode {
        1 => i64::from(c.u8()? as i8),
        _ if mode == 2 || has_no_base => i64::from(c.u32()? as i32),
        _ => 0,
    };
    let place = match sib {
        _ if mode == 3 => Place::Register(base),
        None if has_no_base && sizes.is_64_bit => Place::Nearby(displacement),
        _ => Place::Memory {
            base: (!has_no_base).then_some(base),
            index: sib.map(|sib| sizes.register(sib >> 3, 1)).filter(|&index| index != NO_INDEX),
            is_scaled: sib.is_some_and(|sib| sib >> 6 != 0),
            displacement,
        },
    };
    Some(Operand { operation: modrm >> 3 & 7, register: sizes.register(modrm >> 3, 2), place })
}

/// The rest of an instruction in the opcode map `map`, which is 1 after 0F, 2 after 0F 38 and 3 after 0F 3A.
fn read_mapped(c: &mut Cursor<'_>, sizes: Sizes, map: u8, opcode: u8) -> Option<Option<Operand>> {
    let has_no_operand =
        map == 1 && matches!(opcode, 0x05..=0x09 | 0x0b | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf);
    // 3DNow!, moves of control registers, and SSE4a have lengths of their own.
    let is_odd = map == 1 && matches!(opcode, 0x0e | 0x0f | 0x20..=0x27 | 0x78 | 0x79);
    if is_odd || !matches!(map, 1..=3 | 5 | 6) {
        return None;
    }
    let operand = if has_no_operand { None } else { Some(read_operand(c, sizes)?) };
    let has_immediate = map == 3 || map == 1 && matches!(opcode, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6);
    c.take(has_immediate.into()).map(|_| operand)
}

/// The rest of an instruction with a VEX or EVEX prefix.
fn read_vector(c: &mut Cursor<'_>, sizes: Sizes, prefix: u8) -> Option<Option<Operand>> {
    let first = c.u8()?;
    // In 32-bit code these bytes also start instructions from the days of segments.
    if !sizes.is_64_bit && first < 0xc0 {
        return None;
    }
    let (map, more_bytes) = match prefix {
        0xc5 => (1, 0),
        0xc4 => (first & 0x1f, 1),
        _ => (first & 7, 2),
    };
    c.take(more_bytes)?;
    let opcode = c.u8()?;
    read_mapped(c, sizes, map, opcode)
}

/// The rest of an instruction of the one-byte map that neither jumps nor returns: its operand and its constant.
fn read_plain(c: &mut Cursor<'_>, sizes: Sizes, opcode: u8) -> Option<(Option<Operand>, u64)> {
    let has_operand = match opcode {
        0x00..=0x3f => opcode & 7 < 4,
        0x63 | 0x69 | 0x6b | 0x80..=0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7 | 0xd0..=0xd3 | 0xd8..=0xdf => true,
        _ => matches!(opcode, 0xf6 | 0xf7 | 0xfe),
    };
    let operand = if has_operand { Some(read_operand(c, sizes)?) } else { None };
    let operation = operand.map_or(0, |operand| operand.operation);
    let immediate = match opcode {
        // Far transfers, and the prefixes XOP and REX2.
        0x9a | 0xea | 0xca | 0xcb | 0xcf | 0xd4..=0xd6 => return None,
        0x8f if operation != 0 => return None,
        0x00..=0x3f if opcode & 7 == 4 => 1,
        0x00..=0x3f if opcode & 7 == 5 => sizes.immediate(),
        0x6a | 0x6b | 0x80 | 0x82 | 0x83 | 0xa8 | 0xb0..=0xb7 | 0xc0 | 0xc1 | 0xc6 | 0xcd | 0xe4..=0xe7 => 1,
        0xb8..=0xbf if sizes.has_wide_operand() => 8,
        0x68 | 0x69 | 0x81 | 0xa9 | 0xb8..=0xbf | 0xc7 => sizes.immediate(),
        0xa0..=0xa3 => (if sizes.is_64_bit { 8 } else { 4 }) >> u8::from(sizes.has_short_address),
        0xc8 => 3,
        0xf6 if operation < 2 => 1,
        0xf7 if operation < 2 => sizes.immediate(),
        _ => 0,
    };
    let constant = c.take(immediate)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Some((operand, constant))
}

/// The load from `place`, if that is an element of an array.
fn indexed(place: Place, width: u8) -> Option<Indexed> {
    let Place::Memory { base, index: Some(index), is_scaled, displacement } = place else { return None };
    Some(Indexed { registers: [base, (!is_scaled).then_some(index)], displacement, width })
}

/// Of an instruction that copies from `place` to a register.
fn copy(to: u8, place: Place, width: u8) -> Effect {
    match (place, indexed(place, width)) {
        (Place::Register(from), _) => Effect::Move { to, from, plus: 0 },
        (_, Some(entry)) => Effect::Load { to, entry },
        (_, None) => Effect::Overwrite(to),
    }
}

/// Of an instruction of the one-byte map. `next` is the address after it.
fn effect(opcode: u8, operand: Option<Operand>, constant: u64, sizes: Sizes, next: ElfAddress) -> Effect {
    const SUBTRACT: u8 = 5;
    const COMPARE: u8 = 7;
    let add = |to, left, right| Effect::Add { to, left, right, is_signed: true, shift: 0 };
    let Some(Operand { operation, register, place }) = operand else {
        return match opcode {
            0x3c | 0x3d => Effect::Compare(constant),
            // ja and jbe, then jae and jb
            0x76 | 0x77 => Effect::RangeCheck(1),
            0x72 | 0x73 => Effect::RangeCheck(0),
            // pop
            0x58..=0x5f => Effect::Overwrite(sizes.register(opcode, 0)),
            _ => Effect::None,
        };
    };
    match (opcode, place) {
        (0x80 | 0x81 | 0x83, _) if matches!(operation, SUBTRACT | COMPARE) => Effect::Compare(constant),
        (0x01, Place::Register(to)) => add(to, to, register),
        (0x03, Place::Register(from)) => add(register, register, from),
        (0x03, _) => {
            indexed(place, 4).map_or(Effect::Overwrite(register), |entry| Effect::AddEntry { to: register, entry })
        }
        (0x89, Place::Register(to)) => Effect::Move { to, from: register, plus: 0 },
        // movsxd, and mov
        (0x63, _) => copy(register, place, 4),
        (0x8b, _) => copy(register, place, if sizes.has_wide_operand() { 8 } else { 4 }),
        // lea
        (0x8d, Place::Nearby(distance)) => Effect::Address { to: register, address: next.plus(distance as u64) },
        (0x8d, Place::Memory { base: Some(base), index: Some(index), is_scaled: false, displacement: 0 }) => {
            add(register, base, index)
        }
        (0x8d, _) => Effect::Overwrite(register),
        // jmp
        (0xff, _) if operation == 4 => copy(PC, place, if sizes.is_64_bit { 8 } else { 4 }),
        _ => Effect::None,
    }
}

pub(super) fn step(code: &[u8], address: ElfAddress, is_64_bit: bool) -> Option<Step> {
    let code = &code[..code.len().min(MAX_SIZE)];
    let c = &mut Cursor(code);
    let mut sizes = Sizes { is_64_bit, ..Sizes::default() };
    let mut opcode = read_prefixes(c, &mut sizes)?;
    let read_target = |c: &mut Cursor<'_>, is_short: bool| {
        let distance = match is_short {
            true => i32::from(c.u8()? as i8),
            false if sizes.immediate() == 4 => c.u32()? as i32,
            false => return None,
        };
        Some(address.plus((code.len() - c.0.len()) as u64).plus(i64::from(distance) as u64))
    };
    let mut operand = None;
    let mut constant = 0;
    let flow = match opcode {
        0xc3 => Flow::Return,
        0xc2 => c.u16().map(|_| Flow::Return)?,
        0x70..=0x7f | 0xe0..=0xe3 | 0xeb => Flow::Jump(read_target(c, true)?),
        0xe9 => Flow::Jump(read_target(c, false)?),
        0xe8 => Flow::Call(Some(read_target(c, false)?)),
        // int
        0xcd => c.u8().map(|_| Flow::Call(None))?,
        0xcc | 0xf4 => Flow::Stop,
        0xff => match operand.insert(read_operand(c, sizes)?).operation {
            2 | 3 => Flow::Call(None),
            4 | 5 => Flow::Indirect,
            _ => Flow::Next,
        },
        0x0f => match c.u8()? {
            // A conditional jump is known from here on by the opcode of its short form.
            long @ 0x80..=0x8f => {
                opcode = long - 0x10;
                Flow::Jump(read_target(c, false)?)
            }
            // syscall, and ud2
            0x05 => Flow::Call(None),
            0x0b => Flow::Stop,
            second => {
                operand = match second {
                    0x38 | 0x3a => {
                        let third = c.u8()?;
                        read_mapped(c, sizes, if second == 0x38 { 2 } else { 3 }, third)?
                    }
                    _ => read_mapped(c, sizes, 1, second)?,
                };
                // ud1 and ud0
                if matches!(second, 0xb9 | 0xff) { Flow::Stop } else { Flow::Next }
            }
        },
        0x62 | 0xc4 | 0xc5 => {
            operand = read_vector(c, sizes, opcode)?;
            Flow::Next
        }
        _ => {
            (operand, constant) = read_plain(c, sizes, opcode)?;
            Flow::Next
        }
    };
    let size = (code.len() - c.0.len()) as u8;
    let next = address.plus(size.into());
    let mentions = match operand.map(|operand| operand.place) {
        Some(Place::Nearby(distance)) => Some(next.plus(distance as u64)),
        Some(Place::Memory { displacement, .. }) if displacement > u16::MAX.into() => {
            Some(ElfAddress(displacement as u64))
        }
        _ => None,
    };
    Some(Step {
        is_conditional: matches!(opcode, 0x70..=0x7f | 0xe0..=0xe3),
        effect: effect(opcode, operand, constant, sizes, next),
        mentions,
        ..Step::new(size, flow)
    })
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, Mnemonic};

    use super::*;

    #[test]
    fn lengths_returns_and_targets_agree_with_iced() {
        let mut random = fastrand::Rng::with_seed(3);
        let starts: [&[u8]; 9] = [&[], &[], &[0x0f], &[0x66], &[0x48], &[0x66, 0x0f], &[0xc4], &[0xc5], &[0x62]];
        let mut compared = 0;
        for round in 0..200_000 {
            let mut code = starts[round % starts.len()].to_vec();
            code.extend(std::iter::repeat_with(|| random.u8(..)).take(16));
            let is_64_bit = random.bool();
            let expected =
                Decoder::with_ip(if is_64_bit { 64 } else { 32 }, &code, 1 << 31, DecoderOptions::NONE).decode();
            let Some(step) = step(&code, ElfAddress(1 << 31), is_64_bit) else { continue };
            if expected.is_invalid() {
                continue;
            }
            compared += 1;
            assert_eq!(usize::from(step.size), expected.len(), "{code:02x?}, 64-bit: {is_64_bit}");
            assert_eq!(step.flow == Flow::Return, expected.mnemonic() == Mnemonic::Ret, "{code:02x?}");
            if let Flow::Jump(target) | Flow::Call(Some(target)) = step.flow {
                assert_eq!(target.0 as u16, expected.near_branch_target() as u16, "{code:02x?}");
            }
            if expected.is_ip_rel_memory_operand() {
                let mentioned = step.mentions.map(|address| address.0 as u32);
                assert_eq!(mentioned, Some(expected.ip_rel_memory_address() as u32), "{code:02x?}");
            }
        }
        assert!(compared > 100_000, "{compared}");
    }
}
