//! `record -z`: records inside perf's COMPRESSED records, each of which is here a zstd frame of its own.

use std::io::Read;

use dp_perfdata::record::{self, kind};
use dp_perfdata::{Put, Records};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress};

/// Even if it does not shrink, a piece of this size fits in one record.
const PIECE: usize = 60_000;

/// The COMPRESSED feature.
pub fn feature() -> Vec<u8> {
    const VERSION: u32 = 0;
    const ZSTD: u32 = 1;
    const LEVEL: u32 = 1;
    const UNKNOWN_RATIO: u32 = 0;
    // perf unpacks each record into a buffer of this size.
    const BUFFER: u32 = 64 << 10;
    let mut section = Vec::new();
    for word in [VERSION, ZSTD, LEVEL, UNKNOWN_RATIO, BUFFER] {
        section.put_u32(word);
    }
    section
}

pub fn pack(records: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    for piece in records.chunks(PIECE) {
        record::encode(&mut packed, kind::COMPRESSED, 0, |out| compress(piece, out, CompressionLevel::Fastest));
    }
    packed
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
        if decoder.take(PIECE as u64).read_to_end(&mut pending).is_err() {
            return;
        }
        // A record may go on in the next piece.
        let whole: usize = Records::new(&pending, false).map(|raw| raw.bytes.len()).sum();
        visit(&pending[..whole]);
        pending.drain(..whole);
    }
}
