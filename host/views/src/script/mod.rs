//! `script`: each sample as `perf script` prints it.

mod evaluate;
mod expression;
mod printf;
mod trace;

use std::io::{self, Write};
use std::str::FromStr;

use dp_args::message::printable;
use dp_perfdata::Sample;
use dp_perfdata::attr::field;
use dp_profile::aggregate::Shape;
use dp_profile::{Frame, FunctionKind, Origin, Profile};
use dp_symbols::{BinaryId, ElfAddress, Position};
use rustc_hash::FxHashMap;
pub use trace::Decoder;

const FIELDS: [&str; 12] =
    ["comm", "pid", "tid", "cpu", "time", "period", "event", "trace", "ip", "sym", "symoff", "dso"];

/// The value of `-F`: a whole list, or changes to the default such as `+pid,-dso`.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    replaces_default: bool,
    choices: Vec<(String, bool)>,
}

impl FromStr for Fields {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut fields = Self::default();
        for word in list.to_lowercase().split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches(['+', '-']);
            if !FIELDS.contains(&name) {
                return Err(format!("unknown field `{name}`; the fields are {}", FIELDS.join(", ")));
            }
            fields.replaces_default |= name == word;
            fields.choices.push((name.to_owned(), !word.starts_with('-')));
        }
        Ok(fields)
    }
}

impl Fields {
    fn has(&self, name: &str, by_default: bool) -> bool {
        let choice = self.choices.iter().rfind(|(other, _)| other == name);
        choice.map_or(by_default && !self.replaces_default, |&(_, is_on)| is_on)
    }
}

pub struct Script<W> {
    out: W,
    fields: Fields,
    shape: Shape,
    /// By event; `None` where it is no tracepoint.
    decoders: FxHashMap<u16, Option<Decoder>>,
}

fn kernel_symbol(profile: &Profile, address: u64) -> Option<(String, u64)> {
    let kernel = profile.module(BinaryId::KERNEL);
    let address: ElfAddress = kernel.address_of(Position::InMemory(dp_symbols::RuntimeAddress(address)))?;
    kernel.symbol_at(address).map(|symbol| (symbol.name.into_owned(), address.0 - symbol.address.0))
}

impl<W: Write> Script<W> {
    pub fn new(out: W, fields: Fields, shape: Shape) -> Self {
        Self { out, fields, shape, decoders: FxHashMap::default() }
    }

    /// The profile's frames must have been named.
    pub fn sample(&mut self, profile: &Profile, origin: &Origin, sample: &Sample<'_>) -> io::Result<()> {
        let (event, fields, out) = (&profile.events()[usize::from(origin.event)], &self.fields, &mut self.out);
        let format = || profile.library.header.format_of(&event.attr).map(Decoder::new);
        let decoder = self.decoders.entry(origin.event).or_insert_with(format).as_ref();
        let (is_trace, has_stack) = (decoder.is_some(), profile.has_stacks[usize::from(origin.event)]);
        let shows_code =
            fields.has("ip", has_stack || !is_trace) || ["sym", "dso"].iter().any(|it| fields.has(it, false));
        if fields.has("comm", true) {
            let width = if has_stack && shows_code { 0 } else { 16 };
            write!(out, "{:>width$} ", printable(&profile.thread(origin.thread).comm))?;
        }
        match (fields.has("pid", false), fields.has("tid", true)) {
            (true, true) => write!(out, "{:5}/{:<5} ", sample.pid, sample.tid)?,
            (true, false) => write!(out, "{:5} ", sample.pid)?,
            (false, true) => write!(out, "{:5} ", sample.tid)?,
            (false, false) => {}
        }
        if let Some(cpu) = sample.cpu.filter(|_| fields.has("cpu", true)) {
            write!(out, "[{cpu:03}] ")?;
        }
        if fields.has("time", event.attr.samples(field::TIME)) {
            write!(out, "{:5}.{:06}: ", sample.time / 1_000_000_000, sample.time % 1_000_000_000 / 1000)?;
        }
        if fields.has("period", !is_trace) {
            write!(out, "{:10} ", sample.period)?;
        }
        if fields.has("event", true) {
            let width = profile.events().iter().map(|event| event.name.len()).max().unwrap_or(0).min(80);
            write!(out, "{:>width$}: ", printable(&event.name))?;
        }
        if let Some(decoder) = decoder.filter(|_| fields.has("trace", true)) {
            let text = decoder.decode(sample.raw, &|address| kernel_symbol(profile, address));
            write!(out, "{}", printable(text.trim_end()))?;
        }
        if shows_code && has_stack {
            self.stack(profile, origin)?;
        } else if shows_code {
            write!(self.out, " ")?;
            self.frame(profile, profile.leaf(origin.stack), sample.ip)?;
        }
        writeln!(self.out)
    }

    fn stack(&mut self, profile: &Profile, origin: &Origin) -> io::Result<()> {
        writeln!(self.out)?;
        let (frames, cut) = self.shape.frames(profile, origin.stack);
        for frame in frames {
            let address = match (frame.address(), frame.location.position) {
                (_, Position::InMemory(address)) => address.0,
                (Some(address), _) => address.0,
                (None, Position::InFile(offset)) => offset.0,
            };
            for &inlined in frame.inlined.iter().filter(|_| self.fields.has("sym", true)) {
                writeln!(self.out, "\t{address:16x} {}", printable(profile.function(inlined).label()))?;
            }
            write!(self.out, "\t")?;
            self.frame(profile, frame, address)?;
            writeln!(self.out)?;
        }
        match cut.map(|marker| profile.function(marker)) {
            Some(marker) => writeln!(self.out, "\t{:16x} {} ([unknown])", 0, marker.name()),
            None => Ok(()),
        }
    }

    fn frame(&mut self, profile: &Profile, frame: Frame<'_>, shown_address: u64) -> io::Result<()> {
        let function = profile.function(frame.function);
        write!(self.out, "{shown_address:16x}")?;
        if self.fields.has("sym", true) {
            write!(self.out, " {}", printable(function.name()))?;
            let has_offset = function.kind == FunctionKind::Symbol && self.fields.has("symoff", true);
            if let Some(address) = frame.address().filter(|_| has_offset) {
                write!(self.out, "+{:#x}", address.0.wrapping_sub(function.start.0))?;
            }
        }
        if self.fields.has("dso", true) {
            write!(self.out, " ({})", printable(&function.dso))?;
        }
        Ok(())
    }
}
