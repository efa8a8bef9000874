//! A JIT list in a byte array, laid out as ART's debugger_interface.cc declares it, for tests.

use dp_perfdata::Put;
use dp_symbols::Arch;

use crate::list::List;

const DESCRIPTOR: usize = 8;

/// (name, start, size)
pub(crate) type Symbol<'a> = (&'a str, u32, u32);

/// A 32-bit ELF file with nothing but these functions.
pub(crate) fn image(functions: &[Symbol<'_>]) -> Vec<u8> {
    let mut names = vec![0];
    let mut symbols = vec![0; 16];
    for (name, start, size) in functions {
        // A global function, in section 1.
        [names.len() as u32, *start, *size, 0x12 | 1 << 16].into_iter().for_each(|word| symbols.put_u32(word));
        names.put_text(name, 1);
    }
    let symbols_at = 52 + 3 * 40;
    let names_at = symbols_at + symbols.len() as u32;
    let mut file = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let header = [3 | 3 << 16, 1, 0, 0, 52, 0, 52, 40 << 16, 3 | 2 << 16];
    let symtab = [0, 2, 0, 0, symbols_at, symbols.len() as u32, 2, 1, 4, 16];
    let strtab = [0, 3, 0, 0, names_at, names.len() as u32, 0, 0, 1, 0];
    header.into_iter().chain([0; 10]).chain(symtab).chain(strtab).for_each(|word| file.put_u32(word));
    [file, symbols, names].concat()
}

/// The memory of a process.
pub(crate) struct Runtime {
    pub memory: Vec<u8>,
    arch: Arch,
    version: u8,
    /// Their addresses, newest first.
    entries: Vec<usize>,
    seqlock: u32,
}

impl Runtime {
    pub fn new(arch: Arch, version: u8) -> Self {
        let mut runtime = Self { memory: vec![0; 0x2000], arch, version, entries: Vec::new(), seqlock: 0 };
        runtime.link(1);
        runtime
    }

    pub fn list(&self) -> List {
        List { arch: self.arch, address: DESCRIPTOR as u64 }
    }

    fn word_size(&self) -> usize {
        self.arch.word_size().into()
    }

    /// Where an entry's size lies in it. Its time and its seqlock follow.
    pub fn size_offset(&self) -> usize {
        match self.arch {
            Arch::X86 => 12,
            Arch::Arm => 16,
            _ => 24,
        }
    }

    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        self.memory[address..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn write_pointer(&mut self, address: usize, target: usize) {
        let tag = if self.arch == Arch::Arm64 && target != 0 { 0xb4 << 56 } else { 0 };
        self.write(address, &(target as u64 | tag).to_le_bytes()[..self.word_size()]);
    }

    fn link(&mut self, time: u64) {
        let mut pointer = DESCRIPTOR + 8 + self.word_size();
        let android_fields = pointer + self.word_size();
        for entry in self.entries.clone() {
            self.write_pointer(pointer, entry);
            pointer = entry;
        }
        self.write_pointer(pointer, 0);
        self.write(DESCRIPTOR, &[1]);
        self.write(android_fields, format!("Android{}", self.version).as_bytes());
        self.write(android_fields + 20, &self.seqlock.to_le_bytes());
        self.write(android_fields + 24, &time.to_le_bytes());
    }

    /// Lists an image, and returns the address of its entry.
    pub fn add(&mut self, time: u64, image: &[u8]) -> usize {
        let entry = self.memory.len();
        self.memory.extend([&[0; 48], image].concat());
        self.write_pointer(entry + 2 * self.word_size(), if image.is_empty() { 0 } else { entry + 48 });
        self.write(entry + self.size_offset(), &[image.len() as u64, time].map(u64::to_le_bytes).concat());
        // In version 1 this is the next allocation.
        self.write(entry + self.size_offset() + 16, &[self.version]);
        self.entries.insert(0, entry);
        self.seqlock += 2;
        self.link(time);
        entry
    }

    pub fn remove(&mut self, time: u64, entry: usize) {
        self.entries.retain(|&other| other != entry);
        self.seqlock += 2;
        self.link(time);
    }
}
