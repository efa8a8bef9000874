//! DWARF call frame information: a row of the table, kept in a form that is quick to apply.

use gimli::{CfaRule, EndianSlice, EvaluationResult, LittleEndian, RegisterRule, UnwindSection, Value};

use crate::registers::convention;
use crate::stack::Stack;
use crate::{End, Registers};

pub(crate) type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub(crate) type Context = gimli::UnwindContext<usize>;

const MAX_EXPRESSION_STEPS: u32 = 256;
/// x86's DWARF number for the pc, which expressions in PLT stubs read.
const X86_PC: [u16; 2] = [8, 16];

#[derive(Debug)]
enum Source {
    Unknown,
    /// Saved at the CFA plus this.
    Saved(i64),
    CfaPlus(i64),
    RegisterPlus(u16, i64),
    SavedAtExpression(Box<[u8]>),
    Expression(Box<[u8]>),
}

#[derive(Debug)]
pub(crate) struct Row {
    cfa: Source,
    /// Registers not listed keep their values.
    changes: Vec<(u16, Source)>,
    /// Some of the changes depend on registers.
    reads_registers: bool,
    return_address: Source,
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
        let row = entry.unwind_info_for_address(section, bases, context, address).ok()?;
        let bytes = |expression: &gimli::UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
        let return_register = entry.cie().return_address_register().0;
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Source::RegisterPlus(register.0, *offset),
            CfaRule::Expression(expression) => Source::Expression(bytes(expression)?),
        };
        let (mut changes, mut return_address) = (Vec::new(), Source::RegisterPlus(return_register, 0));
        for (register, rule) in row.registers() {
            let source = match rule {
                RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => Source::Saved(*offset),
                RegisterRule::ValOffset(offset) => Source::CfaPlus(*offset),
                RegisterRule::Register(other) => Source::RegisterPlus(other.0, 0),
                RegisterRule::Expression(expression) => Source::SavedAtExpression(bytes(expression)?),
                RegisterRule::ValExpression(expression) => Source::Expression(bytes(expression)?),
                _ => Source::Unknown,
            };
            if register.0 == return_register {
                return_address = source;
            } else if register.0 < 32 {
                changes.push((register.0, source));
            }
        }
        let reads_registers = changes.iter().any(|(_, source)| !matches!(source, Source::Saved(_)));
        Some(Self { cfa, changes, reads_registers, return_address, is_signal_frame: entry.is_signal_trampoline() })
    }

    #[inline]
    pub fn apply(&self, registers: &mut Registers, stack: &Stack<'_>) -> Result<(), End> {
        if matches!(self.return_address, Source::Unknown) {
            return Err(End::Root);
        }
        let convention = convention(registers.arch);
        let cfa = self.cfa.value(None, registers, stack)?;
        let pc = self.return_address.value(Some(cfa), registers, stack)?;
        // Most rows only read the stack, so the callee's registers are copied only for the others.
        let callee = if self.reads_registers { Some(*registers) } else { None };
        registers.pc = pc;
        registers.set(convention.stack_pointer, Some(cfa));
        if let Some(link) = convention.link {
            registers.set(link, None);
        }
        for (register, source) in &self.changes {
            let value = match source {
                // In an epilogue, compilers leave the rule in place after the register has been popped.
                // Its slot is then below the stack pointer, and the register itself holds the value.
                Source::Saved(offset) if cfa.wrapping_add_signed(*offset) < stack.start => continue,
                Source::Saved(offset) => stack.word(cfa.wrapping_add_signed(*offset)),
                _ => source.value(Some(cfa), callee.as_ref().unwrap_or(registers), stack),
            };
            registers.set(*register, value.ok());
        }
        Ok(())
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

fn evaluate(code: &[u8], cfa: Option<u64>, registers: &Registers, stack: &Stack<'_>) -> Result<u64, End> {
    let encoding = gimli::Encoding { address_size: stack.word_size, format: gimli::Format::Dwarf32, version: 4 };
    let mut evaluation = gimli::Expression(Slice::new(code, LittleEndian)).evaluation(encoding);
    evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
    if let Some(cfa) = cfa {
        evaluation.set_initial_value(cfa);
    }
    let mut state = evaluation.evaluate();
    loop {
        state = match state.map_err(|_| End::BadFrame)? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                evaluation.resume_with_memory(Value::Generic(stack.word(address)? & u64::MAX >> (64 - 8 * size)))
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                let is_pc =
                    convention(registers.arch).link.is_none() && register.0 == X86_PC[usize::from(stack.word_size / 8)];
                let value = if is_pc { Some(registers.pc) } else { registers.get(register.0) };
                evaluation.resume_with_register(Value::Generic(value.ok_or(End::BadFrame)?))
            }
            _ => return Err(End::BadFrame),
        };
    }
    match evaluation.as_result().first().map(|piece| &piece.location) {
        Some(gimli::Location::Address { address }) => Ok(*address),
        _ => Err(End::BadFrame),
    }
}
