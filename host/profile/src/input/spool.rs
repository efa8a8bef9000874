//! Holds a stream in a temporary file and maps that, so that its size costs no heap.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use anyhow::{Context, Result};
use dp_symbols::Bytes;

const BUFFER_SIZE: usize = 1 << 20;

/// What `packed` bytes may unpack to, beside [`FREE_SIZE`]. Raw stacks, which pack best, shrink about a hundredfold.
const MAX_RATIO: u64 = 1000;
const FREE_SIZE: u64 = 256 << 20;

pub(super) fn size_limit(packed: u64) -> u64 {
    FREE_SIZE + MAX_RATIO * packed
}

/// The smallest packed size whose [`size_limit`] allows for `unpacked` bytes.
pub(super) fn least_packed_size(unpacked: u64) -> u64 {
    unpacked.saturating_sub(FREE_SIZE).div_ceil(MAX_RATIO)
}

fn blame_folder() -> String {
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let folder = std::env::temp_dir();
    format!("it needs room in the temporary folder {}, or another folder in {variable}", folder.display())
}

/// A temporary file whose errors blame its folder, and not what is being read.
pub(super) struct Spool {
    file: BufWriter<File>,
}

impl Spool {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().with_context(blame_folder)?;
        Ok(Self { file: BufWriter::with_capacity(BUFFER_SIZE, file) })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).with_context(blame_folder)
    }

    /// Adds all of `stream`, and returns its size. `unreadable` says what a failure to read it means.
    pub fn append(&mut self, mut stream: impl Read, unreadable: &'static str) -> Result<u64> {
        let mut chunk = [0; 1 << 16];
        let mut size = 0;
        loop {
            let count = match stream.read(&mut chunk) {
                Ok(0) => return Ok(size),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                outcome => outcome.context(unreadable)?,
            };
            self.write(&chunk[..count])?;
            size += count as u64;
        }
    }

    pub fn into_bytes(mut self) -> Result<Bytes> {
        self.file.flush().with_context(blame_folder)?;
        Ok(Bytes::map(self.file.get_ref(), "a temporary file".as_ref())?)
    }
}

pub(super) fn spool(stream: impl Read) -> Result<Bytes> {
    let mut spool = Spool::new()?;
    spool.append(stream, "the stream broke off")?;
    spool.into_bytes()
}
