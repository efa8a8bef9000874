//! The length of an x86 instruction, and whether it jumps or returns. A probe that is off by a byte would corrupt
//! the code, so what is not certain is refused.

use dp_perfdata::Cursor;
use dp_symbols::ElfAddress;

use super::step::{Flow, Step};

const MAX_SIZE: usize = 15;

/// What the prefixes of an instruction change about its length.
#[derive(Clone, Copy, Default)]
struct Sizes {
    is_64_bit: bool,
    has_short_operand: bool,
    has_short_address: bool,
    has_wide_operand: bool,
}

impl Sizes {
    /// That of an immediate which is as wide as the operand, but at most 4 bytes.
    fn immediate(self) -> u64 {
        if self.has_short_operand && !self.has_wide_operand { 2 } else { 4 }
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
                sizes.has_wide_operand = rex & 8 != 0;
                continue;
            }
            opcode => return Some(opcode),
        }
        // REX counts only as the last prefix.
        sizes.has_wide_operand = false;
    }
}

/// A ModRM byte, and what follows from it.
#[derive(Clone, Copy)]
struct Operand {
    /// The middle field, which for some opcodes chooses the operation.
    operation: u8,
    is_register: bool,
    /// In a table of pointers, whose address is fixed or, in 32-bit code, counts from a register.
    is_in_table: bool,
}

fn read_operand(c: &mut Cursor<'_>, sizes: Sizes) -> Option<Operand> {
    if sizes.has_short_address && !sizes.is_64_bit {
        return None;
    }
    let modrm = c.u8()?;
    let mode = modrm >> 6;
    let has_index = mode != 3 && modrm & 7 == 4;
    let base = if has_index { c.u8()? & 7 } else { modrm & 7 };
    let has_no_base = mode == 0 && base == 5;
    c.take(if mode == 2 || has_no_base { 4 } else { u64::from(mode == 1) })?;
    Some(Operand { operation: modrm >> 3 & 7, is_register: mode == 3, is_in_table: has_index && has_no_base })
}

/// The rest of an instruction in the opcode map `map`, which is 1 after 0F, 2 after 0F 38 and 3 after 0F 3A.
fn read_mapped(c: &mut Cursor<'_>, sizes: Sizes, map: u8, opcode: u8) -> Option<()> {
    let has_no_operand =
        map == 1 && matches!(opcode, 0x05..=0x09 | 0x0b | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf);
    // 3DNow!, moves of control registers, and SSE4a have lengths of their own.
    let is_odd = map == 1 && matches!(opcode, 0x0e | 0x0f | 0x20..=0x27 | 0x78 | 0x79);
    if is_odd || !matches!(map, 1..=3 | 5 | 6) {
        return None;
    } else if !has_no_operand {
        read_operand(c, sizes)?;
    }
    let has_immediate = map == 3 || map == 1 && matches!(opcode, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6);
    c.take(has_immediate.into()).map(drop)
}

/// The rest of an instruction with a VEX or EVEX prefix.
fn read_vector(c: &mut Cursor<'_>, sizes: Sizes, prefix: u8) -> Option<()> {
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

/// The rest of an instruction of the one-byte map that neither jumps nor returns.
fn read_plain(c: &mut Cursor<'_>, sizes: Sizes, opcode: u8) -> Option<()> {
    let has_operand = match opcode {
        0x00..=0x3f => opcode & 7 < 4,
        0x63 | 0x69 | 0x6b | 0x80..=0x8f | 0xc0 | 0xc1 | 0xc6 | 0xc7 | 0xd0..=0xd3 | 0xd8..=0xdf => true,
        _ => matches!(opcode, 0xf6 | 0xf7 | 0xfe),
    };
    let operation = if has_operand { read_operand(c, sizes)?.operation } else { 0 };
    let immediate = match opcode {
        // Far transfers, and the prefixes XOP and REX2.
        0x9a | 0xea | 0xca | 0xcb | 0xcf | 0xd4..=0xd6 => return None,
        0x8f if operation != 0 => return None,
        0x00..=0x3f if opcode & 7 == 4 => 1,
        0x00..=0x3f if opcode & 7 == 5 => sizes.immediate(),
        0x6a | 0x6b | 0x80 | 0x82 | 0x83 | 0xa8 | 0xb0..=0xb7 | 0xc0 | 0xc1 | 0xc6 | 0xcd | 0xe4..=0xe7 => 1,
        0xb8..=0xbf if sizes.has_wide_operand => 8,
        0x68 | 0x69 | 0x81 | 0xa9 | 0xb8..=0xbf | 0xc7 => sizes.immediate(),
        0xa0..=0xa3 => (if sizes.is_64_bit { 8 } else { 4 }) >> u8::from(sizes.has_short_address),
        0xc8 => 3,
        0xf6 if operation < 2 => 1,
        0xf7 if operation < 2 => sizes.immediate(),
        _ => 0,
    };
    c.take(immediate).map(drop)
}

/// `follows_addition` is whether the instruction before added to a register.
pub(super) fn step(code: &[u8], address: ElfAddress, is_64_bit: bool, follows_addition: bool) -> Option<Step> {
    let code = &code[..code.len().min(MAX_SIZE)];
    let c = &mut Cursor(code);
    let mut sizes = Sizes { is_64_bit, ..Sizes::default() };
    let opcode = read_prefixes(c, &mut sizes)?;
    let read_target = |c: &mut Cursor<'_>, is_short: bool| {
        let distance = match is_short {
            true => i32::from(c.u8()? as i8),
            false if sizes.immediate() == 4 => c.u32()? as i32,
            false => return None,
        };
        Some(address.plus((code.len() - c.0.len()) as u64).plus(i64::from(distance) as u64))
    };
    let mut is_conditional = matches!(opcode, 0x70..=0x7f | 0xe0..=0xe3);
    let flow = match opcode {
        0xc3 => Flow::Return { pops: 0 },
        0xc2 => c.u16().map(|_| Flow::Return { pops: 0 })?,
        0x70..=0x7f | 0xe0..=0xe3 | 0xeb => Flow::Jump(read_target(c, true)?),
        0xe9 => Flow::Jump(read_target(c, false)?),
        0xe8 => read_target(c, false).map(|_| Flow::Next)?,
        0xcc | 0xf4 => Flow::Stop,
        0xff => match read_operand(c, sizes)? {
            Operand { operation: 4, is_in_table: true, .. } => Flow::Switch,
            Operand { operation: 4, is_register: true, .. } if follows_addition => Flow::Switch,
            Operand { operation: 4 | 5, .. } => Flow::Unknown,
            _ => Flow::Next,
        },
        0x0f => match c.u8()? {
            0x80..=0x8f => {
                is_conditional = true;
                Flow::Jump(read_target(c, false)?)
            }
            0x0b => Flow::Stop,
            escape @ (0x38 | 0x3a) => {
                let opcode = c.u8()?;
                read_mapped(c, sizes, if escape == 0x38 { 2 } else { 3 }, opcode).map(|()| Flow::Next)?
            }
            opcode => read_mapped(c, sizes, 1, opcode).map(|()| Flow::Next)?,
        },
        0x62 | 0xc4 | 0xc5 => read_vector(c, sizes, opcode).map(|()| Flow::Next)?,
        _ => read_plain(c, sizes, opcode).map(|()| Flow::Next)?,
    };
    let is_addition = matches!(opcode, 0x01 | 0x03);
    Some(Step { is_conditional, is_addition, ..Step::new(code.len() - c.0.len(), flow) })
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
            let Some(step) = step(&code, ElfAddress(1 << 31), is_64_bit, false) else { continue };
            if expected.is_invalid() {
                continue;
            }
            compared += 1;
            assert_eq!(step.size, expected.len(), "{code:02x?}, 64-bit: {is_64_bit}");
            assert_eq!(matches!(step.flow, Flow::Return { .. }), expected.mnemonic() == Mnemonic::Ret, "{code:02x?}");
            if let Flow::Jump(target) = step.flow {
                assert_eq!(target.0 as u16, expected.near_branch_target() as u16, "{code:02x?}");
            }
        }
        assert!(compared > 100_000, "{compared}");
    }
}
