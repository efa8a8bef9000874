//! `record -z`: records inside perf's COMPRESSED records, each of which is here a zstd frame of its own.

use std::collections::VecDeque;
use std::io::Read;

use dp_perfdata::record::{self, kind};
use dp_perfdata::{Put, Records};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, FrameCompressor};

use super::repeats::{BLOCK, Repeats};

/// Even if it does not shrink, a piece of this size fits in one record.
const SAFE_PIECE: usize = 60_000;

/// The COMPRESSED feature.
pub fn feature() -> Vec<u8> {
    const VERSION: u32 = 0;
    const ZSTD: u32 = 1;
    const LEVEL: u32 = 1;
    const UNKNOWN_RATIO: u32 = 0;
    // perf unpacks each record into a buffer of this size.
    const BUFFER: u32 = 2 * BLOCK as u32;
    let mut section = Vec::new();
    for word in [VERSION, ZSTD, LEVEL, UNKNOWN_RATIO, BUFFER] {
        section.put_u32(word);
    }
    section
}

/// The encoder, which keeps its tables and buffers from one round to the next.
pub struct Packer(FrameCompressor<VecDeque<u8>, Vec<u8>, Repeats>);

impl Packer {
    pub fn new() -> Self {
        let mut compressor = FrameCompressor::new_with_matcher(Repeats::default(), CompressionLevel::Fastest);
        compressor.set_source(VecDeque::new());
        Self(compressor)
    }

    fn frame_of(&mut self, piece: &[u8]) -> Vec<u8> {
        self.0.source_mut().into_iter().for_each(|source| source.extend(piece));
        self.0.set_drain(Vec::new());
        self.0.compress();
        self.0.take_drain().unwrap_or_default()
    }

    pub fn pack(&mut self, records: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let mut add = |frame: Vec<u8>| record::encode(&mut packed, kind::COMPRESSED, 0, |out| out.extend(&frame));
        for piece in records.chunks(BLOCK) {
            let frame = self.frame_of(piece);
            if frame.len() <= SAFE_PIECE {
                add(frame);
            } else {
                piece.chunks(SAFE_PIECE).for_each(|part| add(self.frame_of(part)));
            }
        }
        packed
    }
}

/// Hands over the plain records of a data section, some at a time, whether it was packed or not.
pub fn unpack(data: &[u8], visit: &mut dyn FnMut(&[u8])) {
    let mut pending = Vec::new();
    for raw in Records::new(data, false) {
        if raw.kind != kind::COMPRESSED {
            visit(raw.bytes);
            continue;
        }
        let Ok(decoder) = StreamingDecoder::new(raw.body()) else { return };
        if decoder.take(BLOCK as u64).read_to_end(&mut pending).is_err() {
            return;
        }
        // A record may go on in the next piece.
        let whole: usize = Records::new(&pending, false).map(|raw| raw.bytes.len()).sum();
        visit(&pending[..whole]);
        pending.drain(..whole);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Words of which some are noise, some are times, and the others repeat an earlier stretch.
    fn words(random: &mut fastrand::Rng) -> Vec<u8> {
        let (count, kinds, longest) = (1 << random.u32(1..16), 1 << random.u32(..12), 1 << random.u32(1..15));
        let noise = random.f64().powi(3);
        let mut words = vec![0];
        while words.len() < count {
            if random.f64() < noise {
                words.push(random.u64(..));
            } else if random.bool() {
                words.push(random.u64(..kinds) << random.u32(..2));
            } else {
                let start = random.usize(..words.len());
                (start..start + random.usize(..longest)).for_each(|index| words.push(words[index]));
            }
        }
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    #[test]
    fn libzstd_unpacks_whatever_is_packed() {
        let mut packer = Packer::new();
        for seed in 0..400 {
            let plain = words(&mut fastrand::Rng::with_seed(seed));
            let packed = packer.pack(&plain);
            let frames = Records::new(&packed, false).flat_map(|raw| zstd::decode_all(raw.body()).unwrap());
            assert!(frames.eq(plain), "seed {seed}");
        }
    }
}
