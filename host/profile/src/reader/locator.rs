//! Keeps up with the recorded machine's tasks and mappings, and turns a sample's addresses into locations.

use std::io;

use dp_perfdata::attr::field;
use dp_perfdata::record::{Mmap, misc};
use dp_perfdata::{Dialect, Events, Record, Sample};
use dp_symbols::{Location, MAX_MAPPINGS, Machine, apk};
use dp_unwind::End;
use rustc_hash::FxHashMap;

use super::chain::Chains;
use super::fields::Fields;
use super::losses::Losses;
use super::threads::ThreadIds;
use crate::context::ContextId;
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// A sample whose stack is located, and not yet interned.
pub(super) struct Located<'a> {
    /// Its stack is still an empty one.
    pub origin: Origin,
    /// Innermost first.
    pub frames: &'a [Location],
    pub end: End,
    pub period: u64,
}

/// The recorded machine as it stands at the latest record.
pub(super) struct Locator {
    machine: Machine,
    chains: Chains,
    thread_ids: ThreadIds,
    losses: Losses,
    /// By event.
    fields: Vec<Fields>,
    /// The libraries in each APK, by its path.
    archives: FxHashMap<String, Vec<apk::Library>>,
}

impl Locator {
    pub fn new(profile: &mut Profile) -> Self {
        let machine = Machine::default();
        profile.library.catch_up(&machine.binaries);
        Self {
            machine,
            chains: Chains::new(&profile.library.header),
            thread_ids: ThreadIds::new(profile.detail.thread_ids),
            losses: Losses::new(&profile.library.header),
            fields: Fields::of_each_event(&profile.library.header, &profile.detail),
            archives: FxHashMap::default(),
        }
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
            }
            _ => self.machine.apply(record),
        }
        Ok(())
    }

    fn map(&mut self, mut map: Mmap<'_>, profile: &mut Profile) -> io::Result<()> {
        let library = &mut profile.library;
        if self.chains.dialect == Dialect::Perf && apk::is_archive(&map.path) {
            let read =
                |path: &String| library.search.find_by_path(path).map(|it| apk::libraries(&it)).unwrap_or_default();
            let libraries = self.archives.entry(map.path.to_string()).or_insert_with_key(read);
            apk::narrow(&mut map, libraries);
        }
        if library.counts_from_mapping(&map.path) {
            map.offset = 0;
        }
        self.machine.map(&map);
        library.catch_up(&self.machine.binaries);
        if self.machine.is_overfull() {
            let problem = format!("the recording's processes have more than the limit of {MAX_MAPPINGS} mappings");
            return Err(io::Error::other(problem));
        }
        Ok(())
    }

    /// The thread under its present name.
    #[inline]
    pub fn thread(&mut self, pid: i32, tid: i32, profile: &mut Profile) -> ThreadId {
        self.thread_ids.of(pid, tid, &mut self.machine, &mut profile.threads)
    }

    #[inline]
    pub fn locate(&mut self, events: &Events, event: usize, sample: &Sample<'_>, profile: &mut Profile) -> Located<'_> {
        let attr = &events.list[event].attr;
        let thread = self.thread(sample.pid, sample.tid, profile);
        let with_stack = profile.detail.stacks && attr.samples(field::CALLCHAIN | field::STACK_USER);
        let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut profile.library);
        profile.has_stacks[event] |= with_stack;
        profile.reach(sample.time);
        let fields = &self.fields[event];
        let origin = Origin {
            event: event as u16,
            thread,
            cpu: if profile.detail.cpus { sample.cpu.and_then(|cpu| cpu.try_into().ok()) } else { None },
            stack: StackId::empty(end),
            context: fields.context(sample.raw).map_or(ContextId::NONE, |context| profile.intern_context(context)),
            is_exact: sample.misc & misc::EXACT_IP != 0,
        };
        Located { origin, frames, end, period: fields.weigh(sample.raw, sample.period) }
    }
}
