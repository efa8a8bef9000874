//! The tasks and memory maps of the recorded machine, as they stand at the latest record.

use std::collections::VecDeque;
use std::sync::Arc;

use dp_perfdata::Record;
use dp_perfdata::record::{Comm, Mmap, PROT_EXEC, PROT_JIT, Task};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    AddressSpace, Binaries, BinaryId, BinaryKind, FileOffset, Location, Mapping, PackedLocation, Position,
    RuntimeAddress, file_name,
};

/// A task is still sampled after its EXIT record, so it is kept until this many others have exited.
const EXITS_REMEMBERED: usize = 1024;
const RECENT_MAPPINGS: usize = 128;
/// In all live processes together.
pub const MAX_MAPPINGS: usize = 4_000_000;

/// A thread's name, stored once for all threads that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(pub u32);

#[derive(Debug)]
struct Thread {
    pid: i32,
    name: Option<NameId>,
    has_exited: bool,
}

#[derive(Debug, Default)]
struct Process {
    /// Shared with children until either changes it, and with samples that wait to be unwound.
    space: Arc<AddressSpace>,
    threads: usize,
    name: Option<NameId>,
    /// The name is from its exec or its command line, so its main thread's names do not change it.
    is_name_stated: bool,
    unmapped: Option<BinaryId>,
}

#[derive(Clone, Copy, Debug)]
struct RecentMapping {
    /// The process, or `None` for the kernel.
    owner: Option<i32>,
    mapping: Mapping,
}

/// Every known thread and process, with the binaries that they map.
#[derive(Debug, Default)]
pub struct Machine {
    pub binaries: Binaries,
    /// One binary stands for all addresses in no mapping, where each process would leave its own behind for good.
    /// No perf map names them then.
    pub pools_unmapped_addresses: bool,
    kernel: AddressSpace,
    processes: FxHashMap<i32, Process>,
    threads: FxHashMap<i32, Thread>,
    exited: VecDeque<i32>,
    /// Mappings copied for children since they were last counted.
    copied: usize,
    names: Vec<String>,
    name_ids: FxHashMap<String, NameId>,
    /// Most addresses lie in one of a few mappings or gaps, each kept here until a task or a map changes.
    recent: Vec<RecentMapping>,
}

/// libbinder's `giveThreadPoolName` renames even the main thread, to such as `binder:906_2`.
fn is_pool_name(name: &str) -> bool {
    ["binder:", "Binder:", "HwBinder:"].iter().any(|start| name.starts_with(start))
}

impl Machine {
    pub fn apply(&mut self, record: &Record<'_>) {
        if matches!(record, Record::Comm(_) | Record::Fork(_) | Record::Exit(_)) {
            self.recent.clear();
        }
        match record {
            Record::Mmap(map) => _ = self.map(map),
            Record::Comm(comm) => {
                let name = self.intern(&comm.name);
                self.add_thread(comm.pid, comm.tid, Some(name));
                let process = self.processes.entry(comm.pid).or_default();
                if comm.is_exec {
                    process.space = Arc::default();
                    process.name = Some(name);
                    process.is_name_stated = true;
                } else if comm.pid == comm.tid && !process.is_name_stated && !is_pool_name(&comm.name) {
                    process.name = Some(name);
                }
            }
            Record::ProcessName(comm) => {
                let name = self.intern(&comm.name);
                let process = self.processes.entry(comm.pid).or_default();
                process.name = Some(name);
                process.is_name_stated = true;
            }
            Record::Fork(task) => self.fork(task),
            Record::Exit(task) => self.exit(task.tid),
            _ => {}
        }
    }

    pub fn map(&mut self, map: &Mmap<'_>) -> BinaryId {
        self.recent.clear();
        let binary = self.binaries.intern(map);
        let offset = match self.binaries[binary].kind {
            BinaryKind::File => Some(FileOffset(map.offset)),
            // Old kernels give the vdso's address as its offset.
            BinaryKind::Vdso { .. } => Some(FileOffset(0)),
            _ => None,
        };
        let start = RuntimeAddress(map.start);
        let end = RuntimeAddress(map.start.saturating_add(map.length));
        let space = match map.pid {
            -1 => &mut self.kernel,
            pid => {
                let space = &mut self.processes.entry(pid).or_default().space;
                self.copied += if Arc::strong_count(space) > 1 { space.size() } else { 0 };
                Arc::make_mut(space)
            }
        };
        space.insert(Mapping { start, end, offset, binary });
        binary
    }

    /// Each child that maps anything gets a copy of its parent's map, so a small file can ask for much.
    pub fn is_overfull(&mut self) -> bool {
        let share = |process: &Process| process.space.size() / Arc::strong_count(&process.space);
        let is_due = self.copied > MAX_MAPPINGS / 4 && std::mem::take(&mut self.copied) != 0;
        is_due && self.processes.values().map(share).sum::<usize>() > MAX_MAPPINGS
    }

    fn fork(&mut self, task: &Task) {
        let name = self.threads.get(&task.parent_tid).and_then(|parent| parent.name);
        self.add_thread(task.pid, task.tid, name);
        if task.pid != task.parent_pid && task.pid == task.tid && !task.is_synthetic {
            // Also for a reused pid: whatever its last owner mapped is gone.
            let space = self.space(task.parent_pid).cloned().unwrap_or_default();
            let name = self.processes.get(&task.parent_pid).and_then(|parent| parent.name);
            let process = self.processes.entry(task.pid).or_default();
            *process = Process { space, name, is_name_stated: false, ..*process };
        }
    }

    fn add_thread(&mut self, pid: i32, tid: i32, name: Option<NameId>) {
        self.processes.entry(pid).or_default().threads += 1;
        if let Some(replaced) = self.threads.insert(tid, Thread { pid, name, has_exited: false }) {
            self.release(replaced.pid);
        }
    }

    fn release(&mut self, pid: i32) {
        if let Some(process) = self.processes.get_mut(&pid) {
            process.threads -= 1;
            if process.threads == 0 {
                self.processes.remove(&pid);
            }
        }
    }

    fn exit(&mut self, tid: i32) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.has_exited = true;
        self.exited.push_back(tid);
        if self.exited.len() > EXITS_REMEMBERED
            && let Some(oldest) = self.exited.pop_front()
            && self.threads.get(&oldest).is_some_and(|thread| thread.has_exited)
            && let Some(thread) = self.threads.remove(&oldest)
        {
            self.release(thread.pid);
        }
    }

    fn intern(&mut self, name: &str) -> NameId {
        *self.name_ids.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            NameId(self.names.len() as u32 - 1)
        })
    }

    /// A thread that no record has named is called `:TID`, as in perf.
    #[inline]
    pub fn thread_name(&mut self, pid: i32, tid: i32) -> NameId {
        if let Some(name) = self.threads.get(&tid).and_then(|thread| thread.name) {
            return name;
        }
        let name = self.intern(&if tid == 0 { "swapper".to_owned() } else { format!(":{tid}") });
        self.add_thread(pid, tid, Some(name));
        name
    }

    /// From its command line. Other tools' files lack that, so there it is from its exec or its main thread, else the
    /// name of its program's file.
    pub fn process_name(&mut self, pid: i32) -> String {
        if let Some(name) = self.processes.get(&pid).and_then(|process| process.name) {
            return self.name(name).to_owned();
        }
        for mapping in self.space(pid).into_iter().flat_map(|space| space.mappings()) {
            let binary = &self.binaries[mapping.binary];
            if binary.kind == BinaryKind::File && !binary.path.contains(".so") {
                return file_name(&binary.path).to_owned();
            }
        }
        let name = self.thread_name(pid, pid);
        self.name(name).to_owned()
    }

    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.0 as usize]
    }

    /// Makes the records from which another machine would learn this one's living threads and their maps.
    pub fn describe(&self, visit: &mut dyn FnMut(&Record<'_>)) {
        let mut described = FxHashSet::default();
        for (&tid, thread) in self.threads.iter().filter(|(_, thread)| !thread.has_exited) {
            let pid = thread.pid;
            if pid == tid
                && let Some(name) = self.processes.get(&pid).and_then(|process| process.name)
            {
                visit(&Record::ProcessName(Comm { pid, tid, name: self.name(name).into(), is_exec: false }));
            }
            if let Some(name) = thread.name {
                visit(&Record::Comm(Comm { pid, tid, name: self.name(name).into(), is_exec: false }));
            }
            if described.insert(pid)
                && let Some(space) = self.space(pid)
            {
                space.mappings().for_each(|mapping| visit(&Record::Mmap(self.record_of(pid, mapping))));
            }
        }
    }

    /// A record of the mapping that holds `address`.
    pub fn map_at(&self, pid: i32, address: RuntimeAddress) -> Option<Mmap<'_>> {
        Some(self.record_of(pid, self.space(pid)?.mapping_at(address)?))
    }

    fn record_of(&self, pid: i32, mapping: &Mapping) -> Mmap<'_> {
        let binary = &self.binaries[mapping.binary];
        Mmap {
            pid,
            tid: pid,
            start: mapping.start.0,
            length: mapping.end.0 - mapping.start.0,
            offset: mapping.offset.unwrap_or(binary.offset).0,
            inode: binary.inode,
            build_id: binary.build_id.as_ref().map_or(&[], |id| id.bytes()),
            prot: if binary.kind == BinaryKind::Jit { PROT_EXEC | PROT_JIT } else { PROT_EXEC },
            path: binary.path.as_str().into(),
        }
    }

    pub fn has_exited(&self, tid: i32) -> bool {
        self.threads.get(&tid).is_some_and(|thread| thread.has_exited)
    }

    pub fn knows_thread(&self, tid: i32) -> bool {
        self.threads.contains_key(&tid)
    }

    #[inline]
    pub fn space(&self, pid: i32) -> Option<&Arc<AddressSpace>> {
        self.processes.get(&pid).map(|process| &process.space)
    }

    #[inline]
    pub fn locate_in_kernel(&self, address: RuntimeAddress) -> Location {
        self.kernel
            .locate(address)
            .unwrap_or(Location { binary: BinaryId::KERNEL, position: Position::InMemory(address) })
    }

    /// The location of a user address that lies in no mapping.
    pub fn unmapped(&mut self, pid: i32, address: RuntimeAddress) -> Location {
        let owner = if self.pools_unmapped_addresses { 0 } else { pid.max(0) };
        let binary =
            *self.processes.entry(pid).or_default().unmapped.get_or_insert_with(|| self.binaries.unmapped(owner));
        Location { binary, position: Position::InMemory(address) }
    }

    #[inline(always)]
    pub fn locate(&mut self, pid: i32, address: RuntimeAddress, in_kernel: bool) -> Location {
        self.mapping_or_gap_at(pid, address, in_kernel).location_of(address)
    }

    /// Adds the location of each address to `locations`. A caller mostly lies in the mapping of its callee.
    #[inline(always)]
    pub fn locate_all(
        &mut self,
        pid: i32,
        addresses: impl Iterator<Item = RuntimeAddress>,
        in_kernel: bool,
        locations: &mut Vec<PackedLocation>,
    ) {
        let nowhere = RuntimeAddress(0);
        let mut mapping = Mapping { start: nowhere, end: nowhere, offset: None, binary: BinaryId::KERNEL };
        locations.extend(addresses.map(|address| {
            if !mapping.holds(address) {
                mapping = *self.mapping_or_gap_at(pid, address, in_kernel);
            }
            PackedLocation::new(mapping.location_of(address))
        }));
    }

    #[inline(always)]
    fn mapping_or_gap_at(&mut self, pid: i32, address: RuntimeAddress, in_kernel: bool) -> &Mapping {
        let owner = if in_kernel { None } else { Some(pid) };
        let slot = (pid as usize).wrapping_add((address.0 >> 20) as usize) % RECENT_MAPPINGS;
        if !self.recent.get(slot).is_some_and(|recent| recent.owner == owner && recent.mapping.holds(address)) {
            self.remember_mapping(owner, address, slot);
        }
        &self.recent[slot].mapping
    }

    /// Gaps count too: code without frame pointers has a caller in one in nearly every sample.
    #[inline(never)]
    fn remember_mapping(&mut self, owner: Option<i32>, address: RuntimeAddress, slot: usize) {
        let mapping = match owner {
            None => self
                .kernel
                .mapping_at(address)
                .copied()
                .unwrap_or_else(|| self.kernel.gap_at(address, BinaryId::KERNEL)),
            Some(pid) => self.space(pid).and_then(|space| space.mapping_at(address)).copied().unwrap_or_else(|| {
                let binary = self.unmapped(pid, address).binary;
                self.processes[&pid].space.gap_at(address, binary)
            }),
        };
        let recent = RecentMapping { owner, mapping };
        // A mapping is right in any slot, so it also fills those that are still empty.
        self.recent.resize(RECENT_MAPPINGS, recent);
        self.recent[slot] = recent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(pid: i32, path: &'static str) -> Record<'static> {
        Record::Mmap(Mmap { pid, tid: pid, start: 0x1000, length: 0x1000, path: path.into(), ..Mmap::default() })
    }

    fn comm(pid: i32, name: &'static str, is_exec: bool) -> Record<'static> {
        Record::Comm(Comm { pid, tid: pid, name: name.into(), is_exec })
    }

    fn task(parent: i32, pid: i32) -> Task {
        Task { pid, tid: pid, parent_pid: parent, parent_tid: parent, is_synthetic: false }
    }

    fn seen_after(records: &[Record<'_>], pid: i32) -> String {
        let mut machine = Machine::default();
        records.iter().for_each(|record| machine.apply(record));
        let (name, location) = (machine.thread_name(pid, pid), machine.locate(pid, RuntimeAddress(0x1800), false));
        format!("{} {}", machine.name(name), machine.binaries[location.binary].path)
    }

    #[test]
    fn a_task_is_followed_through_fork_rename_exec_and_reuse_of_its_pid() {
        let mut records = vec![comm(1, "zygote", true), map(1, "/libart.so"), Record::Fork(task(1, 2))];
        assert_eq!(seen_after(&records, 2), "zygote /libart.so");
        records.extend([comm(2, "app", false), map(2, "/libapp.so")]);
        assert_eq!(seen_after(&records, 2), "app /libapp.so");
        assert_eq!(seen_after(&records, 1), "zygote /libart.so");
        records.push(comm(2, "tool", true));
        assert_eq!(seen_after(&records, 2), "tool [unknown]");
        records.extend([map(2, "/tool"), Record::Exit(task(1, 2))]);
        assert_eq!(seen_after(&records, 2), "tool /tool");
        records.push(Record::Fork(task(9, 2)));
        assert_eq!(seen_after(&records, 2), ":2 [unknown]");
    }

    #[test]
    fn a_process_keeps_its_name_when_only_its_main_thread_is_renamed() {
        let name_after = |records: &[Record<'_>]| {
            let mut machine = Machine::default();
            records.iter().for_each(|record| machine.apply(record));
            machine.process_name(2)
        };
        let stated = Record::ProcessName(Comm { pid: 2, tid: 2, name: "cameraserver".into(), is_exec: false });
        assert_eq!(name_after(&[stated, comm(2, "main-loop", false)]), "cameraserver");
        assert_eq!(name_after(&[comm(2, "server", true), comm(2, "main-loop", false)]), "server");
        assert_eq!(name_after(&[comm(1, "zygote", true), Record::Fork(task(1, 2)), comm(2, "app", false)]), "app");
        assert_eq!(name_after(&[comm(2, "binder:2_1", false), map(2, "/bin/hal")]), "hal");
    }

    #[test]
    fn an_address_is_located_alike_whatever_was_located_before() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut machine = Machine::default();
        for turn in 0..20_000 {
            let (pid, start) = (random.i32(-1..3), random.u64(..40) << 18);
            if turn % 200 == 0 {
                let path = format!("/{turn}.so").into();
                machine.map(&Mmap { pid, start, length: random.u64(1..4) << 16, path, ..Mmap::default() });
            }
            let address = RuntimeAddress([start + random.u64(..1 << 18), start, u64::MAX][turn % 3]);
            assert_eq!(machine.locate(pid, address, true), machine.locate_in_kernel(address));
            let mapped = machine.space(pid).and_then(|space| space.locate(address));
            assert_eq!(machine.locate(pid, address, false), mapped.unwrap_or_else(|| machine.unmapped(pid, address)));
        }
    }

    #[test]
    fn children_cannot_multiply_their_parents_maps_without_end() {
        let mut machine = Machine::default();
        (1..50_000).for_each(|page| _ = machine.map(&Mmap { pid: 1, start: page << 12, length: 1, ..Mmap::default() }));
        let is_refused = |pid: &i32| {
            [Record::Fork(task(1, *pid)), map(*pid, "/own.so")].iter().for_each(|record| machine.apply(record));
            machine.is_overfull()
        };
        assert!(matches!((2..200).find(is_refused), Some(80..=105)));
    }

    #[test]
    fn dead_tasks_are_forgotten() {
        let mut machine = Machine::default();
        for pid in 2..50_000 {
            machine.apply(&Record::Fork(task(1, pid)));
            machine.apply(&Record::Exit(task(1, pid)));
        }
        assert_eq!((machine.threads.len(), machine.processes.len()), (EXITS_REMEMBERED, EXITS_REMEMBERED));
    }
}
