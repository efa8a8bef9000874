//! Writes perf.data so that it can be read at any moment, finished or not.
//!
//! In order: header, event ids, attrs, prologue, records, feature table, features.

use std::io::{self, Seek, SeekFrom, Write};

use crate::features::Sections;
use crate::file::{HEADER_SIZE, MAGIC, PROLOGUE_MAGIC};
use crate::{Attr, Event, Events, Put, stream};

const DATA_SIZE_OFFSET: u64 = 48;

#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    data_offset: u64,
    data_size: u64,
    features: Sections,
}

impl<W: Write + Seek> Writer<W> {
    /// `features` are those known at the start. They are written now, and again at the end.
    pub fn new(mut out: W, events: &[Event], features: Sections) -> io::Result<Self> {
        let attr_size = Attr::SIZE as u64 + 16;
        let attrs_offset = HEADER_SIZE + 8 * events.len() as u64;
        let mut rest = Vec::new();
        (0..events.len()).for_each(|index| rest.put_u64(Events::stored_id(index)));
        for (index, event) in events.iter().enumerate() {
            event.attr.encode(&mut rest);
            rest.put_u64(HEADER_SIZE + 8 * index as u64);
            rest.put_u64(8);
        }
        rest.extend_from_slice(PROLOGUE_MAGIC);
        stream::encode_features(&features, &mut rest);
        rest.resize(rest.len().next_multiple_of(8), 0);

        let data_offset = HEADER_SIZE + rest.len() as u64;
        let mut start = MAGIC.to_vec();
        let fields = [HEADER_SIZE, attr_size, attrs_offset, attr_size * events.len() as u64, data_offset];
        fields.into_iter().for_each(|field| start.put_u64(field));
        start.resize(HEADER_SIZE as usize, 0);
        start.append(&mut rest);
        out.write_all(&start)?;
        Ok(Self { out, data_offset, data_size: 0, features })
    }

    /// Takes up a file that its recorder did not finish. `out` stands after its last whole record.
    pub fn resume(mut out: W, data_offset: u64, prologue: Sections) -> io::Result<Self> {
        Ok(Self { data_size: out.stream_position()?.saturating_sub(data_offset), out, data_offset, features: prologue })
    }

    pub fn write_records(&mut self, records: &[u8]) -> io::Result<()> {
        self.out.write_all(records)?;
        self.data_size += records.len() as u64;
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.data_offset + self.data_size
    }

    /// Appends `late` to the features given at the start, and returns the size of the file. The
    /// header changes last, so a failure leaves a file that is still seen to be unfinished.
    pub fn finish(&mut self, late: Sections) -> io::Result<u64> {
        for (feature, mut section) in late {
            self.features.entry(feature).or_default().append(&mut section);
        }
        self.features.retain(|_, section| !section.is_empty());
        let mut end = self.size() + 16 * self.features.len() as u64;
        let (mut tail, mut bitmap) = (Vec::new(), [0u8; 32]);
        for (&feature, section) in &self.features {
            bitmap[usize::from(feature / 8)] |= 1 << (feature % 8);
            tail.put_u64(end);
            tail.put_u64(section.len() as u64);
            end += section.len() as u64;
        }
        self.features.values().for_each(|section| tail.extend_from_slice(section));
        self.out.write_all(&tail)?;

        let mut header = self.data_size.to_le_bytes().to_vec();
        header.extend([0; 16].into_iter().chain(bitmap));
        self.out.seek(SeekFrom::Start(DATA_SIZE_OFFSET))?;
        self.out.write_all(&header)?;
        self.out.flush()?;
        Ok(end)
    }
}
