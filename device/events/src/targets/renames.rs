//! Has the kernel tell at once when any process gets a new name, by exec or from zygote, forks or exits.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use dp_args::Clock;
use dp_perfdata::attr::{DUMMY, field, flag, kind};
use dp_perfdata::record::Comm;
use dp_perfdata::{Attr, Events, Record, Words};

use crate::clock::read_clock;
use crate::ring::Ring;
use crate::sys::EventFd;
use crate::system::{is_root, online_cpus};

const PAGES: usize = 4;

/// What has happened to a process's main thread.
pub enum News {
    Renamed(Comm<'static>, Instant),
    Forked { parent: i32, child: i32 },
    Exited(i32),
}

impl News {
    fn of(record: Record<'_>, time: u64) -> Option<Self> {
        match record {
            Record::Comm(comm) if comm.pid == comm.tid => {
                let age = Duration::from_nanos(read_clock(Clock::Monotonic).saturating_sub(time));
                let named_at = Instant::now().checked_sub(age).unwrap_or_else(Instant::now);
                Some(Self::Renamed(Comm { name: comm.name.into_owned().into(), ..comm }, named_at))
            }
            Record::Fork(task) if task.pid == task.tid => {
                Some(Self::Forked { parent: task.parent_pid, child: task.pid })
            }
            Record::Exit(task) if task.pid == task.tid => Some(Self::Exited(task.pid)),
            _ => None,
        }
    }
}

/// A small ring on each CPU, which wakes its reader for every record. Only root may have them.
#[derive(Debug, Default)]
pub struct Renames {
    rings: Vec<(u32, Ring)>,
}

impl Renames {
    pub fn watch() -> Self {
        let mut renames = Self::default();
        if is_root() {
            online_cpus().into_iter().for_each(|cpu| renames.watch_cpu(cpu));
        }
        renames
    }

    pub fn watch_cpu(&mut self, cpu: u32) {
        self.rings.retain(|&(other, _)| other != cpu);
        let attr = Attr {
            flags: flag::COMM
                | flag::COMM_EXEC
                | flag::TASK
                | flag::WATERMARK
                | flag::SAMPLE_ID_ALL
                | flag::USE_CLOCKID,
            sample_type: field::TIME,
            clockid: Clock::Monotonic.id(),
            wakeup: 1,
            ..Attr::new(kind::SOFTWARE, DUMMY)
        };
        if let Ok(ring) = EventFd::open(&attr, None, Some(cpu), None).and_then(|event| Ring::map(event, PAGES)) {
            self.rings.push((cpu, ring));
        }
    }

    pub fn is_watching(&self) -> bool {
        !self.rings.is_empty()
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|(_, ring)| ring.owner.as_fd())
    }

    /// In time order.
    pub fn take(&mut self) -> Vec<News> {
        let mut timed = Vec::<(u64, News)>::new();
        for (_, ring) in &mut self.rings {
            let mut waiting = ring.waiting();
            while let Some(raw) = ring.peek(waiting) {
                let size = raw.bytes.len();
                let time = Words(raw.body()).iter().next_back().unwrap_or(0);
                if let Some(news) = Events::default().parse(raw).and_then(|record| News::of(record, time)) {
                    timed.insert(timed.partition_point(|(earlier, _)| *earlier <= time), (time, news));
                }
                ring.release(size);
                waiting -= size;
            }
        }
        timed.into_iter().map(|(_, news)| news).collect()
    }
}
