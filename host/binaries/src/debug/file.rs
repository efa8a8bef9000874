//! The DWARF sections of one file, and the units in them.

use std::sync::{Arc, OnceLock};

use dp_symbols::{Bytes, Elf};
use gimli::{Abbreviations, DebugInfoOffset, DwarfSections, EndianSlice, LittleEndian};

use super::unpack::{self, UNUSABLE};

pub(super) type Reader<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Dwarf<'a> = gimli::Dwarf<Reader<'a>>;
pub(super) type Unit<'a> = gimli::Unit<Reader<'a>>;
pub(super) type UnitRef<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;

pub(super) fn reader(bytes: &Bytes) -> Reader<'_> {
    Reader::new(bytes, LittleEndian)
}

#[derive(Debug)]
struct UnitPlace {
    offset: DebugInfoOffset,
    /// The costly part of opening a unit.
    abbreviations: OnceLock<Option<Arc<Abbreviations>>>,
}

/// One file's debug information. It owns its bytes, and lends them to gimli for the length of one question.
#[derive(Debug)]
pub(super) struct DwarfFile {
    sections: DwarfSections<Bytes>,
    units: Vec<UnitPlace>,
}

impl DwarfFile {
    pub fn load(elf: &Elf, is_split: bool) -> Result<Self, &'static str> {
        let sections = DwarfSections::load(|id| unpack::section(elf, id, is_split))?;
        let mut units = Vec::new();
        let mut headers = sections.borrow(reader).units();
        while let Some(header) = headers.next().map_err(|_| UNUSABLE)? {
            if let Some(offset) = header.debug_info_offset() {
                units.push(UnitPlace { offset, abbreviations: OnceLock::new() });
            }
        }
        Ok(Self { sections, units })
    }

    /// `shared` is the file that holds what this one has in common with other binaries.
    pub fn dwarf<'a>(&'a self, shared: Option<&'a Self>) -> Dwarf<'a> {
        self.sections.borrow_with_sup(shared.map(|file| &file.sections), reader)
    }

    pub fn unit_count(&self) -> usize {
        self.units.len()
    }

    /// The number of the unit that holds `offset`.
    pub fn unit_at(&self, offset: DebugInfoOffset) -> Option<usize> {
        self.units.partition_point(|unit| unit.offset <= offset).checked_sub(1)
    }

    /// For one look at a unit: nothing of it is kept. `dwarf` must be this file's.
    pub fn unit_once<'a>(&self, dwarf: &Dwarf<'a>, number: usize) -> Option<Unit<'a>> {
        dwarf.unit(dwarf.unit_header(self.units.get(number)?.offset).ok()?).ok()
    }

    /// `dwarf` must be this file's.
    pub fn unit<'a>(&self, dwarf: &Dwarf<'a>, number: usize) -> Option<Unit<'a>> {
        let place = self.units.get(number)?;
        let header = dwarf.unit_header(place.offset).ok()?;
        let abbreviations = place.abbreviations.get_or_init(|| dwarf.abbreviations(&header).ok());
        Unit::new_with_abbreviations(dwarf, header, abbreviations.clone()?).ok()
    }
}
