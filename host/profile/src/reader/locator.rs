//! Keeps up with the recorded machine's tasks and mappings, and turns a sample's addresses into locations.

use std::io;

use dp_binaries::{Library, Markers};
use dp_perfdata::attr::{field, flag};
use dp_perfdata::record::{Mmap, PROT_DATA, misc};
use dp_perfdata::{Attr, Record, Sample};
use dp_schedule::{Runner, StackId, ThreadId};
use dp_symbols::{MAX_MAPPINGS, Machine, PackedLocation, RuntimeAddress, apk};
use dp_unwind::End;
use rustc_hash::FxHashMap;

use super::chain::Chains;
use super::fields::Fields;
use super::losses::Losses;
use super::recent::{Recent, Source};
use super::threads::Lives;
use crate::builder::Builder;
use crate::follow::Tasks;
use crate::model::{ANONYMOUS_MEMORY, Context, ContextId, Metric, Origin, ProcessId, Stacks};

/// The recorded machine as it stands at the latest record.
pub(super) struct Locator {
    machine: Machine,
    /// It has the mappings of data too. There is none unless files are wanted.
    data: Option<Machine>,
    chains: Chains,
    recent_stacks: Recent<StackId>,
    lives: Lives,
    losses: Losses,
    /// By event.
    fields: Vec<Fields>,
    /// The libraries in each APK, by its path.
    archives: FxHashMap<String, Vec<apk::Library>>,
}

impl Locator {
    pub fn new(builder: &mut Builder) -> Self {
        let profile = &mut builder.profile;
        let mut machine = Machine::default();
        if profile.has_wall_clock {
            let nowhere = Mmap { pid: i32::MAX, length: 1, path: Markers::PATH.into(), ..Mmap::default() };
            profile.library.markers.binary = Some(machine.map(&nowhere));
        }
        profile.library.catch_up(&machine.binaries);
        Self {
            machine,
            data: (profile.detail.files && profile.events().iter().any(|it| has_data_address(&it.attr)))
                .then(Machine::default),
            chains: Chains::new(&profile.library.header),
            recent_stacks: Recent::default(),
            lives: Lives::default(),
            losses: Losses::new(&profile.library.header),
            fields: Fields::of_each_event(&profile.library.header, &profile.detail),
            archives: FxHashMap::default(),
        }
    }

    /// For when the profile's stacks and threads get new ids.
    pub fn renumber(&mut self, renumber: impl FnMut(ThreadId) -> (ThreadId, ProcessId)) {
        self.recent_stacks.forget();
        self.lives.renumber(&self.machine, renumber);
    }

    /// For a profile that may be fed without end.
    pub fn pool_unmapped_addresses(&mut self) {
        self.machine.pools_unmapped_addresses = true;
    }

    /// Whether records of the thread may still come, as they do for a while after its exit.
    pub fn remembers(&self, tid: i32) -> bool {
        self.machine.knows_thread(tid) || self.machine.space(tid).is_some()
    }

    /// Takes in any record but a sample.
    pub fn apply(&mut self, record: &Record<'_>, builder: &mut Builder) -> io::Result<()> {
        let profile = &mut builder.profile;
        if let Some(data) = self.data.as_mut().filter(|_| !matches!(record, Record::Switch(_))) {
            data.apply(record);
            if data.is_overfull() {
                self.data = None;
            }
        }
        match record {
            Record::Mmap(map) if map.prot == PROT_DATA => {}
            Record::Mmap(map) => {
                self.map(map.clone(), &mut profile.library)?;
                self.lives.apply(record, &mut self.machine, builder);
            }
            Record::Lost(count) => {
                self.losses.add_records(*count);
                profile.lost = self.losses.total();
            }
            Record::LostSamples(count) => {
                self.losses.add_samples(*count);
                profile.lost = self.losses.total();
            }
            Record::Throttle => profile.throttles += 1,
            Record::Comm(_) | Record::ProcessName(_) | Record::Fork(_) | Record::Exit(_) => {
                self.machine.apply(record);
                self.lives.apply(record, &mut self.machine, builder);
                self.recent_stacks.forget();
            }
            _ => {}
        }
        Ok(())
    }

    fn map(&mut self, mut map: Mmap<'_>, library: &mut Library) -> io::Result<()> {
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

    /// For a sample whose stack is to be interned later: its origin with an empty stack, and the frames that go on that.
    #[inline(always)]
    pub fn locate(
        &mut self,
        attr: &Attr,
        event: usize,
        sample: &Sample<'_>,
        builder: &mut Builder,
    ) -> (Origin, &[PackedLocation]) {
        let origin = self.origin_without_stack(attr, event, sample, builder);
        let with_stack = builder.profile.has_stacks(origin.metric);
        let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut builder.profile.library);
        (Origin { stack: Stacks::empty(end), ..origin }, frames)
    }

    /// A sample's origin, with its stack interned at once.
    #[inline]
    pub fn origin(&mut self, attr: &Attr, event: usize, sample: &Sample<'_>, builder: &mut Builder) -> Origin {
        let origin = self.origin_without_stack(attr, event, sample, builder);
        // Even a flat view needs the callers of waits, whose innermost frame is the scheduler, and those that name
        // binder methods.
        let profile = &builder.profile;
        let with_stack = has_stack(attr) && (profile.detail.stacks || profile.has_wall_clock || profile.has_binder);
        let repeats = profile.has_wall_clock;
        let mut intern = || {
            let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut builder.profile.library);
            builder.intern_stack(frames, end)
        };
        // Waits come from the same few stacks again and again. With registers, the call chain is not all that a stack is
        // made from.
        if !with_stack || !repeats || sample.registers.is_some() {
            return Origin { stack: intern(), ..origin };
        }
        let source = Source::new(event as u16, None, sample);
        let stack = self.recent_stacks.find(source, sample.callchain.0).unwrap_or_else(|vacancy| {
            let stack = intern();
            self.recent_stacks.add(vacancy, source, sample.callchain.0, stack);
            stack
        });
        Origin { stack, ..origin }
    }

    /// A source and a call chain, if nothing else decides the sample's origin. Without its stack, a sample is located
    /// sooner than it is looked up.
    #[inline(always)]
    pub fn likeness<'a>(&self, event: usize, sample: &Sample<'a>, builder: &Builder) -> Option<(Source, &'a [u8])> {
        if !builder.profile.detail.stacks
            || sample.registers.is_some()
            || self.fields[event].has_keys()
            || self.data.is_some()
        {
            return None;
        }
        Some((Source::new(event as u16, cpu_of(sample, builder), sample), sample.callchain.0))
    }

    #[inline]
    pub fn period(&self, event: usize, sample: &Sample<'_>) -> u64 {
        self.fields[event].weigh(sample.raw, sample.period)
    }

    #[inline(always)]
    fn origin_without_stack(
        &mut self,
        attr: &Attr,
        event: usize,
        sample: &Sample<'_>,
        builder: &mut Builder,
    ) -> Origin {
        let metric = Metric::Event(event as u16);
        if builder.profile.detail.stacks && has_stack(attr) {
            builder.note_stacks(metric);
        }
        let fields = &self.fields[event];
        let mut context =
            if fields.has_keys() { builder.intern_context(fields.context(sample.raw)) } else { ContextId::NONE };
        if let Some(data) = self.data.as_ref().filter(|_| has_data_address(attr))
            && let Some(map) = data.map_at(sample.pid, RuntimeAddress(sample.address))
        {
            let is_file = map.path.starts_with('/') && !map.path.starts_with("//");
            let file = Some(builder.intern_text(if is_file { &map.path } else { ANONYMOUS_MEMORY }));
            context = builder.intern_context(Context { file, ..builder.context(context).clone() });
        }
        let Runner { thread, comm } = self.runner(sample.pid, sample.tid, builder);
        let is_exact = sample.misc & misc::EXACT_IP != 0;
        Origin {
            metric,
            thread,
            comm,
            cpu: cpu_of(sample, builder),
            stack: Stacks::empty(End::Root),
            context,
            is_exact,
        }
    }
}

#[inline]
fn cpu_of(sample: &Sample<'_>, builder: &Builder) -> Option<u16> {
    if builder.profile.detail.cpus { sample.cpu?.try_into().ok() } else { None }
}

/// The address of a switch is a futex's.
fn has_data_address(attr: &Attr) -> bool {
    attr.samples(field::ADDR) && !attr.has(flag::CONTEXT_SWITCH)
}

#[inline]
fn has_stack(attr: &Attr) -> bool {
    attr.samples(field::CALLCHAIN | field::STACK_USER)
}

impl Tasks for Locator {
    #[inline]
    fn runner(&mut self, pid: i32, tid: i32, builder: &mut Builder) -> Runner {
        self.lives.runner(pid, tid, &mut self.machine, builder)
    }

    fn process(&mut self, pid: i32, builder: &mut Builder) -> ProcessId {
        self.lives.process(pid, &mut self.machine, builder)
    }
}
