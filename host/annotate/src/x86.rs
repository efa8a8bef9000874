//! A second opinion on x86. capstone does not know the newer vector instructions, and takes some for older ones.
//! Instructions vary in length, so one mistake would turn the rest of a function into invented code.

use dp_symbols::{Arch, ElfAddress};
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, IntelFormatter, MemorySizeOptions};

use crate::instruction::{Instruction, Syntax};

/// Whether the bytes start with a VEX, EVEX, XOP or REX2 prefix, or an escape to the three-byte opcodes.
pub(crate) fn may_be_new(bytes: &[u8]) -> bool {
    let is_prefix = |byte: u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf2 | 0xf3);
    let prefixes = bytes.iter().take_while(|&&byte| is_prefix(byte)).count();
    matches!(bytes[prefixes..], [0x62 | 0xc4 | 0xc5 | 0x8f | 0xd5, ..] | [0x0f, 0x38 | 0x3a, ..])
}

/// Decodes with iced-x86, whose tables are only built if some instruction needs them.
pub(crate) struct SecondOpinion {
    arch: Arch,
    syntax: Syntax,
    formatter: Option<Box<dyn Formatter>>,
}

fn formatter(syntax: Syntax) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let like_capstone = formatter.options_mut();
    like_capstone.set_space_after_operand_separator(true);
    like_capstone.set_uppercase_hex(false);
    like_capstone.set_hex_prefix("0x");
    like_capstone.set_hex_suffix("");
    like_capstone.set_rip_relative_addresses(true);
    like_capstone.set_memory_size_options(MemorySizeOptions::Always);
    formatter
}

impl SecondOpinion {
    pub fn new(arch: Arch, syntax: Syntax) -> Self {
        Self { arch, syntax, formatter: None }
    }

    /// The instruction that `bytes` start with.
    pub fn decode(&mut self, bytes: &[u8], address: ElfAddress) -> Option<Instruction> {
        let bits = 8 * u32::from(self.arch.word_size());
        let decoded = Decoder::with_ip(bits, bytes, address.0, DecoderOptions::NONE).decode();
        if decoded.is_invalid() {
            return None;
        }
        let formatter = self.formatter.get_or_insert_with(|| formatter(self.syntax));
        let mut mnemonic = String::new();
        let mut operands = String::new();
        formatter.format_mnemonic(&decoded, &mut mnemonic);
        formatter.format_all_operands(&decoded, &mut operands);
        Some(Instruction::new(self.arch, address, &bytes[..decoded.len()], &mnemonic, &operands))
    }

    /// What `bytes` really start with, if that is not `first_opinion`.
    pub fn correct(&mut self, first_opinion: &Instruction, bytes: &[u8]) -> Option<Instruction> {
        let second = self.decode(bytes, first_opinion.address)?;
        // AT&T syntax may or may not add a size to the mnemonic.
        let is_same_name = first_opinion.mnemonic.starts_with(&second.mnemonic)
            || second.mnemonic.starts_with(&first_opinion.mnemonic);
        (!is_same_name || second.bytes != first_opinion.bytes).then_some(second)
    }
}
