//! The binaries that a recording maps, each stored once.

use dp_perfdata::record::{Mmap, PROT_FILE, PROT_JIT};
use rustc_hash::FxHashMap;

use crate::{BuildId, FileOffset, RuntimeAddress};

pub const KERNEL: &str = "[kernel.kallsyms]";
/// The page in which the kernel runs the trampoline of return probes, and the instructions that probes replace.
pub const PROBE_TRAMPOLINE: &str = "[uprobes]";

/// An index into [`Binaries`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BinaryId(pub u32);

impl BinaryId {
    pub const KERNEL: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where the code of a binary comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryKind {
    Kernel,
    Module,
    File,
    Vdso {
        is_32_bit: bool,
    },
    /// Methods that ART's JIT compiled, as a recorder found them described.
    Jit,
    /// Memory with no file. Only the process's perf map can name it.
    Anonymous {
        pid: i32,
    },
    /// The addresses of a process that lie in no known mapping. simpleperf drops the mappings of JIT code, so a
    /// perf map may still name them.
    Unmapped {
        pid: i32,
    },
}

impl BinaryKind {
    /// The process whose perf map may name this code.
    pub fn perf_map_owner(self) -> Option<i32> {
        match self {
            Self::Anonymous { pid } | Self::Unmapped { pid } => Some(pid),
            _ => None,
        }
    }

    /// Whether the code lies in no file, so that its addresses say nothing of another run.
    pub fn is_fileless(self) -> bool {
        matches!(self, Self::Jit | Self::Anonymous { .. } | Self::Unmapped { .. })
    }
}

/// A file, or other source of code, that some process has mapped.
#[derive(Clone, Debug)]
pub struct Binary {
    pub path: String,
    pub kind: BinaryKind,
    pub inode: u64,
    /// Only where the mapping's own record gives it.
    pub build_id: Option<BuildId>,
    /// Where it was first mapped, from which offset, and by whom. For the kernel, `start` is the
    /// address of [`Binaries::kernel_anchor`].
    pub start: RuntimeAddress,
    pub length: u64,
    pub offset: FileOffset,
    pub pid: i32,
}

impl Binary {
    pub fn in_kernel(&self) -> bool {
        matches!(self.kind, BinaryKind::Kernel | BinaryKind::Module)
    }

    /// Its path, unless that is one that was made up for JIT code.
    pub fn shown_name(&self) -> &str {
        match self.kind {
            BinaryKind::Jit if self.path.contains("_jit_zygote_cache") => "[JIT zygote cache]",
            BinaryKind::Jit => "[JIT app cache]",
            _ => &self.path,
        }
    }

    /// The name of the vdso's image in a recording.
    pub fn image_name(&self) -> &'static str {
        if self.kind == (BinaryKind::Vdso { is_32_bit: true }) { "[vdso32]" } else { "[vdso]" }
    }

    /// The path without the kernel's note that the file is gone.
    pub fn live_path(&self) -> &str {
        self.path.strip_suffix(" (deleted)").unwrap_or(&self.path)
    }
}

/// Whether a mapping's path is one of ART's names for the memory that holds its JIT-compiled code.
pub fn is_jit_cache(path: &str) -> bool {
    ["jit-cache", "jit-zygote-cache", "jit-code-cache"].iter().any(|name| path.contains(name))
}

/// The C library and its kin, in whose same few functions all waits end. A program's own code calls into them.
pub fn is_c_library(path: &str) -> bool {
    ["libc.", "libc-", "libc++", "libpthread", "[vdso"].iter().any(|start| file_name(path).starts_with(start))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn kind_of(map: &Mmap<'_>) -> BinaryKind {
    let path = &*map.path;
    let is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
    let is_anonymous =
        ["[", "//anon", "/memfd:", "/anon_hugepage", "/SYSV"].iter().any(|prefix| path.starts_with(prefix));
    match path {
        _ if map.pid == -1 && (path.starts_with("[kernel.kallsyms") || file_name(path).starts_with("vmlinux")) => {
            BinaryKind::Kernel
        }
        _ if map.pid == -1 => BinaryKind::Module,
        _ if map.prot & PROT_JIT != 0 => BinaryKind::Jit,
        "[vdso]" => BinaryKind::Vdso { is_32_bit: map.start < 1 << 32 },
        // simpleperf names such dex files by their offset, like any other.
        _ if path.contains("extracted in memory from") => BinaryKind::File,
        _ if map.prot & PROT_FILE != 0 || path.starts_with("/memfd:") && BuildId::new(map.build_id).is_some() => {
            BinaryKind::File
        }
        _ if path.is_empty() || is_anonymous || is_device => BinaryKind::Anonymous { pid: map.pid },
        _ => BinaryKind::File,
    }
}

/// Every binary seen so far, the kernel first.
#[derive(Debug)]
pub struct Binaries {
    list: Vec<Binary>,
    by_key: FxHashMap<(String, BinaryKind, u64, Option<BuildId>), BinaryId>,
    /// The kernel symbol whose address the recording gives, which undoes KASLR.
    pub kernel_anchor: String,
}

impl Default for Binaries {
    fn default() -> Self {
        let (start, offset) = Default::default();
        let path = KERNEL.to_owned();
        let kind = BinaryKind::Kernel;
        let kernel = Binary { path, kind, inode: 0, build_id: None, start, length: 0, offset, pid: -1 };
        Self { list: vec![kernel], by_key: FxHashMap::default(), kernel_anchor: String::new() }
    }
}

impl Binaries {
    pub(crate) fn intern(&mut self, map: &Mmap<'_>) -> BinaryId {
        let kind = kind_of(map);
        if kind == BinaryKind::Kernel {
            self.kernel_anchor = map.path.strip_prefix(KERNEL).unwrap_or_default().to_owned();
            // perf stores the anchor's address as the offset; simpleperf starts the map there.
            self.list[0].start = RuntimeAddress(if map.offset != 0 { map.offset } else { map.start });
            return BinaryId::KERNEL;
        }
        self.intern_as(kind, map)
    }

    /// Stands for the addresses of a process that lie in no mapping.
    pub(crate) fn unmapped(&mut self, pid: i32) -> BinaryId {
        self.intern_as(BinaryKind::Unmapped { pid }, &Mmap { pid, path: "[unknown]".into(), ..Mmap::default() })
    }

    fn intern_as(&mut self, kind: BinaryKind, map: &Mmap<'_>) -> BinaryId {
        let inode = map.inode;
        let build_id = BuildId::new(map.build_id);
        *self.by_key.entry((map.path.to_string(), kind, inode, build_id)).or_insert_with(|| {
            self.list.push(Binary {
                path: map.path.to_string(),
                kind,
                inode,
                build_id,
                start: RuntimeAddress(map.start),
                length: map.length,
                offset: FileOffset(map.offset),
                pid: map.pid,
            });
            BinaryId(self.list.len() as u32 - 1)
        })
    }

    pub fn list(&self) -> &[Binary] {
        &self.list
    }
}

impl std::ops::Index<BinaryId> for Binaries {
    type Output = Binary;

    fn index(&self, id: BinaryId) -> &Binary {
        &self.list[id.index()]
    }
}
