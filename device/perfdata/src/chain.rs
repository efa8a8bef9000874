//! Decodes a sample's call chain.
//!
//! A chain is a list of words, innermost first. A context word starts the kernel's part or the
//! user's. The first address of a part is the instruction that was running there, and the rest are
//! return addresses.

use crate::raw::context;
use crate::{Cursor, Sample};

/// Where a droidperf chain keeps its notes, such as why it was cut: addresses in the null page.
const MARKS: std::ops::Range<u64> = 0xc00..0x1000;

/// What a recorder did to the call chains before it stored them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChainStyle {
    /// Return addresses have already been moved back into their calls.
    pub points_into_calls: bool,
    /// Return addresses still have ARM's Thumb bit, as the kernel's walk leaves it.
    pub has_thumb_bits: bool,
    /// For a precise event the chain starts with where the event skidded to, not with its address.
    pub may_start_with_skid: bool,
    /// The recorder unwound the user's part, and marked it if it could not finish.
    pub has_marks: bool,
}

impl ChainStyle {
    /// The chains that droidperf's recorder has unwound.
    pub const UNWOUND: Self =
        Self { points_into_calls: false, has_thumb_bits: false, may_start_with_skid: true, has_marks: true };

    /// The chains that the kernel made, on the architecture that `uname -m` calls `arch`.
    pub fn of_kernel(arch: &str) -> Self {
        let is_arm = arch.starts_with("arm") || arch.starts_with("aarch64");
        Self { has_thumb_bits: is_arm, has_marks: false, ..Self::UNWOUND }
    }

    #[inline]
    fn inside_call(self, return_address: u64) -> u64 {
        if self.points_into_calls {
            return_address
        } else if self.has_thumb_bits {
            (return_address & !1).wrapping_sub(1)
        } else {
            return_address.wrapping_sub(1)
        }
    }
}

/// One step outwards in a call chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `address` lies within the instruction that the frame is executing.
    Frame { address: u64, in_kernel: bool },
    /// A note from the recorder's unwinder.
    Mark(u64),
}

/// The frames of a call chain outside the sampled one, innermost first.
#[derive(Clone, Debug)]
pub struct Callers<'a> {
    words: Cursor<'a>,
    style: ChainStyle,
    in_kernel: bool,
    is_at_start_of_part: bool,
    /// The sampled address and whether it is the kernel's, until the first address has been read.
    sampled: Option<(u64, bool)>,
    has_user_part: bool,
}

impl<'a> Sample<'a> {
    #[inline]
    pub fn callers(&self, style: ChainStyle) -> Callers<'a> {
        Callers {
            words: Cursor(self.callchain.0),
            style,
            in_kernel: self.in_kernel(),
            is_at_start_of_part: true,
            sampled: Some((self.ip, self.in_kernel())),
            has_user_part: false,
        }
    }
}

impl<'a> Callers<'a> {
    /// Call this after a [`Link::Frame`]. It takes the frames that follow in the same part of the chain, which
    /// are most, as far as there is nothing to decide about them.
    #[inline]
    pub fn take_plain_frames(&mut self, most: usize) -> impl ExactSizeIterator<Item = u64> + use<'a> {
        let (words, _) = self.words.0.as_chunks::<8>();
        let is_plain = |word: &&[u8; 8]| (MARKS.end..context::FIRST).contains(&u64::from_le_bytes(**word));
        let count = words.iter().take(most).take_while(is_plain).count();
        self.words.0 = &self.words.0[8 * count..];
        let style = self.style;
        words[..count].iter().map(move |&word| style.inside_call(u64::from_le_bytes(word)))
    }

    /// Whether a user address has been read so far, be it only the sampled one.
    pub fn has_user_part(&self) -> bool {
        self.has_user_part
    }

    /// Most chains start by repeating the sampled frame.
    #[inline]
    fn repeats_sample(&mut self, address: u64) -> bool {
        let Some((ip, was_in_kernel)) = self.sampled.take() else { return false };
        address == ip || self.style.may_start_with_skid && self.in_kernel == was_in_kernel
    }
}

impl Iterator for Callers<'_> {
    type Item = Link;

    #[inline]
    fn next(&mut self) -> Option<Link> {
        loop {
            let word = self.words.u64()?;
            if word >= context::FIRST {
                self.in_kernel = word == context::KERNEL;
                self.is_at_start_of_part = true;
                continue;
            }
            let is_return_address = !std::mem::take(&mut self.is_at_start_of_part);
            if self.style.has_marks && is_return_address && MARKS.contains(&word) {
                return Some(Link::Mark(word));
            }
            self.has_user_part |= !self.in_kernel;
            if self.repeats_sample(word) || word == 0 {
                continue;
            }
            let address = if is_return_address { self.style.inside_call(word) } else { word };
            return Some(Link::Frame { address, in_kernel: self.in_kernel });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Words;
    use crate::record::context::{KERNEL, USER};
    use crate::record::misc;

    const SIMPLEPERF: ChainStyle =
        ChainStyle { points_into_calls: true, has_thumb_bits: true, may_start_with_skid: false, has_marks: false };

    fn decode(style: ChainStyle, mode: u16, ip: u64, words: &[u64]) -> Vec<Link> {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Sample { misc: mode, ip, callchain: Words(&bytes), ..Sample::default() }.callers(style).collect()
    }

    fn user(address: u64) -> Link {
        Link::Frame { address, in_kernel: false }
    }

    fn kernel(address: u64) -> Link {
        Link::Frame { address, in_kernel: true }
    }

    #[test]
    fn return_addresses_move_into_their_calls_but_the_first_of_a_part_stays() {
        let chain = [KERNEL, 0x9000, 0x9100, USER, 0x2000, 0x3000];
        let links = decode(ChainStyle::of_kernel("x86_64"), misc::KERNEL, 0x9000, &chain);
        assert_eq!(links, [kernel(0x90ff), user(0x2000), user(0x2fff)]);
    }

    #[test]
    fn plain_frames_are_those_that_would_come_one_by_one() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let style = [SIMPLEPERF, ChainStyle::UNWOUND, ChainStyle::of_kernel("armv7l")][random.usize(..3)];
            let choices = [KERNEL, USER, 0, 0xc01, 0x2000, 0x2001, 0x3001, 0x4000, 0x9000];
            let words: Vec<_> = (0..12).map(|_| choices[random.usize(..choices.len())]).collect();
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            let sample = Sample { misc: misc::USER, ip: 0x2000, callchain: Words(&bytes), ..Sample::default() };
            let mut callers = sample.callers(style);
            let mut links = Vec::new();
            while let Some(link) = callers.next() {
                links.push(link);
                if let Link::Frame { in_kernel, .. } = link {
                    links.extend(callers.take_plain_frames(3).map(|address| Link::Frame { address, in_kernel }));
                }
            }
            assert_eq!(links, decode(style, misc::USER, 0x2000, &words), "seed {seed}");
        }
    }

    #[test]
    fn the_thumb_bit_goes_before_the_step_back() {
        let chain = [USER, 0x2000, 0x3001];
        assert_eq!(decode(ChainStyle::of_kernel("armv7l"), misc::USER, 0x2000, &chain), [user(0x2fff)]);
        // Here the odd address stands for an instruction that a signal interrupted.
        assert_eq!(decode(ChainStyle::UNWOUND, misc::USER, 0x2000, &chain), [user(0x3000)]);
    }

    #[test]
    fn simpleperfs_addresses_are_not_moved_twice() {
        assert_eq!(decode(SIMPLEPERF, misc::USER, 0x2000, &[USER, 0x2000, 0x2ffe]), [user(0x2ffe)]);
        assert_eq!(decode(SIMPLEPERF, misc::USER, 0x2000, &[USER, 0x2ffe]), [user(0x2ffe)]);
    }

    #[test]
    fn where_a_precise_event_skidded_to_is_no_caller() {
        let style = ChainStyle::of_kernel("x86_64");
        assert_eq!(decode(style, misc::USER, 0x2000, &[USER, 0x2004, 0x3000]), [user(0x2fff)]);
        assert_eq!(decode(style, misc::KERNEL, 0x9000, &[USER, 0x2004]), [user(0x2004)]);
    }

    #[test]
    fn only_an_unwound_chain_has_marks_and_a_null_frame_is_left_out() {
        let chain = [USER, 0x2000, 0, 0xc01];
        assert_eq!(decode(ChainStyle::UNWOUND, misc::USER, 0x2000, &chain), [Link::Mark(0xc01)]);
        assert_eq!(decode(ChainStyle::of_kernel("i686"), misc::USER, 0x2000, &chain), [user(0xc00)]);
    }
}
