//! An archive is a zstd-compressed tar file: `perf.data`, then its other files in `binaries/`.

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use dp_args::ByteSize;
use dp_symbols::Bytes;

use super::{spool, unpack::size_limit};

const RECORDING: &str = "perf.data";
const MAX_MEMBERS: usize = 20_000;

pub(super) fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x28\xb5\x2f\xfd")
}

/// Returns the recording and the binaries. No member's name is used as a path.
pub(super) fn unpack(bytes: &[u8]) -> Result<(Bytes, Vec<(String, Bytes)>)> {
    const DAMAGED: &str = "the archive is damaged or cut short";
    let limit = size_limit(bytes.len());
    let mut archive = tar::Archive::new(zstd::Decoder::with_buffer(bytes)?);
    let (mut recording, mut binaries, mut total) = (None, Vec::new(), 0u64);
    // Raw entries: otherwise a long name of any claimed size would be read into memory.
    for member in archive.entries().context(DAMAGED)?.raw(true) {
        let mut member = member.context(DAMAGED)?;
        total = total.saturating_add(member.size());
        ensure!(total <= limit, "the archive unpacks to more than the limit of {} for its size", ByteSize(limit));
        ensure!(binaries.len() < MAX_MEMBERS, "the archive has more than the limit of {MAX_MEMBERS} files");
        let content = spool(member.by_ref()).context(DAMAGED)?;
        ensure!(content.len() as u64 == member.size(), DAMAGED);
        match &*String::from_utf8_lossy(&member.path_bytes()) {
            RECORDING => recording = Some(content),
            path => binaries.push((dp_symbols::file_name(path).to_owned(), content)),
        }
    }
    // The checksum comes last.
    std::io::copy(&mut archive.into_inner().take(1 << 20), &mut std::io::sink()).context(DAMAGED)?;
    Ok((recording.context("it is compressed, but is no archive made by `droidperf archive`")?, binaries))
}

pub fn write(out: impl Write, recording: &[u8], binaries: &[(String, Bytes)]) -> std::io::Result<()> {
    let mut encoder = zstd::Encoder::new(out, 0)?;
    encoder.include_checksum(true)?;
    let mut archive = tar::Builder::new(encoder);
    let binaries = binaries.iter().map(|(name, bytes)| (format!("binaries/{name}"), &**bytes));
    for (path, bytes) in [(RECORDING.to_owned(), recording)].into_iter().chain(binaries) {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, bytes)?;
    }
    archive.into_inner()?.finish()?.flush()
}
