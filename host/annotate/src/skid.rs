//! What an event says about the instruction that caused a sample.

use dp_perfdata::Event;
use dp_perfdata::attr::{HARDWARE_NAMES, kind};
use dp_symbols::Arch;

const BREAKPOINT: u32 = 5;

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
    /// `arch` is the recorded kernel's. The event's number decides, so that all its spellings agree.
    pub fn of(event: &Event, arch: Option<Arch>) -> Self {
        let attr = &event.attr;
        // Arm's PMU driver accepts a request for precision, and ignores it.
        let is_arm = matches!(arch, Some(Arch::Arm | Arch::Arm64));
        // The upper half of a generic event's number names a PMU.
        let number = attr.config as u32;
        match attr.kind {
            _ if attr.is_clock() => Self::Timer,
            kind::SOFTWARE | kind::TRACEPOINT | BREAKPOINT => Self::None,
            _ if attr.precision() >= 2 && !is_arm => Self::None,
            kind::HARDWARE => HARDWARE_NAMES.get(number as usize).map_or(Self::Other, |names| Self::by_name(names[0])),
            kind::CACHE => Self::of_cache(number as u8),
            // The probes' own PMUs have no fixed number.
            _ if event.name.contains("probe:") => Self::None,
            _ if is_arm => Self::of_arm_event(number as u16),
            _ => Self::by_name(&event.name.to_lowercase()),
        }
    }

    /// By `enum perf_hw_cache_id`.
    fn of_cache(cache: u8) -> Self {
        const L1I: u8 = 1;
        const ITLB: u8 = 4;
        const BRANCH_PREDICTOR: u8 = 5;
        match cache {
            L1I | ITLB => Self::Other,
            BRANCH_PREDICTOR => Self::Branches,
            _ => Self::Memory,
        }
    }

    /// The events that the Arm architecture defines or recommends. A core's own could be anything.
    fn of_arm_event(number: u16) -> Self {
        match number {
            // CPU_CYCLES, BUS_CYCLES, CNT_CYCLES and STALL*.
            0x11 | 0x1d | 0x23 | 0x24 | 0x3c..=0x3f | 0x4004 | 0x4005 => Self::Cycles,
            // PC_WRITE* and BR_*.
            0x0c..=0x0e | 0x10 | 0x12 | 0x21 | 0x22 | 0x76 | 0x78..=0x7a => Self::Branches,
            // Loads, stores, and the data caches, TLBs and buses that serve them.
            0x03..=0x07 | 0x0f | 0x13 | 0x15..=0x19 | 0x1f | 0x20 | 0x25 | 0x29..=0x2d | 0x2f => Self::Memory,
            0x31..=0x34 | 0x36..=0x39 | 0x40..=0x72 | 0xa0..=0xa8 | 0x4009 | 0x400b => Self::Memory,
            _ => Self::Other,
        }
    }

    /// For generic events, and for raw ones where each maker has its own numbers.
    fn by_name(name: &str) -> Self {
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if mentions(&["branch", "br_", "br-"]) {
            Self::Branches
        } else if mentions(&["icache", "itlb", "l1i"]) {
            Self::Other
        } else if mentions(&["cache", "tlb", "llc", "mem_", "mem-"]) {
            Self::Memory
        } else if mentions(&["cycles", "stall"]) {
            Self::Cycles
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use dp_perfdata::Attr;

    use super::*;

    fn skid(name: &str, attr: Attr, arch: Arch) -> Skid {
        Skid::of(&Event { name: name.into(), attr }, Some(arch))
    }

    #[test]
    fn precision_is_believed_only_where_the_hardware_has_it() {
        let mut cycles = Attr::new(kind::HARDWARE, 0);
        cycles.set_precision(2);
        assert_eq!(skid("cycles:pp", cycles, Arch::X86_64), Skid::None);
        assert_eq!(skid("cycles:pp", cycles, Arch::Arm64), Skid::Cycles);
        assert_eq!(skid("cycles:pp", cycles, Arch::Arm), Skid::Cycles);
    }

    #[test]
    fn every_spelling_of_an_event_is_blamed_alike() {
        for (name, pmu) in [("r3", kind::RAW), ("raw-l1d-cache-refill", kind::RAW), ("armv8_pmuv3/event=3/", 8)] {
            assert_eq!(skid(name, Attr::new(pmu, 3), Arch::Arm64), Skid::Memory, "{name}");
        }
        assert_eq!(skid("r22", Attr::new(kind::RAW, 0x22), Arch::Arm64), Skid::Branches);
        assert_eq!(skid("my-cache-test", Attr::new(kind::HARDWARE, 0), Arch::X86_64), Skid::Cycles);
    }
}
