//! Replays records into a [`Profile`]. Frames are only interned here; they are named afterwards.

mod chain;

use std::io;
use std::sync::mpsc;

use dp_perfdata::attr::{field, read};
use dp_perfdata::record::{Mmap, misc};
use dp_perfdata::{Damage, Dialect, Events, Header, Raw, Record, Sample};
use dp_symbols::{MAX_MAPPINGS, Machine, NameId, apk};
use rustc_hash::FxHashMap;

use crate::binaries::{Library, Search};
use crate::tally::{Batch, Tally};
use crate::{Origin, Profile, Recording, StackId, Thread, ThreadId};
use chain::Chains;

/// How far reading may get ahead of counting.
const BATCHES_AHEAD: usize = 8;

/// What a view needs kept. Whatever it leaves out is not paid for.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub stacks: bool,
    pub inlined: bool,
    pub cpus: bool,
    /// Without it, all threads of one name count as one.
    pub thread_ids: bool,
    pub demangles: bool,
}

impl Detail {
    pub const FLAT: Self = Self { stacks: false, inlined: false, cpus: false, thread_ids: true, demangles: true };
    pub const STACKS: Self = Self { stacks: true, inlined: true, ..Self::FLAT };
}

pub struct Reader {
    pub profile: Profile,
    events: Events,
    machine: Machine,
    chains: Chains,
    batch: Batch,
    thread_ids: FxHashMap<(i32, i32, NameId), ThreadId>,
    /// The (pid, tid) of recent samples, each at its tid's remainder. Any record of a task empties it.
    recent_threads: [Option<((i32, i32), ThreadId)>; 16],
    /// The latest total of each counter in a sampled group, by id.
    group_totals: FxHashMap<u64, u64>,
    archives: FxHashMap<String, Vec<apk::Library>>,
    lost_records: u64,
    lost_samples: u64,
}

/// Is told of each sample as it is read. It calls [`Profile::name_frames`] if it wants names.
pub type Observer<'a> = &'a mut dyn FnMut(&mut Profile, &Origin, &Sample<'_>) -> io::Result<()>;

/// Samples that simpleperf dropped itself, which no record tells of.
fn lost_by_simpleperf(header: &Header) -> u64 {
    let mut counts = header.meta.get("record_stat").into_iter().flat_map(|counts| counts.split(','));
    counts.find_map(|count| count.strip_prefix("userspace_lost_samples=")?.parse().ok()).unwrap_or(0)
}

impl Reader {
    pub fn new(header: Header, search: Search, detail: Detail) -> Self {
        let (events, chains) = (header.events.clone(), Chains::new(&header));
        let (machine, mut library) = (Machine::default(), Library::new(header, search));
        library.catch_up(&machine.binaries);
        let (batch, thread_ids, recent_threads, group_totals, archives, lost_records, lost_samples) =
            Default::default();
        let profile = Profile::new(library, detail);
        Self {
            profile,
            events,
            machine,
            chains,
            batch,
            thread_ids,
            recent_threads,
            group_totals,
            archives,
            lost_records,
            lost_samples,
        }
    }

    /// Reads a whole recording.
    pub fn read(
        recording: &Recording,
        search: Search,
        detail: Detail,
        progress: &dyn Fn(u64),
        observer: Option<Observer<'_>>,
    ) -> io::Result<Profile> {
        let mut reader = Self::new(recording.header.clone(), search, detail);
        let tail = match observer {
            Some(observer) => recording.replay(progress, |raw| reader.absorb(raw, observer))?,
            None => reader.read_in_batches(recording, progress)?,
        };
        let mut profile = reader.profile;
        profile.damage = recording.damage.or((tail != 0).then_some(Damage::Truncated));
        profile.lost = profile.lost.saturating_add(lost_by_simpleperf(&recording.header));
        profile.name_frames();
        Ok(profile)
    }

    /// This thread locates the samples, and another counts them.
    fn read_in_batches(&mut self, recording: &Recording, progress: &dyn Fn(u64)) -> io::Result<usize> {
        let ((full, to_count), (counted, spare)) = (mpsc::sync_channel::<Batch>(BATCHES_AHEAD), mpsc::channel());
        let counter = std::thread::spawn(move || {
            let mut tally = Tally::default();
            for mut batch in to_count {
                tally.count(&mut batch);
                batch.clear();
                let _ = counted.send(batch);
            }
            tally
        });
        let tail = recording.replay(progress, |raw| {
            self.locate(raw, |_, _, _| Ok(()))?;
            if self.batch.is_full() {
                let _ = full.send(std::mem::replace(&mut self.batch, spare.try_recv().unwrap_or_default()));
            }
            Ok(())
        });
        drop(full);
        self.profile.tally = counter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.profile.tally.count(&mut self.batch);
        tail
    }

    /// Takes in one record, and counts its sample at once.
    pub fn absorb(&mut self, raw: Raw<'_>, observer: Observer<'_>) -> io::Result<()> {
        self.locate(raw, |profile, batch, sample| {
            profile.tally.count(batch);
            let origin = batch.origins[0];
            batch.clear();
            observer(profile, &origin, sample)
        })
    }

    /// Calls `batched` after each sample that it adds to the batch.
    #[inline]
    fn locate(
        &mut self,
        raw: Raw<'_>,
        batched: impl FnMut(&mut Profile, &mut Batch, &Sample<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        match self.events.parse(raw) {
            Some(Record::Sample(event, ref sample)) => return self.sample(event, sample, batched),
            Some(Record::Mmap(map)) => return self.map(map),
            Some(Record::Lost(count)) => self.lose(count, 0),
            Some(Record::LostSamples(count)) => self.lose(0, count),
            Some(Record::Throttle) => self.profile.throttles += 1,
            Some(other) => {
                self.machine.apply(&other);
                self.recent_threads = Default::default();
            }
            None => self.profile.malformed += 1,
        }
        Ok(())
    }

    fn lose(&mut self, records: u64, samples: u64) {
        self.lost_records = self.lost_records.saturating_add(records);
        self.lost_samples = self.lost_samples.saturating_add(samples);
        // Where perf can read the kernel's count of losses, it states the same losses both ways.
        let is_doubled = self.events.list.iter().any(|event| event.attr.read_format & read::LOST != 0);
        self.profile.lost = match is_doubled {
            true => self.lost_records.max(self.lost_samples),
            false => self.lost_records.saturating_add(self.lost_samples),
        };
    }

    fn map(&mut self, mut map: Mmap<'_>) -> io::Result<()> {
        let library = &mut self.profile.library;
        if library.header.dialect == Dialect::Perf && apk::is_archive(&map.path) {
            let read =
                |path: &String| library.search.find_by_path(path).map(|it| apk::libraries(&it)).unwrap_or_default();
            let libraries = self.archives.entry(map.path.to_string()).or_insert_with_key(read);
            apk::narrow(&mut map, libraries);
        }
        self.machine.map(&map);
        library.catch_up(&self.machine.binaries);
        match self.machine.is_overfull() {
            true => Err(io::Error::other(format!(
                "the recording's processes have more than the limit of {MAX_MAPPINGS} mappings"
            ))),
            false => Ok(()),
        }
    }

    #[inline]
    fn thread(&mut self, sample: &Sample<'_>) -> ThreadId {
        let (task, slot) = ((sample.pid, sample.tid), sample.tid as usize % self.recent_threads.len());
        match self.recent_threads[slot] {
            Some((recent, thread)) if recent == task => thread,
            _ => {
                let thread = self.look_up_thread(sample);
                self.recent_threads[slot] = Some((task, thread));
                thread
            }
        }
    }

    fn look_up_thread(&mut self, sample: &Sample<'_>) -> ThreadId {
        let name = self.machine.thread_name(sample.pid, sample.tid);
        let (pid, tid) = if self.profile.detail.thread_ids { (sample.pid, sample.tid) } else { (0, 0) };
        *self.thread_ids.entry((pid, tid, name)).or_insert_with(|| {
            self.profile.threads.push(Thread {
                pid,
                tid,
                comm: self.machine.name(name).to_owned(),
                comm_number: name.0,
            });
            ThreadId(self.profile.threads.len() as u32 - 1)
        })
    }

    #[inline]
    fn sample(
        &mut self,
        event: usize,
        sample: &Sample<'_>,
        mut batched: impl FnMut(&mut Profile, &mut Batch, &Sample<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let thread = self.thread(sample);
        let (profile, attr) = (&mut self.profile, &self.events.list[event].attr);
        let with_stack = profile.detail.stacks && attr.samples(field::CALLCHAIN | field::STACK_USER);
        let is_perfs = self.chains.dialect == Dialect::Perf;
        let (frames, end) = self.chains.locate(sample, with_stack, &mut self.machine, &mut profile.library);
        let origin = Origin {
            event: event as u16,
            thread,
            cpu: sample.cpu.filter(|_| profile.detail.cpus).and_then(|cpu| cpu.try_into().ok()),
            stack: StackId(0),
            is_exact: sample.misc & misc::EXACT_IP != 0 || attr.precision() >= 2,
        };
        let (first, last) = profile.span.unwrap_or((sample.time, sample.time));
        profile.span = Some((first.min(sample.time), last.max(sample.time)));
        let mut count = |origin: Origin, sample: &Sample<'_>| {
            self.batch.push(origin, frames, end, sample.period);
            profile.has_stacks[usize::from(origin.event)] |= with_stack;
            batched(profile, &mut self.batch, sample)
        };
        if sample.group.is_empty() || !is_perfs {
            return count(origin, sample);
        }
        // perf's `:S`: the leader's sample stands for each member, weighted by how far that has counted since.
        for (id, total) in sample.group_counts(attr) {
            let Some(member) = self.events.index_of(id) else { continue };
            let period = total.saturating_sub(self.group_totals.insert(id, total).unwrap_or(0));
            if period != 0 {
                count(Origin { event: member as u16, ..origin }, &Sample { period, ..*sample })?;
            }
        }
        Ok(())
    }
}
