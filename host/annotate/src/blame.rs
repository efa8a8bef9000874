//! Moves each sample back from where the interrupt found the processor to what held it up.
//!
//! A candidate is an instruction on a path that leads to the sampled one. Its share is how often
//! that path runs, judging by the other samples, times how long its kind of instruction can stall.

use std::collections::VecDeque;

use dp_symbols::Arch;

use crate::cost::{Kind, depends_on};
use crate::flow::Graph;
use crate::instruction::{Flow, Instruction};
use crate::operands::is_x86;
use crate::skid::Skid;

/// How many instructions a hardware counter's interrupt may come late, and how quickly that gets unlikely.
const HARDWARE_WINDOW: usize = 8;
const DISTANCE_DECAY: f64 = 0.7;
/// How much likelier a stall is where an instruction on the way waits for the result.
const DEPENDENCE_BONUS: f64 = 3.0;
/// How much of the samples at a loop's head count as evidence that its back edge ran.
const LOOP_HEAD_EVIDENCE: f64 = 0.5;
/// Bounds the work for one sampled instruction.
const MAX_CANDIDATES: usize = 512;

/// The relative chance that an instruction of this kind causes the event, each time it runs.
fn cost(skid: Skid, kind: Kind) -> f64 {
    match (skid, kind) {
        (Skid::Timer | Skid::Cycles, Kind::Branch | Kind::Multiply) => 2.0,
        (Skid::Timer | Skid::Cycles, Kind::Store) => 10.0,
        (Skid::Timer | Skid::Cycles, Kind::Load | Kind::Divide | Kind::Serial) => 30.0,
        (Skid::Memory, Kind::Load | Kind::Store | Kind::Serial) | (Skid::Branches, Kind::Branch) => 1.0,
        (Skid::Memory | Skid::Branches, _) => 0.0,
        _ => 1.0,
    }
}

/// One possible cause of a sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cause {
    pub instruction: usize,
    pub share: f64,
    /// The cause is the end of the function that was called just before `instruction`.
    pub is_in_callee: bool,
}

/// A way to the sampled instruction, from there backwards.
struct Path {
    instructions: Vec<usize>,
    chance: f64,
}

/// Blames the samples of one event in one function.
pub(crate) struct Model<'a> {
    arch: Arch,
    instructions: &'a [Instruction],
    graph: &'a Graph,
    pub skid: Skid,
    /// By first instruction: how often each block runs, in arbitrary units.
    rates: Vec<f64>,
}

/// A block's first instruction has the samples of whatever ran before, so only the others are evidence.
/// Where they are too few to tell, as in a block of one, the blocks that lead to it fill in.
fn block_rates(graph: &Graph, samples: &[u64]) -> Vec<f64> {
    let mut hits = vec![0.0; samples.len()];
    let mut lengths = vec![1.0; samples.len()];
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
        is_x86(self.arch)
            && self.instructions[branch].is_conditional
            && self.graph.block[branch] != branch
            && self.instructions[branch - 1].is_one_of(&["cmp", "test", "add", "sub", "and", "inc", "dec"])
    }

    /// How often `source` leads to a given one of its successors, in arbitrary units.
    fn rate_from(&self, source: usize) -> f64 {
        let successors = if self.instructions[source].is_conditional { 2.0 } else { 1.0 };
        self.rates[self.graph.block[source]] / successors
    }

    /// How likely `source` is to cause the event, when `path` follows it.
    fn cost_before(&self, source: usize, path: &Path) -> f64 {
        let instruction = &self.instructions[source];
        let is_awaited = self.skid == Skid::Cycles
            && path.instructions.iter().any(|&later| depends_on(self.arch, &self.instructions[later], instruction));
        let bonus = if is_awaited { DEPENDENCE_BONUS } else { 1.0 };
        cost(self.skid, Kind::of(self.arch, instruction)) * bonus
    }

    /// Whether the interrupt can have come so late that something before `source` caused it.
    fn reaches_past(&self, source: usize, path: &Path) -> bool {
        if self.skid == Skid::Timer { self.is_fused(source) } else { path.instructions.len() < HARDWARE_WINDOW }
    }

    /// Every candidate, with shares in arbitrary units.
    fn candidates(&self, sampled: usize) -> Vec<Cause> {
        let mut causes = Vec::new();
        let mut paths = VecDeque::from([Path { instructions: vec![sampled], chance: 1.0 }]);
        while causes.len() < MAX_CANDIDATES
            && let Some(path) = paths.pop_front()
        {
            let earliest = path.instructions[path.instructions.len() - 1];
            let sources = &self.graph.predecessors[earliest];
            let all: f64 = sources.iter().map(|&source| self.rate_from(source)).sum();
            for &source in sources {
                let chance = path.chance * self.rate_from(source) / all;
                let share = chance * self.cost_before(source, &path);
                // The call itself ran long ago. What ran last was the callee's return.
                if self.instructions[source].flow == Flow::Call {
                    causes.push(Cause { instruction: earliest, share, is_in_callee: true });
                    continue;
                }
                causes.push(Cause { instruction: source, share, is_in_callee: false });
                if self.reaches_past(source, &path) {
                    let instructions = [&path.instructions[..], &[source]].concat();
                    paths.push_back(Path { instructions, chance: chance * DISTANCE_DECAY });
                }
            }
        }
        causes
    }

    /// What may have caused a sample at `sampled`, with shares that sum to 1.
    pub fn causes(&self, sampled: usize) -> Vec<Cause> {
        // A repeated string instruction is interrupted as it runs.
        let stays = self.skid == Skid::None || self.instructions[sampled].is_one_of(&["rep"]);
        let mut causes = if stays { Vec::new() } else { self.candidates(sampled) };
        let total: f64 = causes.iter().map(|cause| cause.share).sum();
        if total <= 0.0 {
            return vec![Cause { instruction: sampled, share: 1.0, is_in_callee: false }];
        }
        causes.iter_mut().for_each(|cause| cause.share /= total);
        causes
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
        let graph = Graph::new(&instructions);
        let samples: Vec<_> = lines.iter().map(|line| line.1).collect();
        let model = Model::new(Arch::Arm64, &instructions, &graph, skid, &samples);
        let mut blamed = vec![0.0; lines.len()];
        for (at, &count) in samples.iter().enumerate() {
            model.causes(at).into_iter().for_each(|cause| blamed[cause.instruction] += cause.share * count as f64);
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
    fn a_call_is_not_blamed_for_the_samples_at_its_return_site() {
        let lines = [("ldr x0, [x0]", 0), ("bl #0x400", 0), ("add x1, x1, #1", 100), ("ret", 0)];
        for skid in [Skid::Timer, Skid::Cycles, Skid::Branches, Skid::Memory] {
            assert_eq!(blame(skid, &lines), [0.0, 0.0, 100.0, 0.0], "{skid:?}");
        }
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
