//! The functions that a unit describes, and the calls that were inlined into them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{AttributeValue, DebuggingInformationEntry, UnitOffset};
use rustc_hash::FxHashMap;

use super::file::{Dwarf, DwarfFile, Reader, Unit, UnitRef};
use super::ranges::{CodeRanges, RangeMap};

const MAX_INLINE_DEPTH: usize = 256;
/// How many references are followed to find a name. A damaged file may hold a circle of them.
const MAX_REFERENCES: usize = 16;

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// What a function is called, and where it was written.
#[derive(Clone, Debug, Default)]
pub(super) struct Declaration {
    /// Mangled, where the language does that.
    pub name: Option<Arc<str>>,
    pub line: u32,
}

#[derive(Debug)]
struct InlinedCall {
    depth: isize,
    name: Arc<str>,
}

/// A function's name and inlined calls.
#[derive(Debug, Default)]
pub(super) struct Body {
    pub declaration: Declaration,
    inlined: RangeMap<InlinedCall>,
}

impl Body {
    /// Innermost first.
    pub fn inlined_at(&self, address: u64) -> Vec<&str> {
        let mut calls: Vec<_> = self.inlined.at(address).collect();
        calls.sort_by_key(|call| -call.depth);
        calls.dedup_by_key(|call| call.depth);
        calls.into_iter().take(MAX_INLINE_DEPTH).map(|call| &*call.name).collect()
    }
}

/// A function with code. Its body is read when an address in it is first asked for.
#[derive(Debug)]
pub(super) struct Function {
    pub offset: UnitOffset,
    pub body: OnceLock<Body>,
}

/// The functions of one unit, by address.
#[derive(Debug, Default)]
pub(super) struct Functions {
    list: Vec<Function>,
    by_address: RangeMap<usize>,
}

fn real_ranges<'a>(unit: UnitRef<'_, 'a>, entry: &Entry<'a>, code: &CodeRanges) -> impl Iterator<Item = Range<u64>> {
    let ranges = unit.die_ranges(entry).unwrap_or_default().map_while(Result::ok);
    ranges.map(|range| range.begin..range.end).filter(|range| code.is_real(range))
}

/// Calls `visit` for each entry with `tag`, at `root` or below it. The attributes of the others are not decoded.
fn for_each_entry<'a>(
    unit: UnitRef<'_, 'a>,
    root: Option<UnitOffset>,
    tag: gimli::DwTag,
    mut visit: impl FnMut(&Entry<'a>),
) -> gimli::Result<()> {
    let mut entries = unit.entries_raw(root)?;
    let mut entry = Entry::null();
    while !entries.is_empty() {
        let mut start = entries.clone();
        if let Some(abbreviation) = entries.read_abbreviation()? {
            if abbreviation.tag() == tag {
                start.read_entry(&mut entry)?;
                entries = start;
                visit(&entry);
            } else {
                entries.skip_attributes(abbreviation.attributes())?;
            }
        }
        if entries.next_depth() <= 0 {
            break;
        }
    }
    Ok(())
}

impl Functions {
    /// Of a damaged unit, these are the functions before the damage.
    pub fn read(unit: UnitRef<'_, '_>, code: &CodeRanges) -> Self {
        let mut list = Vec::new();
        let mut ranges = Vec::new();
        let _ = for_each_entry(unit, None, gimli::DW_TAG_subprogram, |entry| {
            let known = ranges.len();
            ranges.extend(real_ranges(unit, entry, code).map(|range| (range, list.len())));
            if ranges.len() > known {
                list.push(Function { offset: entry.offset(), body: OnceLock::new() });
            }
        });
        Self { list, by_address: RangeMap::new(ranges) }
    }

    pub fn at(&self, address: u64) -> Option<&Function> {
        self.by_address.at(address).next().map(|&index| &self.list[index])
    }
}

/// Which unit an entry lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Home {
    /// That of the function being read.
    Own,
    /// Another in the binary's file, as after link-time optimisation.
    Main(usize),
    /// One in the file that several binaries share, as after `dwz`.
    Shared(usize),
}

/// Reads one function, following references into other units.
pub(super) struct BodyReader<'u, 'a> {
    own: UnitRef<'u, 'a>,
    dwarf: &'u Dwarf<'a>,
    main: &'u DwarfFile,
    shared: Option<&'u DwarfFile>,
    opened: FxHashMap<Home, Option<Unit<'a>>>,
    declarations: FxHashMap<(Home, UnitOffset), Declaration>,
}

impl<'u, 'a> BodyReader<'u, 'a> {
    /// `dwarf` is `main`'s, with `shared`. `own` may lie in a split file.
    pub fn new(own: UnitRef<'u, 'a>, dwarf: &'u Dwarf<'a>, main: &'u DwarfFile, shared: Option<&'u DwarfFile>) -> Self {
        Self { own, dwarf, main, shared, opened: FxHashMap::default(), declarations: FxHashMap::default() }
    }

    pub fn read(mut self, function: UnitOffset, code: &CodeRanges) -> Body {
        let own = self.own;
        let mut calls = Vec::new();
        let _ = for_each_entry(own, Some(function), gimli::DW_TAG_inlined_subroutine, |entry| {
            if let Some(name) = self.declare(Home::Own, entry, MAX_REFERENCES).and_then(|it| it.name) {
                for range in real_ranges(own, entry, code) {
                    calls.push((range, InlinedCall { depth: entry.depth(), name: name.clone() }));
                }
            }
        });
        let declaration = self.declaration_at(Home::Own, function, MAX_REFERENCES).unwrap_or_default();
        Body { declaration, inlined: RangeMap::new(calls) }
    }

    fn unit(&mut self, home: Home) -> Option<UnitRef<'_, 'a>> {
        let (file, dwarf, number) = match home {
            Home::Own => return Some(self.own),
            Home::Main(number) => (self.main, self.dwarf, number),
            Home::Shared(number) => (self.shared?, self.dwarf.sup()?, number),
        };
        let unit = self.opened.entry(home).or_insert_with(|| file.unit(dwarf, number));
        Some(unit.as_ref()?.unit_ref(dwarf))
    }

    /// Where a reference that was found in `home` leads.
    fn follow(&mut self, home: Home, reference: AttributeValue<Reader<'a>>) -> Option<(Home, UnitOffset)> {
        let (target, offset) = match (reference, home) {
            (AttributeValue::UnitRef(offset), _) => return Some((home, offset)),
            (AttributeValue::DebugInfoRefSup(offset), _) | (AttributeValue::DebugInfoRef(offset), Home::Shared(_)) => {
                (Home::Shared(self.shared?.unit_at(offset)?), offset)
            }
            // A split file's offsets count in its own section.
            (AttributeValue::DebugInfoRef(offset), Home::Own) if self.own.dwo_id.is_some() => (Home::Own, offset),
            (AttributeValue::DebugInfoRef(offset), _) => (Home::Main(self.main.unit_at(offset)?), offset),
            _ => return None,
        };
        Some((target, offset.to_unit_offset(&self.unit(target)?.header)?))
    }

    fn declaration_at(&mut self, home: Home, offset: UnitOffset, references_left: usize) -> Option<Declaration> {
        if let Some(known) = self.declarations.get(&(home, offset)) {
            return Some(known.clone());
        }
        let entry = self.unit(home)?.entry(offset).ok()?;
        let declaration = self.declare(home, &entry, references_left)?;
        self.declarations.insert((home, offset), declaration.clone());
        Some(declaration)
    }

    /// What an entry does not say itself, it leaves to the abstract function or the declaration that it refers to.
    fn declare(&mut self, home: Home, entry: &Entry<'a>, references_left: usize) -> Option<Declaration> {
        let unit = self.unit(home)?;
        let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name, gimli::DW_AT_name];
        let name = names.into_iter().find_map(|it| unit.attr_string(entry.attr_value(it)?).ok());
        let line = entry.attr(gimli::DW_AT_decl_line).and_then(|it| it.udata_value()).unwrap_or(0) as u32;
        let mut declaration = Declaration { name: name.map(|name| name.to_string_lossy().into()), line };

        let references = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        if (declaration.name.is_none() || line == 0)
            && references_left > 0
            && let Some(reference) = references.into_iter().find_map(|it| entry.attr_value(it))
            && let Some((target, offset)) = self.follow(home, reference)
            && let Some(origin) = self.declaration_at(target, offset, references_left - 1)
        {
            declaration.name = declaration.name.or(origin.name);
            if line == 0 {
                declaration.line = origin.line;
            }
        }
        Some(declaration)
    }
}
