//! The rows of an annotated function: figures on the left, source and instructions on the right.

use std::fmt::Write;
use std::str::FromStr;

use dp_annotate::{Annotation, Flow, Heat, Skid, SourceLine, Sources};
use dp_profile::{Profile, Weight};
use dp_symbols::without_parameters;

use super::styled::{Styled, Tone};

/// What a percentage is a share of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PercentType {
    /// Of the whole recording, not of the function.
    pub is_global: bool,
    /// Of samples, not of their periods.
    pub is_of_hits: bool,
}

impl FromStr for PercentType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().split_once('-') {
            Some((scope @ ("local" | "global"), unit @ ("period" | "hits"))) => {
                Ok(Self { is_global: scope == "global", is_of_hits: unit == "hits" })
            }
            _ => Err("expected local-period, local-hits, global-period or global-hits".into()),
        }
    }
}

/// What the columns of figures show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Figure {
    #[default]
    Percent,
    Period,
    Samples,
}

/// The choices that flags and keys make about a listing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListingStyle {
    pub figure: Figure,
    pub percent_type: PercentType,
    pub hides_source: bool,
    /// Offsets and names stand for addresses.
    pub is_relative: bool,
    pub bytes: bool,
    pub jumps_in: bool,
    /// Every line with samples in the summary, and its number beside each instruction with samples.
    pub line_numbers: bool,
    pub full_paths: bool,
}

/// An instruction, or the source line above one.
#[derive(Clone, Debug)]
pub struct ListingRow {
    /// For a source row, the instruction that follows it.
    pub instruction: usize,
    pub is_source: bool,
    pub figures: Styled,
    pub code: Styled,
}

/// An instruction that is yet to be laid out.
#[derive(Clone, Debug)]
pub struct ListingEntry {
    instruction: usize,
    /// The source line that goes above it.
    source: Option<String>,
    bytes_width: usize,
}

/// An annotation in one style, ready to be laid out.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub profile: &'a Profile,
    pub annotation: &'a Annotation,
    pub style: ListingStyle,
}

impl Listing<'_> {
    fn width(&self) -> usize {
        if self.style.figure == Figure::Period { 13 } else { 8 }
    }

    fn event_name(&self, heat: &Heat) -> &str {
        self.profile.name_of(heat.metric)
    }

    /// What is taken from an address to give the one shown.
    pub(super) fn base(&self) -> u64 {
        if self.style.is_relative { self.annotation.subject.start.0 } else { 0 }
    }

    /// What percentages are shares of.
    pub(super) fn whole(&self, heat: &Heat) -> Weight {
        if self.style.percent_type.is_global { heat.metric_total } else { heat.total }
    }

    pub(super) fn place(&self, line: &SourceLine) -> String {
        let file = if self.style.full_paths { &line.file.path } else { line.file.name() };
        match &line.inlined {
            Some(name) => format!("{file}:{} (inlined {})", line.number, without_parameters(name)),
            None => format!("{file}:{}", line.number),
        }
    }

    fn has_samples(&self, index: usize) -> bool {
        self.annotation.heat.iter().any(|heat| heat.raw[index].samples != 0 || heat.blamed_samples[index] > 0.0)
    }

    /// With several events, a first line names each above its columns.
    pub fn headings(&self) -> Vec<String> {
        let width = self.width();
        let heat = &self.annotation.heat;
        let columns = |heat: &Heat| if heat.skid == Skid::None { 1 } else { 2 };
        let name = |(index, one): (usize, &Heat)| {
            let room = columns(one) * width - 1;
            // Nothing stands to the right of the last name, so it may run on.
            let most = if index + 1 == heat.len() { self.event_name(one).len().min(80) } else { room };
            format!(" {:>room$.most$}", self.event_name(one))
        };
        let figure = format!("{:?}", self.style.figure);
        let titles = |heat| [&figure, "Blamed"].into_iter().take(columns(heat)).map(|it| format!("{it:>width$}"));
        let names = (heat.len() > 1).then(|| heat.iter().enumerate().map(name).collect());
        names.into_iter().chain([heat.iter().flat_map(titles).collect()]).collect()
    }

    fn figures(&self, index: Option<usize>) -> Styled {
        let width = self.width();
        let is_of_hits = self.style.percent_type.is_of_hits;
        let mut line = Styled::default();
        for heat in &self.annotation.heat {
            let raw = index.map(|at| (heat.raw[at].samples as f64, heat.raw[at].period as f64));
            let blamed = index.map(|at| (heat.blamed_samples[at], heat.blamed_period[at]));
            let whole = self.whole(heat);
            for cell in [raw].into_iter().chain((heat.skid != Skid::None).then_some(blamed)) {
                let (samples, period) = cell.unwrap_or_default();
                let (part, whole) = if is_of_hits { (samples, whole.samples) } else { (period, whole.period) };
                let share = 100.0 * part / whole.max(1) as f64;
                let text = match self.style.figure {
                    _ if samples < 0.005 => format!("{:width$}", ""),
                    Figure::Percent => format!("{share:width$.2}"),
                    Figure::Period => format!("{period:width$.0}"),
                    Figure::Samples => format!("{samples:width$.0}"),
                };
                line = line.with(Tone::of(share), &text);
            }
        }
        line
    }

    fn code(&self, index: usize, bytes_width: usize) -> Styled {
        let Annotation { subject, instructions, lines, .. } = self.annotation;
        let style = self.style;
        let it = &instructions[index];
        let line = &lines[index];
        let base = self.base();
        let digits = (subject.start.0.saturating_add(subject.size) - base).max(1).ilog(16) as usize + 1;
        let mut margin = match line.jumps_in {
            _ if !style.jumps_in => String::new(),
            0 => "    ".into(),
            count => format!("{count:3} "),
        };
        let _ = write!(margin, "{:digits$x}: ", it.address.0.wrapping_sub(base));
        if style.bytes {
            let bytes: String = it.bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
            margin += &format!("{bytes:bytes_width$}");
        }
        let arrow = match (it.flow, line.jumps_to) {
            (Flow::Jump, Some(target)) if target <= index => '↑',
            (Flow::Jump, Some(_)) => '↓',
            (Flow::Jump | Flow::Call, _) => '→',
            (Flow::Return, _) => '←',
            _ => ' ',
        };
        let other_operands = &it.operands[..it.operands.rfind(' ').map_or(0, |at| at + 1)];
        let operands = match (&line.target_name, line.jumps_to) {
            (_, Some(target)) if style.is_relative => {
                format!("{other_operands}{:x}", instructions[target].address.0.wrapping_sub(base))
            }
            (Some(name), _) if style.is_relative => format!("{other_operands}{name}"),
            (Some(name), _) => format!("{} <{name}>", it.operands),
            (None, _) => it.operands.clone(),
        };
        let tone = if it.flow == Flow::Data { Tone::Faint } else { Tone::Plain };
        let text = format!("{arrow} {:7} {operands}", it.mnemonic);
        let row = Styled::new(Tone::Faint, &margin).with(tone, text.trim_end());
        match &line.source {
            Some(source) if style.line_numbers && self.has_samples(index) => {
                row.with(Tone::Source, &format!("  // {}", self.place(source)))
            }
            _ => row,
        }
    }

    /// The instructions that are shown, each with the source line that starts at it.
    pub fn entries(&self, sources: &mut Sources) -> Vec<ListingEntry> {
        let longest = self.annotation.instructions.iter().map(|it| it.bytes.len()).max().unwrap_or(0);
        let mut entries = Vec::new();
        let mut previous = None;
        for (instruction, line) in self.annotation.lines.iter().enumerate().filter(|(_, line)| line.is_wanted) {
            let mut entry = ListingEntry { instruction, source: None, bytes_width: 3 * longest };
            if let Some(source) = &line.source
                && !self.style.hides_source
                && previous != Some(source)
            {
                let text = sources.line(&source.file, source.number).unwrap_or_default().trim();
                entry.source = Some(format!("{}  {text}", self.place(source)));
                previous = Some(source);
            }
            entries.push(entry);
        }
        entries
    }

    pub fn rows_of(&self, entry: &ListingEntry) -> impl Iterator<Item = ListingRow> + use<> {
        let instruction = entry.instruction;
        let source_row = entry.source.as_ref().map(|text| {
            let code = Styled::new(Tone::Source, text.trim_end());
            ListingRow { instruction, is_source: true, figures: self.figures(None), code }
        });
        let figures = self.figures(self.has_samples(instruction).then_some(instruction));
        let code = self.code(instruction, entry.bytes_width);
        source_row.into_iter().chain([ListingRow { instruction, is_source: false, figures, code }])
    }

    pub fn rows(&self, sources: &mut Sources) -> Vec<ListingRow> {
        self.entries(sources).iter().flat_map(|entry| self.rows_of(entry)).collect()
    }
}
