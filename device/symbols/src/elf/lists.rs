//! The entries of `.symtab` and `.dynsym` that may be functions, with their names left unread.

use object::read::elf::{FileHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, elf};

use super::file::{Elf, by_class};
use crate::{Arch, ElfAddress};

const HIDDEN_VERSION: u16 = 0x8000;

/// A function or a label in code, as a list states it.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub address: ElfAddress,
    pub size: u64,
    pub is_indirect: bool,
    pub(super) is_thumb: bool,
    pub(super) is_label: bool,
    pub(super) has_hidden_version: bool,
    pub(super) section: usize,
    /// As [`TableBuilder::add`](crate::TableBuilder::add) takes it.
    pub(super) binding: u8,
    /// In its list's strings.
    pub(super) name_start: u32,
}

/// One list of symbols.
pub(super) struct List<'a> {
    file: &'a Elf,
    is_dynamic: bool,
    pub strings: &'a [u8],
}

fn open<H: FileHeader<Endian = LE>>(file: &Elf, is_dynamic: bool) -> Option<(SectionTable<'_, H>, SymbolTable<'_, H>)> {
    let data: &[u8] = &file.bytes;
    let sections = H::parse(data).ok()?.sections(LE, data).ok()?;
    let table = sections.symbols(LE, data, if is_dynamic { elf::SHT_DYNSYM } else { elf::SHT_SYMTAB }).ok()?;
    Some((sections, table))
}

fn find<H: FileHeader<Endian = LE>>(file: &Elf, is_dynamic: bool) -> Option<List<'_>> {
    let (_, table) = open::<H>(file, is_dynamic)?;
    let section = file.sections.get(table.string_section().0)?;
    Some(List { file, is_dynamic, strings: file.section_bytes(section)? })
}

fn visit_all<H: FileHeader<Endian = LE>>(list: &List<'_>, visit: &mut dyn FnMut(Listed)) {
    let file = list.file;
    let Some((sections, table)) = open::<H>(file, list.is_dynamic) else { return };
    let versions = match sections.gnu_versym(LE, &file.bytes[..]) {
        Ok(Some((versions, _))) if list.is_dynamic => versions,
        _ => &[],
    };
    for (index, symbol) in table.enumerate() {
        let Ok(Some(section)) = table.symbol_section(LE, symbol, index) else { continue };
        let is_indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
        let is_label = symbol.st_type() == elf::STT_NOTYPE;
        let in_code = file.sections.get(section.0).is_some_and(|section| section.is_code);
        if !(symbol.st_type() == elf::STT_FUNC || is_indirect || is_label && in_code) {
            continue;
        }
        let value: u64 = symbol.st_value(LE).into();
        let is_thumb = file.arch == Some(Arch::Arm) && !is_label && value & 1 != 0;
        let binding = [elf::STB_GLOBAL, elf::STB_LOCAL].iter().position(|&it| it == symbol.st_bind()).unwrap_or(2);
        visit(Listed {
            address: ElfAddress(value - u64::from(is_thumb)),
            size: symbol.st_size(LE).into(),
            is_indirect,
            is_thumb,
            is_label,
            has_hidden_version: versions.get(index.0).is_some_and(|it| it.0.get(LE).0 & HIDDEN_VERSION != 0),
            section: section.0,
            binding: binding as u8,
            name_start: symbol.st_name(LE),
        });
    }
}

impl List<'_> {
    pub fn for_each(&self, visit: &mut dyn FnMut(Listed)) {
        by_class!(self.file.bytes, visit_all(self, visit));
    }
}

impl Elf {
    /// With those in `.gnu_debugdata`, if the file is stripped.
    pub(super) fn symbol_lists(&self) -> Vec<List<'_>> {
        let inner = if self.section(".symtab").is_none() { self.debugdata().ok().flatten() } else { None };
        let mut lists = Vec::new();
        for file in [Some(self), inner].into_iter().flatten() {
            for is_dynamic in [false, true] {
                lists.extend(by_class!(file.bytes, find(file, is_dynamic)));
            }
        }
        lists
    }
}
