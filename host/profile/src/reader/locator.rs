//! Applies each change of a task or mapping to the builder, and turns a sample's addresses into locations.

use std::io;

use dp_binaries::Library;
use dp_perfdata::attr::{field, flag};
use dp_perfdata::record::{Mmap, PROT_DATA, misc};
use dp_perfdata::{Attr, Record, Sample};
use dp_schedule::Runner;
use dp_symbols::{MAX_MAPPINGS, Machine, PackedLocation, RuntimeAddress, apk};
use rustc_hash::FxHashMap;

use super::chain::Chains;
use super::fields::Fields;
use super::losses::Losses;
use crate::builder::Builder;
use crate::model::{ANONYMOUS_MEMORY, Context, ContextId, Metric, Origin, Profile, Stacks};

/// Turns samples into origins.
pub(super) struct Locator {
    /// A machine that has the mappings of data too. There is none unless files are wanted.
    data: Option<Machine>,
    chains: Chains,
    losses: Losses,
    /// By event.
    fields: Vec<Fields>,
    /// The libraries in each APK, by its path.
    archives: FxHashMap<String, Vec<apk::Library>>,
}

impl Locator {
    pub fn new(profile: &Profile) -> Self {
        Self {
            data: (profile.detail.files && profile.events().iter().any(|it| has_data_address(&it.attr)))
                .then(Machine::default),
            chains: Chains::new(&profile.library.header),
            losses: Losses::new(&profile.library.header),
            fields: Fields::of_each_event(&profile.library.header, &profile.detail),
            archives: FxHashMap::default(),
        }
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
                self.map(map.clone(), &mut builder.machine, &mut profile.library)?;
                builder.follow_lives(record);
            }
            Record::Lost(_) | Record::LostSamples(_) => profile.lost = self.losses.add(record),
            Record::Throttle => profile.throttles += 1,
            Record::Comm(_) | Record::ProcessName(_) | Record::Fork(_) | Record::Exit(_) => {
                builder.machine.apply(record);
                builder.follow_lives(record);
            }
            _ => {}
        }
        Ok(())
    }

    fn map(&mut self, mut map: Mmap<'_>, machine: &mut Machine, library: &mut Library) -> io::Result<()> {
        if library.header.conventions().maps_whole_apks && apk::is_archive(&map.path) {
            let read =
                |path: &String| library.search.find_by_path(path).map(|it| apk::libraries(&it)).unwrap_or_default();
            let libraries = self.archives.entry(map.path.to_string()).or_insert_with_key(read);
            apk::narrow(&mut map, libraries);
        }
        if library.counts_from_mapping(&map.path) {
            map.offset = 0;
        }
        machine.map(&map);
        library.catch_up(&machine.binaries);
        if machine.is_overfull() {
            let problem = format!("the recording's processes have more than the limit of {MAX_MAPPINGS} mappings");
            return Err(io::Error::other(problem));
        }
        Ok(())
    }

    /// A sample's origin with an empty stack, and the frames that go on that.
    #[inline(always)]
    pub fn locate(
        &mut self,
        attr: &Attr,
        event: usize,
        sample: &Sample<'_>,
        builder: &mut Builder,
    ) -> (Origin, &[PackedLocation]) {
        let metric = Metric::Event(event as u16);
        if builder.profile.detail.stacks && has_stack(attr) {
            builder.note_stacks(metric);
        }
        let context = self.context(attr, event, sample, builder);
        let Runner { thread, comm } = builder.runner(sample.pid, sample.tid);
        let (cpu, is_exact) = (cpu_of(sample, builder), sample.misc & misc::EXACT_IP != 0);
        let with_stack = has_stack(attr) && needs_callers(&builder.profile);
        let (frames, end) = self.chains.locate(sample, with_stack, &mut builder.machine, &mut builder.profile.library);
        (Origin { metric, thread, comm, cpu, stack: Stacks::empty(end), context, is_exact }, frames)
    }

    /// Whether a sample's source, address and call chain alone decide its origin, and it weighs its own period.
    #[inline(always)]
    pub fn is_plain(&self, attr: &Attr, event: usize, sample: &Sample<'_>, builder: &Builder) -> bool {
        let is_unwound = sample.registers.is_some() && needs_callers(&builder.profile);
        !is_unwound && self.fields[event].is_empty() && !(self.data.is_some() && has_data_address(attr))
    }

    #[inline]
    pub fn period(&self, event: usize, sample: &Sample<'_>) -> u64 {
        self.fields[event].weigh(sample.raw, sample.period)
    }

    #[inline(always)]
    fn context(&self, attr: &Attr, event: usize, sample: &Sample<'_>, builder: &mut Builder) -> ContextId {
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
        context
    }
}

#[inline]
pub(super) fn cpu_of(sample: &Sample<'_>, builder: &Builder) -> Option<u16> {
    if builder.profile.detail.cpus { sample.cpu?.try_into().ok() } else { None }
}

/// Even a flat view needs those of waits, whose innermost frame is the scheduler, and those that name binder methods.
fn needs_callers(profile: &Profile) -> bool {
    profile.detail.stacks || profile.has_wall_clock || profile.has_binder
}

/// The address of a switch is a futex's.
fn has_data_address(attr: &Attr) -> bool {
    attr.samples(field::ADDR) && !attr.has(flag::CONTEXT_SWITCH)
}

#[inline]
fn has_stack(attr: &Attr) -> bool {
    attr.samples(field::CALLCHAIN | field::STACK_USER)
}
