//! The running kernel's code, from /proc/kcore.

use std::fs::File;
use std::os::unix::fs::FileExt;

use object::LittleEndian;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

/// A range of kernel memory, and where the file has it.
struct Segment {
    address: u64,
    offset: u64,
    size: u64,
}

fn segments<H: FileHeader<Endian = LittleEndian>>(head: &[u8]) -> Option<Vec<Segment>> {
    let describe = |header: &H::ProgramHeader| Segment {
        address: header.p_vaddr(LittleEndian).into(),
        offset: header.p_offset(LittleEndian).into(),
        size: header.p_filesz(LittleEndian).into(),
    };
    Some(H::parse(head).ok()?.program_headers(LittleEndian, head).ok()?.iter().map(describe).collect())
}

/// The kernel's memory as an ELF core file. Only root has it, and only on some kernels.
pub struct Core {
    file: File,
    segments: Vec<Segment>,
}

impl Core {
    pub fn open() -> Option<Self> {
        let file = File::open("/proc/kcore").ok()?;
        let mut head = vec![0; 8192];
        file.read_exact_at(&mut head, 0).ok()?;
        let segments = segments::<FileHeader64<_>>(&head).or_else(|| segments::<FileHeader32<_>>(&head))?;
        Some(Self { file, segments })
    }

    pub fn read(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let segment = self.segments.iter().find(|segment| address.wrapping_sub(segment.address) < segment.size)?;
        let mut bytes = vec![0; size as usize];
        self.file.read_exact_at(&mut bytes, segment.offset + (address - segment.address)).ok()?;
        Some(bytes)
    }
}
