//! Events that have a name of their own: hardware, software, cache and ARM's common raw ones.

use dp_perfdata::Attr;
use dp_perfdata::attr::{HARDWARE_NAMES, SOFTWARE_NAMES, kind};
use dp_symbols::Arch;

const CACHES: [&str; 7] = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const OPERATIONS: [[&str; 2]; 3] =
    [["loads", "load-misses"], ["stores", "store-misses"], ["prefetches", "prefetch-misses"]];

/// The ARM architecture's common events from number 0, as simpleperf spells them after `raw-`.
const ARM_COMMON: &str = "sw-incr l1i-cache-refill l1i-tlb-refill l1d-cache-refill l1d-cache l1d-tlb-refill ld-retired \
    st-retired inst-retired exc-taken exc-return cid-write-retired pc-write-retired br-immed-retired br-return-retired \
    unaligned-ldst-retired br-mis-pred cpu-cycles br-pred mem-access l1i-cache l1d-cache-wb l2d-cache l2d-cache-refill \
    l2d-cache-wb bus-access memory-error inst-spec ttbr-write-retired bus-cycles chain l1d-cache-allocate \
    l2d-cache-allocate br-retired br-mis-pred-retired stall-frontend stall-backend l1d-tlb l1i-tlb l2i-cache \
    l2i-cache-refill l3d-cache-allocate l3d-cache-refill l3d-cache l3d-cache-wb l2d-tlb-refill l2i-tlb-refill l2d-tlb \
    l2i-tlb remote-access ll-cache ll-cache-miss dtlb-walk itlb-walk ll-cache-rd ll-cache-miss-rd remote-access-rd";

#[derive(Debug)]
pub struct Named {
    /// The first is the one shown.
    pub names: Vec<String>,
    pub attr: Attr,
}

pub fn all(arch: Option<Arch>) -> Vec<Named> {
    let mut all = Vec::new();
    let mut add =
        |kind: u32, config: usize, names: Vec<String>| all.push(Named { names, attr: Attr::new(kind, config as u64) });
    for (kind, table) in [(kind::HARDWARE, HARDWARE_NAMES), (kind::SOFTWARE, SOFTWARE_NAMES)] {
        table
            .iter()
            .enumerate()
            .for_each(|(config, names)| add(kind, config, names.iter().map(|&name| name.into()).collect()));
    }
    for (cache, cache_name) in CACHES.iter().enumerate() {
        for (operation, results) in OPERATIONS.iter().enumerate() {
            for (result, suffix) in results.iter().enumerate() {
                add(kind::CACHE, cache | operation << 8 | result << 16, vec![format!("{cache_name}-{suffix}")]);
            }
        }
    }
    if matches!(arch, Some(Arch::Arm | Arch::Arm64)) {
        ARM_COMMON
            .split(' ')
            .enumerate()
            .for_each(|(config, name)| add(kind::RAW, config, vec![format!("raw-{name}")]));
    }
    all
}

/// Also reads `rNNN`.
pub fn find(name: &str, arch: Option<Arch>) -> Option<Attr> {
    let raw =
        name.strip_prefix(['r', 'R']).and_then(|digits| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok());
    let named = || all(arch).into_iter().find(|event| event.names.iter().any(|it| it.eq_ignore_ascii_case(name)));
    raw.map(|config| Attr::new(kind::RAW, config)).or_else(|| Some(named()?.attr))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_kernels_numbers() {
        let numbers = |name| find(name, Some(Arch::Arm64)).map(|attr| (attr.kind, attr.config));
        assert_eq!(numbers("CPU-Cycles"), Some((0, 0)));
        assert_eq!(numbers("dTLB-store-misses"), Some((3, 0x10103)));
        assert_eq!([numbers("r11"), numbers("raw-cpu-cycles")], [Some((4, 0x11)); 2]);
        assert_eq!([numbers("raw-stall-backend"), numbers("raw-ll-cache-miss-rd")], [Some((4, 0x24)), Some((4, 0x37))]);
        assert_eq!(find("raw-cpu-cycles", Some(Arch::X86_64)), None);
    }
}
