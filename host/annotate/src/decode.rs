//! Bytes to instructions, stepping around the data inside a function.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use capstone::arch::{self, BuildsCapstone, BuildsCapstoneEndian, BuildsCapstoneSyntax};
use capstone::{Capstone, Endian};
use dp_symbols::elf::Mode;
use dp_symbols::{Arch, ElfAddress};

use crate::instruction::{Instruction, Syntax, parse_number};
use crate::operands::is_x86;
use crate::x86::{self, SecondOpinion};

/// Instructions decoded in one call. Those past a literal pool that turns up are wasted.
const BATCH: usize = 128;

/// The bytes of one function.
pub(crate) struct Code<'a> {
    pub arch: Arch,
    pub start: ElfAddress,
    pub bytes: &'a [u8],
    pub is_thumb: bool,
    /// The mapping symbols inside it. Without any, data is recognised by how the code reads it.
    pub modes: &'a [(ElfAddress, Mode)],
}

fn engine(arch: Arch, is_thumb: bool, syntax: Syntax) -> capstone::CsResult<Capstone> {
    let syntax = if syntax == Syntax::Att { arch::x86::ArchSyntax::Att } else { arch::x86::ArchSyntax::Intel };
    match arch {
        Arch::Arm if is_thumb => Capstone::new().arm().mode(arch::arm::ArchMode::Thumb).build(),
        Arch::Arm => Capstone::new().arm().mode(arch::arm::ArchMode::Arm).build(),
        Arch::Arm64 => Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).build(),
        Arch::X86 => Capstone::new().x86().mode(arch::x86::ArchMode::Mode32).syntax(syntax).build(),
        Arch::X86_64 => Capstone::new().x86().mode(arch::x86::ArchMode::Mode64).syntax(syntax).build(),
        Arch::Ppc64le => Capstone::new().ppc().mode(arch::ppc::ArchMode::Mode64).endian(Endian::Little).build(),
    }
}

/// capstone knows ARMv8's additions to 32-bit ARM only in a mode that rejects some older encodings.
fn armv8_engine(is_thumb: bool) -> capstone::CsResult<Capstone> {
    let mode = if is_thumb { capstone::Mode::Thumb } else { capstone::Mode::Arm };
    Capstone::new_raw(capstone::Arch::ARM, mode, [capstone::ExtraMode::V8].into_iter(), None)
}

impl Code<'_> {
    fn offset_of(&self, address: ElfAddress) -> Option<usize> {
        address.within(self.start, self.bytes.len() as u64).map(|offset| offset as usize)
    }

    /// The (offset, size) of the data that an instruction reads from inside the function.
    fn data_read_by(&self, instruction: &Instruction, is_thumb: bool) -> Option<(usize, usize)> {
        let Instruction { mnemonic, operands, address, .. } = instruction;
        if self.arch == Arch::Arm && matches!(&**mnemonic, "tbb" | "tbh") && operands.starts_with("[pc") {
            return self.offset_of(instruction.end()).map(|table| (table, self.table_size(table, mnemonic == "tbh")));
        }
        let (registers, place) = operands.rsplit_once(if self.arch == Arch::Arm { ", [pc" } else { ", " })?;
        let (literal, size) = match self.arch {
            Arch::Arm if mnemonic.starts_with("ldr") || mnemonic.starts_with("vldr") => {
                let distance = place.strip_suffix(']')?.trim_start_matches(", #");
                let size = if distance.is_empty() { 0 } else { parse_number(distance)? };
                let pc = address.0.wrapping_add(if is_thumb { 4 } else { 8 }) & !3;
                (pc.wrapping_add(size), if mnemonic.starts_with("ldrd") || registers.starts_with('d') { 8 } else { 4 })
            }
            Arch::Arm64 if mnemonic.starts_with("ldr") && !operands.contains('[') => {
                let size = match registers.chars().next()? {
                    'q' => 16,
                    'x' | 'd' if mnemonic == "ldr" => 8,
                    _ => 4,
                };
                (parse_number(place)?, size)
            }
            _ => return None,
        };
        Some((self.offset_of(ElfAddress(literal))?, size))
    }

    /// A table of Thumb branch offsets ends where the nearest of its targets begins.
    fn table_size(&self, table: usize, has_halfwords: bool) -> usize {
        let width = if has_halfwords { 2 } else { 1 };
        let mut end = self.bytes.len() - table;
        let mut size = 0;
        while size < end
            && let Some(entry) = self.bytes.get(table + size..table + size + width)
        {
            let target = 2 * entry.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte));
            size += width;
            if target < size {
                break;
            }
            end = end.min(target);
        }
        size.next_multiple_of(2)
    }

    /// Adds rows of data up to `end`, or to the end of the function.
    fn put_data(&self, mut at: usize, end: usize, out: &mut Vec<Instruction>) -> usize {
        let end = end.min(self.bytes.len());
        while at < end {
            let address = self.start.plus(at as u64);
            let size =
                [4, 2].into_iter().find(|&size| address.0.is_multiple_of(size as u64) && at + size <= end).unwrap_or(1);
            out.push(Instruction::data(address, &self.bytes[at..at + size]));
            at += size;
        }
        at
    }

    /// How far to skip at `at`, where nothing decodes.
    fn undecodable_size(&self, at: usize, is_thumb: bool) -> usize {
        match self.arch {
            Arch::X86 | Arch::X86_64 => 1,
            _ if is_thumb && self.bytes.get(at + 1).is_none_or(|high| high >> 3 < 0b11101) => 2,
            _ => 4,
        }
    }

    /// The mode at `at`, and where the next mapping symbol or the function's end is.
    fn mode_at(&self, at: usize) -> (Mode, usize) {
        let address = self.start.plus(at as u64);
        let (before, after) = self.modes.split_at(self.modes.partition_point(|&(from, _)| from <= address));
        let initial = if self.is_thumb { Mode::Thumb } else { Mode::Code };
        let mode = before.last().map_or(initial, |&(_, mode)| mode);
        let end = after.first().and_then(|&(from, _)| self.offset_of(from)).unwrap_or(self.bytes.len());
        (mode, end.max(at + 1))
    }

    pub fn decode(&self, syntax: Syntax) -> Result<Vec<Instruction>> {
        let main_engine = engine(self.arch, false, syntax)?;
        let thumb_engine = engine(self.arch, true, syntax)?;
        let mut second_opinion = SecondOpinion::new(self.arch, syntax);
        // The size of each piece of data that an earlier instruction reads, by offset.
        let mut literals = BTreeMap::<usize, usize>::new();
        let mut out = Vec::new();
        let mut at = 0;
        while at < self.bytes.len() {
            let (mode, mode_end) = self.mode_at(at);
            let literal_end = literals.range(..=at).next_back().map_or(0, |(start, size)| start + size);
            if literal_end > at || mode == Mode::Data {
                at = self.put_data(at, if literal_end > at { literal_end } else { mode_end }, &mut out);
                continue;
            }
            let is_thumb = mode == Mode::Thumb;
            let end = literals.range(at..mode_end).next().map_or(mode_end, |(&start, _)| start);
            let mut batch = self.decode_batch(if is_thumb { &thumb_engine } else { &main_engine }, at..end, BATCH);
            if is_x86(self.arch) {
                self.check_x86(&mut batch, at, &mut second_opinion);
            } else if batch.is_empty() && self.arch == Arch::Arm {
                batch = self.decode_batch(&armv8_engine(is_thumb)?, at..end, 1);
            }
            if batch.is_empty() {
                at = self.put_data(at, end.min(at + self.undecodable_size(at, is_thumb)), &mut out);
            }
            for instruction in batch {
                if literals.range(at..at + instruction.bytes.len()).next().is_some() {
                    break;
                }
                at += instruction.bytes.len();
                if self.modes.is_empty() {
                    literals.extend(self.data_read_by(&instruction, is_thumb).filter(|&(start, _)| start >= at));
                }
                out.push(instruction);
            }
        }
        Ok(out)
    }

    /// Ends the batch, which starts at `at`, with the first instruction that capstone got wrong or did not know.
    fn check_x86(&self, batch: &mut Vec<Instruction>, mut at: usize, second_opinion: &mut SecondOpinion) {
        if batch.is_empty() {
            return batch.extend(second_opinion.decode(&self.bytes[at..], self.start.plus(at as u64)));
        }
        for (index, instruction) in batch.iter().enumerate() {
            if x86::may_be_new(&self.bytes[at..])
                && let Some(corrected) = second_opinion.correct(instruction, &self.bytes[at..])
            {
                batch.truncate(index);
                return batch.push(corrected);
            }
            at += instruction.bytes.len();
        }
    }

    fn decode_batch(&self, engine: &Capstone, range: Range<usize>, count: usize) -> Vec<Instruction> {
        let address = self.start.plus(range.start as u64);
        let Ok(decoded) = engine.disasm_count(&self.bytes[range], address.0, count) else { return Vec::new() };
        let convert = |it: &capstone::Insn<'_>| {
            let mnemonic = it.mnemonic().unwrap_or_default();
            let operands = it.op_str().unwrap_or_default();
            Instruction::new(self.arch, ElfAddress(it.address()), it.bytes(), mnemonic, operands)
        };
        let mut batch: Vec<_> = decoded.iter().map(convert).collect();
        // capstone forgets an IT block's conditions between calls, so a batch must not end inside one.
        let open_block =
            batch.iter().skip(BATCH - 4).position(|it| self.arch == Arch::Arm && it.mnemonic.starts_with("it"));
        batch.truncate(open_block.map_or(BATCH, |at| BATCH - 4 + at));
        batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(arch: Arch, is_thumb: bool, bytes: &[u8]) -> Vec<String> {
        let code = Code { arch, start: ElfAddress(0x1000), bytes, is_thumb, modes: &[] };
        code.decode(Syntax::Att).unwrap().iter().map(Instruction::text).collect()
    }

    #[test]
    fn a_literal_pool_is_data_without_mapping_symbols() {
        let bytes = [0x00, 0x48, 0x70, 0x47, 0x70, 0x47, 0x70, 0x47, 0x70, 0x47];
        assert_eq!(texts(Arch::Arm, true, &bytes), ["ldr r0, [pc, #0]", "bx lr", ".word 0x47704770", "bx lr"]);
    }

    #[test]
    fn a_jump_table_is_data_without_mapping_symbols() {
        let bytes = [0xdf, 0xe8, 0x00, 0xf0, 2, 3, 2, 0, 0x70, 0x47, 0x70, 0x47];
        assert_eq!(texts(Arch::Arm, true, &bytes), ["tbb [pc, r0]", ".word 0x00020302", "bx lr", "bx lr"]);
    }

    #[test]
    fn decoding_goes_on_after_an_undecodable_word() {
        assert_eq!(
            texts(Arch::Arm64, false, &[0xff, 0xff, 0xff, 0xff, 0xc0, 0x03, 0x5f, 0xd6]),
            [".word 0xffffffff", "ret"]
        );
        assert_eq!(texts(Arch::X86_64, false, &[0x06, 0xc3]), [".byte 0x06", "retq"]);
    }

    /// The bytes and texts are GNU as's and objdump's.
    #[test]
    fn x86_instructions_newer_than_capstone_keep_the_listing_in_step() {
        for (bytes, text) in [
            (&[0xc4, 0xe2, 0x6d, 0x50, 0xd9][..], "vpdpbusd %ymm1, %ymm2, %ymm3"),
            (&[0x62, 0xf5, 0x6c, 0x48, 0x58, 0xd9], "vaddph %zmm1, %zmm2, %zmm3"),
            (&[0xc4, 0xe2, 0x72, 0x5c, 0xda], "tdpbf16ps %tmm1, %tmm2, %tmm3"),
            (&[0xc4, 0xe1, 0xfb, 0x93, 0xc1], "kmovq %k1, %rax"),
        ] {
            let function = [&[0x90], bytes, &[0x48, 0xff, 0xcf, 0xc3]].concat();
            assert_eq!(texts(Arch::X86_64, false, &function), ["nop", text, "decq %rdi", "retq"]);
        }
    }

    #[test]
    fn any_bytes_decode_to_rows_that_cover_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let arch = [Arch::Arm, Arch::Arm64, Arch::X86, Arch::X86_64, Arch::Ppc64le][round % 5];
            let bytes: Vec<u8> = (0..random.usize(..1500)).map(|_| random.u8(..)).collect();
            let code = Code { arch, start: ElfAddress(0x1000), bytes: &bytes, is_thumb: round % 10 == 0, modes: &[] };
            let covered: Vec<u8> = code.decode(Syntax::Intel).unwrap().into_iter().flat_map(|it| it.bytes).collect();
            assert_eq!(covered, bytes);
        }
    }
}
