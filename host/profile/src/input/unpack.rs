//! Records inside other records: zstd pieces (`-z`), and simpleperf's split ones.

use std::sync::mpsc::sync_channel;

use anyhow::{Result, ensure};
use dp_args::ByteSize;
use dp_perfdata::record::kind;
use dp_perfdata::{Cursor, Raw, Records};
use dp_symbols::Bytes;
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::scan::Scan;
use super::spool::{Spool, size_limit};

const MAX_JOINED: usize = 256 << 20;
const MAX_PENDING: usize = 64 << 20;
const BLOCK_SIZE: usize = 1 << 17;
const BLOCKS_AHEAD: usize = 2;

/// Gives `pass` each record that is not compressed, and how far `data` has been read. Returns whether all were whole.
fn decompress(data: &Bytes, is_pipe: bool, mut pass: impl FnMut(Raw<'_>, usize) -> Result<()>) -> Result<bool> {
    // The pieces form one stream, whose frame perf never ends, and a record may span two pieces.
    let mut decoder = Decoder::new()?;
    let mut pending = Vec::new();
    let mut outer = Scan::new(data, is_pipe);
    let limit = size_limit(data.len() as u64);
    let mut unpacked = 0;
    while let Some(raw) = outer.next() {
        let mut body = Cursor(raw.body());
        let mut input = InBuffer::around(match raw.kind {
            kind::COMPRESSED => body.0,
            kind::COMPRESSED2 => body.u64().and_then(|size| body.take(size)).unwrap_or_default(),
            _ => {
                pass(raw, outer.offset())?;
                continue;
            }
        });
        let mut has_more = true;
        while has_more {
            let known = pending.len();
            pending.reserve(BLOCK_SIZE);
            let outcome = decoder.run(&mut input, &mut OutBuffer::around_pos(&mut pending, known));
            if outcome.is_err() || pending.len() > MAX_PENDING {
                return Ok(false);
            }
            has_more = pending.len() == pending.capacity() || input.pos() < input.src.len();
            unpacked += (pending.len() - known) as u64;
            ensure!(unpacked <= limit, "the recording unpacks to more than the limit of {}", ByteSize(limit));
            let mut inner = Records::new(&pending, is_pipe);
            inner.try_for_each(|raw| pass(raw, outer.offset()))?;
            pending.drain(..pending.len() - inner.rest().len());
        }
    }
    Ok(pending.is_empty() && outer.unread() == 0)
}

/// As [`decompress`], which runs ahead on a second core.
pub(super) fn for_each(
    data: &Bytes,
    is_pipe: bool,
    mut visit: impl FnMut(Raw<'_>, usize) -> Result<()>,
) -> Result<bool> {
    let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
    let fill_blocks = move || {
        let mut block = Vec::new();
        let is_whole = decompress(data, is_pipe, |raw, offset| {
            if block.len() + raw.bytes.len() > BLOCK_SIZE {
                sender.send((std::mem::replace(&mut block, Vec::with_capacity(BLOCK_SIZE)), offset))?;
            }
            block.extend_from_slice(raw.bytes);
            Ok(())
        });
        sender.send((block, data.len()))?;
        is_whole
    };
    std::thread::scope(|scope| {
        let thread = scope.spawn(fill_blocks);
        for (block, offset) in blocks {
            Records::new(&block, is_pipe).try_for_each(|raw| visit(raw, offset))?;
        }
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Returns the plain records in a temporary file, with split ones joined, and whether all could be unpacked.
pub(super) fn records(data: &Bytes, is_pipe: bool) -> Result<(Bytes, bool)> {
    let (mut spool, mut pieces) = (Spool::new()?, Vec::new());
    let is_whole = for_each(data, is_pipe, |raw, _| {
        match raw.kind {
            kind::SPLIT => pieces.extend_from_slice(raw.body()),
            kind::SPLIT_END => spool.write(Raw::first(&std::mem::take(&mut pieces)).map_or(&[], |it| it.bytes))?,
            _ => spool.write(raw.bytes)?,
        }
        ensure!(pieces.len() <= MAX_JOINED, "a record is over the limit of {}", ByteSize(MAX_JOINED as u64));
        Ok(())
    })?;
    Ok((spool.into_bytes()?, is_whole))
}
