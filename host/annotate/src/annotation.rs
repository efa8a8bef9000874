//! A function's listing, and the samples on it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use dp_profile::aggregate::Filter;
use dp_profile::binaries::Module;
use dp_profile::{Profile, Weight};
use dp_symbols::{Arch, ElfAddress, Symbol, demangle, file_name, without_parameters};

use crate::blame::Model;
use crate::decode::Code;
use crate::flow::{Graph, index_at};
use crate::{Flow, Instruction, Skid, Subject, Syntax};

const MAX_FUNCTION_SIZE: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine {
    pub path: String,
    pub number: u32,
    /// The function that this line belongs to, if that was inlined here.
    pub inlined: Option<String>,
}

/// What is known about one instruction, beside its text.
#[derive(Clone, Debug)]
pub struct Line {
    pub source: Option<SourceLine>,
    /// As in `fib+0x10`.
    pub target_name: Option<String>,
    /// For a jump within the function, the index of its target.
    pub jumps_to: Option<usize>,
    pub jumps_in: usize,
}

/// One event's samples on a function. The lists go by instruction.
#[derive(Clone, Debug)]
pub struct Heat {
    pub event: usize,
    pub skid: Skid,
    pub total: Weight,
    /// Of the whole recording.
    pub event_total: Weight,
    pub raw: Vec<Weight>,
    pub blamed_samples: Vec<f64>,
    pub blamed_period: Vec<f64>,
}

#[derive(Debug)]
pub struct Annotation {
    pub subject: Subject,
    pub name: String,
    pub dso: String,
    pub instructions: Vec<Instruction>,
    pub lines: Vec<Line>,
    /// For each event with samples in the recording, or for the first if none has any.
    pub heat: Vec<Heat>,
    arch: Arch,
    graph: Graph,
}

impl Heat {
    /// The share of the samples, in percent, that blame puts on other instructions than the kernel did.
    pub fn moved(&self) -> f64 {
        let gains =
            self.raw.iter().zip(&self.blamed_samples).map(|(raw, blamed)| (blamed - raw.samples as f64).max(0.0));
        100.0 * gains.sum::<f64>() / self.total.samples.max(1) as f64
    }

    pub fn most_sampled(&self) -> usize {
        (0..self.raw.len()).min_by_key(|&index| Reverse(self.raw[index])).unwrap_or(0)
    }

    pub fn most_blamed(&self) -> usize {
        (0..self.raw.len()).min_by(|&a, &b| self.blamed_period[b].total_cmp(&self.blamed_period[a])).unwrap_or(0)
    }
}

fn shown_name(profile: &Profile, raw: &str) -> String {
    if profile.detail.demangles { demangle(raw).into_owned() } else { raw.to_owned() }
}

fn describe(profile: &Profile, module: &Module, instructions: &[Instruction]) -> Vec<Line> {
    let source = |address| {
        let frames = module.debug_info()?.frames_at(address);
        let innermost = frames.first()?;
        let inlined = innermost.function.as_deref().filter(|_| frames.len() > 1).map(|name| shown_name(profile, name));
        Some(SourceLine { path: innermost.file.clone()?, number: innermost.line?, inlined })
    };
    let name = |target: ElfAddress| {
        let symbol = module.symbol_at(target)?;
        let name = without_parameters(&shown_name(profile, &symbol.name)).to_owned();
        Some(if target == symbol.address { name } else { format!("{name}+{:#x}", target.0 - symbol.address.0) })
    };
    let line = |it: &Instruction| Line {
        source: source(it.address).filter(|_| it.flow != Flow::Data),
        target_name: it.target.and_then(name),
        jumps_to: it.target.filter(|_| it.flow == Flow::Jump).and_then(|target| index_at(instructions, target)),
        jumps_in: 0,
    };
    let mut lines: Vec<_> = instructions.iter().map(line).collect();
    for index in 0..lines.len() {
        if let Some(target) = lines[index].jumps_to {
            lines[target].jumps_in += 1;
        }
    }
    lines
}

fn disassemble(profile: &Profile, subject: &Subject, syntax: Syntax) -> Result<(Arch, Vec<Instruction>)> {
    let (module, start, size) = (profile.module(subject.binary), subject.start, subject.size);
    ensure!(size <= MAX_FUNCTION_SIZE, "it is larger than the limit of 4 MiB");
    let symbol = Symbol { address: start, size, name: "".into(), is_thumb: false };
    let Some((bytes, arch, is_unlinked)) = module.code(&symbol, &profile.library) else { bail!(module.why_missing()) };
    let files = || module.files.all().filter(|_| matches!(arch, Arch::Arm | Arch::Arm64));
    let mut modes = files().filter(|elf| !elf.is_relocatable).last().map(|elf| elf.modes()).unwrap_or_default();
    modes.retain(|(address, _)| address.within(start, size).is_some());
    // A recording's own symbols have lost the Thumb bit.
    let is_thumb = arch == Arch::Arm && files().filter_map(|elf| elf.symbols().lookup(start)).any(|it| it.is_thumb);
    let mut instructions = Code { arch, start, bytes, is_thumb, modes: &modes }.decode(syntax)?;
    ensure!(!instructions.is_empty(), "it has no code");
    // Until a module is loaded, its calls to other code point at themselves or just behind.
    for it in
        instructions.iter_mut().filter(|it| is_unlinked && [Some(it.address), Some(it.end())].contains(&it.target))
    {
        (it.target, it.operands) = (None, "<set at load time>".into());
    }
    Ok((arch, instructions))
}

impl Annotation {
    pub fn new(profile: &Profile, subject: Subject, filter: &Filter, syntax: Syntax) -> Result<Self> {
        let (module, name) = (profile.module(subject.binary), shown_name(profile, &subject.raw_name));
        let (arch, instructions) = match disassemble(profile, &subject, syntax) {
            Ok(decoded) => decoded,
            Err(error) => bail!("cannot annotate {name} in {}: {error}", file_name(&module.name)),
        };
        let (lines, graph) = (describe(profile, module, &instructions), Graph::new(&instructions));
        let mut annotation =
            Self { subject, name, dso: module.name.clone(), instructions, lines, heat: Vec::new(), arch, graph };
        annotation.update(profile, filter);
        Ok(annotation)
    }

    pub fn index_at(&self, address: ElfAddress) -> Option<usize> {
        index_at(&self.instructions, address)
    }

    /// Takes the samples that the profile now has.
    pub fn update(&mut self, profile: &Profile, filter: &Filter) {
        let mut heat: Vec<_> = (0..profile.events().len()).map(|event| self.measure(profile, event, filter)).collect();
        let is_empty = heat.iter().all(|heat| heat.event_total.samples == 0);
        heat.retain(|heat| heat.event_total.samples != 0 || is_empty && heat.event == 0);
        self.heat = heat;
    }

    fn measure(&self, profile: &Profile, event: usize, filter: &Filter) -> Heat {
        let (count, own) = (self.instructions.len(), profile.module(self.subject.binary));
        let (mut raw, mut skidded) = (vec![Weight::default(); count], BTreeMap::<usize, Weight>::new());
        let (mut blamed_samples, mut blamed_period) = (vec![0.0; count], vec![0.0; count]);
        for (origin, &weight) in
            profile.weights_of(event).filter(|(it, _)| filter.allows_thread(profile.thread(it.thread)))
        {
            let frame = profile.leaf(origin.stack);
            let Some(index) = frame.address.and_then(|address| self.index_at(address)) else { continue };
            let module = profile.module(frame.location.binary);
            if (&module.name, module.identity) != (&own.name, own.identity) {
                continue;
            }
            raw[index] += weight;
            if origin.is_exact {
                blamed_samples[index] += weight.samples as f64;
                blamed_period[index] += weight.period as f64;
            } else {
                *skidded.entry(index).or_default() += weight;
            }
        }
        let (skid, samples) = (Skid::of(&profile.events()[event]), raw.iter().map(|it| it.samples).collect::<Vec<_>>());
        let model = Model::new(self.arch, &self.instructions, &self.graph, skid, &samples);
        for (&sampled, weight) in &skidded {
            for (index, share) in model.shares(sampled) {
                blamed_samples[index] += share * weight.samples as f64;
                blamed_period[index] += share * weight.period as f64;
            }
        }
        let total = raw.iter().copied().sum();
        Heat { event, skid, total, event_total: profile.total(event), raw, blamed_samples, blamed_period }
    }

    /// The first event with samples here.
    pub fn main_heat(&self) -> &Heat {
        self.heat.iter().find(|heat| heat.total.samples != 0).unwrap_or(&self.heat[0])
    }

    /// Source lines with their raw and blamed period, the most blamed first.
    pub fn hottest_lines(&self, heat: &Heat) -> Vec<(&SourceLine, u64, f64)> {
        let mut sums = BTreeMap::<&SourceLine, (u64, f64)>::new();
        for (index, source) in
            self.lines.iter().enumerate().filter_map(|(index, line)| Some((index, line.source.as_ref()?)))
        {
            let sum = sums.entry(source).or_default();
            *sum = (sum.0.saturating_add(heat.raw[index].period), sum.1 + heat.blamed_period[index]);
        }
        let mut lines: Vec<_> = sums.into_iter().map(|(source, (raw, blamed))| (source, raw, blamed)).collect();
        lines.retain(|&(_, raw, blamed)| raw != 0 || blamed > 0.0);
        lines.sort_by(|a, b| b.2.total_cmp(&a.2));
        lines
    }
}
