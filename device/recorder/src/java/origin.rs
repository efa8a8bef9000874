//! How Java code appears in a recording. These are simpleperf's conventions, so that it can read the file.

use std::sync::Arc;

use dp_art::Method;
use dp_perfdata::features::{self, CodeImage, FileKind, FileSymbols, Sections, StoredSymbol};
use dp_perfdata::record::{Mmap, PROT_EXEC, PROT_JIT};
use dp_symbols::{Mapping, Position};

use super::dex_files::LoadedDex;

const PROT_READ: u32 = 1;

/// What stands behind a mapping that the recorder has made up.
#[derive(Clone, Debug)]
pub enum Origin {
    Jit(Arc<Method>),
    Dex(LoadedDex),
}

/// A mapping that takes back a method's, for where nothing is known any more.
pub fn blank_map(pid: i32, stale: &Mapping) -> Mmap<'static> {
    let path = "[anon:dalvik-jit-code-cache]".into();
    let length = stale.end.0 - stale.start.0;
    Mmap { pid, tid: pid, start: stale.start.0, length, prot: PROT_READ | PROT_EXEC, path, ..Mmap::default() }
}

impl Origin {
    /// Each compilation of a method is a binary of its own, so an address may name another one later.
    fn path(&self) -> String {
        match self {
            Self::Jit(method) => {
                let cache = if method.is_zygotes { "zygote" } else { "app" };
                format!("perf.data_jit_{cache}_cache:{}-{}", method.number, u64::from(method.number) + 1)
            }
            Self::Dex(dex) => dex.container.path.clone(),
        }
    }

    pub fn map(&self, pid: i32) -> Mmap<'static> {
        let map = Mmap { pid, tid: pid, path: self.path().into(), ..Mmap::default() };
        match self {
            Self::Jit(method) => Mmap { start: method.start.0, length: method.size, prot: PROT_JIT | PROT_EXEC, ..map },
            Self::Dex(dex) => {
                Mmap { start: dex.addresses.start, length: dex.size(), offset: dex.offset, prot: PROT_READ, ..map }
            }
        }
    }

    pub fn name_at(&self, position: Position) -> Option<String> {
        match (self, position) {
            (Self::Jit(method), _) => Some(method.name.clone()),
            (Self::Dex(dex), Position::InFile(offset)) => {
                dex.container.methods_at(&[offset.0]).symbols.pop().map(|it| it.name)
            }
            (Self::Dex(_), Position::InMemory(_)) => None,
        }
    }

    /// Adds the names at `positions`, with their instructions and lines.
    pub fn describe(&self, positions: &[Position], sections: &mut Sections) {
        let mut file = FileSymbols { path: self.path(), ..FileSymbols::default() };
        match self {
            Self::Jit(method) => {
                file.kind = FileKind::Elf;
                file.symbols =
                    vec![StoredSymbol { address: method.start.0, size: method.size, name: method.name.clone() }];
                if let Some(code) = method.code() {
                    let instruction_set = if method.is_thumb { CodeImage::THUMB } else { method.arch.name() }.into();
                    let image =
                        CodeImage { name: self.path(), address: method.start.0, bytes: code.to_vec(), instruction_set };
                    image.encode(sections.entry(features::IMAGES).or_default());
                }
                if let Some(elf) = &method.image_with_lines {
                    let image = CodeImage { name: self.path(), bytes: elf.bytes().to_vec(), ..CodeImage::default() };
                    image.encode(sections.entry(features::IMAGES).or_default());
                }
            }
            Self::Dex(dex) => {
                let mut offsets = Vec::new();
                for position in positions {
                    if let Position::InFile(offset) = position {
                        offsets.push(offset.0);
                    }
                }
                offsets.sort_unstable();
                file = dex.container.methods_at(&offsets);
            }
        }
        file.encode(sections.entry(features::FILE2).or_default());
    }
}
