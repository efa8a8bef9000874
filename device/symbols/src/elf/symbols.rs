//! Functions and mapping symbols, from .symtab, .dynsym and .gnu_debugdata.

use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::file::{Elf, by_class};
use crate::{Arch, ElfAddress, SymbolTable, TableBuilder};

/// What the bytes from a mapping symbol onwards are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// The architecture's main instruction set.
    Code,
    Thumb,
    Data,
}

/// A symbol for code, as the file states it.
#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a [u8],
    pub address: ElfAddress,
    pub size: u64,
    pub is_thumb: bool,
    /// An IFUNC: the code only chooses an implementation, once, at load time.
    pub is_indirect: bool,
    /// An old version of a versioned symbol, which new programs do not link to.
    pub is_superseded: bool,
    /// An index into [`Elf::sections`].
    pub section: usize,
    binding: u8,
    is_label: bool,
}

fn visit_tables<'a, H: FileHeader<Endian = LE>>(file: &'a Elf, visit: &mut dyn FnMut(Function<'a>)) -> Option<()> {
    let data: &[u8] = &file.bytes;
    let sections = H::parse(data).ok()?.sections(LE, data).ok()?;
    let versions = sections.gnu_versym(LE, data).ok().flatten().map_or(&[][..], |(versions, _)| versions);
    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        let Ok(table) = sections.symbols(LE, data, kind) else { continue };
        for (index, symbol) in table.enumerate() {
            let Ok(Some(section)) = table.symbol_section(LE, symbol, index) else { continue };
            let is_indirect = symbol.st_type() == elf::STT_GNU_IFUNC;
            let is_label = symbol.st_type() == elf::STT_NOTYPE;
            let in_code = file.sections.get(section.0).is_some_and(|section| section.is_code);
            if !(symbol.st_type() == elf::STT_FUNC || is_indirect || is_label && in_code) {
                continue;
            }
            let name = symbol.name(LE, table.strings()).unwrap_or_default();
            // .symtab spells a version into the name: `f@@NEW` or `f@OLD`.
            let (name, version) = name.split_at(memchr::memchr(b'@', name).unwrap_or(name.len()));
            let is_hidden =
                kind == elf::SHT_DYNSYM && versions.get(index.0).is_some_and(|it| it.0.get(LE).0 & 0x8000 != 0);
            let value: u64 = symbol.st_value(LE).into();
            let is_thumb = file.arch == Some(Arch::Arm) && !is_label && value & 1 != 0;
            visit(Function {
                name,
                address: ElfAddress(value - u64::from(is_thumb)),
                size: symbol.st_size(LE).into(),
                is_thumb,
                is_indirect,
                is_superseded: is_hidden || !version.is_empty() && !version.starts_with(b"@@"),
                section: section.0,
                binding: [elf::STB_GLOBAL, elf::STB_LOCAL].iter().position(|&it| it == symbol.st_bind()).unwrap_or(2)
                    as u8,
                is_label,
            });
        }
    }
    Some(())
}

fn find_export<H: FileHeader<Endian = LE>>(file: &Elf, name: &str) -> Option<ElfAddress> {
    let data: &[u8] = &file.bytes;
    let table = H::parse(data).ok()?.sections(LE, data).ok()?.symbols(LE, data, elf::SHT_DYNSYM).ok()?;
    let mut defined = table.iter().filter(|symbol| symbol.st_type() == elf::STT_OBJECT && !symbol.is_undefined(LE));
    let symbol = defined.find(|symbol| symbol.name(LE, table.strings()) == Ok(name.as_bytes()))?;
    Some(ElfAddress(symbol.st_value(LE).into()))
}

fn mapping_mode(name: &[u8]) -> Option<Mode> {
    match name.strip_prefix(b"__dl_").unwrap_or(name) {
        [b'$', letter] | [b'$', letter, b'.', ..] => Some(match letter {
            b't' => Mode::Thumb,
            b'd' => Mode::Data,
            _ => Mode::Code,
        }),
        _ => None,
    }
}

impl Elf {
    fn visit<'a>(&'a self, visit: &mut dyn FnMut(Function<'a>)) {
        let inner = if self.section(".symtab").is_none() { self.debugdata().ok().flatten() } else { None };
        for file in [Some(self), inner].into_iter().flatten() {
            by_class!(file.bytes, visit_tables(file, visit));
        }
    }

    /// Every defined function, in no order. One that is in two tables comes twice.
    pub fn for_each_function<'a>(&'a self, mut visit: impl FnMut(Function<'a>)) {
        self.visit(&mut |function| {
            if !function.name.is_empty() && mapping_mode(function.name).is_none() && !function.name.starts_with(b".L") {
                visit(function);
            }
        });
    }

    /// The address of a variable that the file exports.
    pub fn exported_address(&self, name: &str) -> Option<ElfAddress> {
        by_class!(self.bytes, find_export(self, name))
    }

    /// ARM's mapping symbols, by address. Stripped files have none.
    pub fn modes(&self) -> Vec<(ElfAddress, Mode)> {
        let mut modes = Vec::new();
        self.visit(&mut |symbol| modes.extend(mapping_mode(symbol.name).map(|mode| (symbol.address, mode))));
        modes.sort_unstable();
        modes
    }

    /// The functions by address, with an entry `NAME@plt` for each stub. In an object file, only
    /// those of `.text`.
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let mut builder = TableBuilder::default();
            let text = self.sections.iter().position(|section| section.name == ".text");
            // With only exported names at hand, what follows a symbol of no size may be any function.
            let is_complete = self.has_symtab();
            self.for_each_function(|it| {
                if (it.size != 0 || is_complete) && (!self.is_relocatable || Some(it.section) == text) {
                    let binding = if it.is_superseded || it.is_label { 3 } else { it.binding };
                    builder.add(it.address, it.size, it.name, binding, it.is_thumb);
                }
            });
            for stub in self.plt_stubs() {
                builder.add(stub.address, stub.size, &[stub.name, b"@plt"].concat(), 0, false);
            }
            builder.finish(|address| {
                let holder =
                    self.sections.iter().find(|it| it.is_code && address.within(it.address, it.size).is_some());
                holder.map_or(address, |section| section.address.plus(section.size))
            })
        })
    }
}
