//! Records inside other records: zstd pieces (`-z`), and simpleperf's split ones.

use std::sync::mpsc::{SyncSender, sync_channel};

use anyhow::{Result, ensure};
use dp_args::ByteSize;
use dp_perfdata::record::kind;
use dp_perfdata::{Cursor, Raw, Records};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::scan::Scan;
use super::spool::size_limit;

const MAX_JOINED: usize = 256 << 20;
const MAX_PENDING: usize = 64 << 20;
const BLOCK_SIZE: usize = 1 << 17;
const BLOCKS_AHEAD: usize = 4;

struct Unpacker<'a> {
    outer: Scan<'a>,
    /// Whole records that are still to be sent.
    block: Vec<u8>,
    /// The pieces of a split record so far.
    pieces: Vec<u8>,
    /// Takes each block, and how far `outer` has been read.
    sender: SyncSender<(Vec<u8>, usize)>,
}

impl Unpacker<'_> {
    fn push(&mut self, raw: Raw<'_>) -> Result<()> {
        if self.block.len() + raw.bytes.len() > BLOCK_SIZE {
            let full = std::mem::replace(&mut self.block, Vec::with_capacity(BLOCK_SIZE));
            self.sender.send((full, self.outer.offset()))?;
        }
        match raw.kind {
            kind::SPLIT => self.pieces.extend_from_slice(raw.body()),
            kind::SPLIT_END => {
                self.block.extend(Raw::first(&std::mem::take(&mut self.pieces)).map_or(&[][..], |it| it.bytes))
            }
            _ => self.block.extend_from_slice(raw.bytes),
        }
        ensure!(self.pieces.len() <= MAX_JOINED, "a record is over the limit of {}", ByteSize(MAX_JOINED as u64));
        Ok(())
    }

    fn unpack_all(&mut self) -> Result<bool> {
        // The pieces form one stream, whose frame perf never ends, and a record may span two pieces.
        let mut decoder = Decoder::new()?;
        let mut pending = Vec::new();
        let limit = size_limit(self.outer.unread() as u64);
        let mut unpacked = 0;
        while let Some(raw) = self.outer.next() {
            let mut body = Cursor(raw.body());
            let mut input = InBuffer::around(match raw.kind {
                kind::COMPRESSED => body.0,
                kind::COMPRESSED2 => body.u64().and_then(|size| body.take(size)).unwrap_or_default(),
                _ => {
                    self.push(raw)?;
                    continue;
                }
            });
            let mut has_more = true;
            while has_more {
                let known = pending.len();
                pending.reserve(BLOCK_SIZE);
                if known > MAX_PENDING
                    || decoder.run(&mut input, &mut OutBuffer::around_pos(&mut pending, known)).is_err()
                {
                    return Ok(false);
                }
                has_more = pending.len() == pending.capacity() || input.pos() < input.src.len();
                unpacked += (pending.len() - known) as u64;
                ensure!(
                    unpacked <= limit,
                    "the data unpacks to more than the limit of {} for its size",
                    ByteSize(limit)
                );
                let mut inner = Records::new(&pending, false);
                inner.try_for_each(|raw| self.push(raw))?;
                pending.drain(..pending.len() - inner.rest().len());
            }
        }
        Ok(pending.is_empty() && self.outer.unread() == 0)
    }
}

/// Visits blocks of plain records while a second core unpacks the next. Returns whether all could be unpacked.
pub(super) fn for_each_block(outer: Scan<'_>, mut visit: impl FnMut(&[u8], usize) -> Result<()>) -> Result<bool> {
    let (sender, blocks) = sync_channel(BLOCKS_AHEAD);
    let mut unpacker = Unpacker { outer, block: Vec::new(), pieces: Vec::new(), sender };
    std::thread::scope(|scope| {
        let thread = scope.spawn(move || {
            let is_whole = unpacker.unpack_all();
            let Unpacker { outer, block, sender, .. } = unpacker;
            sender.send((block, outer.offset()))?;
            is_whole
        });
        blocks.into_iter().try_for_each(|(block, offset)| visit(&block, offset))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
