//! simpleperf's FILE and FILE2 features: the symbols that were hit, file by file.

use crate::protobuf::{Value, fields, put_bytes, put_number};
use crate::{Cursor, Put};

/// Far from simpleperf's own numbers. It skips fields that it does not know.
const IDENTITY_FIELD: u64 = 100;
const BYTECODE_FIELD: u64 = 101;

/// What holds the code, which decides what its symbols' addresses mean. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileKind {
    #[default]
    Kernel = 0,
    Module = 1,
    Elf = 2,
    Dex = 3,
    SymbolMap = 4,
    Unknown = 5,
}

impl FileKind {
    fn from_number(number: u64) -> Self {
        let known = [Self::Kernel, Self::Module, Self::Elf, Self::Dex, Self::SymbolMap];
        known.into_iter().find(|&kind| kind as u64 == number).unwrap_or(Self::Unknown)
    }
}

/// A function that a sample hit, with its name as the binary has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredSymbol {
    pub address: u64,
    pub size: u64,
    pub name: String,
}

/// Where a line of source starts in a method's bytecode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineStart {
    /// In bytes.
    pub offset: u32,
    pub line: u32,
}

/// An interpreted method that a sample hit, and its lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredBytecode {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// With the folders of its package.
    pub source_file: String,
    /// By offset.
    pub lines: Vec<LineStart>,
}

impl StoredBytecode {
    fn parse(message: &[u8]) -> Self {
        let mut code = Self::default();
        for field in fields(message) {
            match field {
                (1, Value::Number(address)) => code.address = address,
                (2, Value::Bytes(bytes)) => code.bytes = bytes.to_vec(),
                (3, Value::Bytes(path)) => code.source_file = String::from_utf8_lossy(path).into_owned(),
                (4, Value::Bytes(pairs)) => {
                    let mut c = Cursor(pairs);
                    code.lines.extend(std::iter::from_fn(|| Some(LineStart { offset: c.u32()?, line: c.u32()? })));
                }
                _ => {}
            }
        }
        code
    }

    fn encode(&self) -> Vec<u8> {
        let mut pairs = Vec::new();
        for start in &self.lines {
            pairs.put_u32(start.offset);
            pairs.put_u32(start.line);
        }
        let mut message = Vec::new();
        put_number(&mut message, 1, self.address);
        put_bytes(&mut message, 2, &self.bytes);
        put_bytes(&mut message, 3, self.source_file.as_bytes());
        put_bytes(&mut message, 4, &pairs);
        message
    }
}

/// The symbols that were hit in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSymbols {
    pub path: String,
    pub kind: FileKind,
    /// The address of the first executable segment.
    pub min_address: u64,
    /// Where that address lies in the file or, for a module, in its memory. Old files lack it.
    pub min_offset: Option<u64>,
    pub symbols: Vec<StoredSymbol>,
    /// droidperf's addition: that of the [`BinaryNote`](super::BinaryNote) of the same path that this belongs to.
    pub identity: Option<Vec<u8>>,
    /// droidperf's addition: those of a dex file's symbols that have lines.
    pub bytecode: Vec<StoredBytecode>,
}

impl FileSymbols {
    pub(crate) fn parse_file(entry: &[u8]) -> Option<Self> {
        let mut c = Cursor(entry);
        let path = c.text().into_owned();
        let kind = FileKind::from_number(c.u32()?.into());
        let min_address = c.u64()?;
        let symbols = (0..c.u32()?)
            .map(|_| Some(StoredSymbol { address: c.u64()?, size: c.u32()?.into(), name: c.text().into_owned() }))
            .collect::<Option<_>>()?;
        let min_offset = c.u64().filter(|&offset| kind != FileKind::Dex && offset != u64::MAX);
        Some(Self { path, kind, min_address, min_offset, symbols, ..Self::default() })
    }

    pub(crate) fn parse_file2(entry: &[u8]) -> Self {
        let mut file = Self::default();
        for field in fields(entry) {
            match field {
                (1, Value::Bytes(path)) => file.path = String::from_utf8_lossy(path).into_owned(),
                (2, Value::Number(kind)) => file.kind = FileKind::from_number(kind),
                (3, Value::Number(address)) => file.min_address = address,
                (4, Value::Bytes(message)) => file.symbols.push(parse_symbol(message)),
                (IDENTITY_FIELD, Value::Bytes(identity)) => file.identity = Some(identity.to_vec()),
                (BYTECODE_FIELD, Value::Bytes(message)) => file.bytecode.push(StoredBytecode::parse(message)),
                (6 | 7, Value::Bytes(message)) => {
                    file.min_offset = match fields(message).next() {
                        Some((1, Value::Number(offset))) => Some(offset).filter(|&offset| offset != u64::MAX),
                        _ => Some(0),
                    }
                }
                _ => {}
            }
        }
        file
    }

    /// Appends one entry of FILE2.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut entry = Vec::new();
        let mut inner = Vec::new();
        put_bytes(&mut entry, 1, self.path.as_bytes());
        put_number(&mut entry, 2, self.kind as u64);
        put_number(&mut entry, 3, self.min_address);
        for symbol in &self.symbols {
            put_number(&mut inner, 1, symbol.address);
            put_number(&mut inner, 2, symbol.size);
            put_bytes(&mut inner, 3, symbol.name.as_bytes());
            put_bytes(&mut entry, 4, &inner);
            inner.clear();
        }
        if self.kind == FileKind::Elf {
            put_number(&mut inner, 1, self.min_offset.unwrap_or(0));
            put_bytes(&mut entry, 6, &inner);
        }
        if self.kind == FileKind::Dex {
            // simpleperf insists on this list of the dex files inside, even if it is empty.
            put_bytes(&mut entry, 5, &[]);
        }
        if let Some(identity) = &self.identity {
            put_bytes(&mut entry, IDENTITY_FIELD, identity);
        }
        for code in &self.bytecode {
            put_bytes(&mut entry, BYTECODE_FIELD, &code.encode());
        }
        out.put_counted(&entry);
    }
}

fn parse_symbol(message: &[u8]) -> StoredSymbol {
    let mut symbol = StoredSymbol::default();
    for field in fields(message) {
        match field {
            (1, Value::Number(address)) => symbol.address = address,
            (2, Value::Number(size)) => symbol.size = size,
            (3, Value::Bytes(name)) => symbol.name = String::from_utf8_lossy(name).into_owned(),
            _ => {}
        }
    }
    symbol
}
