//! Whether the compiler has inlined a function anywhere. No probe on the function sees those calls.

use std::borrow::Cow;

use dp_symbols::Elf;
use gimli::{
    Abbreviations, AttributeValue, DebugAbbrev, DebugInfo, DebugStr, DebugStrOffsets, DebugStrOffsetsBase, EndianSlice,
    LittleEndian, UnitHeader, UnitOffset, constants as dwarf,
};
use rustc_hash::FxHashSet;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// A definition can refer to a declaration, and that to no other.
const MAX_REFERENCES: usize = 3;

/// The attributes that matter here, of one entry.
#[derive(Default)]
struct Entry<'a> {
    is_inlined_call: bool,
    /// The offset in .debug_info of the entry that describes it further.
    origin: Option<usize>,
    /// Its symbol if that is stated, and else its name, which for C is the same.
    name: Option<AttributeValue<Slice<'a>>>,
    strings_base: Option<usize>,
}

struct Unit<'a> {
    header: UnitHeader<Slice<'a>>,
    start: usize,
    abbreviations: Abbreviations,
}

impl<'a> Unit<'a> {
    /// Visits entries from the one at `offset` on, until `visit` returns false.
    fn read(&self, offset: Option<usize>, visit: &mut dyn FnMut(Entry<'a>) -> bool) -> gimli::Result<()> {
        let mut entries = self.header.entries_raw(&self.abbreviations, offset.map(|it| UnitOffset(it - self.start)))?;
        while !entries.is_empty() {
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let is_inlined_call = abbreviation.tag() == dwarf::DW_TAG_inlined_subroutine;
            let mut entry = Entry { is_inlined_call, ..Entry::default() };
            for &specification in abbreviation.attributes() {
                let value = entries.read_attribute(specification)?.raw_value();
                match (specification.name(), value) {
                    (dwarf::DW_AT_abstract_origin | dwarf::DW_AT_specification, AttributeValue::UnitRef(offset)) => {
                        entry.origin = self.start.checked_add(offset.0);
                    }
                    (
                        dwarf::DW_AT_abstract_origin | dwarf::DW_AT_specification,
                        AttributeValue::DebugInfoRef(offset),
                    ) => {
                        entry.origin = Some(offset.0);
                    }
                    (dwarf::DW_AT_linkage_name | dwarf::DW_AT_MIPS_linkage_name, name) => entry.name = Some(name),
                    (dwarf::DW_AT_name, name) => _ = entry.name.get_or_insert(name),
                    (dwarf::DW_AT_str_offsets_base, AttributeValue::SecOffset(base)) => entry.strings_base = Some(base),
                    _ => {}
                }
            }
            if !visit(entry) {
                break;
            }
        }
        Ok(())
    }

    fn entry_at(&self, offset: Option<usize>) -> Option<Entry<'a>> {
        let mut found = None;
        self.read(offset, &mut |entry| found.replace(entry).is_some()).ok()?;
        found
    }
}

fn section<'a>(elf: &'a Elf, name: &str) -> Cow<'a, [u8]> {
    let content = elf.section(name).and_then(|section| match section.is_compressed {
        true => dp_unwind::unpack_section(elf.compressed(section)?).map(Cow::Owned),
        false => elf.section_bytes(section).map(Cow::Borrowed),
    });
    content.unwrap_or_default()
}

/// The symbols of the functions that the file's debug information shows to be inlined, and that `is_wanted`.
pub fn inlined_functions(elf: &Elf, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let [info, abbreviations, strings, string_offsets] =
        [".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets"].map(|name| section(elf, name));
    let mut units = Vec::new();
    let mut headers = DebugInfo::new(&info, LittleEndian).units();
    while let Ok(Some(header)) = headers.next() {
        if let Ok(abbreviations) = header.abbreviations(&DebugAbbrev::new(&abbreviations, LittleEndian)) {
            units.push(Unit { start: header.offset().0, header, abbreviations });
        }
    }
    let mut origins = FxHashSet::default();
    for unit in &units {
        let _ = unit.read(None, &mut |entry| {
            origins.extend(entry.origin.filter(|_| entry.is_inlined_call));
            true
        });
    }

    let string_at = |offset| DebugStr::new(&strings, LittleEndian).get_str(offset).ok();
    let symbol_of = |mut offset: usize| {
        for _ in 0..MAX_REFERENCES {
            let unit = units[..units.partition_point(|unit| unit.start <= offset)].last()?;
            let entry = unit.entry_at(Some(offset))?;
            let text = match entry.name {
                Some(AttributeValue::String(text)) => text,
                Some(AttributeValue::DebugStrRef(offset)) => string_at(offset)?,
                Some(AttributeValue::DebugStrOffsetsIndex(index)) => {
                    let base = DebugStrOffsetsBase(unit.entry_at(None)?.strings_base?);
                    let offsets = DebugStrOffsets::from(Slice::new(&string_offsets, LittleEndian));
                    string_at(offsets.get_str_offset(unit.header.format(), base, index).ok()?)?
                }
                _ => {
                    offset = entry.origin?;
                    continue;
                }
            };
            return Some(String::from_utf8_lossy(text.slice()).into_owned());
        }
        None
    };
    origins.into_iter().filter_map(symbol_of).filter(|symbol| is_wanted(symbol)).collect()
}
