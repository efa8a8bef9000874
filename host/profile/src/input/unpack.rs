//! Records inside other records: zstd pieces (`-z`), and simpleperf's split ones.

use anyhow::{Result, ensure};
use dp_args::ByteSize;
use dp_perfdata::record::kind;
use dp_perfdata::{Cursor, Raw, Records};
use dp_symbols::Bytes;
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::spool::{Spool, size_limit};

struct Output {
    spool: Spool,
    /// The pieces of a split record so far.
    pieces: Vec<u8>,
}

impl Output {
    fn push(&mut self, raw: Raw<'_>) -> Result<()> {
        const MAX_JOINED: usize = 256 << 20;
        match raw.kind {
            kind::SPLIT => self.pieces.extend_from_slice(raw.body()),
            kind::SPLIT_END => {
                self.spool.write(Raw::first(&self.pieces).map_or(&[], |joined| joined.bytes))?;
                self.pieces.clear();
            }
            _ => self.spool.write(raw.bytes)?,
        }
        ensure!(self.pieces.len() <= MAX_JOINED, "a record is over the limit of {}", ByteSize(MAX_JOINED as u64));
        Ok(())
    }
}

/// Returns the plain records, and whether all could be unpacked.
pub(super) fn records(data: &[u8], is_pipe: bool) -> Result<(Bytes, bool)> {
    const MAX_PENDING: usize = 64 << 20;
    let mut output = Output { spool: Spool::new()?, pieces: Vec::new() };
    // The pieces form one stream, whose frame perf never ends, and a record may span two pieces.
    let mut decoder = Decoder::new()?;
    let mut chunk = vec![0; 1 << 18];
    let mut pending = Vec::new();
    let mut outer = Records::new(data, is_pipe);
    let limit = size_limit(data.len() as u64);
    let mut unpacked = 0;
    let mut is_whole = true;
    'file: for raw in outer.by_ref() {
        let mut body = Cursor(raw.body());
        let mut input = InBuffer::around(match raw.kind {
            kind::COMPRESSED => body.0,
            kind::COMPRESSED2 => body.u64().and_then(|size| body.take(size)).unwrap_or_default(),
            _ => {
                output.push(raw)?;
                continue;
            }
        });
        loop {
            let mut out = OutBuffer::around(&mut chunk[..]);
            if decoder.run(&mut input, &mut out).is_err() || pending.len() > MAX_PENDING {
                is_whole = false;
                break 'file;
            }
            let size = out.pos();
            unpacked += size as u64;
            ensure!(unpacked <= limit, "it unpacks to more than the limit of {} for its size", ByteSize(limit));
            pending.extend_from_slice(&chunk[..size]);
            let mut inner = Records::new(&pending, false);
            inner.try_for_each(|raw| output.push(raw))?;
            pending.drain(..pending.len() - inner.rest().len());
            if size < chunk.len() && input.pos() == input.src.len() {
                break;
            }
        }
    }
    Ok((output.spool.into_bytes()?, is_whole && pending.is_empty() && outer.rest().is_empty()))
}
