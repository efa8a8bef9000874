//! The interpreted methods whose bytecode and lines a recording holds.

use std::collections::BTreeMap;

use dp_perfdata::features::{FileSymbols, LineStart};
use dp_symbols::ElfAddress;

use super::debug::{SourceFile, SourcePlace};

/// One method's bytecode.
#[derive(Debug)]
pub struct Bytecode {
    pub bytes: Vec<u8>,
    pub lines: Vec<LineStart>,
    file: SourceFile,
}

/// The methods of one dex file, by their start.
#[derive(Debug, Default)]
pub(super) struct Bytecodes(BTreeMap<ElfAddress, Bytecode>);

impl Bytecodes {
    pub fn new(lists: &[&FileSymbols]) -> Self {
        let mut methods = BTreeMap::new();
        for code in lists.iter().flat_map(|list| &list.bytecode).filter(|code| !code.bytes.is_empty()) {
            let file = SourceFile { path: code.source_file.clone(), md5: None };
            let bytecode = Bytecode { bytes: code.bytes.clone(), lines: code.lines.clone(), file };
            methods.insert(ElfAddress(code.address), bytecode);
        }
        Self(methods)
    }

    pub fn starting_at(&self, start: ElfAddress) -> Option<&Bytecode> {
        self.0.get(&start)
    }

    pub fn line_at(&self, address: ElfAddress) -> Option<SourcePlace<'_>> {
        let (&start, method) = self.0.range(..=address).next_back()?;
        let offset = address.within(start, method.bytes.len() as u64)?;
        let row = method.lines[..method.lines.partition_point(|row| u64::from(row.offset) <= offset)].last()?;
        Some(SourcePlace { file: &method.file, line: row.line })
    }
}
