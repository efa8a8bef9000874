//! The feature sections that follow the data. docs/file-format.md lists the ones droidperf writes.

mod binaries;
mod symbols;

use std::collections::BTreeMap;

pub use binaries::{BinaryNote, CodeImage};
pub use symbols::{FileKind, FileSymbols, LineStart, StoredBytecode, StoredSymbol};

use crate::record::{self, misc};
use crate::{Attr, Cursor, Event, Events, Put, Raw};

pub const TRACING_DATA: u8 = 1;
pub const BUILD_ID: u8 = 2;
pub const HOSTNAME: u8 = 3;
pub const OS_RELEASE: u8 = 4;
pub const VERSION: u8 = 5;
pub const ARCH: u8 = 6;
pub const CPU_COUNT: u8 = 7;
pub const CMDLINE: u8 = 11;
pub const EVENT_DESC: u8 = 12;
pub const AUXTRACE: u8 = 18;
pub const CLOCKID: u8 = 23;
pub const DIRECTORY: u8 = 24;
pub const COMPRESSED: u8 = 27;
pub const CLOCK_DATA: u8 = 29;
pub const FILE: u8 = 128;
pub const META_INFO: u8 = 129;
pub const FILE2: u8 = 132;
pub const ETM_BRANCH_LIST: u8 = 133;
/// droidperf's own: a [`BinaryNote`] for each binary that was hit.
pub const BINARIES: u8 = 200;
/// droidperf's own: [`CodeImage`]s of code that has no file.
pub const IMAGES: u8 = 201;

/// Keys of META_INFO.
pub mod meta {
    pub const FORMAT: &str = "droidperf_format";
    /// Present when user stacks were unwound while recording, and end with a mark if cut.
    pub const UNWOUND: &str = "droidperf_unwound";
    /// Frames through which stacks were joined before their callers came into doubt: `TID:CALLERS:ADDRESS ...`.
    pub const DOUBTS: &str = "droidperf_doubts";
    /// A line on each target that was frozen or stopped when the recording began.
    pub const STANDSTILLS: &str = "droidperf_standstills";
    /// Why kernel addresses have no names.
    pub const KERNEL_PROBLEM: &str = "droidperf_kernel_problem";
    /// Present when the symbols were added after the recorder had died.
    pub const RECOVERED: &str = "droidperf_recovered";
    /// Present when the host tool recorded its own machine, with `--local`.
    pub const LOCAL: &str = "droidperf_local";
    /// Present in a finished file that has no record of a loss.
    pub const LOSSLESS: &str = "droidperf_lossless";
    /// Present in a `--wall` recording.
    pub const WALL: &str = "droidperf_wall";
    /// Why `--wall` has no wake-ups.
    pub const WAKERS_PROBLEM: &str = "droidperf_wakers_problem";
    /// Why there are no trace markers, though they were asked for.
    pub const SECTIONS_PROBLEM: &str = "droidperf_sections_problem";
    /// The indexes of the events that were taken from the kernel's trace buffer, with spaces between them.
    pub const TRACED_EVENTS: &str = "droidperf_traced_events";
    /// A line `CPU CAPACITY KHZ` for each CPU at the start of a `--why` recording, with 0 for what is unknown.
    pub const CPU_SPEEDS: &str = "droidperf_cpu_speeds";
    /// At the start of a run of `record -r`: a line `CPU CAPACITY TOP_KHZ` for each CPU, and one of millidegrees.
    pub const CONDITIONS: &str = "droidperf_conditions";
    /// A line `WAITER HOLDER` of tids for each lock that was still waited for at the end of a `--why` recording.
    pub const HOLDERS: &str = "droidperf_lock_holders";
    /// A line for each `[DEDUPED]` symbol whose methods are known: its file, its name, and those, parted by tabs.
    pub const SHARED_CODE: &str = "droidperf_shared_code";
    /// Present in a `--binder` recording.
    pub const BINDER: &str = "droidperf_binder";
    /// A line `NODE CODE INTERFACE` for each name that the header of a call's Parcel had.
    pub const INTERFACES: &str = "droidperf_binder_interfaces";
    /// A time, then a line for each call that was under way then, just before the recording began.
    pub const PENDING_CALLS: &str = "droidperf_binder_pending";
    /// simpleperf's: `true` in a recording made with `--trace-offcpu`.
    pub const TRACE_OFFCPU: &str = "trace_offcpu";
    pub const BOOT_ID: &str = "droidperf_boot_id";
    /// The name of the clock that the times are on.
    pub const CLOCK: &str = "clockid";
    pub const EVENT_TYPES: &str = "event_type_info";
    pub const PAC_MASK: &str = "arm64_pac_mask";
    pub const TIMESTAMP: &str = "timestamp";
}

pub const FORMAT_VERSION: u32 = 1;

/// Encoded sections by feature number.
pub type Sections = BTreeMap<u8, Vec<u8>>;

pub fn encode_text(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_counted_text(text);
    out
}

pub fn encode_cmdline(words: &[String]) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_u32(words.len() as u32);
    words.iter().for_each(|word| out.put_counted_text(word));
    out
}

pub(crate) fn parse_cmdline(mut c: Cursor<'_>) -> Option<Vec<String>> {
    (0..c.u32()?).map(|_| c.counted_text()).collect()
}

pub fn encode_meta<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    let mut out = Vec::new();
    // An empty value is fatal to simpleperf.
    for (key, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
        out.put_text(key, 1);
        out.put_text(value, 1);
    }
    out
}

pub fn encode_event_desc(events: &[Event]) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_u32(events.len() as u32);
    out.put_u32(Attr::SIZE as u32);
    for (index, event) in events.iter().enumerate() {
        event.attr.encode(&mut out);
        out.put_u32(1);
        out.put_counted_text(&event.name);
        out.put_u64(Events::stored_id(index));
    }
    out
}

pub(crate) fn parse_event_desc(mut c: Cursor<'_>) -> Option<Vec<Event>> {
    let count = c.u32()?;
    let attr_size = c.u32()?;
    let mut events = Vec::new();
    for _ in 0..count {
        let attr = Attr::parse(c.take(attr_size.into())?)?;
        let id_count = c.u32()?;
        events.push(Event { name: c.counted_text()?, attr });
        c.words(id_count.into())?;
    }
    Some(events)
}

pub fn encode_build_id(path: &str, id: &[u8], in_kernel: bool, out: &mut Vec<u8>) {
    let id = &id[..id.len().min(20)];
    record::encode(
        out,
        record::kind::BUILD_ID,
        misc::BUILD_ID_SIZE | if in_kernel { misc::KERNEL } else { misc::USER },
        |out| {
            out.put_u32(u32::MAX);
            out.extend_from_slice(id);
            out.resize(out.len() + 20 - id.len(), 0);
            out.put_u32(id.len() as u32);
            out.put_text(path, 64);
        },
    );
}

pub(crate) fn parse_build_id(raw: Raw<'_>) -> Option<(String, Vec<u8>)> {
    let mut c = Cursor(raw.body());
    let id = c.take(28)?.get(4..)?;
    let length = if raw.misc & misc::BUILD_ID_SIZE != 0 { usize::from(id[20]).min(20) } else { 20 };
    Some((c.text().into_owned(), id[..length].to_vec()))
}
