//! The headers of compressed sections. Unpacking is the caller's, since device and host use different libraries.

use object::read::elf::{CompressionHeader, FileHeader};
use object::{LittleEndian as LE, elf};

/// How a section was compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Zlib,
    Zstd,
}

/// The content of a compressed section.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    pub method: Method,
    /// The unpacked size that the file claims.
    pub size: u64,
    pub stream: &'a [u8],
}

/// A section with `SHF_COMPRESSED`.
pub(super) fn standard<H: FileHeader<Endian = LE>>(section: &[u8]) -> Option<Compressed<'_>> {
    let (header, stream) = object::pod::from_bytes::<H::CompressionHeader>(section).ok()?;
    let method = match header.ch_type(LE) {
        elf::ELFCOMPRESS_ZLIB => Method::Zlib,
        elf::ELFCOMPRESS_ZSTD => Method::Zstd,
        _ => return None,
    };
    Some(Compressed { method, size: header.ch_size(LE).into(), stream })
}

/// GNU's older form, in a section called `.zdebug_*`.
pub(super) fn gnu(section: &[u8]) -> Option<Compressed<'_>> {
    let (size, stream) = section.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    Some(Compressed { method: Method::Zlib, size: u64::from_be_bytes(*size), stream })
}
