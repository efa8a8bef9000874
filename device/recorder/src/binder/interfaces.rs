//! Learns each node's interface from the Parcels of its calls, and keeps those Parcels out of the recording.

use std::ops::Range;

use dp_perfdata::binder::{METHOD_CODES, Transaction};
use dp_perfdata::features::meta;
use dp_perfdata::{Record, Sample};
use rustc_hash::FxHashMap;

use super::events::BinderEvents;
use super::parcel::{NEVER_ZERO, headers_lack_marks, interface_of};
use super::pending;
use crate::late_facts::LateFacts;
use crate::screen::{Screen, Verdict};

/// More than one, since a stack may be cut.
const CALLERS_KEPT: u8 = 4;
/// Up to this many, the first of each new process is kept too, since the others' may have been gone too soon.
const MOST_CALLERS_KEPT: u8 = 16;
/// Two names are enough for a reader to see that a client has sent a wrong one.
const NAMES_KEPT: usize = 2;
/// Buffers that go with their process are not seen to be freed.
const MOST_BUFFERS: usize = 1 << 16;

/// What has been stored about one code of one node.
#[derive(Default)]
struct Method {
    callers: u8,
    latest_pid: i32,
    interfaces: Vec<String>,
}

/// Pairs each fetched Parcel with the release that follows it on its thread, which says whose it was.
pub struct Interfaces {
    events: BinderEvents,
    facts: LateFacts,
    may_lack_mark: bool,
    /// By id, the transactions whose buffers have not been freed.
    buffers: FxHashMap<u32, Transaction>,
    /// They include the calls from before the recording.
    has_pending: bool,
    /// By thread.
    fetched: FxHashMap<i32, Vec<u8>>,
    /// By node and code.
    methods: FxHashMap<(u32, u32), Method>,
    /// Until then, a Parcel's own release may be lost.
    doubted_until: u64,
}

impl Interfaces {
    pub fn new(events: BinderEvents, facts: LateFacts) -> Self {
        Self {
            events,
            facts,
            buffers: FxHashMap::default(),
            may_lack_mark: headers_lack_marks(),
            has_pending: false,
            fetched: FxHashMap::default(),
            methods: FxHashMap::default(),
            doubted_until: 0,
        }
    }

    /// After a failed fetch, the text is empty or, in some kernels, `(fault)`.
    fn fetch(&mut self, sample: &Sample<'_>) -> Option<()> {
        self.fetched.remove(&sample.tid);
        let probe = self.events.probe.as_ref()?;
        let text = probe.text.bytes(sample.raw)?;
        let array = probe.array.bytes(sample.raw)?;
        if !text.is_empty() && array.get(NEVER_ZERO..)?.starts_with(text) && sample.time > self.doubted_until {
            self.fetched.insert(sample.tid, array.to_vec());
        }
        Some(())
    }

    /// Returns the transaction, if its sending was seen.
    fn release(&mut self, sample: &Sample<'_>) -> Option<Transaction> {
        if !std::mem::replace(&mut self.has_pending, true) {
            self.buffers.extend(pending::stored(&self.facts).iter().map(|call| (call.sent.id, call.sent)));
        }
        let fetched = self.fetched.remove(&sample.tid);
        let release = self.events.release.as_ref()?;
        let sent = self.buffers.remove(&(release.id.number(sample.raw)? as u32))?;
        if let Some(mut parcel) = fetched.filter(|_| !sent.is_reply && METHOD_CODES.contains(&sent.code)) {
            parcel.truncate(release.size.number(sample.raw)? as usize);
            let known = &mut self.methods.entry((sent.node, sent.code)).or_default().interfaces;
            if let Some(name) = interface_of(&parcel, self.may_lack_mark)
                .filter(|name| known.len() < NAMES_KEPT && !known.contains(name))
            {
                self.facts.add_line(meta::INTERFACES, &format!("{} {} {name}", sent.node, sent.code));
                known.push(name);
            }
        }
        Some(sent)
    }

    fn is_wanted(&mut self, event: usize, sample: &Sample<'_>) -> bool {
        if self.events.is_probe(event) {
            self.fetch(sample);
            return false;
        }
        if self.events.is_release(event) {
            // A reader needs only that which ends a one-way call.
            return self.release(sample).is_none_or(|sent| sent.is_one_way && !sent.is_reply);
        }
        if event != self.events.send && Some(event) != self.events.callers {
            return true;
        }
        let Some(sent) = self.events.send_fields.read(sample.raw) else { return true };
        if event == self.events.send {
            if self.buffers.len() == MOST_BUFFERS {
                self.buffers.clear();
            }
            self.buffers.insert(sent.id, sent);
            return true;
        }
        let method = self.methods.entry((sent.node, sent.code)).or_default();
        let is_new = std::mem::replace(&mut method.latest_pid, sample.pid) != sample.pid;
        let is_wanted = method.callers < if is_new { MOST_CALLERS_KEPT } else { CALLERS_KEPT };
        method.callers += u8::from(is_wanted);
        is_wanted
    }
}

impl Screen for Interfaces {
    fn judge(&mut self, record: &Record<'_>, _time: u64) -> Verdict {
        match record {
            Record::Sample(event, sample) if !self.is_wanted(*event, sample) => Verdict::Drop,
            _ => Verdict::Keep,
        }
    }

    fn doubt(&mut self, gap: &Range<u64>) {
        self.fetched.clear();
        self.doubted_until = gap.end;
    }
}
