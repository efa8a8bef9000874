//! Functions and mapping symbols, from .symtab, .dynsym and .gnu_debugdata.

use object::read::elf::{FileHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::file::{Elf, by_class};
use super::lists::Listed;
use crate::elf_name::ElfName;
use crate::table::LAST_RESORT;
use crate::{ElfAddress, SymbolTable, TableBuilder};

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

fn is_function_name(name: &[u8]) -> bool {
    !name.is_empty() && mapping_mode(name).is_none() && !name.starts_with(b".L")
}

impl Elf {
    /// Every defined function, in no order. One that is in two tables comes twice.
    pub fn for_each_function<'a>(&'a self, mut visit: impl FnMut(Function<'a>)) {
        self.for_some_functions(&|_| true, &mut visit);
    }

    /// The same, and far quicker where few are wanted.
    pub fn for_some_functions<'a>(&'a self, is_wanted: &dyn Fn(&Listed) -> bool, visit: &mut dyn FnMut(Function<'a>)) {
        for list in self.symbol_lists() {
            list.for_each(&mut |listed| {
                if !is_wanted(&listed) {
                    return;
                }
                let name = ElfName::read(list.strings, listed.name_start);
                if is_function_name(name.text) {
                    visit(Function {
                        name: name.text,
                        address: listed.address,
                        size: listed.size,
                        is_thumb: listed.is_thumb,
                        is_indirect: listed.is_indirect,
                        is_superseded: listed.has_hidden_version || name.has_old_version,
                        section: listed.section,
                    });
                }
            });
        }
    }

    /// The address of a variable that the file exports.
    pub fn exported_address(&self, name: &str) -> Option<ElfAddress> {
        by_class!(self.bytes, find_export(self, name))
    }

    /// ARM's mapping symbols, by address. Stripped files have none.
    pub fn modes(&self) -> Vec<(ElfAddress, Mode)> {
        let mut modes = Vec::new();
        for list in self.symbol_lists() {
            list.for_each(&mut |listed| {
                if listed.size == 0
                    && let Some(mode) = mapping_mode(ElfName::read(list.strings, listed.name_start).text)
                {
                    modes.push((listed.address, mode));
                }
            });
        }
        modes.sort_unstable();
        modes
    }

    /// The functions by address, with an entry `NAME@plt` for each stub. In an object file, only
    /// those of `.text`.
    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let mut builder = TableBuilder::default();
            self.add_functions(&mut builder);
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

    fn add_functions(&self, builder: &mut TableBuilder) {
        let text = self.sections.iter().position(|section| section.name == ".text");
        // With only exported names at hand, what follows a symbol of no size may be any function.
        let is_complete = self.has_symtab();
        for list in self.symbol_lists() {
            let strings = builder.add_strings(list.strings);
            list.for_each(&mut |it| {
                let is_usable = (it.size != 0 || is_complete) && (!self.is_relocatable || Some(it.section) == text);
                // Only the others can be mapping symbols or the assembler's labels, so only their names are read.
                let is_surely_function = it.size != 0 && !it.is_label && it.name_start != 0;
                let has_function_name = || is_function_name(ElfName::read(list.strings, it.name_start).text);
                if is_usable
                    && (is_surely_function || has_function_name())
                    && let Some(name) = strings.name_at(it.name_start)
                {
                    let binding = if it.has_hidden_version || it.is_label { LAST_RESORT } else { it.binding };
                    builder.add_unread(it.address, it.size, name, binding, it.is_thumb);
                }
            });
        }
    }
}
