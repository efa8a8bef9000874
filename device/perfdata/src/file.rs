//! The container: file mode and pipe mode, finished or not.

use crate::features::{self, meta};
use crate::record::kind;
use crate::{Attr, Cursor, Dialect, Error, Header, Raw, Words, stream};

pub(crate) const MAGIC: &[u8; 8] = b"PERFILE2";
pub(crate) const HEADER_SIZE: u64 = 104;
const PIPE_HEADER_SIZE: u64 = 16;
/// Marks the features that droidperf writes before the data, for a reader of an unfinished file.
pub(crate) const PROLOGUE_MAGIC: &[u8; 8] = b"DROIDPRF";
const MAX_FEATURE_SIZE: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The recorder never wrote the final header.
    Unfinished,
    /// The file is shorter than its header says.
    Truncated,
}

#[derive(Debug)]
pub struct PerfFile<'a> {
    pub header: Header,
    pub data: &'a [u8],
    pub data_offset: u64,
    pub damage: Option<Damage>,
    /// The features that droidperf wrote before the data.
    pub prologue: features::Sections,
    is_pipe: bool,
    is_compressed: bool,
}

fn section(file: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    let mut c = Cursor(file);
    c.take(offset)?;
    c.take(size)
}

impl<'a> PerfFile<'a> {
    /// Reads the header and the features. [`PerfFile::read_header_records`] completes the header.
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let mut c = Cursor(file);
        match c.take(8) {
            Some(magic) if magic == MAGIC => {}
            Some(b"2ELIFREP") => return Err(Error::BigEndian),
            Some(b"PERFFILE") => return Err(Error::Ancient),
            None if file.is_empty() => return Err(Error::Empty),
            None if MAGIC.starts_with(file) => return Err(Error::Malformed("header")),
            _ => return Err(Error::Foreign),
        }
        let is_pipe = c.u64() == Some(PIPE_HEADER_SIZE);
        let (header, data_offset) = (Header::default(), PIPE_HEADER_SIZE);
        let prologue = features::Sections::new();
        let mut this = Self { header, data: c.0, data_offset, damage: None, prologue, is_pipe, is_compressed: false };
        if is_pipe {
            return Ok(this);
        }
        let mut fields = || Some(([c.u64()?, c.u64()?, c.u64()?, c.u64()?, c.u64()?], c.take(16).and(c.take(32))?));
        let ([attr_size, attrs_offset, attrs_size, data_offset, data_size], bitmap) =
            fields().ok_or(Error::Malformed("header"))?;
        this.read_attrs(file, attr_size, section(file, attrs_offset, attrs_size))?;

        let mut rest = Cursor(file);
        let before_data = rest.take(data_offset).ok_or(Error::Malformed("header"))?;
        this.data_offset = data_offset;
        this.read_prologue(before_data, attrs_offset + attrs_size);
        let present = |feature: &u8| bitmap[usize::from(feature / 8)] >> (feature % 8) & 1 != 0;
        this.is_compressed = present(&features::COMPRESSED);
        if present(&features::DIRECTORY) {
            return Err(Error::Malformed(
                "data, which `perf record --threads` spread over other files; record without it",
            ));
        }
        (this.data, this.damage) = match rest.take(data_size) {
            // simpleperf's size is 0 when there are no records; its feature table then comes next.
            Some([]) if !present(&features::META_INFO) => (rest.0, Some(Damage::Unfinished)),
            Some(data) => (data, None),
            None => (rest.0, Some(Damage::Truncated)),
        };
        let mut sections = Vec::new();
        for feature in (0..=u8::MAX).filter(present).filter(|_| this.damage.is_none()) {
            sections.push((feature, rest.u64().zip(rest.u64()).and_then(|(offset, size)| section(file, offset, size))));
        }
        for (feature, bytes) in sections {
            match bytes {
                Some(bytes) if bytes.len() > MAX_FEATURE_SIZE => {
                    return Err(Error::TooMany { what: "bytes in a feature section", limit: MAX_FEATURE_SIZE });
                }
                Some(_) if feature == features::FILE2 && present(&features::FILE) => {}
                Some(bytes) => this.header.absorb_feature(feature, bytes),
                None => this.damage = Some(Damage::Truncated),
            }
        }
        let by_simpleperf = this.header.cmdline.first().is_some_and(|program| program.contains("simpleperf"));
        if this.header.meta.contains_key(meta::FORMAT) {
            this.header.dialect = Dialect::Droidperf;
        } else if by_simpleperf || [features::FILE, features::META_INFO, features::FILE2].iter().any(present) {
            this.header.dialect = Dialect::Simpleperf;
        }
        Ok(this)
    }

    fn read_attrs(&mut self, file: &[u8], entry_size: u64, table: Option<&[u8]>) -> Result<(), Error> {
        const MALFORMED: Error = Error::Malformed("list of events");
        let table = table.filter(|_| (80..=4096).contains(&entry_size)).ok_or(MALFORMED)?;
        for entry in table.chunks_exact(entry_size as usize) {
            let (attr, ids) = entry.split_at(entry.len() - 16);
            let ids = Words(ids).get(0).zip(Words(ids).get(1)).and_then(|(offset, size)| section(file, offset, size));
            self.header.events.add(Attr::parse(attr).ok_or(MALFORMED)?, Words(ids.ok_or(MALFORMED)?))?;
        }
        Ok(())
    }

    fn read_prologue(&mut self, before_data: &[u8], offset: u64) {
        let prologue = before_data.get(offset as usize..).and_then(|gap| gap.strip_prefix(PROLOGUE_MAGIC));
        let mut rest = prologue.unwrap_or_default();
        while let Some((stream::Frame::Feature(feature, bytes), after)) = stream::first(rest) {
            self.header.absorb_feature(feature, bytes);
            self.prologue.insert(feature, bytes.to_vec());
            rest = after;
        }
    }

    pub fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    fn has_header_records(&self) -> bool {
        self.is_pipe || self.damage.is_some() || self.header.dialect == Dialect::Simpleperf
    }

    /// Whether some records are packed inside others, compressed or split, and must be unpacked first.
    pub fn has_packed_records(&self) -> bool {
        let is_packed = |raw: Raw<'_>| matches!(raw.kind, kind::COMPRESSED | kind::COMPRESSED2 | kind::SPLIT);
        self.is_compressed || self.has_header_records() && Records::new(self.data, self.is_pipe).any(is_packed)
    }

    /// Completes the header from `data`: this file's own, or what it unpacks to.
    pub fn read_header_records(mut self, data: &[u8]) -> Result<Header, Error> {
        if self.has_header_records() {
            for raw in Records::new(data, self.is_pipe).filter(|raw| raw.kind >= kind::FIRST_USER) {
                self.header.absorb_record(raw)?;
            }
        }
        if self.header.events.list.is_empty() {
            return Err(Error::Malformed("list of events"));
        }
        self.header.name_events();
        Ok(self.header)
    }
}

/// The whole records of a data section, in file order.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: &'a [u8],
    is_pipe: bool,
}

impl<'a> Records<'a> {
    pub fn new(data: &'a [u8], is_pipe: bool) -> Self {
        Self { rest: data, is_pipe }
    }

    /// What has not been read. After the last record, this is a cut or damaged tail.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Raw<'a>;

    #[inline]
    fn next(&mut self) -> Option<Raw<'a>> {
        let mut raw = Raw::first(self.rest)?;
        // Two records are followed by a payload that their size leaves out.
        let payload = match raw.kind {
            kind::AUXTRACE => Cursor(raw.body()).u64()?,
            kind::TRACING_DATA if self.is_pipe => Cursor(raw.body()).u32()?.into(),
            _ => 0,
        };
        let mut rest = Cursor(self.rest);
        raw.bytes = rest.take(payload.checked_add(raw.bytes.len() as u64)?)?;
        self.rest = rest.0;
        Some(raw)
    }
}
