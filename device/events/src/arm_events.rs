//! The names, numbers and meanings of Arm's PMU events. They need nothing from sysfs.

/// Lines of `NUMBER NAME MEANING`, the number in hex. The architecture's common events come first. Those
/// after a line `[DESIGN ...]` exist only in these designs, and other cores use their numbers otherwise.
const TABLE: &str = include_str!("arm_events.txt");

pub const INST_RETIRED: u64 = 0x8;
pub const BR_RETIRED: u64 = 0x21;
pub const BR_MIS_PRED_RETIRED: u64 = 0x22;

/// An event of the Arm architecture, or of particular cores.
#[derive(Clone, Copy, Debug)]
pub struct ArmEvent {
    pub number: u64,
    /// As simpleperf spells it after `raw-`.
    pub name: &'static str,
    pub meaning: &'static str,
    /// The designs of core that have it, with spaces between. `None` for a common event.
    pub designs: Option<&'static str>,
}

pub fn all() -> impl Iterator<Item = ArmEvent> {
    let mut designs = None;
    TABLE.lines().filter_map(move |line| {
        if let Some(heading) = line.strip_prefix('[') {
            designs = heading.strip_suffix(']');
            return None;
        }
        let (number, rest) = line.split_once(' ')?;
        let (name, meaning) = rest.split_once(' ')?;
        Some(ArmEvent { number: u64::from_str_radix(number, 16).ok()?, name, meaning, designs })
    })
}

pub fn is_common(number: u64) -> bool {
    all().any(|event| event.number == number && event.designs.is_none())
}

/// Takes simpleperf's `raw-l1d-cache`, the kernel's `l1d_cache` and the manual's `L1D_CACHE`.
pub fn find(name: &str) -> Option<ArmEvent> {
    let name = name.to_ascii_lowercase().replace('_', "-");
    let name = name.strip_prefix("raw-").unwrap_or(&name);
    all().find(|event| event.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_an_event_with_a_name_of_its_own() {
        assert_eq!(all().count(), TABLE.lines().filter(|line| !line.starts_with('[')).count());
        for event in all() {
            assert_eq!(find(event.name).unwrap().meaning, event.meaning);
        }
    }

    #[test]
    fn all_three_spellings_give_the_manuals_number() {
        for name in ["raw-stall-slot-backend", "stall_slot_backend", "STALL_SLOT_BACKEND"] {
            assert_eq!(find(name).map(|event| (event.number, event.designs)), Some((0x3d, None)));
        }
        assert_eq!(find("br_cond_mis_pred").unwrap().designs, Some("Cortex-A55 Cortex-A510"));
    }
}
