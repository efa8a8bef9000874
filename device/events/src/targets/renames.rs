//! Has the kernel tell at once when any process gets a new name, by exec or from zygote.

use std::os::fd::{AsFd, BorrowedFd};

use dp_perfdata::attr::{DUMMY, flag, kind};
use dp_perfdata::{Attr, Events, Record};

use crate::ring::Ring;
use crate::sys::EventFd;
use crate::system::{is_root, online_cpus};

const PAGES: usize = 4;

/// A process, and the name that it has just been given.
pub struct Rename {
    pub pid: i32,
    pub name: String,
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
        let attr = Attr { flags: flag::COMM | flag::WATERMARK, wakeup: 1, ..Attr::new(kind::SOFTWARE, DUMMY) };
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

    pub fn take(&mut self) -> Vec<Rename> {
        let mut renames = Vec::new();
        for (_, ring) in &mut self.rings {
            let mut waiting = ring.waiting();
            while let Some(raw) = ring.peek(waiting) {
                let size = raw.bytes.len();
                if let Some(Record::Comm(comm)) = Events::default().parse(raw)
                    && comm.pid == comm.tid
                {
                    renames.push(Rename { pid: comm.pid, name: comm.name.into_owned() });
                }
                ring.release(size);
                waiting -= size;
            }
        }
        renames
    }
}
