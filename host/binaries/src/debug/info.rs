//! Answers questions about addresses, reading no more units than they need.

use std::sync::{Arc, OnceLock};

use dp_symbols::{Elf, ElfAddress};

use super::companions::{Companions, SplitPart};
use super::file::{Dwarf, DwarfFile, Unit, UnitRef};
use super::functions::{Body, BodyReader, Functions};
use super::lines::{LineTable, SourceFile, join};
use super::ranges::{CodeRanges, RangeMap};

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourcePlace<'a> {
    pub file: &'a SourceFile,
    pub line: u32,
}

/// What has been read of one unit.
#[derive(Debug, Default)]
struct UnitContents {
    /// In `.debug_aranges`.
    is_listed: bool,
    lines: OnceLock<LineTable>,
    functions: OnceLock<Functions>,
    split_part: OnceLock<Option<SplitPart>>,
}

/// The debug information of one binary.
#[derive(Debug)]
pub struct DebugInfo {
    main: DwarfFile,
    shared: Option<DwarfFile>,
    companions: Arc<Companions>,
    code: CodeRanges,
    /// By the unit's number in `main`.
    units: Vec<UnitContents>,
    /// The units that `.debug_aranges` lists, which is quick to read, but which clang does not write.
    listed_units: RangeMap<usize>,
    other_units: OnceLock<RangeMap<usize>>,
}

/// Also marks those of `units` that it finds.
fn listed_units(file: &DwarfFile, code: &CodeRanges, units: &mut [UnitContents]) -> RangeMap<usize> {
    let mut ranges = Vec::new();
    let mut headers = file.dwarf(None).debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let Some(number) = file.unit_at(header.debug_info_offset()) else { continue };
        units[number].is_listed = true;
        let entries = header.entries().flatten().map(|entry| entry.range().begin..entry.range().end);
        ranges.extend(entries.filter(|range| code.is_real(range)).map(|range| (range, number)));
    }
    RangeMap::new(ranges)
}

/// The unit of a split file that completes `skeleton`.
fn split_unit<'a>(dwarf: &Dwarf<'a>, skeleton: &Unit<'a>) -> Option<Unit<'a>> {
    let mut units = dwarf.units().map_while(Result::ok).filter_map(|header| dwarf.unit(header).ok());
    let mut unit = units.find(|unit| unit.dwo_id == skeleton.dwo_id)?;
    unit.copy_relocated_attributes(skeleton);
    Some(unit)
}

impl DebugInfo {
    pub(crate) fn load(elf: &Elf, companions: Arc<Companions>) -> Result<Option<Self>, &'static str> {
        if elf.section(".debug_info").is_none() {
            return Ok(None);
        }
        let main = DwarfFile::load(elf, false)?;
        let code = CodeRanges::of(elf);
        let mut units: Vec<_> = (0..main.unit_count()).map(|_| UnitContents::default()).collect();
        Ok(Some(Self {
            shared: companions.shared_file(elf),
            listed_units: listed_units(&main, &code, &mut units),
            units,
            other_units: OnceLock::new(),
            companions,
            main,
            code,
        }))
    }

    /// The line that the code at `address` was compiled from. For inlined code, that lies in the inlined function.
    pub fn line_at(&self, address: ElfAddress) -> Option<SourcePlace<'_>> {
        let declared_on = || self.body_at(address).map_or(0, |body| body.declaration.line);
        let (file, line) = self.in_unit_at(address, |number| self.lines(number).line_at(address.0, declared_on))?;
        Some(SourcePlace { file, line })
    }

    /// The function at `address`, mangled where the language does that. Of folded functions, it is the one whose
    /// lines and inlined calls are given.
    pub fn function_at(&self, address: ElfAddress) -> Option<&str> {
        self.body_at(address)?.declaration.name.as_deref()
    }

    /// The functions that were inlined at `address`, innermost first, mangled where the language does that.
    pub fn inlined_at(&self, address: ElfAddress) -> Vec<&str> {
        self.body_at(address).map(|body| body.inlined_at(address.0)).unwrap_or_default()
    }

    fn dwarf(&self) -> Dwarf<'_> {
        self.main.dwarf(self.shared.as_ref())
    }

    /// The first answer of a unit that claims `address`.
    fn in_unit_at<T>(&self, address: ElfAddress, ask: impl Fn(usize) -> Option<T>) -> Option<T> {
        let mut listed = self.listed_units.at(address.0).peekable();
        if listed.peek().is_some() {
            return listed.find_map(|&number| ask(number));
        }
        self.other_units.get_or_init(|| self.read_unlisted_ranges()).at(address.0).find_map(|&number| ask(number))
    }

    fn read_unlisted_ranges(&self) -> RangeMap<usize> {
        let dwarf = self.dwarf();
        let mut ranges = Vec::new();
        for number in (0..self.units.len()).filter(|&number| !self.units[number].is_listed) {
            let Some(unit) = self.main.unit_once(&dwarf, number) else { continue };
            for range in dwarf.unit_ranges(&unit).unwrap_or_default().map_while(Result::ok) {
                let range = range.begin..range.end;
                if self.code.is_real(&range) {
                    ranges.push((range, number));
                }
            }
        }
        RangeMap::new(ranges)
    }

    fn lines(&self, number: usize) -> &LineTable {
        self.units[number].lines.get_or_init(|| {
            let dwarf = self.dwarf();
            let unit = self.main.unit(&dwarf, number);
            unit.map(|unit| LineTable::read(unit.unit_ref(&dwarf), &self.code)).unwrap_or_default()
        })
    }

    fn body_at(&self, address: ElfAddress) -> Option<&Body> {
        self.in_unit_at(address, |number| {
            let read_functions = || self.with_entries(number, |unit, _| Functions::read(unit, &self.code));
            let function = self.units[number].functions.get_or_init(read_functions).at(address.0)?;
            Some(function.body.get_or_init(|| {
                self.with_entries(number, |unit, dwarf| {
                    BodyReader::new(unit, dwarf, &self.main, self.shared.as_ref()).read(function.offset, &self.code)
                })
            }))
        })
    }

    /// Calls `read` with the unit that holds the entries of unit `number`, which is in a split file if there is one.
    fn with_entries<'a, T: Default>(&'a self, number: usize, read: impl FnOnce(UnitRef<'_, 'a>, &Dwarf<'a>) -> T) -> T {
        let dwarf = self.dwarf();
        let Some(unit) = self.main.unit(&dwarf, number) else { return T::default() };
        if let Some(split_dwarf) = self.split_dwarf(number, unit.unit_ref(&dwarf))
            && let Some(split) = split_unit(&split_dwarf, &unit)
        {
            return read(split.unit_ref(&split_dwarf), &dwarf);
        }
        read(unit.unit_ref(&dwarf), &dwarf)
    }

    fn split_dwarf<'a>(&'a self, number: usize, skeleton: UnitRef<'_, 'a>) -> Option<Dwarf<'a>> {
        let id = skeleton.dwo_id?;
        let part = self.units[number].split_part.get_or_init(|| {
            let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?;
            let folder = skeleton.comp_dir.unwrap_or_default();
            self.companions.split_part(id, &join(&folder.to_string_lossy(), &name.to_string_lossy()), skeleton.dwarf)
        });
        part.as_ref()?.dwarf(id, skeleton.dwarf)
    }
}
