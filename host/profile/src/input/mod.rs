//! Opens a recording, whatever it is packed in, and replays its records in order.

pub mod archive;
mod spool;
mod unpack;

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use dp_perfdata::features::{FORMAT_VERSION, meta};
use dp_perfdata::record::kind;
use dp_perfdata::{Damage, Dialect, Header, PerfFile, Raw, Records, Sorter};
use dp_symbols::Bytes;
use spool::spool;

/// A file without rounds is put in order through a window of this many records.
const MAX_ROUND: usize = 1 << 22;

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
        let (mut damage, is_pipe) = (parsed.damage, parsed.is_pipe());
        let data = if parsed.has_packed_records() {
            let (data, is_whole) = unpack::records(parsed.data, is_pipe)?;
            damage = damage.or((!is_whole).then_some(Damage::Truncated));
            data
        } else {
            file.slice(parsed.data_offset, parsed.data.len() as u64).context("the data lies outside the file")?
        };
        let header = parsed.read_header_records(&data)?;
        if header.meta.get(meta::FORMAT).and_then(|it| it.parse::<u32>().ok()) > Some(FORMAT_VERSION) {
            bail!("a newer droidperf recorded it; upgrade this one");
        }
        Ok(Self { header, damage, file, packed_binaries, data, is_pipe })
    }

    /// The size of the records, against which [`Recording::replay`] tells its progress.
    pub fn size(&self) -> u64 {
        self.data.len() as u64
    }

    /// Visits the records in the order in which they happened. Returns how many bytes at the end
    /// are no whole records.
    pub fn replay<'a>(
        &'a self,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(Raw<'a>) -> io::Result<()>,
    ) -> io::Result<usize> {
        let mut records = Records::new(&self.data, self.is_pipe);
        let is_ordered = self.header.dialect != Dialect::Perf;
        let (mut sorter, mut in_round, mut count) = (Sorter::default(), 0, 0u64);
        while let Some(raw) = records.next() {
            count += 1;
            if count % 1024 == 0 {
                progress((self.data.len() - records.rest().len()) as u64);
            }
            if is_ordered {
                visit(raw)?;
                continue;
            }
            if raw.kind < kind::FIRST_USER {
                sorter.push(self.header.events.time_of(raw), raw.bytes);
                in_round += 1;
            }
            if raw.kind == kind::FINISHED_ROUND || in_round == MAX_ROUND {
                in_round = 0;
                sorter.end_round().filter_map(|(_, bytes)| Raw::first(bytes)).try_for_each(&mut visit)?;
            }
        }
        sorter.finish().filter_map(|(_, bytes)| Raw::first(bytes)).try_for_each(visit)?;
        Ok(records.rest().len())
    }
}
