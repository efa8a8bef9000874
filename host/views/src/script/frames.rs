//! The text of frames. Callers recur in stack after stack, so each is formatted once.

use std::io::{self, Write};
use std::ops::Range;

use dp_args::message::printable;
use dp_profile::{Frame, FrameId, FunctionKind, Profile};
use dp_symbols::Position;

use super::fields::Fields;

/// The lines that are kept are dropped when they reach this many bytes.
const MOST_KEPT: usize = 4 << 20;

/// What is printed after a frame's address.
#[derive(Clone, Copy)]
pub(super) struct FrameFields {
    symbol: bool,
    offset: bool,
    dso: bool,
    source_line: bool,
}

/// As perf prints it.
pub(super) fn address_in_stack(frame: Frame<'_>) -> u64 {
    match (frame.address(), frame.location.position) {
        (_, Position::InMemory(address)) => address.0,
        (Some(address), _) => address.0,
        (None, Position::InFile(offset)) => offset.0,
    }
}

/// As `{number:width$x}`, which takes a seventh of `script`'s time where few frames recur.
fn push_hex(out: &mut Vec<u8>, number: u64, width: usize) {
    let digits = number.max(1).ilog2() / 4 + 1;
    out.resize(out.len() + width.saturating_sub(digits as usize), b' ');
    out.extend((0..digits).rev().map(|place| b"0123456789abcdef"[(number >> (4 * place) & 15) as usize]));
}

impl FrameFields {
    pub fn new(fields: &Fields) -> Self {
        Self {
            symbol: fields.has("sym", true),
            offset: fields.has("symoff", true),
            dso: fields.has("dso", true),
            source_line: fields.has("srcline", false),
        }
    }

    /// Without the end of the line.
    pub fn write(self, out: &mut Vec<u8>, profile: &Profile, frame: Frame<'_>, shown_address: u64) -> io::Result<()> {
        let function = profile.function(frame.function);
        push_hex(out, shown_address, 16);
        if self.symbol {
            out.push(b' ');
            out.extend_from_slice(printable(function.name()).as_bytes());
            if self.offset
                && function.kind == FunctionKind::Symbol
                && let Some(address) = frame.address()
            {
                out.extend_from_slice(b"+0x");
                push_hex(out, address.0.wrapping_sub(function.start.0), 0);
            }
        }
        if self.dso {
            out.extend_from_slice(b" (");
            out.extend_from_slice(printable(&function.dso).as_bytes());
            out.push(b')');
        }
        if self.source_line {
            match frame.address().and_then(|address| profile.line_at(frame.location.binary, address)) {
                Some(place) => write!(out, "\n  {}:{}", printable(place.file.name()), place.line)?,
                None => write!(out, "\n  ??:0")?,
            }
        }
        Ok(())
    }

    /// A line for each function that was inlined there, and one for the frame itself.
    pub fn write_in_stack(self, out: &mut Vec<u8>, profile: &Profile, frame: Frame<'_>) -> io::Result<()> {
        let address = address_in_stack(frame);
        if self.symbol {
            for &inlined in frame.inlined {
                writeln!(out, "\t{address:16x} {}", printable(profile.function(inlined).label()))?;
            }
        }
        out.push(b'\t');
        self.write(out, profile, frame, address)?;
        writeln!(out)
    }
}

/// The lines of the frames that have been printed lately.
#[derive(Default)]
pub(super) struct KeptFrames {
    text: Vec<u8>,
    /// By frame. Empty for one whose lines are not kept.
    places: Vec<Range<u32>>,
}

impl KeptFrames {
    #[inline]
    pub fn lines(&mut self, fields: FrameFields, profile: &Profile, frame: FrameId) -> io::Result<&[u8]> {
        match self.places.get(frame.0 as usize) {
            Some(place) if !place.is_empty() => Ok(&self.text[place.start as usize..place.end as usize]),
            _ => self.add(fields, profile, frame),
        }
    }

    fn add(&mut self, fields: FrameFields, profile: &Profile, frame: FrameId) -> io::Result<&[u8]> {
        if self.text.len() >= MOST_KEPT {
            self.text.clear();
            self.places.fill(0..0);
        }
        let index = frame.0 as usize;
        if self.places.len() <= index {
            self.places.resize(index + 1, 0..0);
        }
        let start = self.text.len();
        fields.write_in_stack(&mut self.text, profile, profile.frame(frame))?;
        self.places[index] = start as u32..self.text.len() as u32;
        Ok(&self.text[start..])
    }
}
