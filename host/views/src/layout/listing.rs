//! The rows of an annotated function: figures on the left, source and instructions on the right.

use std::str::FromStr;

use dp_annotate::{Annotation, Flow, Heat, Skid, SourceLine, Sources};
use dp_args::message::with_commas;
use dp_profile::Profile;
use dp_symbols::{file_name, without_parameters};

use super::{Styled, Tone, amount};

/// Blame that moves a smaller share of the samples, in percent, gets no sentence.
const MUCH: f64 = 20.0;
const HOTTEST_LINES: usize = 5;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Percent,
    Period,
    Samples,
}

#[derive(Clone, Copy, Debug)]
pub struct ListingStyle {
    pub figure: Figure,
    pub percent_type: PercentType,
    pub source: bool,
    /// Addresses, bytes and operands as they are, instead of offsets and names.
    pub raw: bool,
    pub bytes: bool,
    pub jumps_in: bool,
}

impl Default for ListingStyle {
    fn default() -> Self {
        let percent_type = PercentType::default();
        Self { figure: Figure::Percent, percent_type, source: true, raw: true, bytes: false, jumps_in: false }
    }
}

#[derive(Clone, Debug)]
pub struct ListingRow {
    /// For a source row, the instruction that follows it.
    pub instruction: usize,
    pub is_source: bool,
    pub figures: Styled,
    pub code: Styled,
}

#[derive(Clone, Copy)]
pub struct Listing<'a> {
    pub profile: &'a Profile,
    pub annotation: &'a Annotation,
    pub style: ListingStyle,
}

fn place(line: &SourceLine) -> String {
    let inlined = line.inlined.as_ref().map(|name| format!(" (inlined {})", without_parameters(name)));
    format!("{}:{}{}", file_name(&line.path), line.number, inlined.unwrap_or_default())
}

impl Listing<'_> {
    fn width(&self) -> usize {
        if self.style.figure == Figure::Period { 13 } else { 8 }
    }

    fn event_name(&self, heat: &Heat) -> &str {
        &self.profile.events()[heat.event].name
    }

    pub fn title(&self) -> Styled {
        Styled::new(Tone::Plain, &self.annotation.name).with(Tone::Faint, &format!("  {}", self.annotation.dso))
    }

    pub fn totals(&self, heat: &Heat) -> String {
        let (name, samples) = (self.event_name(heat), with_commas(heat.total.samples));
        let amount = amount(&self.profile.events()[heat.event], heat.total.period);
        format!("{name}: {samples} samples, {amount}, {:.2}% of all", heat.total.share_of(heat.event_total))
    }

    /// What is taken from an address to give the one shown.
    fn base(&self) -> u64 {
        if self.style.raw { 0 } else { self.annotation.subject.start.0 }
    }

    /// One sentence, where blame tells another story than the samples.
    pub fn skid_note(&self, heat: &Heat) -> Option<String> {
        let culprit = &self.annotation.instructions[heat.most_blamed()];
        (heat.moved() >= MUCH).then(|| {
            format!(
                "Samples land after their cause, so Blamed moves {:.0}% of them back; `{}` at {:x} gets most. It is an estimate.",
                heat.moved(),
                culprit.mnemonic,
                culprit.address.0 - self.base()
            )
        })
    }

    pub fn hottest_lines(&self, heat: &Heat) -> Vec<Styled> {
        let whole = if self.style.percent_type.is_global { heat.event_total } else { heat.total };
        let share = |period: f64| 100.0 * period / whole.period.max(1) as f64;
        let row = |(line, raw, blamed): (&SourceLine, u64, f64)| {
            let shares = [share(raw as f64), share(blamed)];
            let figures =
                shares.iter().fold(Styled::default(), |row, &it| row.with(Tone::of(it), &format!("{it:8.2}")));
            figures.with(Tone::Source, &format!("  {}", place(line)))
        };
        self.annotation.hottest_lines(heat).into_iter().take(HOTTEST_LINES).map(row).collect()
    }

    /// With several events, a first line names each above its columns.
    pub fn headings(&self) -> Vec<String> {
        let (width, heat) = (self.width(), &self.annotation.heat);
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
        let (width, kind, mut line) = (self.width(), self.style.percent_type, Styled::default());
        for heat in &self.annotation.heat {
            let raw = index.map(|at| (heat.raw[at].samples as f64, heat.raw[at].period as f64));
            let blamed = index.map(|at| (heat.blamed_samples[at], heat.blamed_period[at]));
            let whole = if kind.is_global { heat.event_total } else { heat.total };
            for cell in [raw].into_iter().chain((heat.skid != Skid::None).then_some(blamed)) {
                let (samples, period) = cell.unwrap_or_default();
                let (part, whole) = if kind.is_of_hits { (samples, whole.samples) } else { (period, whole.period) };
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
        let (Annotation { subject, instructions, lines, .. }, style) = (self.annotation, self.style);
        let (it, line) = (&instructions[index], &lines[index]);
        let base = self.base();
        let digits = format!("{:x}", subject.start.0.saturating_add(subject.size) - base).len();
        let mut margin = match line.jumps_in {
            _ if !style.jumps_in => String::new(),
            0 => "    ".into(),
            count => format!("{count:3} "),
        };
        margin += &format!("{:digits$x}: ", it.address.0.wrapping_sub(base));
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
            (_, Some(target)) if !style.raw => {
                format!("{other_operands}{:x}", instructions[target].address.0.wrapping_sub(base))
            }
            (Some(name), _) if !style.raw => format!("{other_operands}{name}"),
            (Some(name), _) => format!("{} <{name}>", it.operands),
            (None, _) => it.operands.clone(),
        };
        let tone = if it.flow == Flow::Data { Tone::Faint } else { Tone::Plain };
        Styled::new(Tone::Faint, &margin).with(tone, format!("{arrow} {:7} {operands}", it.mnemonic).trim_end())
    }

    pub fn rows(&self, sources: &mut Sources) -> Vec<ListingRow> {
        let longest = self.annotation.instructions.iter().map(|it| it.bytes.len()).max().unwrap_or(0);
        let (mut rows, mut previous) = (Vec::new(), None);
        for (instruction, line) in self.annotation.lines.iter().enumerate() {
            if let Some(source) = line.source.as_ref().filter(|&it| self.style.source && previous != Some(it)) {
                let text = sources.line(&source.path, source.number).unwrap_or_default().trim().replace('\t', " ");
                let code = Styled::new(Tone::Source, format!("{}  {text}", place(source)).trim_end());
                rows.push(ListingRow { instruction, is_source: true, figures: self.figures(None), code });
                previous = Some(source);
            }
            let (figures, code) = (self.figures(Some(instruction)), self.code(instruction, 3 * longest));
            rows.push(ListingRow { instruction, is_source: false, figures, code });
        }
        rows
    }
}
