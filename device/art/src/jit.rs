//! Follows one process's list of JIT images, and works out when each method came and went.
//!
//! An entry's time is when it was listed. For a method that ART has just compiled, that is before it first
//! runs. But ART also packs many entries into one, whose time says nothing of its methods, and it may list and
//! remove an entry between two polls. The list counts its changes, so such a gap shows. An address whose
//! method is in doubt during a gap has no name there.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::code_map::{Change, CodeMap};
use crate::list::{Descriptor, Entry, List, Node};
use crate::memory::Memory;
use crate::method::Method;

/// A packed image describes 64 KiB of code.
const MAX_IMAGE_SIZE: u64 = 4 << 20;
/// The zygote adds to its part of the list without touching an app's descriptor, so all is read this often.
const FULL_READ_INTERVAL: u64 = 1_000_000_000;
/// ART's cache holds 64 MiB of code and data at most.
const MAX_METHODS: usize = 500_000;
/// The code of methods that no sample has hit yet is copied up to this much for a process.
const MAX_CODE_IN_ADVANCE: u64 = 16 << 20;

type Methods = Vec<Arc<Method>>;

/// The methods in the cache that the zygote shares with every app, so that each image is read only once.
#[derive(Debug, Default)]
pub struct ZygoteMethods(FxHashMap<Entry, Methods>);

/// An entry that has been read.
#[derive(Debug)]
struct Listed {
    methods: Methods,
    last_seen_in_poll: u64,
}

/// A method that is listed, perhaps twice while it is being packed.
#[derive(Debug)]
struct Live {
    method: Arc<Method>,
    entries: u32,
}

/// A method that the latest poll has found.
struct Arrival {
    method: Arc<Method>,
    listed_at: u64,
    is_packed: bool,
}

/// The state of the reading of one process's list.
#[derive(Debug)]
pub struct JitReader {
    pub code_map: CodeMap,
    list: List,
    listed: FxHashMap<Entry, Listed>,
    /// By start address.
    live: FxHashMap<u64, Live>,
    polls: u64,
    /// The list as it last was read whole, and the latest time at which it is known to have been so.
    settled: Option<Descriptor>,
    settled_at: u64,
    read_whole_at: u64,
    entries_added_since: u32,
    /// The code of methods listed after this time is copied at once, before it can be freed.
    copies_code_from: u64,
    code_copied: u64,
}

impl JitReader {
    /// `recording_start` is on CLOCK_MONOTONIC, as all times here are.
    pub fn new(list: List, recording_start: u64) -> Self {
        Self {
            code_map: CodeMap::default(),
            list,
            listed: FxHashMap::default(),
            live: FxHashMap::default(),
            polls: 0,
            settled: None,
            settled_at: 0,
            read_whole_at: 0,
            entries_added_since: 0,
            copies_code_from: recording_start,
            code_copied: 0,
        }
    }

    /// Reads what has changed, and returns whether anything has. `now` must be taken before the call.
    pub fn poll(&mut self, memory: &dyn Memory, now: u64, zygote: &mut ZygoteMethods) -> bool {
        let Some(descriptor) = self.list.descriptor(memory) else { return false };
        let changes = descriptor.changes_since(self.settled.as_ref());
        if self.settled == Some(descriptor) && changes == Some(0) && now < self.read_whole_at + FULL_READ_INTERVAL {
            self.settled_at = now;
            return false;
        }
        let mut arrivals = Vec::new();
        let is_whole = self.read_new_entries(memory, &descriptor, zygote, &mut arrivals);
        let mut departures = Vec::new();
        let mut has_gap = true;
        if is_whole {
            let seen_changes = self.entries_added_since + self.drop_unlisted(&mut departures);
            has_gap = changes.is_some_and(|changes| changes > seen_changes);
        }
        let has_news = !is_whole || !arrivals.is_empty() || !departures.is_empty();
        // The list is newest first.
        for arrival in arrivals.into_iter().rev() {
            let is_place_free = is_whole && !departures.iter().any(|gone| gone.overlaps(&arrival.method));
            let is_certain_earlier = is_place_free && (arrival.is_packed || !has_gap);
            let is_untimed = arrival.listed_at == 0;
            let time = if is_certain_earlier || is_untimed { self.settled_at } else { arrival.listed_at.min(now) };
            self.code_map.schedule(Change { time, method: arrival.method, is_present: true });
        }
        for method in departures {
            let time = if has_gap { self.settled_at } else { now };
            self.code_map.schedule(Change { time, method, is_present: false });
        }
        if is_whole {
            self.settled = Some(descriptor);
            self.settled_at = now;
            self.read_whole_at = now;
            self.entries_added_since = 0;
        }
        has_news
    }

    /// Returns whether the list was seen whole.
    fn read_new_entries(
        &mut self,
        memory: &dyn Memory,
        descriptor: &Descriptor,
        zygote: &mut ZygoteMethods,
        arrivals: &mut Vec<Arrival>,
    ) -> bool {
        self.polls += 1;
        let mut is_zygotes = false;
        let list = self.list;
        list.walk(memory, descriptor, &mut |node| {
            // Two empty entries stand between an app's part of the list and the zygote's.
            if node.entry.start == 0 && node.entry.size == 0 {
                is_zygotes = true;
            } else if let Some(listed) = self.listed.get_mut(&node.entry) {
                listed.last_seen_in_poll = self.polls;
            } else if let Some(shared) = zygote.0.get(&node.entry) {
                self.add(node.entry, shared.clone(), arrivals);
            } else if let Some(methods) = self.read_entry(memory, descriptor, node, is_zygotes) {
                if is_zygotes {
                    zygote.0.insert(node.entry, methods.clone());
                } else {
                    self.entries_added_since += 1;
                }
                self.add(node.entry, methods, arrivals);
            }
        })
    }

    /// `None` if it changed meanwhile. A damaged image counts as one with no methods.
    fn read_entry(
        &mut self,
        memory: &dyn Memory,
        descriptor: &Descriptor,
        node: &Node,
        is_zygotes: bool,
    ) -> Option<Methods> {
        let has_room = self.live.len() < MAX_METHODS;
        let image = memory.bytes(node.entry.start, node.entry.size, if has_room { MAX_IMAGE_SIZE } else { 0 });
        let methods = image.map(|image| Method::all_in(image, is_zygotes)).unwrap_or_default();
        for method in &methods {
            if node.entry.listed_at >= self.copies_code_from
                && self.code_copied < MAX_CODE_IN_ADVANCE
                && self.known_as(method).is_none()
                && let Some(code) = method.read_code(memory)
            {
                self.code_copied += method.size;
                method.keep_code(code);
            }
        }
        self.list.still_holds(memory, descriptor, node).then(|| methods.into_iter().map(Arc::new).collect())
    }

    /// The same method from another image.
    fn known_as(&mut self, method: &Method) -> Option<&mut Live> {
        self.live.get_mut(&method.start.0).filter(|it| it.method.size == method.size && it.method.name == method.name)
    }

    fn add(&mut self, entry: Entry, mut methods: Methods, arrivals: &mut Vec<Arrival>) {
        let is_packed = methods.len() > 1;
        for method in &mut methods {
            if let Some(live) = self.known_as(method) {
                live.entries += 1;
                *method = live.method.clone();
            } else {
                self.live.insert(method.start.0, Live { method: method.clone(), entries: 1 });
                arrivals.push(Arrival { method: method.clone(), listed_at: entry.listed_at, is_packed });
            }
        }
        self.listed.insert(entry, Listed { methods, last_seen_in_poll: self.polls });
    }

    /// Forgets the entries that this poll has not seen, and returns their number.
    fn drop_unlisted(&mut self, departures: &mut Methods) -> u32 {
        let mut count = 0;
        for (_, gone) in self.listed.extract_if(|_, listed| listed.last_seen_in_poll != self.polls) {
            count += 1;
            for method in gone.methods {
                match self.live.get_mut(&method.start.0) {
                    Some(live) if live.method.number == method.number && live.entries > 1 => {
                        live.entries -= 1;
                        continue;
                    }
                    Some(live) if live.method.number == method.number => _ = self.live.remove(&method.start.0),
                    // Another has taken its place.
                    _ => {}
                }
                departures.push(method);
            }
        }
        count
    }

    /// Copies the instructions of a method that a sample has hit, unless they have been freed by now.
    pub fn copy_code(&mut self, method: &Method, memory: &dyn Memory, now: u64, zygote: &mut ZygoteMethods) {
        if method.code().is_some() {
            return;
        }
        let Some(code) = method.read_code(memory) else { return };
        self.poll(memory, now, zygote);
        if self.known_as(method).is_some() {
            method.keep_code(code);
        }
    }
}

#[cfg(test)]
mod tests;
