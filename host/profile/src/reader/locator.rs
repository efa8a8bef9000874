//! Keeps up with the recorded machine's tasks and mappings, and turns a sample's addresses into locations.

use std::io;

use dp_perfdata::attr::field;
use dp_perfdata::record::{Mmap, misc};
use dp_perfdata::{Attr, Record, Sample};
use dp_symbols::{Location, MAX_MAPPINGS, Machine, PackedLocation, apk};
use dp_unwind::End;
use rustc_hash::FxHashMap;

use super::chain::{self, Chains};
use super::fields::Fields;
use super::losses::Losses;
use super::recent::{Recent, Source};
use super::threads::ThreadIds;
use crate::binaries::Markers;
use crate::context::ContextId;
use crate::follow::Tasks;
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// A sample whose stack is located, and not yet interned.
pub(super) struct Located<'a> {
    /// Its stack is still an empty one.
    pub origin: Origin,
    /// Innermost first.
    pub frames: &'a [PackedLocation],
}

/// The recorded machine as it stands at the latest record.
pub(super) struct Locator {
    machine: Machine,
    chains: Chains,
    recent_stacks: Recent<StackId>,
    thread_ids: ThreadIds,
    losses: Losses,
    /// By event.
    fields: Vec<Fields>,
    /// The libraries in each APK, by its path.
    archives: FxHashMap<String, Vec<apk::Library>>,
}

impl Locator {
    pub fn new(profile: &mut Profile) -> Self {
        let mut machine = Machine::default();
        if profile.wall_event.is_some() {
            let nowhere = Mmap { pid: i32::MAX, length: 1, path: Markers::PATH.into(), ..Mmap::default() };
            profile.library.markers.binary = Some(machine.map(&nowhere));
        }
        profile.library.catch_up(&machine.binaries);
        Self {
            machine,
            chains: Chains::new(&profile.library.header),
            recent_stacks: Recent::default(),
            thread_ids: ThreadIds::new(profile.detail.thread_ids),
            losses: Losses::new(&profile.library.header),
            fields: Fields::of_each_event(&profile.library.header, &profile.detail),
            archives: FxHashMap::default(),
        }
    }

    /// For when the profile's stacks have new ids.
    pub fn forget_stacks(&mut self) {
        self.recent_stacks.forget();
    }

    /// For a profile that may be fed without end.
    pub fn pool_unmapped_addresses(&mut self) {
        self.machine.pools_unmapped_addresses = true;
    }

    /// Whether records of the thread may still come, as they do for a while after its exit.
    pub fn remembers(&self, tid: i32) -> bool {
        self.machine.knows_thread(tid) || self.machine.space(tid).is_some()
    }

    /// `is_used` is by thread.
    pub fn release_threads(&mut self, is_used: &[bool], profile: &mut Profile) {
        self.thread_ids.release_all_but(is_used, &self.machine, profile);
    }

    /// Takes in any record but a sample.
    pub fn apply(&mut self, record: &Record<'_>, profile: &mut Profile) -> io::Result<()> {
        match record {
            Record::Mmap(map) => self.map(map.clone(), profile)?,
            Record::Lost(count) => {
                self.losses.add_records(*count);
                profile.lost = self.losses.total();
            }
            Record::LostSamples(count) => {
                self.losses.add_samples(*count);
                profile.lost = self.losses.total();
            }
            Record::Throttle => profile.throttles += 1,
            Record::Comm(_) | Record::Fork(_) | Record::Exit(_) => {
                self.machine.apply(record);
                self.thread_ids.forget_recent();
                self.recent_stacks.forget();
            }
            _ => self.machine.apply(record),
        }
        Ok(())
    }

    fn map(&mut self, mut map: Mmap<'_>, profile: &mut Profile) -> io::Result<()> {
        let library = &mut profile.library;
        if library.header.conventions().maps_whole_apks && apk::is_archive(&map.path) {
            let read =
                |path: &String| library.search.find_by_path(path).map(|it| apk::libraries(&it)).unwrap_or_default();
            let libraries = self.archives.entry(map.path.to_string()).or_insert_with_key(read);
            apk::narrow(&mut map, libraries);
        }
        if library.counts_from_mapping(&map.path) {
            map.offset = 0;
        }
        self.machine.map(&map);
        self.recent_stacks.forget();
        library.catch_up(&self.machine.binaries);
        if self.machine.is_overfull() {
            let problem = format!("the recording's processes have more than the limit of {MAX_MAPPINGS} mappings");
            return Err(io::Error::other(problem));
        }
        Ok(())
    }

    /// A sample whose stack is to be interned later, with many others.
    #[inline(always)]
    pub fn locate(&mut self, attr: &Attr, event: usize, sample: &Sample<'_>, profile: &mut Profile) -> Located<'_> {
        let mut origin = self.origin_without_stack(event, sample, profile);
        let with_stack = profile.detail.stacks && has_stack(attr);
        let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut profile.library);
        profile.has_stacks[event] |= with_stack;
        origin.stack = StackId::empty(end);
        Located { origin, frames }
    }

    /// The same, for when no callers are wanted.
    #[inline(always)]
    pub fn locate_leaf(&mut self, event: usize, sample: &Sample<'_>, profile: &mut Profile) -> (Origin, Location) {
        let leaf = chain::sampled_location(sample, &mut self.machine);
        profile.library.keep_up(&self.machine.binaries);
        (self.origin_without_stack(event, sample, profile), leaf)
    }

    /// A sample's origin, with its stack interned at once.
    #[inline]
    pub fn origin(&mut self, attr: &Attr, event: usize, sample: &Sample<'_>, profile: &mut Profile) -> Origin {
        let origin = self.origin_without_stack(event, sample, profile);
        // Even a flat view of waits needs their callers, since the innermost frame is always the scheduler.
        let with_stack = has_stack(attr) && (profile.detail.stacks || profile.wall_event.is_some());
        profile.has_stacks[event] |= with_stack && profile.detail.stacks;
        let mut intern = || {
            let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut profile.library);
            profile.tally.stacks.push_all(StackId::empty(end), frames)
        };
        // With registers, the call chain is not all that the stack is made from.
        if !with_stack || sample.registers.is_some() {
            return Origin { stack: intern(), ..origin };
        }
        let source = Source::new(origin.event, None, sample);
        let stack = self.recent_stacks.find(source, sample.callchain.0).unwrap_or_else(|vacancy| {
            let stack = intern();
            self.recent_stacks.add(vacancy, source, sample.callchain.0, stack);
            stack
        });
        Origin { stack, ..origin }
    }

    /// Whether nothing but its [source](Locator::source) and its call chain decides the sample's origin.
    #[inline(always)]
    pub fn is_told_by_chain(&self, event: usize, sample: &Sample<'_>) -> bool {
        sample.registers.is_none() && !self.fields[event].has_keys()
    }

    #[inline(always)]
    pub fn source(event: usize, sample: &Sample<'_>, profile: &Profile) -> Source {
        Source::new(event as u16, cpu_of(sample, profile), sample)
    }

    #[inline]
    pub fn period(&self, event: usize, sample: &Sample<'_>) -> u64 {
        self.fields[event].weigh(sample.raw, sample.period)
    }

    #[inline(always)]
    fn origin_without_stack(&mut self, event: usize, sample: &Sample<'_>, profile: &mut Profile) -> Origin {
        profile.reach(sample.time);
        let fields = &self.fields[event];
        let context =
            if fields.has_keys() { profile.intern_context(fields.context(sample.raw)) } else { ContextId::NONE };
        Origin {
            event: event as u16,
            thread: self.thread(sample.pid, sample.tid, profile),
            cpu: cpu_of(sample, profile),
            stack: StackId::empty(End::Root),
            context,
            is_exact: sample.misc & misc::EXACT_IP != 0,
        }
    }
}

#[inline]
fn cpu_of(sample: &Sample<'_>, profile: &Profile) -> Option<u16> {
    if profile.detail.cpus { sample.cpu?.try_into().ok() } else { None }
}

#[inline]
fn has_stack(attr: &Attr) -> bool {
    attr.samples(field::CALLCHAIN | field::STACK_USER)
}

impl Tasks for Locator {
    #[inline]
    fn thread(&mut self, pid: i32, tid: i32, profile: &mut Profile) -> ThreadId {
        self.thread_ids.of(pid, tid, &mut self.machine, profile)
    }
}
