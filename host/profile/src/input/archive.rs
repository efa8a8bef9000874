//! An archive is a zstd-compressed tar file: `perf.data`, then its other files in `binaries/`.

use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result, ensure};
use dp_args::ByteSize;
use dp_symbols::Bytes;

use super::spool::{Spool, least_packed_size, size_limit};

const RECORDING: &str = "perf.data";
const DAMAGED: &str = "the archive is damaged or cut short";
const MAX_MEMBERS: usize = 1_000_000;
/// Readers of ELF files and records may count on where a mapped file starts.
const ALIGNMENT: u64 = 64;
const SKIPPABLE_FRAME: u32 = 0x184d_2a50;

/// The files of an archive.
pub(super) struct Contents {
    pub recording: Bytes,
    /// By name.
    pub binaries: Vec<(String, Bytes)>,
}

/// Where one of an archive's files lies in the spool that holds them all.
struct Member {
    path: String,
    offset: u64,
    size: u64,
}

pub(super) fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x28\xb5\x2f\xfd")
}

fn spool_members(bytes: &[u8], spool: &mut Spool) -> Result<Vec<Member>> {
    let limit = size_limit(bytes.len() as u64);
    let mut archive = tar::Archive::new(zstd::Decoder::with_buffer(bytes)?);
    let mut members = Vec::new();
    let mut total = 0u64;
    let mut offset = 0;
    // Raw entries: otherwise a long name of any claimed size would be read into memory.
    for entry in archive.entries().context(DAMAGED)?.raw(true) {
        let mut entry = entry.context(DAMAGED)?;
        let size = entry.size();
        total = total.saturating_add(size);
        ensure!(total <= limit, "the archive unpacks to more than the limit of {} for its size", ByteSize(limit));
        ensure!(members.len() < MAX_MEMBERS, "the archive has more than the limit of {MAX_MEMBERS} files");
        ensure!(spool.append(entry.by_ref(), DAMAGED)? == size, DAMAGED);
        members.push(Member { path: String::from_utf8_lossy(&entry.path_bytes()).into_owned(), offset, size });

        let padded_size = size.next_multiple_of(ALIGNMENT);
        spool.write(&[0; ALIGNMENT as usize][..(padded_size - size) as usize])?;
        offset += padded_size;
    }
    // The checksum comes last.
    io::copy(&mut archive.into_inner().take(1 << 20), &mut io::sink()).context(DAMAGED)?;
    Ok(members)
}

/// No member's name is used as a path.
pub(super) fn unpack(bytes: &[u8]) -> Result<Contents> {
    // One file for all, since a process can map only so many.
    let mut spool = Spool::new()?;
    let members = spool_members(bytes, &mut spool)?;
    let unpacked = spool.into_bytes()?;

    let mut recording = None;
    let mut binaries = Vec::new();
    for member in members {
        let content = unpacked.slice(member.offset, member.size).context(DAMAGED)?;
        if member.path == RECORDING {
            recording = Some(content);
        } else {
            binaries.push((dp_symbols::file_name(&member.path).to_owned(), content));
        }
    }
    let recording = recording.context("it is compressed, but is no archive made by `droidperf archive`")?;
    Ok(Contents { recording, binaries })
}

fn append(archive: &mut tar::Builder<impl Write>, path: &str, content: &[u8]) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    // This refuses a name that needs an entry of its own, which `unpack` would not follow.
    header.set_path(path)?;
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    header.set_cksum();
    archive.append(&header, content)
}

/// Files that are nearly all zeros pack so well that `unpack` would take them for a bomb. A frame that zstd
/// skips makes up the size.
fn pad_to_limit(out: &mut (impl Write + Seek), unpacked_size: u64) -> Result<()> {
    let missing = least_packed_size(unpacked_size).saturating_sub(out.stream_position()?);
    if missing > 0 {
        out.write_all(&SKIPPABLE_FRAME.to_le_bytes())?;
        out.write_all(&u32::try_from(missing)?.to_le_bytes())?;
        io::copy(&mut io::repeat(0).take(missing), out)?;
    }
    Ok(())
}

/// Writes an archive that is within every limit of the reader, or fails.
pub fn write(mut out: impl Write + Seek, recording: &[u8], binaries: &[(String, Bytes)]) -> Result<()> {
    ensure!(binaries.len() < MAX_MEMBERS, "an archive holds at most {MAX_MEMBERS} files; record for a shorter time");
    let mut encoder = zstd::Encoder::new(&mut out, 0)?;
    encoder.include_checksum(true)?;
    let mut archive = tar::Builder::new(encoder);
    append(&mut archive, RECORDING, recording)?;
    let mut unpacked_size = recording.len() as u64;
    for (name, content) in binaries {
        append(&mut archive, &format!("binaries/{name}"), content)?;
        unpacked_size += content.len() as u64;
    }
    archive.into_inner()?.finish()?;
    pad_to_limit(&mut out, unpacked_size)?;
    Ok(out.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(binaries: &[(String, Bytes)]) -> Contents {
        let mut packed = io::Cursor::new(Vec::new());
        write(&mut packed, b"recording", binaries).unwrap();
        let contents = unpack(packed.get_ref()).unwrap();
        assert_eq!(&*contents.recording, b"recording");
        contents
    }

    #[test]
    fn an_archive_of_more_files_than_a_process_can_map_opens() {
        let binary = |number: u32| (number.to_string(), Bytes::new(number.to_le_bytes()));
        let binaries = round_trip(&(0..70_000).map(binary).collect::<Vec<_>>()).binaries;
        assert_eq!(binaries.len(), 70_000);
        assert_eq!(binaries[69_999].0, "69999");
        assert_eq!(*binaries[69_999].1, 69_999u32.to_le_bytes());
    }

    #[test]
    fn an_archive_that_packs_as_well_as_a_bomb_opens() {
        let size = 300 << 20;
        let binaries = round_trip(&[("zeros".into(), Bytes::new(vec![0; size]))]).binaries;
        assert_eq!(binaries[0].1.len(), size);
    }

    #[test]
    fn a_name_that_the_reader_would_lose_is_refused() {
        let binaries = [("n".repeat(200), Bytes::new([0]))];
        assert!(write(io::Cursor::new(Vec::new()), b"", &binaries).is_err());
    }
}
