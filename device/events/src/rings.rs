//! The rings of all CPUs.

use std::os::fd::{AsFd, BorrowedFd};

use dp_args::{ByteSize, RingSize, note};
use dp_perfdata::attr::{DUMMY, field, flag, kind};
use dp_perfdata::{Attr, Raw};
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::prctl;
use nix::unistd::Pid;

use crate::error::Result;
use crate::fail;
use crate::hotplug::present_cpus;
use crate::merge::{self, Queue};
use crate::open::{Place, open};
use crate::ring::Ring;
use crate::ring_size::{self, Layout, Wait};
use crate::spec::{Channel, Spec};
use crate::sys::EventFd;
use crate::system::page_size;

/// Which of a CPU's rings a record goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Samples,
    /// Small records that must not be crowded out by stack copies. It exists only with switch records.
    Timing,
}

#[derive(Debug)]
struct CpuRing {
    cpu: u32,
    lane: Lane,
    ring: Ring,
    /// The kernel wakes the reader each time it has written this much.
    watermark: usize,
    /// Of the record that was looked at last.
    time: u64,
    /// The time from which small records may be missing, until that is taken.
    overflowed_at: Option<u64>,
}

impl Queue for CpuRing {
    fn waiting(&self) -> usize {
        self.ring.waiting()
    }

    #[inline]
    fn peek(&mut self, waiting: usize) -> Option<Raw<'_>> {
        self.ring.peek(waiting).inspect(|&raw| self.time = time_of(raw))
    }

    #[inline]
    fn release(&mut self, bytes: usize) {
        if self.ring.release(bytes) {
            self.overflowed_at.get_or_insert(self.time);
        }
    }
}

/// An event that counts nothing, on the clock of `like`. Events can share a ring only if they share a clock.
pub fn dummy(like: &Attr) -> Spec {
    let sample_type = field::IDENTIFIER | field::TID | field::TIME | field::CPU;
    let flags = flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::SAMPLE_ID_ALL | like.flags & flag::USE_CLOCKID;
    Spec::new("dummy", Attr { sample_type, flags, clockid: like.clockid, ..Attr::new(kind::SOFTWARE, DUMMY) })
}

/// Rings for every CPU, also for those that are offline now.
#[derive(Debug)]
pub struct Rings(Vec<CpuRing>);

impl Rings {
    /// Maps rings as large as `specs` need or the user asked. If they have to be smaller, it says so, and fits
    /// the stack copies of `specs` to them.
    pub(crate) fn new(specs: &mut [Spec], lanes: &[Lane], asked: Option<RingSize>, wait: Wait) -> Result<Self> {
        let cpus = present_cpus();
        let needed =
            |wait| ring_size::needed(specs.iter().filter(|it| it.channel == Channel::Perf).map(|it| &it.attr), wait);
        let copies_stacks = specs.iter().any(|spec| spec.attr.samples(field::STACK_USER));
        let free = ring_size::free_memory();
        let affordable = ring_size::affordable(cpus.len(), free, asked.is_some());
        let wanted = asked.map_or_else(|| needed(wait), ring_size::asked);
        let owner = dummy(&specs.first().map(|spec| spec.attr).unwrap_or_default());
        let mut size = wanted.min(affordable);
        let (rings, layout) = loop {
            let layout = Layout { samples: size, is_cramped: size < wanted, copies_stacks };
            match Self::map(&owner, &cpus, lanes, layout)? {
                Ok(rings) => break (rings, layout),
                Err(Errno::EPERM | Errno::ENOMEM) if size > page_size() as u64 => size /= 2,
                Err(errno) => {
                    fail!(Denied, "cannot map a ring buffer: {}; raise kernel.perf_event_mlock_kb", errno.desc())
                }
            }
        };

        // Room for bursts and for long waits is only a wish, and its lack would be news on every run.
        let expected = if asked.is_some() { wanted } else { needed(Wait::Short).min(4 << 20) };
        if size < expected {
            let cause = if size < wanted.min(affordable) {
                "the limit on locked memory allows no more; raise kernel.perf_event_mlock_kb".to_owned()
            } else {
                format!("only {} of memory is free", ByteSize(free))
            };
            note!("warning: each CPU's ring had to shrink from {} to {}: {cause}", ByteSize(expected), ByteSize(size));
        }
        specs.iter_mut().for_each(|spec| layout.fit_stack_copies(spec));
        let stack_bytes = specs.iter().map(|spec| spec.attr.sample_stack_user).max().unwrap_or(0);
        if size <= stack_bytes.into() {
            note!(
                "warning: a ring of {} pages cannot hold a stack of {stack_bytes} bytes, so such samples are lost; raise -m",
                size / page_size() as u64
            );
        }
        Ok(rings)
    }

    /// A ring belongs to an idle event on ourselves, so that it outlives every task that writes to it.
    fn map(owner: &Spec, cpus: &[u32], lanes: &[Lane], layout: Layout) -> Result<nix::Result<Self>> {
        let mut owner = owner.clone();
        let mut rings = Vec::new();
        for &lane in lanes {
            let size = if lane == Lane::Timing { layout.timing() } else { layout.samples } as usize;
            let watermark = layout.watermark(size);
            owner.attr.wakeup = watermark as u32;
            for &cpu in cpus {
                let place = Place { tid: Some(0), cpu: Some(cpu) };
                let Some(event) = open(&owner, flag::WATERMARK | flag::COMM, place, None)? else { continue };
                match Ring::map(event, size / page_size()) {
                    Ok(ring) => rings.push(CpuRing { cpu, lane, ring, watermark, time: 0, overflowed_at: None }),
                    Err(errno) => return Ok(Err(errno)),
                }
            }
        }
        Ok(Ok(Self(rings)))
    }

    pub(crate) fn cpus(&self) -> Vec<u32> {
        self.0.iter().filter(|it| it.lane == Lane::Samples).map(|it| it.cpu).collect()
    }

    pub(crate) fn owner(&self, cpu: u32, lane: Lane) -> Option<&EventFd> {
        self.0.iter().find(|it| it.cpu == cpu && it.lane == lane).map(|it| &it.ring.owner)
    }

    /// The bytes of each CPU's ring of samples.
    pub fn size(&self) -> u64 {
        self.0.first().map_or(0, |first| first.ring.size() as u64)
    }

    pub fn total_size(&self) -> u64 {
        self.0.iter().map(|it| it.ring.size() as u64).sum()
    }

    /// One of these becomes readable when its ring needs draining.
    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.0.iter().map(|it| it.ring.owner.as_fd()).collect()
    }

    /// Whether some ring holds enough to be worth draining before its time. The kernel's wake-ups keep
    /// their own beat, so one may come when only a little has been written since the last drain.
    pub fn needs_draining(&self) -> bool {
        self.0.iter().any(|it| it.ring.waiting() >= it.watermark / 8)
    }

    /// Whether the reader has come so long after its wake-up that half of some ring's slack is gone.
    pub fn is_reader_late(&self) -> bool {
        self.0.iter().any(|it| it.ring.waiting() >= it.watermark.midpoint(it.ring.size()))
    }

    pub fn is_any_half_full(&self) -> bool {
        self.0.iter().any(|it| it.ring.waiting() >= it.ring.size() / 2)
    }

    /// Visits the waiting records in time order, up to the time `until`, but not much more than `budget` bytes of them.
    /// Returns whether those were all.
    pub fn drain(&mut self, budget: usize, until: u64, mut visit: impl FnMut(Lane, Raw<'_>)) -> bool {
        let sample_rings = self.0.iter().filter(|it| it.lane == Lane::Samples).count();
        let lane_of = |index| if index < sample_rings { Lane::Samples } else { Lane::Timing };
        merge::drain(&mut self.0, budget, until, time_of, |index, raw| visit(lane_of(index), raw))
    }

    /// The earliest time from which the records just drained may lack switches, probes' hits or transactions.
    pub fn take_overflow(&mut self) -> Option<u64> {
        let lane = self.0.last()?.lane;
        self.0.iter_mut().filter(|it| it.lane == lane).filter_map(|it| it.overflowed_at.take()).min()
    }

    /// The kernel reports losses only ahead of the next record that fits. Call this with the rings
    /// drained: it visits each CPU and renames this thread there, which is such a record.
    pub fn flush_losses(&self) {
        let this = Pid::from_raw(0);
        let (Ok(allowed), Ok(name)) = (sched_getaffinity(this), prctl::get_name()) else { return };
        for CpuRing { cpu, ring, .. } in &self.0 {
            let mut only = CpuSet::new();
            if only.set(*cpu as usize).and_then(|()| sched_setaffinity(this, &only)).is_ok() {
                ring.owner.set_enabled(true);
                let _ = prctl::set_name(&name);
                ring.owner.set_enabled(false);
            }
        }
        let _ = sched_setaffinity(this, &allowed);
    }
}

/// The time of a record in a ring. Every sample starts with IDENTIFIER, IP, TID and TIME, and every
/// other record ends with TIME, CPU and IDENTIFIER.
#[inline]
pub fn time_of(raw: Raw<'_>) -> u64 {
    let words = dp_perfdata::Words(raw.body());
    let position = if raw.kind == dp_perfdata::record::kind::SAMPLE { 3 } else { words.len().wrapping_sub(3) };
    words.get(position).unwrap_or(0)
}
