//! A method's `debug_info_item`: a small program that says where each line of source starts.

use dp_perfdata::Cursor;
use dp_perfdata::features::LineStart;

const END: u8 = 0;
const ADVANCE_ADDRESS: u8 = 1;
const ADVANCE_LINE: u8 = 2;
/// How many operands each opcode has, up to the first that makes a row. Most are about local variables.
const OPERANDS: [u8; 10] = [0, 1, 1, 3, 4, 1, 1, 0, 0, 1];
const LINE_BASE: i32 = -4;
const LINE_RANGE: u8 = 15;
/// Bounds the work on a damaged file.
const MAX_STEPS: u32 = 1 << 18;

pub(super) fn leb128(bytes: &mut Cursor<'_>) -> Option<u32> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = bytes.u8()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn signed_leb128(bytes: &mut Cursor<'_>) -> Option<i32> {
    let before = bytes.0.len();
    let value = leb128(bytes)?;
    let unused_bits = 32usize.saturating_sub(7 * (before - bytes.0.len()));
    Some((value << unused_bits) as i32 >> unused_bits)
}

/// `size` is that of the method's bytecode. R8 gives many methods one program, which may go on beyond that.
pub(super) fn line_starts(mut program: Cursor<'_>, size: u32) -> Option<Vec<LineStart>> {
    let mut row = LineStart { offset: 0, line: leb128(&mut program)? };
    for _parameter in 0..leb128(&mut program)?.min(MAX_STEPS) {
        leb128(&mut program)?;
    }
    let mut rows = Vec::<LineStart>::new();
    for _ in 0..MAX_STEPS {
        match program.u8()? {
            END => break,
            ADVANCE_ADDRESS => row.offset = row.offset.checked_add(leb128(&mut program)?.checked_mul(2)?)?,
            ADVANCE_LINE => row.line = row.line.wrapping_add_signed(signed_leb128(&mut program)?),
            opcode if usize::from(opcode) < OPERANDS.len() => {
                for _ in 0..OPERANDS[usize::from(opcode)] {
                    leb128(&mut program)?;
                }
            }
            opcode => {
                let steps = opcode - OPERANDS.len() as u8;
                row.line = row.line.wrapping_add_signed(LINE_BASE + i32::from(steps % LINE_RANGE));
                row.offset = row.offset.checked_add(2 * u32::from(steps / LINE_RANGE))?;
                if row.offset >= size {
                    break;
                }
                rows.pop_if(|last| last.offset == row.offset);
                rows.push(row);
            }
        }
    }
    Some(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_go_back_and_forth_and_end_with_the_method() {
        // Line 20, one parameter; a row; a local; 2 units and 1 line on; 9 lines back, and a row 3 units on; one too far.
        let program = [20, 1, 0, 0x0e, 3, 1, 2, 3, 0x2d, 2, 0x77, 1, 3, 0x0e, 0xf0, 0];
        let rows = line_starts(Cursor(&program), 12).unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| (row.offset, row.line))), [(0, 20), (4, 21), (10, 12)]);
        assert_eq!(line_starts(Cursor(&program[..6]), 12), None);
    }
}
