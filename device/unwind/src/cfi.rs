//! DWARF call frame information: a row of the table, kept in a form that is quick to apply.

use gimli::{CfaRule, EndianSlice, LittleEndian, RegisterRule, UnwindSection};

use crate::end::End;
use crate::expression::evaluate;
use crate::last_stack::Evidence;
use crate::registers::{self, Registers};
use crate::stack::Stack;

pub(crate) type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub(crate) type Context = gimli::UnwindContext<usize>;

/// ART's interpreter gives a scratch register an expression that starts by pushing and dropping "DEX1".
/// The rest of it is the address of the bytecode that runs.
const BYTECODE_MARK: &[u8] = b"\x0cDEX1\x13";

/// Where one of the caller's values comes from. The CFA is the stack pointer before the call.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Source {
    Unknown,
    /// Saved at the CFA plus this.
    Saved(i64),
    CfaPlus(i64),
    RegisterPlus(u16, i64),
    SavedAtExpression(Box<[u8]>),
    Expression(Box<[u8]>),
}

/// How to get from one instruction to its caller.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    cfa: Source,
    return_address: Source,
    /// Registers saved at the CFA plus an offset. Nearly all changes are of this kind.
    saved: Vec<(u16, i64)>,
    /// The other registers that change. Those in neither list keep their values.
    computed: Vec<(u16, Source)>,
    bytecode: Option<Source>,
    pub is_signal_frame: bool,
}

impl Row {
    pub fn find<'a, S: UnwindSection<Slice<'a>>>(
        section: &S,
        bases: &gimli::BaseAddresses,
        entry: &gimli::FrameDescriptionEntry<Slice<'a>>,
        context: &mut Context,
        address: u64,
    ) -> Option<Self> {
        let rules = entry.unwind_info_for_address(section, bases, context, address).ok()?;
        let bytes = |expression: &gimli::UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
        let return_register = entry.cie().return_address_register().0;
        let mut row = Self {
            cfa: match rules.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => Source::RegisterPlus(register.0, *offset),
                CfaRule::Expression(expression) => Source::Expression(bytes(expression)?),
            },
            return_address: Source::RegisterPlus(return_register, 0),
            saved: Vec::new(),
            computed: Vec::new(),
            bytecode: None,
            is_signal_frame: entry.is_signal_trampoline(),
        };
        for (register, rule) in rules.registers() {
            let source = match rule {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => Source::Saved(*offset),
                RegisterRule::ValOffset(offset) => Source::CfaPlus(*offset),
                RegisterRule::Register(other) => Source::RegisterPlus(other.0, 0),
                RegisterRule::Expression(expression) => Source::SavedAtExpression(bytes(expression)?),
                RegisterRule::ValExpression(expression) => Source::Expression(bytes(expression)?),
                _ => Source::Unknown,
            };
            match source {
                _ if register.0 == return_register => row.return_address = source,
                Source::Expression(ref code) if code.starts_with(BYTECODE_MARK) => row.bytecode = Some(source),
                _ if usize::from(register.0) >= registers::COUNT => {}
                Source::Saved(offset) => row.saved.push((register.0, offset)),
                _ => row.computed.push((register.0, source)),
            }
        }
        Some(row)
    }

    /// Moves `registers` to the caller. Returns what of the stack that depended on.
    #[inline]
    pub fn apply(&self, registers: &mut Registers, stack: &Stack<'_>) -> Result<Evidence, End> {
        if matches!(self.return_address, Source::Unknown) {
            return Err(End::Root);
        }
        let cfa = self.cfa.value(None, registers, stack)?;
        let pc = self.return_address.value(Some(cfa), registers, stack)?;
        let evidence = self.evidence(cfa, pc, registers);
        if self.computed.is_empty() {
            registers.leave_frame(pc, cfa);
        } else {
            let callee = *registers;
            registers.leave_frame(pc, cfa);
            for (register, source) in &self.computed {
                registers.set(*register, source.value(Some(cfa), &callee, stack).ok());
            }
        }
        for &(register, offset) in &self.saved {
            let slot = cfa.wrapping_add_signed(offset);
            // In an epilogue, compilers leave the rule in place after the register has been popped.
            // Its slot is then below the stack pointer, and the register itself holds the value.
            if slot >= stack.start {
                registers.set(register, stack.word(slot).ok());
            }
        }
        Ok(evidence)
    }

    #[inline]
    fn evidence(&self, cfa: u64, return_address: u64, callee: &Registers) -> Evidence {
        let convention = callee.convention;
        let (&Source::RegisterPlus(base, _), &Source::Saved(offset)) = (&self.cfa, &self.return_address) else {
            return Evidence::Intricate;
        };
        let is_special = |register: u16| register == convention.stack_pointer || register == convention.frame_pointer;
        let is_plain = is_special(base)
            && self.bytecode.is_none()
            && !self.is_signal_frame
            && self.saved_at(convention.stack_pointer).is_none()
            && !self.computed.iter().any(|(register, _)| is_special(*register));
        if !is_plain {
            return Evidence::Intricate;
        }
        Evidence::Slots {
            frame_pointer: if base == convention.frame_pointer { callee.get(base) } else { None },
            return_slot: cfa.wrapping_add_signed(offset),
            return_address,
            frame_pointer_slot: self.saved_at(convention.frame_pointer).map(|offset| cfa.wrapping_add_signed(offset)),
        }
    }

    #[inline]
    fn saved_at(&self, register: u16) -> Option<i64> {
        self.saved.iter().find(|saved| saved.0 == register).map(|saved| saved.1)
    }

    /// The address of the Java bytecode that this frame interprets, if it does.
    #[inline]
    pub fn bytecode(&self, registers: &Registers, stack: &Stack<'_>) -> Option<u64> {
        self.bytecode.as_ref()?.value(None, registers, stack).ok()
    }

    /// The stack pointer before the call, if there was a call.
    pub fn callers_stack_pointer(&self, registers: &Registers, stack: &Stack<'_>) -> Option<u64> {
        let was_called = matches!(self.return_address, Source::Saved(_)) && !self.is_signal_frame;
        self.cfa.value(None, registers, stack).ok().filter(|_| was_called)
    }

    /// The function has not stored its return address, or has loaded it again.
    pub fn returns_through(&self, link: u16) -> bool {
        matches!(self.return_address, Source::RegisterPlus(register, 0) if register == link)
    }

    /// The stack pointer, worked out from the frame pointer, if this frame keeps a frame record.
    /// On arm64 a record may lie anywhere in its frame, so stepping through one loses the stack pointer.
    pub fn stack_pointer_from_record(&self, registers: &Registers) -> Option<u64> {
        let convention = registers.convention;
        let (&Source::RegisterPlus(base, size), &Source::Saved(return_offset)) = (&self.cfa, &self.return_address)
        else {
            return None;
        };
        let record_offset = self.saved_at(convention.frame_pointer)?;
        if base != convention.stack_pointer || record_offset.checked_add(8) != Some(return_offset) {
            return None;
        }
        registers.frame_pointer()?.checked_add_signed(record_offset.checked_add(size)?.checked_neg()?)
    }
}

impl Source {
    #[inline]
    fn value(&self, cfa: Option<u64>, registers: &Registers, stack: &Stack<'_>) -> Result<u64, End> {
        let from_cfa = |offset: &i64| cfa.unwrap_or(0).wrapping_add_signed(*offset);
        match self {
            Self::Unknown => Err(End::BadFrame),
            Self::Saved(offset) => stack.word(from_cfa(offset)),
            Self::CfaPlus(offset) => Ok(from_cfa(offset)),
            Self::RegisterPlus(register, offset) => {
                Ok(registers.get(*register).ok_or(End::BadFrame)?.wrapping_add_signed(*offset))
            }
            Self::SavedAtExpression(code) => stack.word(evaluate(code, cfa, registers, stack)?),
            Self::Expression(code) => evaluate(code, cfa, registers, stack),
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::Put;
    use dp_symbols::Arch;
    use gimli::{BaseAddresses, DebugFrame};

    use super::*;

    const RBX: u16 = 3;
    const RBP: u16 = 6;
    const STACK: u64 = 0x1000;

    /// The row that these instructions make, after x86-64's usual start: CFA = rsp + 8, return address below it.
    fn row(instructions: &[u8]) -> Row {
        let mut bytes = Vec::new();
        bytes.put_counted(&[0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1]);
        bytes.put_counted(&[&[0; 4][..], &1u64.to_le_bytes(), &9u64.to_le_bytes(), instructions].concat());
        let mut section = DebugFrame::new(&bytes, LittleEndian);
        section.set_address_size(8);
        let bases = BaseAddresses::default();
        let entry = section.fde_for_address(&bases, 1, DebugFrame::cie_from_offset).unwrap();
        Row::find(&section, &bases, &entry, &mut Context::new(), 1).unwrap()
    }

    fn callee() -> Registers {
        let mut registers = Registers::new(Arch::X86_64, 1);
        registers.set_stack_pointer(STACK);
        registers.set(RBX, Some(33));
        registers.set(RBP, Some(STACK + 8));
        registers
    }

    fn caller(instructions: &[u8], words: &[u64]) -> Result<Registers, End> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut registers = callee();
        row(instructions).apply(&mut registers, &Stack { start: STACK, bytes: &bytes, word_size: 8 })?;
        Ok(registers)
    }

    #[test]
    fn a_frame_on_the_frame_pointer_restores_what_it_saved() {
        // CFA = rbp + 16; rbp at CFA - 16; rbx at CFA - 24
        let caller = caller(&[0x0c, 6, 16, 0x86, 2, 0x83, 3], &[44, 0x2000, 0x500]).unwrap();
        assert_eq!(caller.pc, 0x500);
        assert_eq!(caller.stack_pointer(), Some(STACK + 24));
        assert_eq!([caller.get(RBX), caller.get(RBP)], [Some(44), Some(0x2000)]);
    }

    #[test]
    fn a_register_that_the_epilogue_has_popped_keeps_its_value() {
        assert_eq!(caller(&[0x83, 2], &[0x500]).unwrap().get(RBX), Some(33));
    }

    #[test]
    fn registers_that_swap_are_both_read_from_the_callee() {
        let caller = caller(&[0x09, 3, 6, 0x09, 6, 3], &[0x500]).unwrap();
        assert_eq!([caller.get(RBX), caller.get(RBP)], [Some(STACK + 8), Some(33)]);
    }

    #[test]
    fn the_reason_for_stopping_is_told() {
        assert_eq!(caller(&[0x07, 16], &[0x500]).err(), Some(End::Root), "undefined return address");
        assert_eq!(caller(&[0x0e, 64], &[0x500]).err(), Some(End::StackCopy), "a frame larger than the copy");
        assert_eq!(caller(&[0x0d, 12], &[0x500]).err(), Some(End::BadFrame), "CFA in an unknown register");
    }

    #[test]
    fn the_interpreter_s_mark_gives_the_bytecode_address() {
        let stack = Stack { start: STACK, bytes: &[], word_size: 8 };
        // rax = ("DEX1", drop, rbx - 2), and the same with another constant.
        assert_eq!(row(b"\x16\x00\x09\x0cDEX1\x13\x92\x03\x7e").bytecode(&callee(), &stack), Some(31));
        assert_eq!(row(b"\x16\x00\x09\x0cDEX2\x13\x92\x03\x7e").bytecode(&callee(), &stack), None);
    }
}
