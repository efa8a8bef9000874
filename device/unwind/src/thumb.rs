//! Reads from its prologue the frame of a Thumb function that has no tables and has made a call.
//! glibc's locks are such functions, so without this no wait for a lock would have a caller.

/// A prologue has made its frame within this many bytes of its `push`.
const LONGEST_PROLOGUE: usize = 64;

/// What a function has put on the stack by the time it makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThumbFrame {
    /// How far before the end of the code its `push` is.
    pub distance: u64,
    /// One bit for each of r0 to r12 that it pushed. The link register lies above them.
    pub pushed: u16,
    /// The bytes that it has taken below those.
    pub locals: u64,
}

fn halfword(code: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*code.get(at..)?.first_chunk()?))
}

/// The registers of a `push` that includes the link register.
fn push_with_link(code: &[u8], at: usize) -> Option<u16> {
    match halfword(code, at)? {
        narrow if narrow & 0xff00 == 0xb500 => Some(narrow & 0xff),
        0xe92d => halfword(code, at + 2).filter(|list| list & 0xe000 == 0x4000).map(|list| list & 0x1fff),
        _ => None,
    }
}

/// The frame that the last `push` in `code` starts. The caller must check it: this may have misread data.
pub(crate) fn frame_before(code: &[u8]) -> Option<ThumbFrame> {
    let (start, pushed) = (0..code.len() / 2).rev().find_map(|at| Some((2 * at, push_with_link(code, 2 * at)?)))?;
    let mut locals = 0;
    let mut at = start;
    while at < start + LONGEST_PROLOGUE
        && let Some(first) = halfword(code, at)
    {
        if first & 0xff80 == 0xb080 {
            locals += 4 * u64::from(first & 0x7f);
        }
        at += if first >= 0xe800 { 4 } else { 2 };
    }
    Some(ThumbFrame { distance: (code.len() - start) as u64, pushed, locals })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(halfwords: &[u16]) -> Option<ThumbFrame> {
        frame_before(&halfwords.iter().flat_map(|half| half.to_le_bytes()).collect::<Vec<_>>())
    }

    #[test]
    fn both_kinds_of_push_are_read_with_the_locals_after_them() {
        // push {r4, lr}; pop {r4, pc}; then push {r4-r6, lr}; movw r0, #0x084; sub sp, #16
        let narrow = frame(&[0xb510, 0xbd10, 0xb570, 0xf240, 0x0084, 0xb084]);
        assert_eq!(narrow, Some(ThumbFrame { distance: 8, pushed: 0x70, locals: 16 }));
        // push.w {r4-r9, lr}; nop
        assert_eq!(frame(&[0xe92d, 0x43f0, 0xbf00]), Some(ThumbFrame { distance: 6, pushed: 0x3f0, locals: 0 }));
        // push {r4}; nop
        assert_eq!(frame(&[0xb410, 0xbf00]), None);
    }
}
