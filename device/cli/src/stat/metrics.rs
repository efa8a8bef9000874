//! The metric groups of `stat -M`. No group has more than three events, as phones often have only three
//! counters free, and a group's events are counted at the same times.

use dp_args::spelling::suggestion;
use dp_events::{Result, fail};

/// Each metric, and what it tells.
pub const METRICS: [(&str, &str); 5] = [
    ("ipc", "instructions per cycle"),
    ("cache", "miss rates of the caches, and misses per 1000 instructions"),
    ("branch", "mispredicted branches, and those per 1000 instructions"),
    ("tlb", "miss rates of the TLBs, and misses per 1000 instructions"),
    ("topdown", "where the cycles go: front end, back end, bad speculation, retiring"),
];

/// A quotient of two weighted sums of a group's counts.
#[derive(Clone, Copy, Debug)]
pub struct Formula {
    pub above: [i16; 3],
    pub below: [i16; 3],
    /// That of a percentage starts with `% `.
    pub unit: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cores {
    Any,
    Arm,
    NotArm,
}

/// Events that are counted together, and the figure to show beside each.
#[derive(Debug)]
pub struct Group {
    pub metric: &'static str,
    cores: Cores,
    /// With commas between.
    pub event_list: &'static str,
    pub formulas: [Option<Formula>; 3],
}

impl Group {
    pub fn events(&self) -> impl Iterator<Item = &'static str> {
        self.event_list.split(',')
    }
}

const fn formula(above: [i16; 3], below: [i16; 3], unit: &'static str) -> Option<Formula> {
    Some(Formula { above, below, unit })
}

/// The events are the accesses, the misses, and the instructions.
const fn misses(metric: &'static str, cores: Cores, event_list: &'static str, units: [&'static str; 2]) -> Group {
    let formulas = [None, formula([0, 100, 0], [1, 0, 0], units[0]), formula([0, 1000, 0], [0, 0, 1], units[1])];
    Group { metric, cores, event_list, formulas }
}

const L1D: [&str; 2] = ["% of L1D accesses", "L1D misses per 1000 insn"];
const L1I: [&str; 2] = ["% of L1I accesses", "L1I misses per 1000 insn"];
const L2: [&str; 2] = ["% of L2 accesses", "L2 misses per 1000 insn"];
const LLC: [&str; 2] = ["% of LLC reads", "LLC misses per 1000 insn"];
const DTLB: [&str; 2] = ["% of dTLB lookups", "dTLB misses per 1000 insn"];
const ITLB: [&str; 2] = ["% of iTLB lookups", "iTLB misses per 1000 insn"];
const L2_TLB: [&str; 2] = ["% of L2 TLB lookups", "L2 TLB misses per 1000 insn"];
const BRANCH: [&str; 2] = ["% of all branches", "branch misses per 1000 insn"];

static GROUPS: [Group; 17] = [
    Group { metric: "ipc", cores: Cores::Any, event_list: "cycles,instructions", formulas: [None; 3] },
    misses("cache", Cores::Arm, "raw-l1d-cache,raw-l1d-cache-refill,instructions", L1D),
    misses("cache", Cores::Arm, "raw-l1i-cache,raw-l1i-cache-refill,instructions", L1I),
    misses("cache", Cores::Arm, "raw-l2d-cache,raw-l2d-cache-refill,instructions", L2),
    misses("cache", Cores::Arm, "raw-ll-cache-rd,raw-ll-cache-miss-rd,instructions", LLC),
    misses("cache", Cores::NotArm, "L1-dcache-loads,L1-dcache-load-misses,instructions", L1D),
    misses("cache", Cores::NotArm, "L1-icache-loads,L1-icache-load-misses,instructions", L1I),
    misses("cache", Cores::NotArm, "LLC-loads,LLC-load-misses,instructions", LLC),
    misses("branch", Cores::Any, "branches,branch-misses,instructions", BRANCH),
    misses("tlb", Cores::Arm, "raw-l1d-tlb,raw-l1d-tlb-refill,instructions", DTLB),
    misses("tlb", Cores::Arm, "raw-l1i-tlb,raw-l1i-tlb-refill,instructions", ITLB),
    misses("tlb", Cores::Arm, "raw-l2d-tlb,raw-l2d-tlb-refill,instructions", L2_TLB),
    misses("tlb", Cores::NotArm, "dTLB-loads,dTLB-load-misses,instructions", DTLB),
    misses("tlb", Cores::NotArm, "iTLB-loads,iTLB-load-misses,instructions", ITLB),
    // A slot either stalls or issues an operation, so their sum stands for cycles times the core's width.
    // That width differs between clusters, and shell may not read it.
    Group {
        metric: "topdown",
        cores: Cores::Arm,
        event_list: "raw-stall-slot-frontend,raw-stall-slot-backend,raw-op-spec",
        formulas: [
            formula([100, 0, 0], [1, 1, 1], "% front end bound"),
            formula([0, 100, 0], [1, 1, 1], "% back end bound"),
            None,
        ],
    },
    Group {
        metric: "topdown",
        cores: Cores::Arm,
        event_list: "raw-stall-slot,raw-op-spec,raw-op-retired",
        formulas: [
            None,
            formula([0, 100, -100], [1, 1, 0], "% bad speculation"),
            formula([0, 0, 100], [1, 1, 0], "% retiring"),
        ],
    },
    // Older cores have only these.
    Group {
        metric: "topdown",
        cores: Cores::Any,
        event_list: "cycles,stalled-cycles-frontend,stalled-cycles-backend",
        formulas: [
            None,
            formula([0, 100, 0], [1, 0, 0], "% of cycles idle in the front end"),
            formula([0, 0, 100], [1, 0, 0], "% of cycles idle in the back end"),
        ],
    },
];

pub fn groups(metric: &str, is_arm: bool) -> impl Iterator<Item = &'static Group> {
    let other_cores = if is_arm { Cores::NotArm } else { Cores::Arm };
    GROUPS.iter().filter(move |group| group.metric.eq_ignore_ascii_case(metric) && group.cores != other_cores)
}

pub fn check_name(metric: &str) -> Result<()> {
    let names = METRICS.map(|(name, _)| name);
    if !names.iter().any(|name| name.eq_ignore_ascii_case(metric)) {
        fail!(Usage, "unknown metric '{metric}'{} (choose from {})", suggestion(metric, names), names.join(", "));
    }
    Ok(())
}
