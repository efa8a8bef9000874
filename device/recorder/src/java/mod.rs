//! Java code in processes that run ART.
//!
//! The kernel knows JIT code only as anonymous memory, and reports no mapping of bytecode. So when a sample
//! hits either, a mapping for it is made up and stored ahead of the sample. From there on, a compiled method
//! or a dex file is a binary like any other.

mod dex_files;
mod locking;
mod memory;
mod origin;
mod runtime;
mod shared_code;
mod watcher;

use dp_args::Clock;
use dp_art::List;
use dp_events::read_clock;
use dp_perfdata::Record;
use dp_perfdata::record::Mmap;
use dp_symbols::{Binary, BinaryId, Elf, Machine, Mapping, Position, RuntimeAddress, file_name, is_jit_cache};
pub use memory::ProcessMemory;
pub use origin::Origin;
use runtime::{Lists, Runtime, now};
use rustc_hash::FxHashMap;
use watcher::{Runtimes, Watcher};

/// A process may still be sampled after its main thread's exit, so it is kept until this many more have exited.
const EXITS_REMEMBERED: usize = 16;

/// An address in a stack.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Instruction(RuntimeAddress),
    Bytecode(RuntimeAddress),
}

/// A mapping that is to be stored, and what it shows.
pub struct Correction {
    pub map: Mmap<'static>,
    pub origin: Option<Origin>,
}

/// The processes that have ART, and the binaries that stand for their Java code.
#[derive(Debug, Default)]
pub struct Java {
    /// The clock of the samples, while a recording runs.
    clock: Option<Clock>,
    recording_start: u64,
    /// Also of processes whose memory may not be read.
    lists: FxHashMap<i32, Lists>,
    exited: Vec<i32>,
    watcher: Watcher,
    origins: FxHashMap<BinaryId, Origin>,
}

pub fn is_libart(map: &Mmap<'_>) -> bool {
    matches!(file_name(&map.path).trim_end_matches(" (deleted)"), "libart.so" | "libartd.so")
}

/// The lists of a process that has mapped libart's code as `map`.
fn lists_in(libart: &Elf, map: &Mmap<'_>) -> Option<Lists> {
    let segment = libart.layout.0.first()?;
    let offset_0 = map.start.wrapping_sub(map.offset);
    let address_0 = offset_0.wrapping_add(segment.offset.0).wrapping_sub(segment.address.0);
    let list =
        |name| Some(List { arch: libart.arch?, address: address_0.wrapping_add(libart.exported_address(name)?.0) });
    Some(Lists { jit: list("__jit_debug_descriptor")?, dex: list("__dex_debug_descriptor") })
}

impl Java {
    /// From here on, the processes in the records are running ones.
    pub fn start(&mut self, clock: Clock) {
        self.clock = Some(clock);
        self.recording_start = now();
    }

    pub fn runs_in(&self, pid: i32) -> bool {
        !self.lists.is_empty() && self.lists.contains_key(&pid)
    }

    pub fn libart_was_mapped(&mut self, libart: &Elf, map: &Mmap<'_>) {
        if self.clock.is_some()
            && !self.runs_in(map.pid)
            && let Some(lists) = lists_in(libart, map)
        {
            self.follow(map.pid, lists);
        }
    }

    fn follow(&mut self, pid: i32, lists: Lists) {
        self.lists.insert(pid, lists);
        if let Some(runtime) = Runtime::open(pid, lists, self.recording_start) {
            self.watcher.watch(pid, runtime);
        }
    }

    fn forget(&mut self, pid: i32) {
        if self.lists.remove(&pid).is_some() {
            self.exited.retain(|&other| other != pid);
            self.watcher.runtimes().by_pid.remove(&pid);
        }
    }

    /// Follows forks, as from the zygote, and execs and exits.
    pub fn apply(&mut self, record: &Record<'_>) {
        match record {
            Record::Comm(comm) if comm.is_exec => self.forget(comm.pid),
            Record::Fork(task) if task.pid != task.parent_pid => {
                self.forget(task.pid);
                if let Some(&lists) = self.lists.get(&task.parent_pid) {
                    self.follow(task.pid, lists);
                }
            }
            Record::Exit(task) if task.pid == task.tid && self.runs_in(task.pid) => {
                self.exited.push(task.pid);
                if self.exited.len() > EXITS_REMEMBERED {
                    let oldest = self.exited.remove(0);
                    self.forget(oldest);
                }
            }
            _ => {}
        }
    }

    /// For a file that dex2oat may have made, with the places in it that were hit.
    pub fn describe_shared_code(&self, path: &str, file: &Elf, positions: &[Position]) -> Vec<String> {
        if !path.ends_with(".odex") && !path.ends_with(".oat") {
            return Vec::new();
        }
        let sources = self.watcher.runtimes().common.containers.compiled_into(path);
        shared_code::describe(path, file, positions, &sources)
    }

    pub fn origin_of(&self, binary: BinaryId) -> Option<&Origin> {
        self.origins.get(&binary)
    }

    pub fn add_binary(&mut self, binary: BinaryId, origin: Origin) {
        self.origins.insert(binary, origin);
    }

    /// Whether this memory holds compiled Java, for all that is known. The kernel's records may not name it.
    pub fn is_jit_cache(&self, binary: &Binary) -> bool {
        is_jit_cache(&binary.path) || binary.path == "//anon" && self.runs_in(binary.pid)
    }

    /// The mappings that a sample of `pid` at `time` needs for its `places` to have the right names.
    pub fn corrections(
        &self,
        pid: i32,
        time: u64,
        places: &mut dyn Iterator<Item = Place>,
        machine: &Machine,
    ) -> Vec<Correction> {
        let mut corrections = Vec::<Correction>::new();
        if !self.runs_in(pid) {
            return corrections;
        }
        let mut runtimes = self.watcher.runtimes();
        let Runtimes { by_pid, common } = &mut *runtimes;
        let (Some(runtime), Some(space)) = (by_pid.get_mut(&pid), machine.space(pid)) else { return corrections };
        let time = self.monotonic(time);
        runtime.advance(time, common);
        for place in places {
            let (Place::Instruction(address) | Place::Bytecode(address)) = place;
            if corrections.iter().any(|it| address.0.wrapping_sub(it.map.start) < it.map.length) {
                continue;
            }
            let mapping = space.mapping_at(address);
            let is_in_file = mapping.is_some_and(|mapping| mapping.offset.is_some());
            let wanted = match place {
                Place::Instruction(_) if is_in_file => continue,
                Place::Instruction(_) => runtime.method_at(address).cloned().map(Origin::Jit),
                Place::Bytecode(_) => runtime.dex_at(address, time).cloned().map(Origin::Dex),
            };
            let Some(correction) = self.correction(pid, mapping, wanted) else { continue };
            match &correction.origin {
                Some(Origin::Jit(method)) => runtime.copy_code(method, common),
                Some(Origin::Dex(dex)) => runtime.copy_dex(dex),
                None => {}
            }
            corrections.push(correction);
        }
        corrections
    }

    /// `None` if `mapping` shows what is `wanted` already.
    fn correction(&self, pid: i32, mapping: Option<&Mapping>, wanted: Option<Origin>) -> Option<Correction> {
        let shown = mapping.and_then(|mapping| self.origin_of(mapping.binary));
        match (shown, wanted) {
            (Some(Origin::Jit(shown)), Some(Origin::Jit(wanted))) if shown.number == wanted.number => None,
            (Some(Origin::Dex(shown)), Some(Origin::Dex(wanted)))
                if shown.container.path == wanted.container.path && wanted.is_mapped_by(mapping?) =>
            {
                None
            }
            (_, Some(wanted)) => Some(Correction { map: wanted.map(pid), origin: Some(wanted) }),
            (Some(Origin::Jit(_)), None) => Some(Correction { map: origin::blank_map(pid, mapping?), origin: None }),
            (_, None) => None,
        }
    }

    /// ART's times are on CLOCK_MONOTONIC, whichever clock the samples are on.
    fn monotonic(&self, time: u64) -> u64 {
        match self.clock {
            None | Some(Clock::Monotonic) => time,
            Some(clock) => time.wrapping_add(now().wrapping_sub(read_clock(clock))),
        }
    }
}
