//! The places at which an exception enters a function. No jump leads there, so only `.gcc_except_table` tells.
//!
//! The layout is that of the Itanium C++ ABI's language-specific data area, which Rust uses too.

use dp_symbols::ElfAddress;
use gimli::{EndianSlice, LittleEndian, Reader};

const OMITTED: u8 = 0xff;
const AS_ULEB128: u8 = 0x01;
const AS_FOUR_BYTES: u8 = 0x03;

/// `data` starts with the area of the function at `start`.
pub(super) fn landing_pads(data: &[u8], start: ElfAddress) -> Option<Vec<ElfAddress>> {
    let mut reader = EndianSlice::new(data, LittleEndian);
    // Pads that count from elsewhere than the function's start are left unfollowed.
    if reader.read_u8().ok()? != OMITTED {
        return None;
    }
    let has_types = reader.read_u8().ok()? != OMITTED;
    if has_types {
        reader.read_uleb128().ok()?;
    }
    let encoding = reader.read_u8().ok()?;
    let length = usize::try_from(reader.read_uleb128().ok()?).ok()?;
    let mut sites = reader.split(length).ok()?;
    let mut pads = Vec::new();
    while !sites.is_empty() {
        let mut field = || match encoding {
            AS_ULEB128 => sites.read_uleb128().ok(),
            AS_FOUR_BYTES => sites.read_u32().ok().map(u64::from),
            _ => None,
        };
        let [_call, _length, pad] = [field()?, field()?, field()?];
        let _action = sites.read_uleb128().ok()?;
        if pad != 0 {
            pads.push(start.plus(pad));
        }
    }
    Some(pads)
}
