//! How large a ring should be, for its events and for the memory that is free.

use dp_args::RingSize;
use dp_perfdata::Attr;
use dp_perfdata::attr::{field, flag};

use crate::spec::Spec;
use crate::system::{page_size, read_line};

const SMALLEST: u64 = 1 << 20;
const LARGEST: u64 = 32 << 20;
const LARGEST_IN_ALL: u64 = 128 << 20;
const LARGEST_TIMING_RING: u64 = 2 << 20;
/// In a larger ring than twice this, the rest is slack for when the reader is late.
const LARGEST_BURST: usize = 4 << 20;
/// What an event that is not sampled by a clock is assumed to reach on one CPU.
const BURST_HERTZ: u64 = 25_000;

/// How long the reader of a ring may have to wait for a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It has a high priority.
    Short,
    /// It takes turns with all the busy threads.
    Long,
}

/// The bytes that can be had without swapping or killing.
pub fn free_memory() -> u64 {
    let read = || {
        let text = read_line("/proc/meminfo")?;
        text.split_once("MemAvailable:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    read().map_or(256 << 20, |kibibytes| kibibytes << 10)
}

fn bytes_a_second(attr: &Attr) -> u64 {
    let hertz = if attr.has(flag::FREQ) {
        attr.sample_period
    } else if attr.is_clock() {
        1_000_000_000 / attr.sample_period.max(10_000)
    } else if attr.sample_period == 0 {
        0
    } else {
        BURST_HERTZ
    };
    let chain = if attr.samples(field::CALLCHAIN) { 400 } else { 0 };
    let payload = if attr.samples(field::RAW) { 100 } else { 0 };
    hertz.saturating_mul(64 + chain + payload + u64::from(attr.sample_stack_user))
}

/// The bytes, a power of two, in which a CPU's samples of these events can outlast a wait.
pub fn needed<'a>(attrs: impl Iterator<Item = &'a Attr>, wait: Wait) -> u64 {
    let milliseconds = if wait == Wait::Short { 50 } else { 400 };
    let rate = attrs.map(bytes_a_second).fold(0, u64::saturating_add);
    (rate / 1000 * milliseconds).clamp(SMALLEST, LARGEST).next_power_of_two()
}

/// The bytes, a power of two, that `-m` asks for.
pub fn asked(size: RingSize) -> u64 {
    match size {
        RingSize::Pages(pages) => pages * page_size() as u64,
        RingSize::Bytes(bytes) => bytes.max(page_size() as u64),
    }
    .next_power_of_two()
}

/// The most that each of `count` rings may take. They cannot be paged out, so they get only a share of
/// the `free` memory: a larger one if the user asked for their size.
pub fn affordable(count: usize, free: u64, was_asked: bool) -> u64 {
    let total = if was_asked { free / 2 } else { (free / 8).min(LARGEST_IN_ALL.max(SMALLEST * count as u64)) };
    // A ring must hold a few of the largest records.
    1 << (total / count.max(1) as u64).max(256 << 10).ilog2()
}

/// How the memory that one CPU was granted is put to use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    /// The bytes of the ring of samples.
    pub samples: u64,
    /// That is less than the events need, as is usual without root.
    pub is_cramped: bool,
    pub copies_stacks: bool,
}

impl Layout {
    /// The bytes of the timing ring. A switch record takes a hundredth of a stack copy, so beside stack copies
    /// a much smaller ring still fills last.
    pub fn timing(self) -> u64 {
        let bytes = if self.is_cramped && self.copies_stacks { self.samples / 16 } else { self.samples };
        bytes.clamp(self.samples.min(128 << 10), LARGEST_TIMING_RING)
    }

    /// A cramped ring wakes its reader early, to leave most of it as slack.
    pub fn watermark(self, ring_size: usize) -> usize {
        (ring_size / if self.is_cramped { 8 } else { 2 }).min(LARGEST_BURST)
    }

    /// Shrinks the copies whose size the user left open, until a cramped ring holds some hundreds. A copy takes
    /// its full size there however shallow the stack is, and a lost sample is worse than a cut one.
    pub fn fit_stack_copies(self, spec: &mut Spec) {
        if let Some(deeper) = &mut spec.deeper_stack
            && self.is_cramped
        {
            let first = &mut spec.attr.sample_stack_user;
            *deeper = (self.samples / 64).max(u64::from(*first)).min(u64::from(*deeper)) as u32;
            *first = (self.samples / 256).max(4096).min(u64::from(*first)) as u32;
            spec.shallower_stack = spec.shallower_stack.filter(|bytes| bytes < first);
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::attr::kind;

    use super::*;

    #[test]
    fn copies_can_shrink_in_any_ring_that_has_not_made_them_small_already() {
        let shallower_in = |samples| {
            let attr = Attr { sample_stack_user: 16384, ..Attr::default() };
            let mut spec = Spec { attr, deeper_stack: Some(65528), shallower_stack: Some(4096), ..Spec::default() };
            Layout { samples, is_cramped: true, copies_stacks: true }.fit_stack_copies(&mut spec);
            spec.shallower_stack
        };
        assert_eq!([16 << 20, 512 << 10].map(shallower_in), [Some(4096), None]);
    }

    #[test]
    fn rings_grow_with_their_events_and_shrink_with_the_memory() {
        let plain = Attr { flags: flag::FREQ, sample_period: 4000, ..Attr::new(kind::SOFTWARE, 0) };
        let with_stacks = Attr { sample_stack_user: 16384, ..plain };
        let tracepoint = Attr { sample_period: 1, sample_stack_user: 16384, ..Attr::new(kind::TRACEPOINT, 1) };
        let mebibytes = |attr: Attr, wait| needed([attr].iter(), wait) >> 20;
        assert_eq!(mebibytes(plain, Wait::Long), 1);
        assert_eq!(mebibytes(with_stacks, Wait::Short), 4);
        assert_eq!(mebibytes(with_stacks, Wait::Long), 32);
        assert_eq!(mebibytes(tracepoint, Wait::Short), 32);
        assert_eq!(affordable(8, 4 << 30, false), 16 << 20);
        assert_eq!(affordable(2, 16 << 20, false), 1 << 20);
        assert_eq!(affordable(2, 16 << 20, true), 4 << 20);
    }
}
