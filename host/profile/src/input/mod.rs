//! Opens a recording, whatever it is packed in, and replays its records in order.

pub mod archive;
mod order;
mod scan;
mod spool;
mod unpack;

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use dp_perfdata::features::{FORMAT_VERSION, meta};
use dp_perfdata::record::kind;
use dp_perfdata::{Damage, Header, PerfFile, Raw};
use dp_symbols::Bytes;
use order::Merger;
pub use order::Order;
use scan::Scan;
use spool::spool;

/// A file without rounds is put in order through a window of this many records.
const MAX_ROUND: usize = 1 << 22;
const BYTES_BETWEEN_REPORTS: usize = 1 << 18;

/// A recording whose header has been read.
#[derive(Debug)]
pub struct Recording {
    pub header: Header,
    pub damage: Option<Damage>,
    /// The perf.data file as it was recorded.
    pub file: Bytes,
    /// The other files of an archive, by name.
    pub packed_binaries: Vec<(String, Bytes)>,
    data: Bytes,
    is_pipe: bool,
    /// `data` is unpacked anew as it is replayed.
    is_packed: bool,
}

fn load(path: &Path) -> Result<Bytes> {
    if path == Path::new("-") {
        return spool(io::stdin().lock());
    }
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("there is no such file; make one with `droidperf record`, or name one with -i")
        }
        Ok(metadata) if metadata.is_dir() => bail!("it is a folder, not a recording"),
        Ok(metadata) if !metadata.is_file() => {
            let mut stream = std::fs::File::open(path)?;
            let mut magic = Vec::new();
            stream.by_ref().take(8).read_to_end(&mut magic)?;
            // A device such as /dev/zero never ends.
            let is_known = magic.starts_with(b"PERF") || archive::is_archive(&magic);
            spool(magic.chain(stream.take(if is_known { u64::MAX } else { 0 })))
        }
        _ => Ok(Bytes::open(path)?),
    }
}

impl Recording {
    /// Opens a perf.data file or an archive. `-` is the standard input.
    pub fn open(path: &Path) -> Result<Self> {
        load(path).and_then(Self::parse).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(bytes: Bytes) -> Result<Self> {
        let archive::Contents { recording: file, binaries: packed_binaries } = if archive::is_archive(&bytes) {
            archive::unpack(&bytes)?
        } else {
            archive::Contents { recording: bytes, binaries: Vec::new() }
        };
        let parsed = PerfFile::parse(&file)?;
        let mut damage = parsed.damage;
        let is_pipe = parsed.is_pipe();
        let mut data =
            file.slice(parsed.data_offset, parsed.data.len() as u64).context("the data lies outside the file")?;
        let mut is_packed = parsed.has_packed_records(Scan::new(&data, is_pipe));
        // Sorting needs all the records at hand, and so does a header that lies among them.
        if is_packed && (parsed.has_header_records() || !parsed.header.conventions().is_in_time_order) {
            let (plain, is_whole) = unpack::records(&data, is_pipe)?;
            damage = damage.or((!is_whole).then_some(Damage::Truncated));
            (data, is_packed) = (plain, false);
        }
        let header = parsed.read_header_records(Scan::new(&data, is_pipe))?;
        if header.meta.get(meta::FORMAT).and_then(|it| it.parse::<u32>().ok()) > Some(FORMAT_VERSION) {
            bail!("a newer droidperf recorded it; upgrade this one");
        }
        Ok(Self { header, damage, file, packed_binaries, data, is_pipe, is_packed })
    }

    #[cfg(test)]
    pub(crate) fn of_records(header: Header, records: Vec<u8>) -> Self {
        let (data, packed_binaries) = (Bytes::new(records), Vec::new());
        Self { header, damage: None, file: data.clone(), packed_binaries, data, is_pipe: false, is_packed: false }
    }

    /// The size of the records, against which [`Recording::replay`] tells its progress.
    pub fn size(&self) -> u64 {
        self.data.len() as u64
    }

    /// Visits the records in the order in which they happened. Returns whether the last one is whole.
    pub fn replay(
        &self,
        order: Order,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(Raw<'_>) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut scan = Scan::new(&self.data, self.is_pipe);
        let mut next_report = 0;
        let mut report = |offset: usize| {
            if offset >= next_report {
                progress(offset as u64);
                next_report = offset + BYTES_BETWEEN_REPORTS;
            }
        };
        if self.is_packed {
            let is_whole = unpack::for_each(&self.data, self.is_pipe, |raw, offset| {
                report(offset);
                Ok(visit(raw)?)
            });
            // An observer's error keeps its kind, which may be that of a closed pipe.
            return is_whole.map_err(|error| error.downcast().unwrap_or_else(io::Error::other));
        }
        if self.header.conventions().is_in_time_order {
            while let Some(raw) = scan.next() {
                report(scan.offset());
                visit(raw)?;
            }
            return Ok(scan.unread() == 0);
        }
        let mut merger = Merger::new(&self.data, &self.header.events, order);
        let mut round_start = 0;
        let mut in_round = 0;
        while let Some(raw) = scan.next_keeping_pages() {
            if raw.kind < kind::FIRST_USER {
                merger.push(raw, scan.offset());
                in_round += 1;
            }
            if raw.kind == kind::FINISHED_ROUND || in_round == MAX_ROUND {
                merger.end_round(&mut visit)?;
                // Only this round's records can still be waiting.
                scan.done_before(round_start);
                round_start = scan.offset();
                in_round = 0;
                report(round_start);
            }
        }
        merger.finish(&mut visit)?;
        Ok(scan.unread() == 0)
    }
}
