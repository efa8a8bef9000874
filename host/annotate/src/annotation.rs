//! A function's listing, and the samples on it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use dp_analysis::Selection;
use dp_binaries::Module;
use dp_profile::{Frame, Metric, Profile, State, Weight};
use dp_symbols::{Arch, ElfAddress, file_name};

use crate::blame::Model;
use crate::decode::Code;
use crate::flow::{Graph, index_at};
use crate::heat::Heat;
use crate::instruction::{Instruction, Syntax};
use crate::lines::{Describer, Line, SourceLine, shown_name};
use crate::skid::Skid;
use crate::subject::Subject;

const MAX_FUNCTION_SIZE: u64 = 4 << 20;

/// One function, disassembled, with its source lines and its samples.
#[derive(Debug)]
pub struct Annotation {
    pub subject: Subject,
    pub name: String,
    /// The function inlined into this one that was asked for.
    pub inlined_name: Option<String>,
    pub dso: String,
    pub instructions: Vec<Instruction>,
    /// By instruction.
    pub lines: Vec<Line>,
    /// For each event with samples in the recording, or for the first if none has any.
    pub heat: Vec<Heat>,
    /// Every function that has this code, if there are several.
    pub shared_by: Vec<String>,
    /// Which of those the source lines are from.
    pub source_of: Option<String>,
    /// A source file that was written after this is not what was compiled.
    pub built_by: Option<SystemTime>,
    arch: Arch,
    graph: Graph,
}

/// The periods of one source line.
#[derive(Clone, Copy, Debug)]
pub struct HotLine<'a> {
    pub line: &'a SourceLine,
    pub raw: u64,
    pub blamed: f64,
}

fn disassemble(profile: &Profile, subject: &Subject, syntax: Syntax) -> Result<(Arch, Vec<Instruction>)> {
    let Subject { start, size, .. } = *subject;
    let module = profile.module(subject.binary);
    ensure!(size <= MAX_FUNCTION_SIZE, "it is larger than the limit of 4 MiB");
    if let Some(bytecode) = module.bytecode(start) {
        // The architecture only chooses a model of skid, and the interpreter's samples have none.
        return Ok((Arch::Arm64, Instruction::runs_of(bytecode, start)));
    }
    let Some(code) = module.code(start, size, &profile.library.header) else { bail!(module.why_missing()) };
    let mut modes = Vec::new();
    if matches!(code.arch, Arch::Arm | Arch::Arm64)
        && let Some(richest) = module.files.all().rfind(|elf| !elf.is_relocatable)
    {
        modes = richest.modes();
        modes.retain(|(address, _)| address.within(start, size).is_some());
    }
    let is_thumb = code.is_thumb || code.arch == Arch::Arm && is_thumb(module, start);
    let mut instructions =
        Code { arch: code.arch, start, bytes: code.bytes, is_thumb, modes: &modes }.decode(syntax)?;
    ensure!(!instructions.is_empty(), "it has no code");
    if code.is_unlinked {
        instructions.iter_mut().for_each(hide_unlinked_target);
    }
    Ok((code.arch, instructions))
}

/// A recording's own symbols have lost the Thumb bit, so this asks the files.
fn is_thumb(module: &Module, start: ElfAddress) -> bool {
    module.files.all().filter_map(|elf| elf.symbols().lookup(start)).any(|symbol| symbol.is_thumb)
}

/// Until a kernel module is loaded, its calls to other code point at themselves or just behind.
fn hide_unlinked_target(instruction: &mut Instruction) {
    if instruction.target == Some(instruction.address) || instruction.target == Some(instruction.end()) {
        instruction.target = None;
        instruction.operands = "<set at load time>".into();
    }
}

impl Annotation {
    pub fn new(selection: &Selection<'_>, subject: Subject, syntax: Syntax) -> Result<Self> {
        let module = selection.module(subject.binary);
        let shown = |stored: &str| shown_name(stored, selection.detail.demangles);
        let name = shown(&subject.raw_name);
        let (arch, instructions) = match disassemble(selection, &subject, syntax) {
            Ok(decoded) => decoded,
            Err(error) => bail!("cannot annotate {name} in {}: {error}", file_name(&module.name)),
        };
        let twins = module.twins(&[subject.start]).concat();
        let describe =
            || Describer::new(selection.profile, subject.binary).describe(&instructions, subject.inlined.as_deref());
        let (lines, graph) = rayon::join(describe, || Graph::new(&instructions));
        let mut annotation = Self {
            name,
            inlined_name: subject.inlined.as_deref().map(shown),
            dso: module.name.clone(),
            lines,
            heat: Vec::new(),
            shared_by: twins.iter().map(|twin| shown(twin)).collect(),
            source_of: module.debug_info().and_then(|info| info.function_at(subject.start)).map(shown),
            built_by: module.built_by(),
            graph,
            subject,
            instructions,
            arch,
        };
        annotation.update(selection);
        Ok(annotation)
    }

    pub fn index_at(&self, address: ElfAddress) -> Option<usize> {
        index_at(&self.instructions, address)
    }

    /// Takes the samples of another selection, or of a later profile.
    pub fn update(&mut self, selection: &Selection<'_>) {
        self.heat = selection.shown_metrics().into_iter().map(|metric| self.measure(selection, metric)).collect();
    }

    fn measure(&self, selection: &Selection<'_>, metric: Metric) -> Heat {
        let own = selection.module(self.subject.binary);
        let mut raw = vec![Weight::default(); self.instructions.len()];
        let mut skidded = raw.clone();
        // By binary.
        let mut has_own_code = vec![None; selection.library.binary_count()];
        let mut index_of = |frame: Frame| {
            let binary = frame.location.binary;
            let is_own =
                has_own_code[binary.index()].get_or_insert_with(|| selection.module(binary).has_same_code(own));
            if *is_own { self.index_at(frame.address()?) } else { None }
        };
        let is_bytecode = own.bytecode(self.subject.start).is_some();
        // A thread waits deep in other code, so all of its time is charged to the calls that led there.
        let depth = if metric.is_wall_clock() { usize::MAX } else { 1 };
        for (origin, weight) in selection.weights_in_any_function(metric) {
            let interpreted = is_bytecode.then(|| (1, selection.code_frame(origin.stack)));
            let mut frames = interpreted.into_iter().chain(selection.frames(origin.stack).take(depth).enumerate());
            let Some((level, index)) = frames.find_map(|(level, frame)| Some((level, index_of(frame)?))) else {
                continue;
            };
            raw[index] += weight;
            let is_running = selection.state_of(origin).is_none_or(|state| state == State::Running);
            if level == 0 && is_running && !origin.is_exact {
                skidded[index] += weight;
            }
        }
        let skid = selection.event(metric).map_or(Skid::Timer, |recorded| Skid::of(recorded, selection.library.arch()));
        let samples: Vec<_> = raw.iter().map(|weight| weight.samples).collect();
        let model = Model::new(self.arch, &self.instructions, &self.graph, skid, &samples);
        Heat::new(metric, selection.total(metric), raw, &skidded, &model)
    }

    /// The first event with samples here.
    pub fn main_heat(&self) -> &Heat {
        self.heat.iter().find(|heat| heat.total.samples != 0).unwrap_or(&self.heat[0])
    }

    /// The samples on the instructions that are [wanted](Line::is_wanted).
    pub fn wanted_weight(&self, heat: &Heat) -> Weight {
        self.lines.iter().zip(&heat.raw).filter(|(line, _)| line.is_wanted).map(|(_, &weight)| weight).sum()
    }

    /// The source lines with samples, the most blamed first.
    pub fn hottest_lines(&self, heat: &Heat) -> Vec<HotLine<'_>> {
        let mut sums = BTreeMap::new();
        for (index, line) in self.lines.iter().enumerate() {
            let raw = heat.raw[index].period;
            let blamed = heat.blamed_period[index];
            if let Some(source) = &line.source
                && line.is_wanted
                && (raw != 0 || blamed > 0.0)
            {
                let sum = sums.entry(source).or_insert(HotLine { line: source, raw: 0, blamed: 0.0 });
                sum.raw = sum.raw.saturating_add(raw);
                sum.blamed += blamed;
            }
        }
        let mut lines: Vec<_> = sums.into_values().collect();
        lines.sort_by(|a, b| b.blamed.total_cmp(&a.blamed));
        lines
    }
}
