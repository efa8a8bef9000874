//! Writes perf.data so that it can be read at any moment, finished or not.
//!
//! In order: header, event ids, attrs, prologue, records, feature table, features.

use std::io::{self, Seek, SeekFrom, Write};

use crate::features::Sections;
use crate::file::{HEADER_SIZE, MAGIC, PROLOGUE_MAGIC};
use crate::{Attr, Event, Events, Put, stream};

const DATA_SIZE_OFFSET: u64 = 48;

/// A perf.data file that is being written.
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
        start.put_words(&[HEADER_SIZE, attr_size, attrs_offset, attr_size * events.len() as u64, data_offset]);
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
        let mut tail = Vec::new();
        let mut bitmap = [0u8; 32];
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attr::{field, flag};
    use crate::record::{Comm, Direction, Mmap, Switch, Trailer, encode_lost, misc};
    use crate::{Damage, PerfFile, Record, Records, Sample, UserRegisters, Words};

    const REGISTERS: u64 = 0b1011;

    fn event(random: &mut fastrand::Rng) -> Event {
        let always = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD;
        let optional = random.u64(..) & (field::CALLCHAIN | field::RAW | field::REGS_USER | field::STACK_USER);
        let (sample_type, flags) = (always | optional, flag::SAMPLE_ID_ALL);
        let attr = Attr { sample_type, flags, sample_regs_user: REGISTERS, ..Attr::new(1, random.u64(..8)) };
        Event { name: String::new(), attr }
    }

    fn sample<'a>(random: &mut fastrand::Rng, attr: &Attr, id: u64, time: u64, noise: &'a [u8]) -> Sample<'a> {
        let part = |field, size: usize| if attr.samples(field) { &noise[..size] } else { &[] };
        let registers = UserRegisters { is_32_bit: random.bool(), mask: REGISTERS, values: Words(&noise[..24]) };
        Sample {
            address: 0,
            misc: misc::USER,
            id,
            ip: random.u64(..),
            pid: random.i32(..),
            tid: random.i32(..),
            time,
            cpu: Some(random.u32(..)),
            period: random.u64(..),
            group: Words::default(),
            callchain: Words(part(field::CALLCHAIN, 8 * random.usize(..20))),
            raw: part(field::RAW, 4 + 8 * random.usize(..20)),
            registers: Some(registers).filter(|_| attr.samples(field::REGS_USER) && random.bool()),
            stack: part(field::STACK_USER, random.usize(..200)),
        }
    }

    /// A record of any kind, and its bytes.
    fn record<'a>(random: &mut fastrand::Rng, events: &[Event], time: u64, noise: &'a [u8]) -> (Record<'a>, Vec<u8>) {
        let (index, mut out) = (random.usize(..events.len()), Vec::new());
        let (trailer, pid, tid) = (Trailer { time, id: Events::stored_id(index) }, random.i32(0..), random.i32(0..));
        let text: String = (0..random.usize(..40)).map(|_| random.char('\u{1}'..)).collect();
        let record = match random.u8(..7) {
            0 => Record::Lost(random.u64(..)),
            1 => Record::Comm(Comm { pid, tid, name: text.into(), is_exec: random.bool() }),
            2 => {
                let [start, length, offset] = [(); 3].map(|()| random.u64(..));
                let (inode, build_id) = if random.bool() { (random.u64(..), &[][..]) } else { (0, &noise[..20]) };
                Record::Mmap(Mmap { pid, tid, start, length, offset, inode, build_id, prot: 5, path: text.into() })
            }
            3 => {
                let direction = [Direction::In, Direction::Out, Direction::Preempted][random.usize(..3)];
                Record::Switch(Switch { pid, tid, time, direction })
            }
            _ => Record::Sample(index, sample(random, &events[index].attr, trailer.id, time, noise)),
        };
        match &record {
            Record::Lost(count) => encode_lost(*count, trailer, &mut out),
            Record::Comm(comm) => comm.encode(trailer, &mut out),
            Record::Mmap(map) => map.encode(trailer, &mut out),
            Record::Switch(switch) => switch.encode(trailer.id, &mut out),
            Record::Sample(_, sample) => sample.encode(&events[index].attr, &mut out),
            _ => unreachable!(),
        }
        (record, out)
    }

    #[test]
    fn what_is_written_is_read_back_whether_finished_or_not() {
        for seed in 0..300 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let noise: Vec<u8> = (0..256).map(|_| random.u8(..)).collect();
            let events: Vec<_> = (0..random.usize(1..4)).map(|_| event(random)).collect();
            let (written, bytes): (Vec<_>, Vec<_>) =
                (1..random.u64(2..50)).map(|time| record(random, &events, time, &noise)).unzip();
            let (mut file, is_finished) = (io::Cursor::new(Vec::new()), random.bool());
            let mut writer = Writer::new(&mut file, &events, Sections::new()).unwrap();
            writer.write_records(&bytes.concat()).unwrap();
            if is_finished {
                writer.finish(Sections::new()).unwrap();
            }

            let parsed = PerfFile::parse(file.get_ref()).unwrap();
            assert_eq!(parsed.damage, (!is_finished).then_some(Damage::Unfinished), "seed {seed}");
            let data = parsed.data;
            let read = parsed.read_header_records(crate::Records::new(data, false)).unwrap().events;
            assert!(read.list.iter().map(|it| it.attr).eq(events.iter().map(|it| it.attr)), "seed {seed}");
            let records: Vec<_> = Records::new(data, false).map(|raw| read.parse(raw).unwrap()).collect();
            assert_eq!(records, written, "seed {seed}");
            assert!(Records::new(data, false).map(|raw| read.time_of(raw)).eq(1..=written.len() as u64));
        }
    }
}
