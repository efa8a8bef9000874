//! Decides which probes time a function, and where they go.

use dp_events::Result;
use dp_events::probe::syntax::Definition;
use dp_events::probe::{ProbedFile, Site, find_file};
use dp_latency::Role;
use dp_latency::code::{Exits, Import};
use dp_symbols::{Arch, ElfAddress, file_name};

/// How many functions in other libraries a tail call is followed through.
const MAX_IMPORTS: usize = 16;
/// A function with more ways out than this has some left unprobed.
const MAX_SITES: usize = 256;

/// What the probes of one event have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub role: Role,
    /// The kernel's return probe, which overwrites the return address.
    pub is_return_probe: bool,
    /// The bytes of the function's frame that are still on the stack.
    pub pops: u32,
}

impl Shape {
    pub fn plain(role: Role) -> Self {
        Self { role, is_return_probe: false, pops: 0 }
    }

    pub fn return_probe(role: Role) -> Self {
        Self { role, is_return_probe: true, pops: 0 }
    }

    /// A probe that fetches the stack pointer and the return address, as [`dp_latency::Probe`] describes them.
    pub fn definition(self, arch: Arch) -> Definition {
        let return_address = match arch {
            Arch::X86 | Arch::X86_64 if self.is_return_probe => "%ip".into(),
            Arch::X86 | Arch::X86_64 => "+0(%sp)".into(),
            _ if self.is_return_probe => "%pc".into(),
            _ if self.pops != 0 => format!("+{}(%sp)", self.pops - 4),
            Arch::Arm64 => "%x30".into(),
            _ => "%lr".to_owned(),
        };
        let arguments = vec!["sp=%sp:x64".into(), format!("ra={return_address}:x32")];
        Definition { is_return: self.is_return_probe, arguments, ..Definition::default() }
    }

    /// What takes the stack pointer at such a probe to its value at the entry.
    pub fn to_entry(self, arch: Arch) -> i32 {
        match arch {
            Arch::X86 | Arch::X86_64 if self.is_return_probe => -i32::from(arch.word_size()),
            _ => self.pops as i32,
        }
    }
}

/// The probes of one function.
#[derive(Debug, Default)]
pub(super) struct Placement {
    pub groups: Vec<(Shape, Vec<Site>)>,
    /// Some calls may end where there is no probe.
    pub is_incomplete: bool,
}

fn is_c_library(path: &str) -> bool {
    let stem = file_name(path).split(['.', '-']).next().unwrap_or_default();
    matches!(stem, "libc" | "libm" | "libdl" | "libpthread" | "librt" | "ld")
}

/// Whether `file` is a program in which nothing ever walks the stack, so that a return probe can do no harm.
fn is_plain_c_program(file: &ProbedFile) -> bool {
    let elf = &file.elf;
    let imports = elf.section(".dynstr").and_then(|section| elf.section_bytes(section)).unwrap_or_default();
    // These load other code, unwind the stack or change to another. Names in the table may share their ends.
    const RISKY: [&[u8]; 6] = [b"dlopen", b"pthread_exit", b"pthread_cancel", b"backtrace", b"context", b"sigaltstack"];
    let is_risky = |name: &[u8]| RISKY.iter().any(|risky| name.ends_with(risky));
    elf.section(".interp").is_some()
        && !is_c_library(&file.path)
        && [".gcc_except_table", ".gopclntab"].iter().all(|name| elf.section(name).is_none())
        && elf.needed_libraries().iter().all(|name| is_c_library(name))
        && !imports.split(|&byte| byte == 0).any(is_risky)
}

impl Placement {
    /// `pids` are the running targets, whose maps say which libraries they use.
    pub fn of(file: &ProbedFile, entry: ElfAddress, pids: &[i32]) -> Result<Self> {
        let arch = file.arch()?;
        let exits = Exits::find(&file.elf, arch, entry);
        let mut placement = Self::default();
        placement.add(Shape::plain(Role::Entry), file.site(entry)?);
        for &jump in &exits.jumps_to_entry {
            placement.add(Shape::plain(Role::JumpToEntry), file.site(jump)?);
        }
        let entry_groups = placement.groups.len();
        let mut follower = Follower { placement, arch, pids, followed: Vec::new() };
        follower.followed.push((file.path.clone(), entry));
        follower.add_exits(file, &exits, true)?;
        let mut placement = follower.placement;

        // A second probe on the first instruction might fire before the entry's.
        let ends_at_once = exits.returns.iter().any(|exit| exit.address == entry);
        if placement.is_incomplete || ends_at_once {
            if arch != Arch::Arm && (is_plain_c_program(file) || ends_at_once && exits.returns.len() == 1) {
                placement.groups.truncate(entry_groups);
                placement.add(Shape::return_probe(Role::Return), file.site(entry)?);
                placement.is_incomplete = false;
            } else if ends_at_once {
                placement.groups.truncate(entry_groups);
            }
        }
        Ok(placement)
    }

    pub fn sees_returns(&self) -> bool {
        self.groups.iter().any(|(shape, _)| matches!(shape.role, Role::Return | Role::CalleeReturn))
    }

    pub fn has_return_probe_at_entry(&self) -> bool {
        self.groups.iter().any(|(shape, _)| *shape == Shape::return_probe(Role::Return))
    }

    fn add(&mut self, shape: Shape, site: Site) {
        let known = || self.groups.iter().flat_map(|(_, sites)| sites);
        if !shape.is_return_probe && known().any(|other| other.in_file == site.in_file) {
            return;
        } else if known().count() >= MAX_SITES {
            self.is_incomplete = true;
            return;
        }
        match self.groups.iter_mut().find(|(other, _)| *other == shape) {
            Some((_, sites)) if sites.iter().any(|other| other.in_file == site.in_file) => {}
            Some((_, sites)) => sites.push(site),
            None => self.groups.push((shape, vec![site])),
        }
    }
}

/// Follows tail calls from library to library.
struct Follower<'a> {
    placement: Placement,
    arch: Arch,
    pids: &'a [i32],
    /// Each function, by its file's path and its address.
    followed: Vec<(String, ElfAddress)>,
}

impl Follower<'_> {
    fn add_exits(&mut self, file: &ProbedFile, exits: &Exits, is_timed_function: bool) -> Result<()> {
        self.placement.is_incomplete |= exits.is_incomplete;
        for exit in &exits.returns {
            let role = if exit.is_own && is_timed_function { Role::Return } else { Role::CalleeReturn };
            self.placement.add(Shape { pops: exit.pops, ..Shape::plain(role) }, file.site(exit.address)?);
        }
        for import in &exits.imports {
            if !self.follow_import(file, import)? {
                self.placement.is_incomplete = true;
            }
        }
        Ok(())
    }

    /// Returns whether the callee was found. If the dynamic linker chose another, its calls stay unpaired.
    fn follow_import(&mut self, file: &ProbedFile, import: &Import) -> Result<bool> {
        if let Some(is_followed) = self.follow_into(file, import, file)? {
            return Ok(is_followed);
        }
        let folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        for name in file.elf.needed_libraries() {
            let candidates = [Some(format!("{folder}/{name}")), find_file(&name, self.pids).ok()];
            let mut libraries = candidates.iter().flatten().filter_map(|path| ProbedFile::open(path).ok());
            if let Some(library) = libraries.find(|library| library.elf.arch == Some(self.arch))
                && let Some(is_followed) = self.follow_into(file, import, &library)?
            {
                return Ok(is_followed);
            }
        }
        Ok(false)
    }

    /// `None` if `library` does not define the function that `file` imports.
    fn follow_into(&mut self, file: &ProbedFile, import: &Import, library: &ProbedFile) -> Result<Option<bool>> {
        let mut callee = None;
        library.elf.for_each_function(|function| {
            if function.name == import.name.as_bytes() && !function.is_superseded {
                callee = Some(function);
            }
        });
        let Some(callee) = callee else { return Ok(None) };
        if callee.is_indirect {
            // Which variant of memcpy and its like will run is not known. But no exception passes through them, and
            // at the jump the stack is as at a function's entry.
            let is_safe = is_c_library(&library.path) && !import.is_conditional && self.arch != Arch::Arm;
            if is_safe {
                self.placement.add(Shape::return_probe(Role::CalleeReturn), file.site(import.jump)?);
            }
            return Ok(Some(is_safe));
        }
        let key = (library.path.clone(), callee.address);
        if key == self.followed[0] {
            self.placement.add(Shape::plain(Role::JumpToEntry), file.site(import.jump)?);
        } else if self.followed.len() > MAX_IMPORTS {
            return Ok(Some(false));
        } else if !self.followed.contains(&key) {
            self.followed.push(key);
            self.add_exits(library, &Exits::find(&library.elf, self.arch, callee.address), false)?;
        }
        Ok(Some(true))
    }
}
