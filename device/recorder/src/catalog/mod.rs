//! What a recording must carry to be read anywhere: the build id and the hit symbols of each binary.
//!
//! `hits` remembers where samples fell, `files` opens what they fell in, and `description`, `kernel`
//! and `perf_maps` turn both into feature sections.

mod call_targets;
mod description;
mod disguised;
mod embedding;
mod files;
mod hits;
mod kallsyms;
mod kcore;
mod kernel;
mod mapped;
mod perf_maps;
mod steady;
mod symbols;
mod symfs;
mod versions;

use description::Descriptions;
use dp_perfdata::features::{Sections, meta};
use dp_perfdata::record::{Mmap, PROT_DATA, Trailer};
use dp_perfdata::{ChainStyle, Events, Link, Record, Sample};
use dp_symbols::{BinaryId, BinaryKind, Location, Machine, PROBE_TRAMPOLINE, RuntimeAddress};
use dp_unwind::{End, LINK_REGISTER_MASK, Modules, Tables};
use files::Files;
use hits::Hits;
pub use kallsyms::{maps as kernel_maps, text_start as kernel_text_start, whole_table as kernel_table};
use kernel::Kernel;
pub use perf_maps::PerfMaps;
use symbols::in_memory;
pub(crate) use symfs::unstripped;
pub use versions::WallTime;

use crate::deep::Doubts;
use crate::java::{Java, Origin, Place, is_libart};
use crate::late_facts::LateFacts;

/// The recorded machine's tasks and binaries, and what samples have hit in them.
#[derive(Debug)]
pub struct Catalog {
    pub machine: Machine,
    pub(crate) java: Java,
    pub(crate) doubts: Doubts,
    pub(crate) late_facts: LateFacts,
    files: Files,
    hits: Hits,
    kernel: Kernel,
    pub(crate) chain_style: ChainStyle,
    /// Folders with unstripped copies of the binaries.
    pub(crate) symfs: Vec<String>,
}

impl Catalog {
    pub fn new(recording_start: WallTime, chain_style: ChainStyle) -> Self {
        Self {
            machine: Machine::default(),
            java: Java::default(),
            doubts: Doubts::default(),
            late_facts: LateFacts::default(),
            files: Files::new(recording_start),
            hits: Hits::default(),
            kernel: Kernel::default(),
            chain_style,
            symfs: Vec::new(),
        }
    }

    /// For a recording from another boot, whose kernel addresses mean nothing now.
    pub(crate) fn disown_kernel(&mut self, reason: &str) {
        self.kernel = Kernel::of_another_boot(reason);
    }

    pub(crate) fn apply(&mut self, record: &Record<'_>) {
        if matches!(record, Record::Mmap(map) if map.prot == PROT_DATA) {
            return;
        }
        if matches!(
            record,
            Record::Mmap(_) | Record::Comm(_) | Record::ProcessName(_) | Record::Fork(_) | Record::Exit(_)
        ) {
            self.machine.apply(record);
            self.hits.forget_addresses();
            self.files.make_room(&self.machine.binaries);
            self.java.apply(record);
        }
        if let Record::Mmap(map) = record
            && is_libart(map)
            && let Some(location) = self.locate(map.pid, RuntimeAddress(map.start), false)
            && let Some(Ok(libart)) = self.files.open(location.binary, &self.machine.binaries)
        {
            self.java.libart_was_mapped(&libart.elf, map);
        }
    }

    /// Stores in `out` the mappings that Java code at `places` lacks. Returns whether there were any.
    pub(crate) fn map_java_code(
        &mut self,
        sample: &Sample<'_>,
        places: &mut dyn Iterator<Item = Place>,
        out: &mut Vec<u8>,
    ) -> bool {
        let corrections = self.java.corrections(sample.pid, sample.time, places, &self.machine);
        let has_any = !corrections.is_empty();
        for correction in corrections {
            correction.map.encode(Trailer { time: sample.time, id: Events::stored_id(0) }, out);
            let start = RuntimeAddress(correction.map.start);
            self.apply(&Record::Mmap(correction.map));
            if let (Some(origin), Some(location)) = (correction.origin, self.locate(sample.pid, start, false)) {
                self.java.add_binary(location.binary, origin);
            }
        }
        has_any
    }

    /// The same, for a sample whose chain is stored as the kernel made it.
    pub(crate) fn map_java_code_in_chain(&mut self, sample: &Sample<'_>, out: &mut Vec<u8>) {
        let callers = sample.callers(self.chain_style).filter_map(|link| match link {
            Link::Frame { address, in_kernel: false } => Some(address),
            _ => None,
        });
        let addresses = [sample.ip].into_iter().chain(callers);
        self.map_java_code(sample, &mut addresses.map(|address| Place::Instruction(RuntimeAddress(address))), out);
    }

    /// Whether `address` lies in the page where the kernel runs probed instructions.
    pub(crate) fn is_probe_slot(&self, pid: i32, address: RuntimeAddress) -> bool {
        self.locate(pid, address, false).is_some_and(|it| self.machine.binaries[it.binary].path == PROBE_TRAMPOLINE)
    }

    /// Call this before a map is stored or applied. Returns whether it has changed the map.
    pub(crate) fn refine_map(&mut self, map: &mut Mmap<'_>, mapped_at: WallTime) -> bool {
        let original = map.clone();
        self.files.refine(map, mapped_at);
        *map != original
    }

    /// Notes every address of a sample, and returns the location of the sampled one.
    pub(crate) fn note_hits(&mut self, sample: &Sample<'_>) -> Location {
        for link in sample.callers(self.chain_style) {
            if let Link::Frame { address, in_kernel } = link
                && !self.hits.was_just_seen(sample.pid, RuntimeAddress(address))
            {
                self.note_hit(sample.pid, RuntimeAddress(address), in_kernel);
            }
        }
        if let Some(link) = sample.registers.filter(|it| it.mask == LINK_REGISTER_MASK).and_then(|it| it.values.get(0))
        {
            self.note_hit(sample.pid, RuntimeAddress(link.wrapping_sub(1)), false);
        }
        let ip = RuntimeAddress(sample.ip);
        if sample.in_kernel() {
            self.kernel.note_sampled(ip);
        }
        self.note_hit(sample.pid, ip, sample.in_kernel()).unwrap_or_else(|| self.machine.unmapped(sample.pid, ip))
    }

    /// Where a sample's callers are, innermost first. Those in no mapping are left out.
    pub fn callers_of(&self, sample: &Sample<'_>) -> impl Iterator<Item = Location> {
        sample.callers(self.chain_style).filter_map(|link| match link {
            Link::Frame { address, in_kernel } => self.locate(sample.pid, RuntimeAddress(address), in_kernel),
            Link::Mark(_) => None,
        })
    }

    /// `None` for an address in no mapping.
    fn locate(&self, pid: i32, address: RuntimeAddress, in_kernel: bool) -> Option<Location> {
        if in_kernel { Some(self.machine.locate_in_kernel(address)) } else { self.machine.space(pid)?.locate(address) }
    }

    fn note_hit(&mut self, pid: i32, address: RuntimeAddress, in_kernel: bool) -> Option<Location> {
        let location = self.locate(pid, address, in_kernel)?;
        if self.hits.add(location) && self.java.origin_of(location.binary).is_none() {
            // By the end of the recording, the file may be gone.
            self.files.open(location.binary, &self.machine.binaries);
        }
        Some(location)
    }

    /// For raw stacks, where any mapped file may turn out to hold a caller.
    pub fn include_every_file(&mut self) {
        for index in 0..self.machine.binaries.list().len() {
            self.files.open(BinaryId(index as u32), &self.machine.binaries);
        }
    }

    /// Call this before a series of [`Catalog::name_of`].
    pub fn forget_overwritten_files(&mut self) {
        self.files.forget_overwritten();
    }

    pub fn is_bytecode(&self, location: Location) -> bool {
        matches!(self.java.origin_of(location.binary), Some(crate::java::Origin::Dex(_)))
    }

    pub fn name_of(&self, location: Location, perf_maps: &mut PerfMaps) -> Option<String> {
        if let Some(origin) = self.java.origin_of(location.binary) {
            return origin.name_at(location.position);
        }
        let symbol = match self.machine.binaries[location.binary].kind {
            BinaryKind::Kernel | BinaryKind::Module => {
                self.kernel.symbols().ok()?.lookup(in_memory(&location.position)?)
            }
            BinaryKind::Anonymous { pid } | BinaryKind::Unmapped { pid } => {
                perf_maps.of(pid)?.lookup(in_memory(&location.position)?)
            }
            _ => {
                let elf = &self.files.open(location.binary, &self.machine.binaries)?.as_ref().ok()?.elf;
                elf.symbols().lookup(elf.layout.locate(location.position)?)
            }
        };
        Some(symbol?.name.into())
    }

    /// Makes the next [`Catalog::take_news`] tell everything, for a file that starts afresh.
    pub(crate) fn forget_descriptions(&mut self) {
        self.hits.refresh();
        self.files.forget_descriptions();
        self.kernel.forget_descriptions();
    }

    /// Features for all that was first hit since the last call.
    pub fn take_news(&mut self) -> Sections {
        let mut sections = Sections::new();
        self.files.forget_overwritten();
        let mut descriptions = Descriptions::new();
        let mut kernel_addresses = Vec::new();
        for (index, binary) in self.machine.binaries.list().iter().enumerate() {
            let id = BinaryId(index as u32);
            let positions = self.hits.take_fresh(id);
            let is_new_file = self.files.mark_described(id);
            if positions.is_empty() && !is_new_file {
                continue;
            }
            if let Some(origin) = self.java.origin_of(id) {
                origin.describe(&positions, &mut sections);
            } else if let Some(file) = self.files.if_opened(id) {
                for line in file.iter().flat_map(|it| self.java.describe_shared_code(&binary.path, &it.elf, &positions))
                {
                    self.late_facts.add_line(meta::SHARED_CODE, &line);
                }
                descriptions.add(binary, file, positions, is_new_file);
            } else if binary.in_kernel() {
                self.kernel.describe_binary(binary, &mut sections);
                kernel_addresses.extend(positions.iter().filter_map(in_memory));
            } else if let Some(pid) = binary.kind.perf_map_owner() {
                perf_maps::describe(pid, &positions, &mut sections);
            }
        }
        self.doubts.describe(&mut sections);
        self.late_facts.describe(&mut sections);
        descriptions.encode(&self.symfs, &mut sections);
        if !kernel_addresses.is_empty() {
            self.kernel.describe_functions(&kernel_addresses, &mut sections);
        }
        sections
    }
}

impl Modules for Catalog {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End> {
        if let Some(Origin::Jit(method)) = self.java.origin_of(binary) {
            return Ok(&method.tables);
        }
        match self.files.open(binary, &self.machine.binaries) {
            Some(Ok(file)) => Ok(file.tables()),
            Some(Err(_)) => Err(End::NoBinary),
            None if self.machine.binaries[binary].path == PROBE_TRAMPOLINE => Err(End::Probe),
            None if self.java.is_jit_cache(&self.machine.binaries[binary]) => Err(End::UnknownJava),
            None => Err(End::NoRule),
        }
    }
}
