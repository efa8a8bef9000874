//! One ELF file: its identity, layout, sections and code.

use std::sync::OnceLock;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::compressed::{self, Compressed, standard};
use super::debugdata;
use crate::{Arch, BuildId, Bytes, ElfAddress, FileOffset, Layout, Segment, SymbolTable, fingerprint};

/// Calls a function that is generic over the ELF class with the class of a file.
macro_rules! by_class {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        if $bytes.get(4) == Some(&2) {
            $function::<object::elf::FileHeader64<object::LittleEndian>>($($argument),*)
        } else {
            $function::<object::elf::FileHeader32<object::LittleEndian>>($($argument),*)
        }
    };
}
pub(super) use by_class;

/// One section of a file.
#[derive(Clone, Debug)]
pub struct Section {
    /// `.debug_*` also for a section that is stored as `.zdebug_*`.
    pub name: String,
    pub address: ElfAddress,
    pub size: u64,
    /// `None` where the file keeps the header but not the content, as a debug file does for code.
    pub offset: Option<FileOffset>,
    pub is_code: bool,
    pub is_compressed: bool,
    pub alignment: u64,
}

/// An ELF file whose headers have been read. Its symbols are read when first needed.
#[derive(Debug)]
pub struct Elf {
    pub(super) bytes: Bytes,
    pub arch: Option<Arch>,
    pub build_id: Option<BuildId>,
    pub layout: Layout,
    pub sections: Vec<Section>,
    /// An object file, such as a kernel module: its addresses count from each section's start.
    pub is_relocatable: bool,
    pub entry: Option<ElfAddress>,
    loaded: Layout,
    eh_frame_header: Option<Segment>,
    arm_exidx: Option<Segment>,
    debugdata: OnceLock<Result<Option<Box<Elf>>, &'static str>>,
    pub(super) symbols: OnceLock<SymbolTable>,
    code_hash: OnceLock<u64>,
    file_hash: OnceLock<u64>,
}

fn parse<H: FileHeader<Endian = LE>>(bytes: &Bytes) -> object::Result<Elf> {
    let data: &[u8] = bytes;
    let header = H::parse(data)?;
    let mut file = Elf {
        bytes: bytes.clone(),
        arch: match header.e_machine(header.endian()?) {
            elf::EM_ARM => Some(Arch::Arm),
            elf::EM_AARCH64 => Some(Arch::Arm64),
            elf::EM_386 => Some(Arch::X86),
            elf::EM_X86_64 => Some(Arch::X86_64),
            elf::EM_PPC64 => Some(Arch::Ppc64le),
            _ => None,
        },
        build_id: None,
        layout: Layout::default(),
        sections: Vec::new(),
        is_relocatable: header.e_type(LE) == elf::ET_REL,
        entry: Some(header.e_entry(LE).into()).filter(|&entry: &u64| entry != 0).map(|entry| ElfAddress(entry & !1)),
        loaded: Layout::default(),
        eh_frame_header: None,
        arm_exidx: None,
        debugdata: OnceLock::new(),
        symbols: OnceLock::new(),
        code_hash: OnceLock::new(),
        file_hash: OnceLock::new(),
    };
    for program in header.program_headers(LE, data)? {
        let (offset, size) = program.file_range(LE);
        let segment = Segment { offset: FileOffset(offset), address: ElfAddress(program.p_vaddr(LE).into()), size };
        match program.p_type(LE) {
            elf::PT_LOAD => {
                file.loaded.0.push(segment);
                if program.p_flags(LE).0 & elf::PF_X.0 != 0 {
                    file.layout.0.push(Segment { size: program.p_memsz(LE).into(), ..segment });
                }
            }
            elf::PT_NOTE => file.build_id = file.build_id.or(program.data(LE, data).ok().and_then(build_id_in_notes)),
            elf::PT_GNU_EH_FRAME => file.eh_frame_header = Some(segment),
            elf::PT_ARM_EXIDX if file.arch == Some(Arch::Arm) => file.arm_exidx = Some(segment),
            _ => {}
        }
    }
    // A file without usable section headers still runs, and can still be unwound.
    let table = header.sections(LE, data).unwrap_or_default();
    for section in table.iter() {
        if section.sh_type(LE) == elf::SHT_NOTE {
            file.build_id = section.data(LE, data).ok().and_then(build_id_in_notes).or(file.build_id);
        }
        let flags = section.sh_flags(LE).0;
        let name = table.section_name(LE, section).unwrap_or_default();
        let mut name = String::from_utf8_lossy(&name[..name.len().min(256)]).into_owned();
        let is_gnu_compressed = name.starts_with(".zdebug_");
        if is_gnu_compressed {
            name.remove(1);
        }
        file.sections.push(Section {
            name,
            address: ElfAddress(section.sh_addr(LE).into()),
            size: section.sh_size(LE).into(),
            offset: section.file_range(LE).map(|(offset, _)| FileOffset(offset)),
            is_code: flags & elf::SHF_EXECINSTR.0 != 0,
            is_compressed: is_gnu_compressed || flags & elf::SHF_COMPRESSED.0 != 0,
            alignment: section.sh_addralign(LE).into(),
        });
    }
    Ok(file)
}

/// Finds the build id in a run of notes, such as /sys/kernel/notes.
pub fn build_id_in_notes(notes: &[u8]) -> Option<BuildId> {
    const GNU_BUILD_ID: u32 = 3;
    let mut c = dp_perfdata::Cursor(notes);
    loop {
        let name_size = u64::from(c.u32()?);
        let size = u64::from(c.u32()?);
        let kind = c.u32()?;
        let name = c.take(name_size.next_multiple_of(4))?;
        let content = c.take(size)?;
        if kind == GNU_BUILD_ID && name == b"GNU\0" {
            return BuildId::new(content);
        }
        c.take(size.next_multiple_of(4) - size)?;
    }
}

impl Elf {
    pub fn parse(bytes: Bytes) -> Result<Self, &'static str> {
        if !bytes.starts_with(b"\x7fELF") {
            return Err("not an ELF file");
        }
        by_class!(bytes, parse(&bytes)).map_err(|_| "a damaged or big-endian ELF file")
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The build id or, where there is none, a hash of the code, which stripping does not change.
    pub fn identity(&self) -> Option<BuildId> {
        self.build_id.or_else(|| {
            let code = match self.section(".text") {
                Some(text) => self.section_bytes(text)?,
                None => self.loaded_bytes(self.layout.0.first()?.address)?,
            };
            BuildId::new(&[*b"no-id...", self.code_hash.get_or_init(|| fingerprint(code)).to_be_bytes()].concat())
        })
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name && section.offset.is_some())
    }

    pub fn section_bytes(&self, section: &Section) -> Option<&[u8]> {
        self.bytes_at(section.offset?, section.size)
    }

    /// The content of a section that `is_compressed`. `None` if it is damaged, or the method is unknown.
    pub fn compressed(&self, section: &Section) -> Option<Compressed<'_>> {
        let bytes = self.section_bytes(section)?;
        compressed::gnu(bytes).or_else(|| by_class!(self.bytes, standard(bytes)))
    }

    fn bytes_at(&self, offset: FileOffset, size: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset.0).ok()?..)?.get(..usize::try_from(size).ok()?)
    }

    /// False for a file made by `--only-keep-debug`.
    pub fn has_code(&self) -> bool {
        !self.sections.iter().any(|section| section.is_code && section.offset.is_none() && section.name == ".text")
    }

    /// What is loaded at `address`, up to the end of its segment.
    pub fn loaded_bytes(&self, address: ElfAddress) -> Option<&[u8]> {
        if !self.has_code() {
            return None;
        }
        self.loaded.0.iter().find_map(|segment| {
            let distance = address.within(segment.address, segment.size)?;
            self.bytes_at(segment.offset, segment.size)?.get(distance as usize..)
        })
    }

    pub fn eh_frame_header(&self) -> Option<(ElfAddress, &[u8])> {
        self.segment_bytes(self.eh_frame_header?)
    }

    pub fn arm_exidx(&self) -> Option<(ElfAddress, &[u8])> {
        self.segment_bytes(self.arm_exidx?)
    }

    fn segment_bytes(&self, segment: Segment) -> Option<(ElfAddress, &[u8])> {
        Some((segment.address, self.loaded_bytes(segment.address)?.get(..usize::try_from(segment.size).ok()?)?))
    }

    /// The libraries that the dynamic linker loads for it.
    pub fn needed_libraries(&self) -> Vec<String> {
        let bytes_of = |name| self.section(name).and_then(|section| self.section_bytes(section)).unwrap_or_default();
        let word_size = self.arch.map_or(8, |arch| arch.word_size().into());
        let mut names = Vec::new();
        for entry in bytes_of(".dynamic").chunks_exact(2 * word_size) {
            let low_half = |at: usize| dp_perfdata::Cursor(&entry[at..]).u32().unwrap_or(0);
            const DT_NEEDED: u32 = 1;
            if low_half(0) == DT_NEEDED {
                let name = bytes_of(".dynstr").get(low_half(word_size) as usize..).unwrap_or_default();
                names.push(dp_perfdata::Cursor(name).text().into_owned());
            }
        }
        names
    }

    /// The file name in `.gnu_debuglink`.
    pub fn debug_link(&self) -> Option<String> {
        Some(dp_perfdata::Cursor(self.section_bytes(self.section(".gnu_debuglink")?)?).text().into_owned())
    }

    /// The small ELF file inside `.gnu_debugdata`, or why it cannot be used.
    pub fn debugdata(&self) -> Result<Option<&Elf>, &'static str> {
        let unpack = || {
            let Some(packed) = self.section(".gnu_debugdata").and_then(|section| self.section_bytes(section)) else {
                return Ok(None);
            };
            Self::parse(Bytes::new(debugdata::decompress(packed)?)).map(|inner| Some(Box::new(inner)))
        };
        self.debugdata.get_or_init(unpack).as_ref().map(Option::as_deref).map_err(|reason| *reason)
    }

    /// 2 for debug information, plus 1 for a full symbol table.
    pub fn richness(&self) -> u8 {
        2 * u8::from(self.section(".debug_info").is_some()) + u8::from(self.section(".symtab").is_some())
    }

    /// Tells apart two builds that have no build id and the same code. 0 where there is a build id.
    pub fn edition(&self) -> u64 {
        if self.build_id.is_some() { 0 } else { *self.file_hash.get_or_init(|| fingerprint(&self.bytes)) }
    }

    /// Whether it names more than its exported functions.
    pub fn has_symtab(&self) -> bool {
        self.section(".symtab").is_some() || self.debugdata().is_ok_and(|inner| inner.is_some())
    }
}
