//! The methods of a dex file: where the bytecode of each lies, and its name.
//!
//! Offsets in a plain dex file count from its header. In a compact one, as in a .vdex, those into the data
//! section count from that section, which several files share. From version 41, several plain files share
//! one container, and offsets count from its start.

mod lines;

use std::ops::Range;

use dp_perfdata::Cursor;
use dp_perfdata::features::StoredBytecode;
use dp_perfdata::tracing::integer;
use lines::{leb128, line_starts};

/// Enough for every version's header.
pub const DEX_HEADER_SIZE: usize = 0x78;
/// A file has at most 65,536 fields and as many methods.
const MAX_MEMBERS: u32 = 1 << 17;
const MAX_NAME_LENGTH: usize = 4096;
/// Among a method's access flags.
const NATIVE: u32 = 0x100;
/// The size of a class's definition, and where it has its source file, its members and its static fields' values.
const CLASS_SIZE: u64 = 32;
const SOURCE_FILE: u64 = 16;
const CLASS_DATA: u64 = 24;
const STATIC_VALUES: u64 = 28;

/// Where the header keeps its fields. A table is given by its number of items, then its offset.
mod header {
    pub const FILE_SIZE: u64 = 0x20;
    pub const STRINGS: u64 = 0x38;
    pub const TYPES: u64 = 0x40;
    pub const FIELDS: u64 = 0x50;
    pub const METHODS: u64 = 0x58;
    pub const CLASSES: u64 = 0x60;
    pub const DATA_SIZE: u64 = 0x68;
    pub const DATA_OFFSET: u64 = 0x6c;
    pub const CONTAINER_SIZE: u64 = 0x70;
    pub const OFFSET_IN_CONTAINER: u64 = 0x74;
    /// Only in a compact file.
    pub const DEBUG_OFFSETS: u64 = 0x74;
    pub const DEBUG_OFFSETS_TABLE: u64 = 0x78;
    pub const DEBUG_BASE: u64 = 0x7c;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Plain,
    InContainer,
    Compact,
}

fn format_of(header: &[u8]) -> Option<Format> {
    match header.get(..8)? {
        [b'd', b'e', b'x', b'\n', version @ ..] if version >= b"041\0" => Some(Format::InContainer),
        [b'd', b'e', b'x', b'\n', ..] => Some(Format::Plain),
        b"cdex001\0" => Some(Format::Compact),
        _ => None,
    }
}

fn at(bytes: &[u8], offset: u64) -> Option<Cursor<'_>> {
    bytes.get(usize::try_from(offset).ok()?..).map(Cursor)
}

fn word_at(bytes: &[u8], offset: u64) -> Option<u64> {
    at(bytes, offset)?.u32().map(u64::from)
}

/// All that belongs to the dex file whose `header` lies at `start`.
pub fn dex_extent(header: &[u8], start: u64) -> Option<Range<u64>> {
    let field = |offset| word_at(header, offset);
    let (start, size) = match format_of(header)? {
        Format::Plain => (start, field(header::FILE_SIZE)?),
        Format::InContainer => {
            (start.checked_sub(field(header::OFFSET_IN_CONTAINER)?)?, field(header::CONTAINER_SIZE)?)
        }
        Format::Compact => {
            (start, field(header::FILE_SIZE)?.max(field(header::DATA_OFFSET)? + field(header::DATA_SIZE)?))
        }
    };
    Some(start..start.checked_add(size)?)
}

/// A method that can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DexMethod {
    /// Its instructions, by their offsets in the enclosing file.
    pub bytecode: Range<u64>,
    index: u32,
    /// The index of a string.
    source_file: u32,
}

/// A static field with a constant value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DexConstant {
    pub class: String,
    pub name: String,
    pub value: i32,
}

/// A dex file inside an enclosing file, such as a .vdex, .jar or .apk, or inside a copy of memory.
pub struct Dex<'a> {
    file: &'a [u8],
    header: &'a [u8],
    format: Format,
    /// Where in `file` the offsets of tables count from, and those of data.
    tables_start: u64,
    data_start: u64,
}

impl<'a> Dex<'a> {
    pub fn parse(file: &'a [u8], header_offset: u64) -> Option<Self> {
        let header = at(file, header_offset)?.0;
        let format = format_of(header)?;
        let tables_start = dex_extent(header, header_offset)?.start;
        let data_offset = if format == Format::Compact { word_at(header, header::DATA_OFFSET)? } else { 0 };
        Some(Self { file, header, format, tables_start, data_start: tables_start + data_offset })
    }

    fn item(&self, table: u64, item_size: u64, index: u32) -> Option<Cursor<'a>> {
        if u64::from(index) >= word_at(self.header, table)? {
            return None;
        }
        at(self.file, self.tables_start + word_at(self.header, table + 4)? + item_size * u64::from(index))
    }

    fn data(&self, offset: u32) -> Option<Cursor<'a>> {
        at(self.file, self.data_start + u64::from(offset))
    }

    /// Those that have bytecode. Damage in a class costs the rest of that class.
    pub fn for_each_method(&self, visit: &mut dyn FnMut(DexMethod)) {
        self.for_each_method_or_native(&mut |method| {
            if !method.bytecode.is_empty() {
                visit(method);
            }
        });
    }

    /// A native method's bytecode is empty.
    pub fn for_each_method_or_native(&self, visit: &mut dyn FnMut(DexMethod)) {
        let mut budget = MAX_MEMBERS;
        for class in self.classes() {
            self.visit_class(class.0, &mut budget, visit);
        }
    }

    fn classes(&self) -> impl Iterator<Item = Cursor<'a>> {
        (0..=u16::MAX).map_while(|index| self.item(header::CLASSES, CLASS_SIZE, index.into()))
    }

    /// The static `int` fields that have a constant value, of the classes whose names end in `suffix`.
    pub fn constants(&self, suffix: &str) -> Vec<DexConstant> {
        let mut constants = Vec::new();
        for class in self.classes() {
            let name = word_at(class.0, 0).and_then(|index| self.class_name(index as u32));
            if let Some(name) = name.filter(|name| name.ends_with(suffix)) {
                self.add_constants(class.0, &name, &mut constants);
            }
        }
        constants
    }

    /// The values are listed in the order of the static fields, which come first among a class's members.
    fn add_constants(&self, class: &[u8], class_name: &str, constants: &mut Vec<DexConstant>) -> Option<()> {
        const INT: u8 = 0x04;
        const NESTED: [u8; 2] = [0x1c, 0x1d];
        const WITHOUT_BYTES: [u8; 2] = [0x1e, 0x1f];
        let part = |field| self.data(word_at(class, field).filter(|&offset| offset != 0)? as u32);
        let (mut members, mut values) = (part(CLASS_DATA)?, part(STATIC_VALUES)?);
        let static_fields = leb128(&mut members)?;
        for _other_count in 0..3 {
            leb128(&mut members)?;
        }
        let mut index = 0u32;
        for _ in 0..leb128(&mut values)?.min(static_fields).min(MAX_MEMBERS.saturating_sub(constants.len() as u32)) {
            index = index.checked_add(leb128(&mut members)?)?;
            let _access_flags = leb128(&mut members)?;
            let tag = values.u8().filter(|tag| !NESTED.contains(&(tag & 0x1f)))?;
            let size = if WITHOUT_BYTES.contains(&(tag & 0x1f)) { 0 } else { usize::from(tag >> 5) + 1 };
            let bytes;
            (bytes, values.0) = values.0.split_at_checked(size)?;
            if tag & 0x1f == INT {
                let name = self.string(word_at(self.item(header::FIELDS, 8, index)?.0, 4)? as u32)?;
                constants.push(DexConstant { class: class_name.to_owned(), name, value: integer(bytes, true)? as i32 });
            }
        }
        Some(())
    }

    fn visit_class(&self, class: &[u8], budget: &mut u32, visit: &mut dyn FnMut(DexMethod)) -> Option<()> {
        let source_file = word_at(class, SOURCE_FILE)? as u32;
        let mut members = self.data(word_at(class, CLASS_DATA).filter(|&offset| offset != 0)? as u32)?;
        let fields = leb128(&mut members)?.checked_add(leb128(&mut members)?)?;
        let direct_methods = leb128(&mut members)?;
        let virtual_methods = leb128(&mut members)?;
        for _ in 0..fields {
            *budget = budget.checked_sub(1)?;
            let _index_step = leb128(&mut members)?;
            let _access_flags = leb128(&mut members)?;
        }
        for count in [direct_methods, virtual_methods] {
            let mut index = 0u32;
            for _ in 0..count {
                *budget = budget.checked_sub(1)?;
                index = index.checked_add(leb128(&mut members)?)?;
                let is_native = leb128(&mut members)? & NATIVE != 0;
                // Abstract and native methods have no code.
                let code_item = leb128(&mut members)?;
                if code_item != 0 {
                    visit(DexMethod { bytecode: self.bytecode(code_item)?, index, source_file });
                } else if is_native {
                    visit(DexMethod { bytecode: 0..0, index, source_file });
                }
            }
        }
        Some(())
    }

    fn bytecode(&self, code_item: u32) -> Option<Range<u64>> {
        let item = self.data_start + u64::from(code_item);
        let (start, units) = if self.format == Format::Compact {
            const HAS_LONG_COUNT: u16 = 1 << 4;
            let count_and_flags = at(self.file, item + 2)?.u16()?;
            let mut units = u64::from(count_and_flags >> 5);
            if count_and_flags & HAS_LONG_COUNT != 0 {
                // The rest of the count lies before the item, its high half first.
                let mut halves = at(self.file, item.checked_sub(4)?)?;
                units += u64::from(halves.u16()?) << 16 | u64::from(halves.u16()?);
            }
            (item + 4, units)
        } else {
            (item + 16, word_at(self.file, item + 12)?)
        };
        let end = start + 2 * units;
        (end <= self.file.len() as u64).then_some(start..end)
    }

    fn string(&self, index: u32) -> Option<String> {
        let mut bytes = self.data(self.item(header::STRINGS, 4, index)?.u32()?)?;
        let _length_in_utf16 = leb128(&mut bytes)?;
        Some(Cursor(&bytes.0[..bytes.0.len().min(MAX_NAME_LENGTH)]).text().into_owned())
    }

    /// As ART writes it for profilers: `java.lang.Thread.run`.
    pub fn name_of(&self, method: &DexMethod) -> Option<String> {
        let mut fields = self.item(header::METHODS, 8, method.index)?;
        let class = fields.u16()?;
        let _prototype = fields.u16()?;
        let name = self.string(fields.u32()?)?;
        Some(format!("{}.{name}", self.class_name(class.into())?))
    }

    /// A compact file keeps these offsets in blocks of 16 methods: a mask of those that have one, then their steps.
    /// See ART's compact_offset_table.cc.
    fn debug_info_offset(&self, method: &DexMethod) -> Option<u32> {
        if self.format != Format::Compact {
            return at(self.file, method.bytecode.start.checked_sub(8)?)?.u32();
        }
        let field = |offset| word_at(self.header, offset);
        let blocks = self.data_start + field(header::DEBUG_OFFSETS)?;
        let entry = blocks + field(header::DEBUG_OFFSETS_TABLE)? + 4 * u64::from(method.index / 16);
        let mut block = at(self.file, blocks + word_at(self.file, entry)?)?;
        let up_to_method = block.u16()?.swap_bytes() << (15 - method.index % 16);
        if up_to_method >> 15 == 0 {
            return None;
        }
        let mut offset = field(header::DEBUG_BASE)? as u32;
        for _ in 0..up_to_method.count_ones() {
            offset = offset.checked_add(leb128(&mut block)?)?;
        }
        Some(offset)
    }

    /// `None` if the file has no lines for it.
    pub fn with_lines(&self, method: &DexMethod) -> Option<StoredBytecode> {
        let bytes =
            at(self.file, method.bytecode.start)?.0.get(..(method.bytecode.end - method.bytecode.start) as usize)?;
        let program = self.data(self.debug_info_offset(method).filter(|&offset| offset != 0)?)?;
        let lines = line_starts(program, bytes.len() as u32).filter(|lines| !lines.is_empty())?;
        let class = self.class_name(self.item(header::METHODS, 8, method.index)?.u16()?.into())?;
        let package = &class[..class.rfind('.').map_or(0, |dot| dot + 1)];
        let source_file = package.replace('.', "/") + &self.string(method.source_file)?;
        Some(StoredBytecode { address: method.bytecode.start, bytes: bytes.to_vec(), source_file, lines })
    }

    fn class_name(&self, type_index: u32) -> Option<String> {
        let descriptor = self.string(self.item(header::TYPES, 4, type_index)?.u32()?)?;
        Some(descriptor.strip_prefix('L')?.strip_suffix(';')?.replace('/', "."))
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::Put;

    use super::*;

    /// The header and tables of a file with one class `a/B`, whose two methods are `f` and `g`.
    /// Its data must start with [`STRINGS`], and have the class's members at `members`.
    fn tables(magic: &[u8; 8], start: u32, data: u32, members: u32) -> Vec<u8> {
        let mut file = magic.to_vec();
        file.resize(0x38, 0);
        let header = [3, start + 0x78, 1, start + 0x84, 0, 0, 0, 0, 2, start + 0x88, 1, start + 0x98, 0x2000, 0x100];
        let strings_and_type = [data, data + 7, data + 10, 0];
        let methods = [0, 1, 0, 2];
        let class = [0, 0, 0, 0, 0, 0, data + members, 0];
        let words = [&header[..], &[0x4000, start], &strings_and_type, &methods, &class].concat();
        words.into_iter().for_each(|word| file.put_u32(word));
        file.resize(0x100, 0);
        file
    }

    const STRINGS: &[u8; 13] = b"\x05La/B;\0\x01f\0\x01g\0";

    fn methods(file: &[u8], header_offset: u64) -> Vec<(String, Range<u64>)> {
        let dex = Dex::parse(file, header_offset).unwrap();
        let mut methods = Vec::new();
        dex.for_each_method(&mut |method| methods.push((dex.name_of(&method).unwrap(), method.bytecode)));
        methods
    }

    #[test]
    fn a_compact_file_counts_from_its_data_and_has_long_counts_before_an_item() {
        let mut file = [&[0; 0x40][..], &tables(b"cdex001\0", 0, 0, 13), STRINGS].concat();
        // One field; a direct method with its code at 0x20; a virtual one with its code at 0x40.
        file.extend([1, 0, 1, 1, 0, 0, 0, 1, 0x20, 1, 1, 0x40]);
        file.resize(0x2140, 0);
        file[0x162] = 3 << 5;
        file[0x17e..0x184].copy_from_slice(&[0x00, 0x08, 0, 0, 1 << 5 | 1 << 4, 0]);
        assert_eq!(methods(&file, 0x40), [("a.B.f".into(), 0x164..0x16a), ("a.B.g".into(), 0x184..0x1186)]);
        assert_eq!(dex_extent(&file[0x40..], 0x40), Some(0x40..0x2140));
    }

    #[test]
    fn a_file_in_a_container_counts_from_the_container() {
        let mut file = [&[0; 0x300][..], &tables(b"dex\n041\0", 0x200, 0x300, 13), STRINGS].concat();
        // An abstract method, and one with its code at 0x10.
        file.extend([0, 0, 0, 2, 0, 1, 0, 1, 1, 0x10]);
        file[0x11c] = 5;
        assert_eq!(methods(&file, 0x300), [("a.B.g".into(), 0x120..0x12a)]);
    }
}
