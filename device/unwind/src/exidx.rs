//! 32-bit ARM's exception tables, as the ARM EHABI defines them in its sections 6, 7 and 10.

use dp_perfdata::Cursor;
use dp_symbols::{Elf, ElfAddress};

use crate::end::End;
use crate::registers::Registers;
use crate::stack::Stack;

const CANNOT_UNWIND: u32 = 1;
const SP: u16 = 13;
const LR: u16 = 14;
const PC: u16 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Advance(i32),
    LoadStackPointer(u16),
    /// One bit for each register.
    Pop(u16),
}

/// What undoes one function's prologue.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Program(Vec<Step>);

/// An address stored as 31 signed bits, relative to where it is stored.
fn relative(word: u32, at: u64) -> u64 {
    (at as u32).wrapping_add_signed((word << 1) as i32 >> 1).into()
}

/// One function's entry in the index.
struct Entry {
    function: u64,
    /// The opcodes themselves, or where they are.
    content: u32,
    content_address: u64,
}

fn entry_for(file: &Elf, address: ElfAddress) -> Option<Entry> {
    let (table_address, table) = file.arm_exidx()?;
    let entry = |index: usize| {
        let mut words = Cursor(table.get(8 * index..)?);
        let at = table_address.plus(8 * index as u64).0;
        Some(Entry { function: relative(words.u32()?, at), content: words.u32()?, content_address: at.wrapping_add(4) })
    };
    let mut low = 0;
    let mut high = table.len() / 8;
    while low < high {
        let middle = (low + high) / 2;
        if entry(middle)?.function <= address.0 { low = middle + 1 } else { high = middle }
    }
    entry(low.checked_sub(1)?)
}

/// The unwind opcodes of the function at `address`.
fn opcodes(file: &Elf, address: ElfAddress) -> Option<Vec<u8>> {
    let entry = entry_for(file, address).filter(|entry| entry.content != CANNOT_UNWIND)?;
    let mut word = entry.content;
    let mut more = Cursor(&[]);
    if word >> 31 == 0 {
        more = Cursor(file.loaded_bytes(ElfAddress(relative(word, entry.content_address)))?);
        word = more.u32()?;
    }
    let (first, extra_words) = match word >> 24 {
        0x80 => (1, 0),
        0x81 | 0x82 => (2, word >> 16 & 0xff),
        // The address of a personality routine. GCC's and LLVM's keep a count and the opcodes after it.
        0..=0x7f => {
            word = more.u32()?;
            (1, word >> 24)
        }
        _ => return None,
    };
    let mut bytes = word.to_be_bytes()[first..].to_vec();
    for _ in 0..extra_words {
        bytes.extend(more.u32()?.to_be_bytes());
    }
    Some(bytes)
}

impl Program {
    pub fn find(file: &Elf, address: ElfAddress) -> Option<Self> {
        Self::decode(&opcodes(file, address)?)
    }

    fn decode(opcodes: &[u8]) -> Option<Self> {
        let mut c = Cursor(opcodes);
        let mut steps = Vec::new();
        let doubles = |count: u8| 8 * (i32::from(count) + 1);
        while let Some(opcode) = c.u8().filter(|&opcode| opcode != 0xb0) {
            let low = i32::from(opcode);
            steps.push(match opcode {
                0x00..=0x3f => Step::Advance(low * 4 + 4),
                0x40..=0x7f => Step::Advance(-((low & 0x3f) * 4 + 4)),
                0x80..=0x8f => Step::Pop(Some(u16::from_be_bytes([opcode, c.u8()?]) << 4).filter(|&mask| mask != 0)?),
                0x90..=0x9c | 0x9e => Step::LoadStackPointer(u16::from(opcode & 15)),
                0xa0..=0xaf => Step::Pop(((2 << (opcode & 7)) - 1) << 4 | u16::from(opcode >> 3 & 1) << LR),
                0xb1 => Step::Pop(c.u8().filter(|mask| (1..16).contains(mask))?.into()),
                0xb2 => {
                    let mut rest = gimli::EndianSlice::new(c.0, gimli::LittleEndian);
                    let words = i32::try_from(gimli::leb128::read::unsigned(&mut rest).ok()?).ok()?;
                    c.0 = rest.slice();
                    Step::Advance(words.checked_mul(4)?.checked_add(0x204)?)
                }
                // The rest pop floating-point and vector registers, which only moves the stack pointer.
                0xb3 => Step::Advance(doubles(c.u8()? & 15) + 4),
                0xb8..=0xbf => Step::Advance(doubles(opcode & 7) + 4),
                0xc0..=0xc5 | 0xd0..=0xd7 => Step::Advance(doubles(opcode & 7)),
                0xc6 | 0xc8 | 0xc9 => Step::Advance(doubles(c.u8()? & 15)),
                0xc7 => Step::Advance(4 * c.u8()?.count_ones() as i32),
                _ => return None,
            });
        }
        Some(Self(steps))
    }

    /// Only a signal frame restores the pc itself.
    pub fn is_signal_frame(&self) -> bool {
        self.0.iter().any(|step| matches!(step, Step::Pop(mask) if mask >> PC != 0))
    }

    pub fn apply(&self, registers: &mut Registers, stack: &Stack<'_>) -> Result<(), End> {
        let mut sp = registers.get(SP).ok_or(End::BadFrame)?;
        for &step in &self.0 {
            match step {
                Step::Advance(bytes) => sp = sp.wrapping_add_signed(bytes.into()),
                Step::LoadStackPointer(register) => sp = registers.get(register).ok_or(End::BadFrame)?,
                Step::Pop(mask) => {
                    for register in (0..16).filter(|register| mask >> register & 1 != 0) {
                        registers.set(register, Some(stack.word(sp)?));
                        sp += 4;
                    }
                    if mask >> SP & 1 != 0 {
                        sp = registers.get(SP).ok_or(End::BadFrame)?;
                    }
                }
            }
        }
        registers.set(SP, Some(sp));
        if self.is_signal_frame() {
            registers.pc = registers.get(PC).ok_or(End::BadFrame)?;
        } else {
            registers.pc = registers.get(LR).ok_or(End::BadFrame)?;
            registers.set(LR, None);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use dp_symbols::Arch;

    use super::*;

    #[test]
    fn opcodes_decode_as_the_abi_says() {
        let program =
            Program::decode(&[0x02, 0xb2, 0x81, 0x01, 0xc9, 0x83, 0x97, 0xa9, 0x84, 0x08, 0xb0, 0x00]).unwrap();
        let pops = [Step::Pop(0x4030), Step::Pop(0x4080)];
        assert_eq!(
            program.0[..4],
            [Step::Advance(12), Step::Advance(0x408), Step::Advance(32), Step::LoadStackPointer(7)]
        );
        assert_eq!(program.0[4..], pops);
        assert_eq!(Program::decode(&[0x80, 0x00]), None);
        assert_eq!(Program::decode(&[0xb2, 0xff, 0xff, 0xff, 0xff, 0x0f]), None);
    }

    #[test]
    fn popping_lr_returns_to_the_caller() {
        let mut registers = Registers::new(Arch::Arm, 0x500);
        registers.set(SP, Some(0x1000));
        let bytes: Vec<u8> = [0u32, 44, 0x601].iter().flat_map(|word| word.to_le_bytes()).collect();
        let stack = Stack { start: 0x1000, bytes: &bytes, word_size: 4 };
        Program::decode(&[0x00, 0xa8]).unwrap().apply(&mut registers, &stack).unwrap();
        assert_eq!((registers.pc, registers.get(4), registers.get(SP)), (0x601, Some(44), Some(0x100c)));
    }
}
