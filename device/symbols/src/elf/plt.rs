//! Names for PLT stubs. Linkers differ in header size and in order, so each stub is decoded to find
//! the GOT slot that it jumps through; that slot's relocation gives the name.

use dp_perfdata::Cursor;
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader};
use object::{LittleEndian as LE, SymbolIndex, elf};
use rustc_hash::FxHashMap;

use super::file::{Elf, Section, by_class};
use crate::{Arch, ElfAddress};

pub(super) struct Stub<'a> {
    pub address: ElfAddress,
    pub size: u64,
    pub name: &'a [u8],
}

/// Fills in the name that each of these GOT slots is bound to.
fn name_slots<'a, H: FileHeader<Endian = LE>>(file: &'a Elf, names: &mut FxHashMap<u64, &'a [u8]>) -> Option<()> {
    let data: &[u8] = &file.bytes;
    let sections = H::parse(data).ok()?.sections(LE, data).ok()?;
    let symbols = sections.symbols(LE, data, elf::SHT_DYNSYM).ok()?;
    // A slot that is bound to one of the file's own IFUNCs has no symbol, only the resolver's address.
    let mut resolvers = FxHashMap::default();
    file.for_some_functions(&|listed| listed.is_indirect, &mut |function| {
        if !function.name.starts_with(b"_") || !resolvers.contains_key(&function.address.0) {
            resolvers.insert(function.address.0, function.name);
        }
    });
    let mut add = |slot: u64, symbol: u32, addend: i64| {
        let Some(known) = names.get_mut(&slot) else { return };
        let name = match symbols.symbol(SymbolIndex(symbol as usize)) {
            Ok(symbol) => symbols.symbol_name(LE, symbol).ok(),
            Err(_) => resolvers.get(&(addend as u64)).copied(),
        };
        *known = name.unwrap_or(known);
    };
    for section in sections.iter().filter(|section| section.link(LE) == symbols.section()).take(16) {
        if let Ok(Some((relocations, _))) = section.rela(LE, data) {
            relocations.iter().for_each(|it| add(it.r_offset(LE).into(), it.r_sym(LE, false), it.r_addend(LE).into()));
        } else if let Ok(Some((relocations, _))) = section.rel(LE, data) {
            relocations.iter().for_each(|it| add(it.r_offset(LE).into(), it.r_sym(LE), 0));
        }
    }
    Some(())
}

/// `[endbr] [bnd] jmp *slot`. Position-independent 32-bit code counts from the GOT.
fn x86_slot(code: &[u8], address: u64, arch: Arch, got: u64) -> Option<u64> {
    let jump = code.strip_prefix(b"\xf3\x0f\x1e").map_or(Some(code), |rest| rest.get(1..))?;
    let mut c = Cursor(jump.strip_prefix(b"\xf2").unwrap_or(jump));
    let opcode = c.u16()?;
    let operand = c.u32()?;
    let base = match (opcode, arch) {
        (0x25ff, Arch::X86_64) => address.wrapping_add((code.len() - c.0.len()) as u64),
        (0x25ff, _) => return Some(operand.into()),
        (0xa3ff, Arch::X86) => got,
        _ => return None,
    };
    Some(base.wrapping_add_signed((operand as i32).into()))
}

/// `[bti c]; adrp x16, page; ldr x17, [x16, offset]`
fn arm64_slot(code: &[u8], address: u64) -> Option<u64> {
    let mut c = Cursor(code.strip_prefix(&0xd503_245f_u32.to_le_bytes()).unwrap_or(code));
    let page = address.wrapping_add((code.len() - c.0.len()) as u64) & !0xfff;
    let adrp = c.u32()?;
    let load = c.u32()?;
    let pages = (((adrp >> 5 & 0x7ffff) << 2 | adrp >> 29 & 3) << 11) as i32 >> 11;
    (adrp & 0x9f00_001f == 0x9000_0010 && load & 0xffc0_03ff == 0xf940_0211)
        .then(|| page.wrapping_add_signed(i64::from(pages) << 12).wrapping_add(u64::from(load >> 10 & 0xfff) * 8))
}

/// `[bx pc; nop]; add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]!`, or lld's form with a literal.
fn arm_slot(code: &[u8], address: u64) -> Option<u64> {
    let mut c = Cursor(if code.starts_with(b"\x78\x47") { code.get(4..)? } else { code });
    let mut slot = (address as u32).wrapping_add((code.len() - c.0.len()) as u32 + 8);
    let immediate = |word: u32| (word & 0xff).rotate_right((word >> 8 & 15) * 2);
    match c.u32()? {
        0xe59f_c004 => {
            return c.take(8).and_then(|_| c.u32()).map(|literal| slot.wrapping_add(4).wrapping_add(literal).into());
        }
        word if word >> 12 == 0xe28fc => slot = slot.wrapping_add(immediate(word)),
        _ => return None,
    }
    for _ in 0..3 {
        match c.u32()? {
            word if word >> 12 == 0xe28cc => slot = slot.wrapping_add(immediate(word)),
            word if word >> 12 == 0xe5bcf => return Some(slot.wrapping_add(word & 0xfff).into()),
            _ => break,
        }
    }
    None
}

impl Elf {
    /// (stub, slot) for whatever in the section decodes as a stub.
    fn decode_stubs(&self, section: &Section, arch: Arch) -> Vec<(ElfAddress, u64)> {
        let got = self.section(".got.plt").or(self.section(".got")).map_or(0, |got| got.address.0);
        let code = self.section_bytes(section).unwrap_or_default();
        let step = if matches!(arch, Arch::X86 | Arch::X86_64) { 8 } else { 4 };
        let decode = |at: usize| {
            let address = section.address.plus(at as u64);
            let slot = match arch {
                Arch::X86 | Arch::X86_64 => x86_slot(&code[at..], address.0, arch, got),
                Arch::Arm64 => arm64_slot(&code[at..], address.0),
                Arch::Arm => arm_slot(&code[at..], address.0),
                Arch::Ppc64le => None,
            };
            Some((address, slot?))
        };
        let mut stubs: Vec<_> = (0..code.len()).step_by(step).filter_map(decode).collect();
        // A stub with a prefix also decodes from after it.
        stubs.dedup_by_key(|&mut (_, slot)| slot);
        stubs
    }

    pub(super) fn plt_stubs(&self) -> Vec<Stub<'_>> {
        let Some(arch) = self.arch else { return Vec::new() };
        let mut decoded = Vec::new();
        let mut names = FxHashMap::default();
        for section in [".plt", ".plt.sec", ".plt.got", ".iplt"].iter().filter_map(|name| self.section(name)) {
            let stubs = self.decode_stubs(section, arch);
            let ends = stubs.iter().skip(1).map(|&(next, _)| next).chain([section.address.plus(section.size)]);
            for (&(address, slot), end) in stubs.iter().zip(ends) {
                decoded.push((slot, Stub { address, size: end.0.wrapping_sub(address.0).min(32), name: &[] }));
                names.insert(slot, &[][..]);
            }
        }
        by_class!(self.bytes, name_slots(self, &mut names));
        let mut named = Vec::new();
        for (slot, stub) in decoded {
            let name = names[&slot];
            if !name.is_empty() {
                named.push(Stub { name, ..stub });
            }
        }
        named
    }
}
