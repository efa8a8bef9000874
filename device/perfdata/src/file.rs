//! The container: file mode and pipe mode, finished or not.

use crate::conventions::Dialect;
use crate::features::{self, meta};
use crate::record::kind;
use crate::{Attr, Cursor, Error, Header, Raw, Words, stream};

pub(crate) const MAGIC: &[u8; 8] = b"PERFILE2";
pub(crate) const HEADER_SIZE: u64 = 104;
const PIPE_HEADER_SIZE: u64 = 16;
/// Marks the features that droidperf writes before the data, for a reader of an unfinished file.
pub(crate) const PROLOGUE_MAGIC: &[u8; 8] = b"DROIDPRF";
const MAX_FEATURE_SIZE: usize = 1 << 30;

/// Why a file that can be read is not whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The recorder never wrote the final header.
    Unfinished,
    /// The file is shorter than its header says.
    Truncated,
}

/// A perf.data file, split into its header and its records.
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

/// The section whose offset and size come next in `table`.
fn next_section<'a>(file: &'a [u8], table: &mut Cursor<'_>) -> Option<&'a [u8]> {
    section(file, table.u64()?, table.u64()?)
}

fn after_magic(file: &[u8]) -> Result<Cursor<'_>, Error> {
    let mut c = Cursor(file);
    match c.take(8) {
        Some(magic) if magic == MAGIC => Ok(c),
        Some(b"2ELIFREP") => Err(Error::BigEndian),
        Some(b"PERFFILE") => Err(Error::Ancient),
        None if file.is_empty() => Err(Error::Empty),
        None if MAGIC.starts_with(file) => Err(Error::Malformed("header")),
        _ => Err(Error::Foreign),
    }
}

/// The table of contents that starts a file, unless that was written to a pipe.
struct Contents<'a> {
    attr_size: u64,
    attrs_offset: u64,
    attrs_size: u64,
    data_offset: u64,
    data_size: u64,
    feature_bits: &'a [u8],
}

impl<'a> Contents<'a> {
    fn parse(mut c: Cursor<'a>) -> Option<Self> {
        const OBSOLETE_SECTION: usize = 16;
        Some(Self {
            attr_size: c.u64()?,
            attrs_offset: c.u64()?,
            attrs_size: c.u64()?,
            data_offset: c.u64()?,
            data_size: c.u64()?,
            feature_bits: c.0.get(OBSOLETE_SECTION..OBSOLETE_SECTION + 32)?,
        })
    }

    fn has(&self, feature: u8) -> bool {
        self.feature_bits[usize::from(feature / 8)] >> (feature % 8) & 1 != 0
    }
}

fn dialect_of(header: &Header, contents: &Contents<'_>) -> Dialect {
    let names_simpleperf = header.cmdline.first().is_some_and(|program| program.contains("simpleperf"));
    let simpleperfs_features = [features::FILE, features::META_INFO, features::FILE2];
    if header.meta.contains_key(meta::FORMAT) {
        Dialect::Droidperf
    } else if names_simpleperf || simpleperfs_features.into_iter().any(|feature| contents.has(feature)) {
        Dialect::Simpleperf
    } else {
        Dialect::Perf
    }
}

impl<'a> PerfFile<'a> {
    /// Reads the header and the features. [`PerfFile::read_header_records`] completes the header.
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let mut c = after_magic(file)?;
        let is_pipe = c.u64() == Some(PIPE_HEADER_SIZE);
        let mut this = Self {
            header: Header::default(),
            data: c.0,
            data_offset: PIPE_HEADER_SIZE,
            damage: None,
            prologue: features::Sections::new(),
            is_pipe,
            is_compressed: false,
        };
        if !is_pipe {
            let contents = Contents::parse(c).ok_or(Error::Malformed("header"))?;
            this.read_sections(file, &contents)?;
            this.header.dialect = dialect_of(&this.header, &contents);
        }
        Ok(this)
    }

    fn read_sections(&mut self, file: &'a [u8], contents: &Contents<'_>) -> Result<(), Error> {
        self.read_attrs(file, contents)?;
        let mut rest = Cursor(file);
        let before_data = rest.take(contents.data_offset).ok_or(Error::Malformed("header"))?;
        self.data_offset = contents.data_offset;
        self.read_prologue(before_data, contents.attrs_offset + contents.attrs_size);
        self.is_compressed = contents.has(features::COMPRESSED);
        if contents.has(features::DIRECTORY) {
            return Err(Error::Malformed(
                "data, which `perf record --threads` spread over other files; record without it",
            ));
        }
        self.data = rest.0;
        match rest.take(contents.data_size) {
            // simpleperf's size is 0 when there are no records; its feature table then comes next.
            Some([]) if !contents.has(features::META_INFO) => self.damage = Some(Damage::Unfinished),
            None => self.damage = Some(Damage::Truncated),
            Some(data) => {
                self.data = data;
                self.read_features(file, rest, contents)?;
            }
        }
        Ok(())
    }

    fn read_features(&mut self, file: &[u8], mut table: Cursor<'_>, contents: &Contents<'_>) -> Result<(), Error> {
        for feature in (0..=u8::MAX).filter(|&feature| contents.has(feature)) {
            match next_section(file, &mut table) {
                Some(bytes) if bytes.len() > MAX_FEATURE_SIZE => {
                    return Err(Error::TooMany { what: "bytes in a feature section", limit: MAX_FEATURE_SIZE });
                }
                Some(_) if feature == features::FILE2 && contents.has(features::FILE) => {}
                Some(bytes) => self.header.absorb_feature(feature, bytes),
                None => self.damage = Some(Damage::Truncated),
            }
        }
        Ok(())
    }

    fn read_attrs(&mut self, file: &[u8], contents: &Contents<'_>) -> Result<(), Error> {
        const MALFORMED: Error = Error::Malformed("list of events");
        if !(80..=4096).contains(&contents.attr_size) {
            return Err(MALFORMED);
        }
        let table = section(file, contents.attrs_offset, contents.attrs_size).ok_or(MALFORMED)?;
        for entry in table.chunks_exact(contents.attr_size as usize) {
            let (attr, place_of_ids) = entry.split_at(entry.len() - 16);
            let ids = next_section(file, &mut Cursor(place_of_ids)).ok_or(MALFORMED)?;
            self.header.events.add(Attr::parse(attr).ok_or(MALFORMED)?, Words(ids))?;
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

    /// Whether parts of the header lie among the records.
    pub fn has_header_records(&self) -> bool {
        self.is_pipe || self.damage.is_some() || self.header.conventions().has_header_records
    }

    /// Whether some records are packed inside others, compressed or split, and must be unpacked first.
    pub fn has_packed_records<'r>(&self, mut records: impl Iterator<Item = Raw<'r>>) -> bool {
        let is_packed = |raw: Raw<'_>| matches!(raw.kind, kind::COMPRESSED | kind::COMPRESSED2 | kind::SPLIT);
        self.is_compressed || self.has_header_records() && records.any(is_packed)
    }

    /// Completes the header from the records: this file's own, or those that it unpacks to.
    pub fn read_header_records<'r>(mut self, records: impl Iterator<Item = Raw<'r>>) -> Result<Header, Error> {
        if self.has_header_records() {
            for raw in records.filter(|raw| raw.kind >= kind::FIRST_USER) {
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
