//! Moves each sample back from where the interrupt found the processor to what held it up.
//!
//! A candidate is an instruction on a path that leads to the sampled one. Its share is how often
//! that path runs, judging by the other samples, times how long its kind of instruction can stall.

use dp_perfdata::Event;
use dp_perfdata::attr::kind as event_kind;
use dp_symbols::Arch;

use crate::flow::Graph;
use crate::instruction::Kind;
use crate::operands::depends_on;
use crate::{Flow, Instruction};

/// How many instructions a hardware counter's interrupt may come late, and how quickly that gets unlikely.
const HARDWARE_WINDOW: usize = 8;
const DISTANCE_DECAY: f64 = 0.7;
/// How much likelier a stall is where an instruction on the way waits for the result.
const DEPENDENCE_BONUS: f64 = 3.0;
/// How much of the samples at a loop's head count as evidence that its back edge ran.
const LOOP_HEAD_EVIDENCE: f64 = 0.5;
/// Bounds the work for one sampled instruction.
const MAX_CANDIDATES: usize = 512;

/// How an event's samples stray from their cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skid {
    /// A precise event, or one that the kernel raises at the instruction itself.
    None,
    /// A timer interrupts once the oldest instruction under way is done.
    Timer,
    Cycles,
    /// Only loads and stores can cause it.
    Memory,
    Branches,
    /// Any instruction is as likely as another.
    Other,
}

impl Skid {
    pub fn of(event: &Event) -> Self {
        let (attr, name) = (&event.attr, event.name.to_lowercase());
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match () {
            () if attr.is_clock() => Self::Timer,
            () if attr.precision() >= 2 || matches!(attr.kind, event_kind::SOFTWARE | event_kind::TRACEPOINT) => {
                Self::None
            }
            () if mentions(&["probe:", "mem:"]) => Self::None,
            () if mentions(&["branch", "br_", "br-"]) => Self::Branches,
            () if mentions(&["icache", "itlb", "l1i"]) => Self::Other,
            () if mentions(&["cache", "tlb", "llc", "mem_", "mem-"]) => Self::Memory,
            () if mentions(&["cycles", "stall"]) => Self::Cycles,
            () => Self::Other,
        }
    }

    /// The relative chance that an instruction of this kind causes the event, each time it runs.
    fn cost(self, kind: Kind) -> f64 {
        match (self, kind) {
            (Self::Timer | Self::Cycles, Kind::Branch | Kind::Multiply) => 2.0,
            (Self::Timer | Self::Cycles, Kind::Store) => 10.0,
            (Self::Timer | Self::Cycles, Kind::Load | Kind::Divide | Kind::Serial) => 30.0,
            (Self::Memory, Kind::Load | Kind::Store | Kind::Serial) | (Self::Branches, Kind::Branch) => 1.0,
            (Self::Memory | Self::Branches, _) => 0.0,
            _ => 1.0,
        }
    }
}

pub(crate) struct Model<'a> {
    arch: Arch,
    instructions: &'a [Instruction],
    graph: &'a Graph,
    skid: Skid,
    /// By first instruction: how often each block runs, in arbitrary units.
    rates: Vec<f64>,
}

/// A block's first instruction has the samples of whatever ran before, so only the others are evidence.
/// Where they are too few to tell, as in a block of one, the blocks that lead to it fill in.
fn block_rates(graph: &Graph, samples: &[u64]) -> Vec<f64> {
    let (mut hits, mut lengths) = (vec![0.0; samples.len()], vec![1.0; samples.len()]);
    for (index, &block) in graph.block.iter().enumerate().filter(|&(index, &block)| index != block) {
        hits[block] += samples[index] as f64;
        lengths[block] += 1.0;
    }
    // Most arrivals at a loop's head come from the loop. In an emulator no other sample says so.
    for (head, sources) in graph.predecessors.iter().enumerate() {
        for &source in sources.iter().filter(|&&source| source >= head) {
            let share = lengths[graph.block[source]] / (source - head + 1) as f64;
            hits[graph.block[source]] += LOOP_HEAD_EVIDENCE * samples[head] as f64 * share.min(1.0);
        }
    }
    let rate = |block: usize| {
        let sources = graph.predecessors[block].iter().map(|&source| graph.block[source]);
        let inflow =
            sources.map(|source| (hits[source] + samples[source].min(1) as f64) / lengths[source]).fold(0.0, f64::max);
        let prior = if lengths[block] <= 2.0 { inflow / 2.0 } else { 0.0 };
        (hits[block] + prior + 0.01) / lengths[block]
    };
    (0..samples.len()).map(rate).collect()
}

impl<'a> Model<'a> {
    pub fn new(arch: Arch, instructions: &'a [Instruction], graph: &'a Graph, skid: Skid, samples: &[u64]) -> Self {
        Self { arch, instructions, graph, skid, rates: block_rates(graph, samples) }
    }

    /// x86 runs a comparison and its branch as one, so no interrupt comes between them.
    fn is_fused(&self, branch: usize) -> bool {
        let fuses = |it: &Instruction| {
            ["cmp", "test", "add", "sub", "and", "inc", "dec"].iter().any(|name| it.mnemonic.starts_with(name))
        };
        matches!(self.arch, Arch::X86 | Arch::X86_64)
            && self.instructions[branch].is_conditional
            && self.graph.block[branch] != branch
            && fuses(&self.instructions[branch - 1])
    }

    /// The instructions that may have caused a sample at `sampled`, with shares that sum to 1.
    pub fn shares(&self, sampled: usize) -> Vec<(usize, f64)> {
        // A repeated string instruction is interrupted as it runs.
        let stays = self.skid == Skid::None || self.instructions[sampled].mnemonic.starts_with("rep");
        let mut shares = Vec::new();
        let mut paths = std::collections::VecDeque::from_iter((!stays).then(|| (vec![sampled], 1.0)));
        while let Some((path, chance)) = paths.pop_front().filter(|_| shares.len() < MAX_CANDIDATES) {
            let sources = &self.graph.predecessors[path[path.len() - 1]];
            let rate = |source: usize| {
                self.rates[self.graph.block[source]] / if self.instructions[source].is_conditional { 2.0 } else { 1.0 }
            };
            let all: f64 = sources.iter().map(|&source| rate(source)).sum();
            for &source in sources {
                let (instruction, chance) = (&self.instructions[source], chance * rate(source) / all);
                let is_awaited = self.skid == Skid::Cycles
                    && path.iter().any(|&later| depends_on(self.arch, &self.instructions[later], instruction));
                let bonus = if is_awaited { DEPENDENCE_BONUS } else { 1.0 };
                shares.push((source, chance * self.skid.cost(instruction.kind(self.arch)) * bonus));
                // What ran before the return from a call is the callee's, not this function's.
                let goes_on = match self.skid {
                    Skid::Timer => self.is_fused(source),
                    _ => path.len() < HARDWARE_WINDOW && instruction.flow != Flow::Call,
                };
                if goes_on {
                    paths.push_back(([&path[..], &[source]].concat(), chance * DISTANCE_DECAY));
                }
            }
        }
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        if total > 0.0 {
            shares.into_iter().map(|(source, share)| (source, share / total)).collect()
        } else {
            vec![(sampled, 1.0)]
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_symbols::ElfAddress;

    use super::*;

    fn blame(skid: Skid, lines: &[(&str, u64)]) -> Vec<f64> {
        let assemble = |(at, (text, _)): (usize, &(&str, u64))| {
            let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
            Instruction::new(Arch::Arm64, ElfAddress(4 * at as u64), &[0; 4], mnemonic, operands)
        };
        let instructions: Vec<_> = lines.iter().enumerate().map(assemble).collect();
        let (graph, samples) = (Graph::new(&instructions), lines.iter().map(|line| line.1).collect::<Vec<_>>());
        let (model, mut blamed) =
            (Model::new(Arch::Arm64, &instructions, &graph, skid, &samples), vec![0.0; lines.len()]);
        for (at, &count) in samples.iter().enumerate() {
            model.shares(at).into_iter().for_each(|(source, share)| blamed[source] += share * count as f64);
        }
        blamed
    }

    #[test]
    fn a_loop_head_gives_to_the_back_edge_and_not_to_the_entry() {
        let lines = [("ldr x1, [x2]", 0), ("add x0, x0, x1", 100), ("cmp x0, x3", 20), ("b.ne #4", 20), ("ret", 0)];
        let blamed = blame(Skid::Timer, &lines);
        assert!(blamed[3] > 97.0, "{blamed:?}");
        let only_the_head = [("nop", 0), ("add x0, x0, x1", 100), ("cmp x0, x3", 0), ("b.ne #4", 0), ("ret", 0)];
        assert!(blame(Skid::Timer, &only_the_head)[3] > 97.0);
    }

    #[test]
    fn a_stall_before_a_branch_target_keeps_its_samples() {
        let lines =
            [("subs x1, x1, #1", 1), ("b.eq #0xc", 2), ("ldr x0, [x0]", 1), ("add x2, x2, #1", 500), ("b #0", 1)];
        let blamed = blame(Skid::Timer, &lines);
        assert!(blamed[2] > 450.0, "{blamed:?}");
    }

    #[test]
    fn a_longer_skid_follows_dependence_and_kind() {
        let lines =
            [("ldr x0, [x0]", 0), ("ldr x5, [x6]", 0), ("add x1, x1, #1", 0), ("add x2, x0, #1", 100), ("ret", 0)];
        let blamed = blame(Skid::Cycles, &lines);
        assert!(blamed[0] > blamed[1] && blamed[1] > blamed[2], "{blamed:?}");
        assert_eq!(blame(Skid::Memory, &lines)[2], 0.0);
        assert_eq!(blame(Skid::None, &lines)[3], 100.0);
    }

    #[test]
    fn blame_sums_to_the_samples() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let forms =
                ["ldr x0, [x1]", "add x1, x0, #1", "ret", "br x3", "bl #0x400", "b.ne #", "b #", "str x0, [x1]"];
            let mut line = |_| {
                let form = forms[random.usize(..forms.len())];
                (
                    if form.ends_with('#') { format!("{form}{}", 4 * random.u8(..40)) } else { form.into() },
                    random.u64(..50),
                )
            };
            let lines: Vec<_> = (0..30).map(&mut line).collect();
            let lines: Vec<_> = lines.iter().map(|(text, samples)| (&**text, *samples)).collect();
            for skid in [Skid::Timer, Skid::Cycles, Skid::Memory, Skid::Branches, Skid::Other] {
                let total: u64 = lines.iter().map(|line| line.1).sum();
                assert!((blame(skid, &lines).iter().sum::<f64>() - total as f64).abs() < 1e-6);
            }
        }
    }
}
