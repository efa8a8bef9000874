//! A JIT-compiled method, as one of ART's ELF images describes it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use dp_symbols::{Arch, Bytes, Elf, Layout, RuntimeAddress};
use dp_unwind::Tables;

use crate::memory::Memory;

/// ART compiles no method of more than 65,535 code units, which come to far less than this.
const MAX_CODE_SIZE: u64 = 4 << 20;

static NEXT_NUMBER: AtomicU32 = AtomicU32::new(0);

/// One compilation of a Java method, at one address.
#[derive(Debug)]
pub struct Method {
    /// No other has the same.
    pub number: u32,
    pub name: String,
    pub start: RuntimeAddress,
    pub size: u64,
    pub arch: Arch,
    pub is_thumb: bool,
    /// It lies in the cache that the zygote shares with every app.
    pub is_zygotes: bool,
    /// The unwind information of its image, at runtime addresses.
    pub tables: Arc<Tables>,
    /// Its image, if that has full debug information. ART never packs such an image with others.
    pub image_with_lines: Option<Arc<Elf>>,
    code: OnceLock<Vec<u8>>,
}

impl Method {
    /// The methods of an image: one or, once ART has packed it, many. None if it is no ELF file.
    pub fn all_in(image: Vec<u8>, is_zygotes: bool) -> Vec<Self> {
        let Ok(elf) = Elf::parse(Bytes::new(image)).map(Arc::new) else { return Vec::new() };
        let Some(arch) = elf.arch else { return Vec::new() };
        let tables = Arc::new(Tables::new(Layout::default(), [elf.clone()]));
        let mut methods = Vec::new();
        elf.for_each_function(|function| {
            if (1..=MAX_CODE_SIZE).contains(&function.size) && function.address.0.checked_add(function.size).is_some() {
                methods.push(Self {
                    number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
                    name: String::from_utf8_lossy(function.name).into_owned(),
                    start: RuntimeAddress(function.address.0),
                    size: function.size,
                    arch,
                    is_thumb: function.is_thumb,
                    is_zygotes,
                    tables: tables.clone(),
                    image_with_lines: elf.section(".debug_line").map(|_| elf.clone()),
                    code: OnceLock::new(),
                });
            }
        });
        methods
    }

    pub fn end(&self) -> RuntimeAddress {
        RuntimeAddress(self.start.0 + self.size)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    /// Its instructions, if they were copied while they were there.
    pub fn code(&self) -> Option<&[u8]> {
        self.code.get().map(Vec::as_slice)
    }

    pub(crate) fn read_code(&self, memory: &dyn Memory) -> Option<Vec<u8>> {
        memory.bytes(self.start.0, self.size, MAX_CODE_SIZE)
    }

    pub(crate) fn keep_code(&self, code: Vec<u8>) {
        let _ = self.code.set(code);
    }
}
