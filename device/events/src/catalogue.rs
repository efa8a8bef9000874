//! Events that have a name of their own: hardware, software, cache and Arm's raw ones.

use dp_perfdata::Attr;
use dp_perfdata::attr::{HARDWARE_NAMES, SOFTWARE_NAMES, kind};
use dp_symbols::Arch;

use crate::arm_events::{self, ArmEvent};

const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// An event and what it is called.
#[derive(Debug)]
pub struct Named {
    /// The first is the one shown.
    pub names: Vec<String>,
    pub attr: Attr,
    pub arm: Option<ArmEvent>,
}

/// Made one by one, as a lookup seldom needs more than the first few.
pub fn all(arch: Option<Arch>) -> impl Iterator<Item = Named> {
    let fixed = |kind: u32, table: [&'static [&'static str]; 10]| {
        table.into_iter().zip(0..).map(move |(names, config)| Named {
            names: names.iter().map(|&name| name.to_owned()).collect(),
            attr: Attr::new(kind, config),
            arm: None,
        })
    };
    let caches = (0..CACHES.len() * OPERATIONS.len() * 2).map(|index| {
        let cache = index / 2 / OPERATIONS.len();
        let operation = index / 2 % OPERATIONS.len();
        let result = index % 2;
        Named {
            names: vec![format!("{}-{}", CACHES[cache], OPERATIONS[operation][result])],
            attr: Attr::new(kind::CACHE, (cache | operation << 8 | result << 16) as u64),
            arm: None,
        }
    });
    let arm_count = if matches!(arch, Some(Arch::Arm | Arch::Arm64)) { usize::MAX } else { 0 };
    let arm = arm_events::all().take(arm_count).map(|event| Named {
        names: vec![format!("raw-{}", event.name)],
        attr: Attr::new(kind::RAW, event.number),
        arm: Some(event),
    });
    fixed(kind::HARDWARE, HARDWARE_NAMES).chain(fixed(kind::SOFTWARE, SOFTWARE_NAMES)).chain(caches).chain(arm)
}

/// Also reads `rNNN`. The one name in the result is `name`, with its letter case put right.
pub fn find(name: &str, arch: Option<Arch>) -> Option<Named> {
    let digits = name.strip_prefix(['r', 'R']).map(|digits| digits.trim_start_matches("0x"));
    if let Some(config) = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) {
        return Some(Named { names: vec![name.to_owned()], attr: Attr::new(kind::RAW, config), arm: None });
    }
    for mut event in all(arch) {
        event.names.retain(|known| known.eq_ignore_ascii_case(name));
        if !event.names.is_empty() {
            return Some(event);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_kernels_numbers() {
        let numbers = |name| find(name, Some(Arch::Arm64)).map(|event| (event.attr.kind, event.attr.config));
        assert_eq!(numbers("CPU-Cycles"), Some((0, 0)));
        assert_eq!(numbers("dTLB-store-misses"), Some((3, 0x10103)));
        assert_eq!([numbers("r11"), numbers("raw-cpu-cycles")], [Some((4, 0x11)); 2]);
        assert_eq!([numbers("raw-stall-backend"), numbers("raw-ll-cache-miss-rd")], [Some((4, 0x24)), Some((4, 0x37))]);
        assert!(find("raw-cpu-cycles", Some(Arch::X86_64)).is_none());
    }
}
