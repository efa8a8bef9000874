//! The DWARF expressions that call frame information uses: integer arithmetic on registers and the stack.
//!
//! gimli's own evaluator allocates for each run and handles floating point, and ART's interpreter has an
//! expression in every frame.

use gimli::{EndianSlice, LittleEndian, Operation};

use crate::end::End;
use crate::registers::Registers;
use crate::stack::Stack;

const MAX_STEPS: usize = 256;
const MAX_OPERANDS: usize = 16;

#[derive(Default)]
struct Operands {
    values: [u64; MAX_OPERANDS],
    count: usize,
}

impl Operands {
    fn push(&mut self, value: u64) -> Result<(), End> {
        *self.values.get_mut(self.count).ok_or(End::BadFrame)? = value;
        self.count += 1;
        Ok(())
    }

    /// The operand that lies `depth` below the top.
    fn peek(&self, depth: usize) -> Result<u64, End> {
        let index = self.count.checked_sub(depth + 1).ok_or(End::BadFrame)?;
        Ok(self.values[index])
    }

    fn pop(&mut self) -> Result<u64, End> {
        let value = self.peek(0)?;
        self.count -= 1;
        Ok(value)
    }

    /// Moves the top operand below the next `count - 1`.
    fn rotate(&mut self, count: usize) -> Result<(), End> {
        let first = self.count.checked_sub(count).ok_or(End::BadFrame)?;
        for index in (first + 1..self.count).rev() {
            self.values.swap(index, index - 1);
        }
        Ok(())
    }
}

type Code<'a> = EndianSlice<'a, LittleEndian>;

/// `cfa`, where given, is the first operand.
pub(crate) fn evaluate(code: &[u8], cfa: Option<u64>, registers: &Registers, stack: &Stack<'_>) -> Result<u64, End> {
    let encoding = gimli::Encoding { address_size: stack.word_size, format: gimli::Format::Dwarf32, version: 4 };
    let mut operands = Operands::default();
    if let Some(cfa) = cfa {
        operands.push(cfa)?;
    }
    let mut rest = Code::new(code, LittleEndian);
    for _ in 0..MAX_STEPS {
        if rest.is_empty() {
            return operands.pop();
        }
        match Operation::parse(&mut rest, encoding).map_err(|_| End::BadFrame)? {
            Operation::Nop => {}
            Operation::Drop => _ = operands.pop()?,
            Operation::Swap => operands.rotate(2)?,
            Operation::Rot => operands.rotate(3)?,
            Operation::Skip { target } => rest = jump(code, rest, target)?,
            Operation::Bra { target } => {
                if operands.pop()? != 0 {
                    rest = jump(code, rest, target)?;
                }
            }
            operation => {
                let value = value_of(&operation, &mut operands, registers, stack)?;
                operands.push(value & low_bytes(stack.word_size))?;
            }
        }
    }
    Err(End::BadFrame)
}

fn low_bytes(count: u8) -> u64 {
    u64::MAX >> (64 - 8 * count)
}

fn jump<'a>(code: &'a [u8], rest: Code<'a>, distance: i16) -> Result<Code<'a>, End> {
    let target = (code.len() - rest.len()).checked_add_signed(distance.into());
    let rest = target.and_then(|target| code.get(target..)).ok_or(End::BadFrame)?;
    Ok(Code::new(rest, LittleEndian))
}

/// Takes an operation's operands, and returns its result.
fn value_of(
    operation: &Operation<Code<'_>>,
    operands: &mut Operands,
    registers: &Registers,
    stack: &Stack<'_>,
) -> Result<u64, End> {
    Ok(match *operation {
        Operation::UnsignedConstant { value } => value,
        Operation::SignedConstant { value } => value as u64,
        Operation::RegisterOffset { register, offset, .. } => {
            registers.get_or_pc(register.0).ok_or(End::BadFrame)?.wrapping_add_signed(offset)
        }
        Operation::Pick { index } => operands.peek(index.into())?,
        Operation::Deref { size: size @ 1..=8, .. } => stack.word(operands.pop()?)? & low_bytes(size),
        Operation::PlusConstant { value } => operands.pop()?.wrapping_add(value),
        Operation::Neg => operands.pop()?.wrapping_neg(),
        Operation::Not => !operands.pop()?,
        _ => {
            let right = operands.pop()?;
            let left = operands.pop()?;
            combine(operation, left, right, stack.word_size).ok_or(End::BadFrame)?
        }
    })
}

fn combine(operation: &Operation<Code<'_>>, left: u64, right: u64, word_size: u8) -> Option<u64> {
    let signed = |value: u64| if word_size == 4 { i64::from(value as i32) } else { value as i64 };
    let order = signed(left).cmp(&signed(right));
    Some(match operation {
        Operation::Plus => left.wrapping_add(right),
        Operation::Minus => left.wrapping_sub(right),
        Operation::Mul => left.wrapping_mul(right),
        Operation::Div => signed(left).checked_div(signed(right))? as u64,
        Operation::Mod => left.checked_rem(right)?,
        Operation::And => left & right,
        Operation::Or => left | right,
        Operation::Xor => left ^ right,
        Operation::Shl => left.unbounded_shl(right.min(64) as u32),
        Operation::Shr => left.unbounded_shr(right.min(64) as u32),
        Operation::Shra => (signed(left) >> right.min(63)) as u64,
        Operation::Eq => order.is_eq().into(),
        Operation::Ne => order.is_ne().into(),
        Operation::Lt => order.is_lt().into(),
        Operation::Le => order.is_le().into(),
        Operation::Gt => order.is_gt().into(),
        Operation::Ge => order.is_ge().into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use dp_symbols::Arch;

    use super::*;

    fn run(arch: Arch, pc: u64, code: &[u8]) -> Result<u64, End> {
        let mut registers = Registers::new(arch, pc);
        registers.set_stack_pointer(0x1000);
        let stack = Stack { start: 0x1000, bytes: &[0x40, 0x20, 0, 0, 0, 0, 0, 0], word_size: arch.word_size() };
        evaluate(code, None, &registers, &stack)
    }

    #[test]
    fn a_plt_stub_has_pushed_a_word_after_its_eleventh_byte() {
        // rsp + 8 + (((rip & 15) >= 11) << 3), as GNU ld writes it.
        let code = [0x77, 0x08, 0x80, 0x00, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22];
        assert_eq!(run(Arch::X86_64, 0x2026, &code), Ok(0x1008));
        assert_eq!(run(Arch::X86_64, 0x202b, &code), Ok(0x1010));
    }

    #[test]
    fn the_stack_is_read_and_a_read_past_its_copy_says_so() {
        // *(esp + N) + 48
        assert_eq!(run(Arch::X86, 0, &[0x74, 0x00, 0x06, 0x23, 48]), Ok(0x2070));
        assert_eq!(run(Arch::X86, 0, &[0x74, 0x08, 0x06, 0x23, 48]), Err(End::StackCopy));
    }

    #[test]
    fn arithmetic_is_as_wide_as_the_target() {
        let minus_one = [0x30, 0x31, 0x1c];
        assert_eq!(run(Arch::X86, 0, &minus_one), Ok(0xffff_ffff));
        assert_eq!(run(Arch::X86, 0, &[&minus_one[..], &[0x30, 0x2d]].concat()), Ok(1), "-1 < 0");
        // 1 2 3 rot gives 3 1 2; then 1 - 2, and 3 minus that.
        assert_eq!(run(Arch::X86_64, 0, &[0x31, 0x32, 0x33, 0x17, 0x1c, 0x1c]), Ok(4));
    }

    #[test]
    fn a_broken_expression_is_a_bad_frame() {
        let endless_loop = [0x2f, 0xfd, 0xff];
        let division_by_zero = [0x31, 0x30, 0x1b];
        let unknown_register = [0x73, 0x00];
        for code in [&endless_loop[..], &division_by_zero, &unknown_register, &[0x22], &[0x31; 40], &[]] {
            assert_eq!(run(Arch::X86_64, 0, code), Err(End::BadFrame), "{code:x?}");
        }
    }
}
