//! `PERF_RECORD_SAMPLE`, up to the user stack. Later fields are not read.

use crate::attr::{field, flag, read};
use crate::raw::{self, kind, misc};
use crate::{Attr, Cursor, Put, Words};

const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;

/// A thread's registers as it last left user space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserRegisters<'a> {
    pub is_32_bit: bool,
    /// One value follows for each set bit, in perf's numbering for the kernel's architecture.
    pub mask: u64,
    pub values: Words<'a>,
}

impl UserRegisters<'_> {
    #[inline]
    pub fn get(&self, number: u8) -> Option<u64> {
        let bit = 1u64.checked_shl(number.into()).filter(|bit| self.mask & bit != 0)?;
        // Counting bits is slow on arm64, and most masks have no holes.
        let has_hole = !self.mask & (bit - 1) != 0;
        self.values.get(if has_hole { (self.mask & (bit - 1)).count_ones() as usize } else { number.into() })
    }
}

/// One sample. A field that its event does not record is empty, 0 or, for ids of tasks, -1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    pub misc: u16,
    pub id: u64,
    pub ip: u64,
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    /// Of the data that the event was about. For a switch of `--wall`, of the futex that the thread waits on.
    pub address: u64,
    pub cpu: Option<u32>,
    pub period: u64,
    /// The counters of a group that is read with each sample; see [`Sample::group_counts`].
    pub group: Words<'a>,
    pub callchain: Words<'a>,
    pub raw: &'a [u8],
    pub registers: Option<UserRegisters<'a>>,
    /// The part of the stack copy that the kernel filled.
    pub stack: &'a [u8],
}

fn words_per_counter(attr: &Attr) -> usize {
    1 + (attr.read_format & (read::ID | read::LOST)).count_ones() as usize
}

impl<'a> Sample<'a> {
    #[inline(always)]
    pub fn parse(attr: &Attr, misc: u16, body: &'a [u8]) -> Option<Self> {
        let mut c = Cursor(body);
        let mut word = |field: u64| if attr.samples(field) { c.u64().map(Some) } else { Some(None) };
        let identifier = word(field::IDENTIFIER)?;
        let ip = word(field::IP)?.unwrap_or(0);
        let task = word(field::TID)?.unwrap_or(u64::MAX);
        let time = word(field::TIME)?.unwrap_or(0);
        let address = word(field::ADDR)?.unwrap_or(0);
        let id = word(field::ID)?.or(identifier).unwrap_or(0);
        word(field::STREAM_ID)?;
        let cpu = word(field::CPU)?.map(|cpu| cpu as u32);
        let period = word(field::PERIOD)?.unwrap_or(if attr.has(flag::FREQ) { 1 } else { attr.sample_period });
        let pid = task as i32;
        let tid = (task >> 32) as i32;
        let mut sample = Self { misc, id, ip, pid, tid, time, address, cpu, period, ..Self::default() };
        if attr.samples(field::READ) {
            let is_group = attr.read_format & read::GROUP != 0;
            let counters = if is_group { c.u64()? } else { 1 };
            c.words((attr.read_format & (read::TIME_ENABLED | read::TIME_RUNNING)).count_ones().into())?;
            let values = c.words(counters.checked_mul(words_per_counter(attr) as u64)?)?;
            if is_group && attr.read_format & read::ID != 0 {
                sample.group = values;
            }
        }
        if attr.samples(field::CALLCHAIN) {
            let depth = c.u64()?;
            sample.callchain = c.words(depth)?;
        }
        if attr.samples(field::RAW) {
            sample.raw = c.counted()?;
        }
        if attr.samples(field::BRANCH_STACK) {
            let branches = c.u64()?;
            c.words((attr.branch_sample_type & BRANCH_HW_INDEX != 0).into())?;
            c.words(branches.checked_mul(if attr.branch_sample_type & BRANCH_COUNTERS != 0 { 4 } else { 3 })?)?;
        }
        if attr.samples(field::REGS_USER) {
            let abi = c.u64()?;
            if abi != 0 {
                let mask = attr.sample_regs_user;
                let values = c.words(mask.count_ones().into())?;
                sample.registers = Some(UserRegisters { is_32_bit: abi == 1, mask, values });
            }
        }
        if attr.samples(field::STACK_USER) {
            let size = c.u64()?;
            if size != 0 {
                let copy = c.take(size)?;
                sample.stack = Cursor(copy).take(c.u64()?.min(size))?;
            }
        }
        Some(sample)
    }

    /// (event id, running total) for each member of the sampled group.
    pub fn group_counts(&self, attr: &Attr) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let counters = self.group.0.chunks_exact(8 * words_per_counter(attr));
        counters.filter_map(|counter| Words(counter).get(1).zip(Words(counter).get(0)))
    }

    pub fn in_kernel(&self) -> bool {
        matches!(self.misc & misc::MODE, misc::KERNEL | misc::GUEST_KERNEL | misc::HYPERVISOR)
    }

    /// Appends the whole record, with those of the fields above that `attr` asks for. What would
    /// make it longer than a record can be is left out: the outer end of the stack copy.
    pub fn encode(&self, attr: &Attr, out: &mut Vec<u8>) {
        let start = out.len();
        raw::encode(out, kind::SAMPLE, self.misc, |out| {
            let words = [
                (field::IDENTIFIER, self.id),
                (field::IP, self.ip),
                (field::TID, raw::task_word(self.pid, self.tid)),
                (field::TIME, self.time),
                (field::ADDR, self.address),
                (field::CPU, self.cpu.unwrap_or(0).into()),
                (field::PERIOD, self.period),
            ];
            for (field, word) in words {
                if attr.samples(field) {
                    out.put_u64(word);
                }
            }
            if attr.samples(field::CALLCHAIN) {
                out.put_u64(self.callchain.len() as u64);
                out.extend_from_slice(self.callchain.0);
            }
            if attr.samples(field::RAW) {
                out.put_counted(self.raw);
            }
            if attr.samples(field::REGS_USER) {
                out.put_u64(self.registers.map_or(0, |registers| if registers.is_32_bit { 1 } else { 2 }));
                out.extend_from_slice(self.registers.unwrap_or_default().values.0);
            }
            if attr.samples(field::STACK_USER) {
                let room = raw::MAX_SIZE.saturating_sub(out.len() - start + 16);
                let stack = &self.stack[..self.stack.len().min(room)];
                let padded = stack.len().next_multiple_of(8);
                out.put_u64(padded as u64);
                if padded != 0 {
                    out.extend_from_slice(stack);
                    out.extend_from_slice(&[0; 8][..padded - stack.len()]);
                    out.put_u64(stack.len() as u64);
                }
            }
        });
    }
}
