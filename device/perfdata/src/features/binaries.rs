//! droidperf's own features. Each entry follows its length, so that later versions can append fields.

use crate::{Cursor, Put};

/// What the recorder learnt from a binary on the device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BinaryNote {
    pub path: String,
    /// With the path, this tells apart two files that had one name during the recording.
    pub inode: u64,
    /// The build id or, for a file that has none, a hash of its code. Empty if it was unreadable.
    pub identity: Vec<u8>,
    /// (file offset, address, size) of each executable segment. A debug file need not share them.
    pub segments: Vec<[u64; 3]>,
    /// For a library inside an APK, where it lies there: (offset, size).
    pub extent: [u64; 2],
    pub has_symtab: bool,
    /// Why it could not be read, or empty.
    pub problem: String,
    /// With `has_symtab`, these tell whether a copy with the same identity is as good as this file.
    pub richness: u8,
    pub edition: u64,
    /// When the file was last written, in nanoseconds since 1970, or 0.
    pub modified: u64,
}

impl BinaryNote {
    pub(crate) fn parse(entry: &[u8]) -> Option<Self> {
        let mut c = Cursor(entry);
        Some(Self {
            path: c.text().into_owned(),
            inode: c.u64()?,
            identity: c.counted()?.to_vec(),
            segments: (0..c.u32()?).map(|_| Some([c.u64()?, c.u64()?, c.u64()?])).collect::<Option<_>>()?,
            extent: [c.u64()?, c.u64()?],
            has_symtab: c.u8()? != 0,
            problem: c.text().into_owned(),
            richness: c.u8().unwrap_or(0),
            edition: c.u64().unwrap_or(0),
            modified: c.u64().unwrap_or(0),
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut entry = Vec::new();
        entry.put_text(&self.path, 1);
        entry.put_u64(self.inode);
        entry.put_counted(&self.identity);
        entry.put_u32(self.segments.len() as u32);
        self.segments.iter().flatten().chain(&self.extent).for_each(|&word| entry.put_u64(word));
        entry.push(self.has_symtab.into());
        entry.put_text(&self.problem, 1);
        entry.push(self.richness);
        entry.put_u64(self.edition);
        entry.put_u64(self.modified);
        out.put_counted(&entry);
    }
}

/// Code copied from memory: a whole file such as the vdso, at address 0, or one kernel function at its runtime address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeImage {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    /// An architecture's name, or [`Self::THUMB`]. Empty where it is the kernel's, or the bytes say.
    pub instruction_set: String,
}

impl CodeImage {
    pub const THUMB: &str = "thumb";

    pub(crate) fn parse(entry: &[u8]) -> Option<Self> {
        let mut c = Cursor(entry);
        Some(Self {
            name: c.text().into_owned(),
            address: c.u64()?,
            bytes: c.counted()?.to_vec(),
            instruction_set: c.text().into_owned(),
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut entry = Vec::new();
        entry.put_text(&self.name, 1);
        entry.put_u64(self.address);
        entry.put_counted(&self.bytes);
        entry.put_text(&self.instruction_set, 1);
        out.put_counted(&entry);
    }
}
