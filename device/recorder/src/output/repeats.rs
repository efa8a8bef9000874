//! Finds what zstd can leave out of a run of records.
//!
//! A record mostly repeats an earlier one but for its time, and all its fields lie in whole words. So this compares
//! words, and after a difference first goes on with the record that it was following. ruzstd's own search is over
//! ten times slower, and cannot keep up with a busy target. The quick crates do not fit in the device binary.

use ruzstd::encoding::{CompressionLevel, Matcher, Sequence};

const WORD: usize = 8;
const SLOT_BITS: u32 = 12;
/// The most that zstd allows.
pub const BLOCK: usize = 128 << 10;

/// The search, for ruzstd's encoder. Each block stands by itself.
#[derive(Default)]
pub struct Repeats {
    block: Vec<u8>,
}

fn slot_of(first: [u8; WORD], second: [u8; WORD]) -> usize {
    let mixed = u64::from_le_bytes(first) ^ u64::from_le_bytes(second).rotate_left(29);
    (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
}

/// How many words from `at` on are the same as `distance` words before.
fn length_of_repeat(words: &[[u8; WORD]], at: usize, distance: usize) -> usize {
    words[at..].iter().zip(&words[at - distance..]).take_while(|(word, earlier)| word == earlier).count()
}

impl Matcher for Repeats {
    fn start_matching(&mut self, mut emit: impl for<'a> FnMut(Sequence<'a>)) {
        let bytes = &self.block[..];
        let (words, _) = bytes.as_chunks::<WORD>();
        // By the hash of two words: the index of the first, where they were last seen.
        let mut seen = vec![0u16; 1 << SLOT_BITS];
        // In words. The bytes before `done` have been emitted.
        let (mut at, mut distance) = (1, 1);
        let mut done = 0;
        while at + 1 < words.len() {
            let last_seen = std::mem::replace(&mut seen[slot_of(words[at], words[at + 1])], at as u16);
            let mut length = length_of_repeat(words, at, distance);
            let other_distance = at - usize::from(last_seen);
            if other_distance != distance {
                let other_length = length_of_repeat(words, at, other_distance);
                if other_length > length {
                    (length, distance) = (other_length, other_distance);
                }
            }
            if length == 0 {
                at += 1;
                continue;
            }
            // The upper bytes of a time are mostly unchanged.
            let (mut start, end, offset) = (at * WORD, (at + length) * WORD, distance * WORD);
            while start > done.max(offset) && bytes[start - 1] == bytes[start - 1 - offset] {
                start -= 1;
            }
            emit(Sequence::Triple { literals: &bytes[done..start], offset, match_len: end - start });
            done = end;
            at += length + 1;
        }
        emit(Sequence::Literals { literals: &bytes[done..] });
    }

    fn get_next_space(&mut self) -> Vec<u8> {
        let mut space = std::mem::take(&mut self.block);
        // `resize` would go byte by byte in a binary that is built for size.
        space.append(&mut vec![0; BLOCK - space.len()]);
        space
    }

    fn get_last_space(&mut self) -> &[u8] {
        &self.block
    }

    fn commit_space(&mut self, space: Vec<u8>) {
        self.block = space;
    }

    fn skip_matching(&mut self) {}

    fn reset(&mut self, _: CompressionLevel) {}

    fn window_size(&self) -> u64 {
        BLOCK as u64
    }
}
