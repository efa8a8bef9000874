//! The linked list behind `__jit_debug_descriptor` and `__dex_debug_descriptor`.
//!
//! It is GDB's JIT interface. Android 9 added times and a seqlock for the list ("Android1"), and Android 11
//! a seqlock for each entry ("Android2"). A seqlock is a counter that is odd while its owner is not valid.

use dp_perfdata::Cursor;
use dp_symbols::Arch;
use rustc_hash::FxHashSet;

use crate::memory::Memory;

/// Before ART packed its images, it had an entry for each method: some tens of thousands at most.
const MAX_ENTRIES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Version {
    Gdb,
    Android1,
    Android2,
}

/// The head of a list, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    version: Version,
    first: u64,
    seqlock: u32,
    /// When the list last changed, or 0 if it does not say.
    pub changed_at: u64,
}

impl Descriptor {
    /// How often an entry has been added or removed since `earlier`, if the list counts that.
    pub fn changes_since(&self, earlier: Option<&Self>) -> Option<u32> {
        let earlier = earlier.map_or(0, |earlier| earlier.seqlock);
        (self.version != Version::Gdb).then_some(self.seqlock.wrapping_sub(earlier) / 2)
    }
}

/// An ELF image or a dex file that ART has listed. No two are ever equal, even where memory is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub start: u64,
    pub size: u64,
    /// On CLOCK_MONOTONIC, or 0 if the list does not say.
    pub listed_at: u64,
}

/// An entry, with its place in the list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub entry: Entry,
    address: u64,
    next: u64,
    seqlock: u32,
}

/// One of a process's two lists.
#[derive(Clone, Copy, Debug)]
pub struct List {
    pub arch: Arch,
    /// The address of its descriptor.
    pub address: u64,
}

impl List {
    fn pointer(&self, fields: &mut Cursor<'_>) -> Option<u64> {
        match self.arch {
            // On arm64 the heap's pointers carry a tag in their top byte.
            Arch::Arm64 => fields.u64().map(|pointer| pointer << 8 >> 8),
            Arch::Arm | Arch::X86 => fields.u32().map(u64::from),
            Arch::X86_64 | Arch::Ppc64le => fields.u64(),
        }
    }

    pub(crate) fn descriptor(&self, memory: &dyn Memory) -> Option<Descriptor> {
        const ANDROID_FIELDS: usize = 32;
        let gdb_size = 8 + 2 * usize::from(self.arch.word_size());
        let mut bytes = [0; 24 + ANDROID_FIELDS];
        if !memory.read(self.address, &mut bytes[..gdb_size + ANDROID_FIELDS])
            && !memory.read(self.address, &mut bytes[..gdb_size])
        {
            return None;
        }
        let mut fields = Cursor(&bytes);
        if fields.u32()? != 1 {
            return None;
        }
        let _action = fields.u32()?;
        let _entry_of_action = self.pointer(&mut fields)?;
        let first = self.pointer(&mut fields)?;
        let version = match fields.take(8)? {
            b"Android1" => Version::Android1,
            // Later versions are meant only to append fields.
            magic if magic.starts_with(b"Android") => Version::Android2,
            _ => return Some(Descriptor { version: Version::Gdb, first, seqlock: 0, changed_at: 0 }),
        };
        let _flags_and_sizes = fields.take(12)?;
        Some(Descriptor { version, first, seqlock: fields.u32()?, changed_at: fields.u64()? })
    }

    fn node(&self, memory: &dyn Memory, version: Version, address: u64) -> Option<Node> {
        // ARM aligns the 64-bit size after three pointers, and x86 does not.
        let padding = if self.arch == Arch::Arm { 4 } else { 0 };
        let android_fields = match version {
            Version::Gdb => 0,
            Version::Android1 => 8,
            Version::Android2 => 12,
        };
        let mut bytes = [0; 44];
        let size = 3 * usize::from(self.arch.word_size()) + padding + 8 + android_fields;
        if !memory.read(address, &mut bytes[..size]) {
            return None;
        }
        let mut fields = Cursor(&bytes);
        let next = self.pointer(&mut fields)?;
        let _previous = self.pointer(&mut fields)?;
        let start = self.pointer(&mut fields)?;
        fields.take(padding as u64)?;
        let entry = Entry { start, size: fields.u64()?, listed_at: fields.u64()? };
        Some(Node { entry, address, next, seqlock: fields.u32()? })
    }

    /// Visits each valid entry, newest first. Returns whether those were all, at one moment.
    pub(crate) fn walk(&self, memory: &dyn Memory, descriptor: &Descriptor, visit: &mut dyn FnMut(&Node)) -> bool {
        let mut visited = FxHashSet::default();
        let mut address = descriptor.first;
        while address != 0 && visited.len() < MAX_ENTRIES && visited.insert(address) {
            let Some(node) = self.node(memory, descriptor.version, address) else { return false };
            if node.seqlock.is_multiple_of(2) {
                visit(&node);
            }
            address = node.next;
        }
        visited.len() < MAX_ENTRIES && self.is_unchanged(memory, descriptor)
    }

    fn is_unchanged(&self, memory: &dyn Memory, descriptor: &Descriptor) -> bool {
        descriptor.seqlock.is_multiple_of(2) && self.descriptor(memory) == Some(*descriptor)
    }

    /// Whether what was read through `node` cannot have been freed or overwritten meanwhile.
    pub(crate) fn still_holds(&self, memory: &dyn Memory, descriptor: &Descriptor, node: &Node) -> bool {
        let again = self.node(memory, descriptor.version, node.address);
        let is_same = again.is_some_and(|again| again.entry == node.entry && again.seqlock == node.seqlock);
        is_same && (descriptor.version == Version::Android2 || self.is_unchanged(memory, descriptor))
    }

    /// The entries listed after the time `known_until`, oldest first, which then moves on. While the list is
    /// changing there are none, and the next call has them.
    pub fn new_entries(&self, memory: &dyn Memory, known_until: &mut u64) -> Vec<Entry> {
        let Some(descriptor) = self.descriptor(memory).filter(|it| it.changed_at > *known_until) else {
            return Vec::new();
        };
        let mut entries = Vec::new();
        let is_whole = self.walk(memory, &descriptor, &mut |node| {
            if node.entry.listed_at > *known_until {
                entries.push(node.entry);
            }
        });
        if !is_whole {
            return Vec::new();
        }
        *known_until = descriptor.changed_at;
        entries.reverse();
        entries
    }
}
