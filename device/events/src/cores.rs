//! Which model of Arm core each CPU is, from the fields of its MIDR register.

use crate::syntax::parse_number;

pub const CPUINFO: &str = "/proc/cpuinfo";

const ARM: u8 = 0x41;
const QUALCOMM: u8 = 0x51;

// The common events that a design has, as ranges of hex numbers.
const A55_EVENTS: &str = "0-1d 20-26 29-2b 2d 2f 34-38 40-45 50-53 60-61 66-67 70-7a 86-87 a0 a2";
const A510_EVENTS: &str = "0-e 10-1d 20-26 2b 2d 2f 34-45 50-53 60-61 66-67 70-7a 86-87 a0 a2 4005-4006 4009 400b";
const A520_EVENTS: &str = "0-e 10-1d 20-26 2b 2d 2f 34-45 50-53 60-61 66-67 6e-7a 86-87 a0 a2 4005-4006 4009 400b";
const A76_EVENTS: &str =
    "0-5 8-b 10-1d 20-26 29-2b 2d 2f 31 34-37 40-48 4c-53 56-58 5c-61 66-69 6c-71 73-7a 7c-7e 81-84 86-88 8a-91 a0";
const A78_EVENTS: &str = "0-5 8-b 10-1d 20-26 29-2b 2d 2f 31 34-37 39-48 4c-53 56-58 5c-61 66-6a 6c-71 73-7a 7c-7e \
    81-84 86-88 8a-91 a0 4004-4006 4009 400b";
const A715_EVENTS: &str = "0-5 8-e 10-19 1b-1d 20-26 29-2b 2d 2f 31 34-37 39-41 44-45 48 50-53 56-58 60-61 66-67 \
    6e-71 73-77 7c-7e 81-84 86-88 8a-91 a0 4004-4006 4009 400b";
const X4_EVENTS: &str = "0-5 8-e 10-1d 20-26 29-2b 2d 2f 31 34-37 39-41 44-48 4c-53 56-58 5c-61 66-6a 6c-7a 7c-7f \
    81-84 86-88 8a-91 a0 4004-4006 4009 400b";

/// Arm's designs: part number, name, and the common events where they are known.
const DESIGNS: [(u16, &str, &str); 29] = [
    (0xc07, "Cortex-A7", ""),
    (0xc09, "Cortex-A9", ""),
    (0xc0f, "Cortex-A15", ""),
    (0xd03, "Cortex-A53", ""),
    (0xd04, "Cortex-A35", ""),
    (0xd05, "Cortex-A55", A55_EVENTS),
    (0xd07, "Cortex-A57", ""),
    (0xd08, "Cortex-A72", ""),
    (0xd09, "Cortex-A73", ""),
    (0xd0a, "Cortex-A75", ""),
    (0xd0b, "Cortex-A76", A76_EVENTS),
    (0xd0c, "Neoverse-N1", ""),
    (0xd0d, "Cortex-A77", ""),
    (0xd40, "Neoverse-V1", ""),
    (0xd41, "Cortex-A78", A78_EVENTS),
    (0xd44, "Cortex-X1", A78_EVENTS),
    (0xd46, "Cortex-A510", A510_EVENTS),
    (0xd47, "Cortex-A710", A78_EVENTS),
    (0xd48, "Cortex-X2", A78_EVENTS),
    (0xd49, "Neoverse-N2", ""),
    (0xd4b, "Cortex-A78C", ""),
    (0xd4d, "Cortex-A715", A715_EVENTS),
    (0xd4e, "Cortex-X3", A78_EVENTS),
    (0xd4f, "Neoverse-V2", ""),
    (0xd80, "Cortex-A520", A520_EVENTS),
    (0xd81, "Cortex-A720", A715_EVENTS),
    (0xd82, "Cortex-X4", X4_EVENTS),
    (0xd85, "Cortex-X925", ""),
    (0xd87, "Cortex-A725", ""),
];

/// Qualcomm's part numbers for Kryo cores, and Arm's for the design inside each.
const KRYO: [(u16, u16); 6] =
    [(0x800, 0xd09), (0x801, 0xd03), (0x802, 0xd0a), (0x803, 0xd05), (0x804, 0xd0b), (0x805, 0xd05)];

/// A model of core, as MIDR tells it from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    implementer: u8,
    part: u16,
}

impl Model {
    /// The name of the Arm design, and its common events.
    fn design(self) -> Option<(&'static str, &'static str)> {
        let part = match self.implementer {
            ARM => self.part,
            QUALCOMM => KRYO.iter().find(|(own, _)| *own == self.part)?.1,
            _ => return None,
        };
        DESIGNS.iter().find(|(known, ..)| *known == part).map(|&(_, name, events)| (name, events))
    }

    pub fn design_name(self) -> Option<&'static str> {
        self.design().map(|(name, _)| name)
    }

    pub fn name(self) -> String {
        match (self.implementer, self.design_name()) {
            (ARM, Some(design)) => design.to_owned(),
            (_, Some(design)) => format!("Kryo ({design})"),
            (QUALCOMM, None) if self.part == 1 => "Oryon".to_owned(),
            (implementer, None) => format!("part {:#x} of maker {implementer:#x}", self.part),
        }
    }

    /// `None` for an unknown design, or a number that is not one of the common events known here.
    pub fn has_event(self, number: u64) -> Option<bool> {
        let (_, ranges) = self.design()?;
        if ranges.is_empty() || !matches!(number, ..0xc0 | 0x4004..=0x400b) {
            return None;
        }
        let hex = |text| u64::from_str_radix(text, 16).unwrap_or_default();
        Some(ranges.split(' ').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            (hex(first)..=hex(last)).contains(&number)
        }))
    }
}

/// The model of each Arm CPU that was online.
#[derive(Clone, Debug, Default)]
pub struct Cores(Vec<(u32, Model)>);

impl Cores {
    /// From the text of /proc/cpuinfo, which every user may read.
    pub fn parse(cpuinfo: &str) -> Self {
        let mut cores = Vec::new();
        let mut cpu = 0;
        let mut implementer = 0;
        for line in cpuinfo.lines() {
            let Some((key, value)) = line.split_once(':') else { continue };
            match (key.trim(), parse_number(value)) {
                ("processor", Some(number)) => cpu = number as u32,
                ("CPU implementer", Some(number)) => implementer = number as u8,
                ("CPU part", Some(part)) => cores.push((cpu, Model { implementer, part: part as u16 })),
                _ => {}
            }
        }
        Self(cores)
    }

    pub fn model_of(&self, cpu: u32) -> Option<Model> {
        self.0.iter().find(|(known, _)| *known == cpu).map(|&(_, model)| model)
    }

    pub fn cpus_where(&self, is_wanted: &dyn Fn(Model) -> bool) -> Vec<u32> {
        self.0.iter().filter(|(_, model)| is_wanted(*model)).map(|&(cpu, _)| cpu).collect()
    }

    pub fn are_mixed(&self) -> bool {
        self.0.windows(2).any(|pair| pair[0].1 != pair[1].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_have_their_makers_names() {
        let cpu = |cpu, maker, part| format!("processor\t: {cpu}\nCPU implementer\t: {maker}\nCPU part\t: {part}\n\n");
        let cpuinfo =
            [cpu(0, "0x41", "0xd05"), cpu(2, "0x41", "0xd4e"), cpu(3, "0x51", "0x804"), cpu(4, "0x53", "0x4")];
        let cores = Cores::parse(&cpuinfo.concat());
        let names = [0, 1, 2, 3, 4].map(|cpu| cores.model_of(cpu).map(Model::name).unwrap_or_default());
        assert_eq!(names, ["Cortex-A55", "", "Cortex-X3", "Kryo (Cortex-A76)", "part 0x4 of maker 0x53"]);
        let has_pc_write_retired = [0, 2, 3, 4].map(|cpu| cores.model_of(cpu).unwrap().has_event(0xc));
        assert_eq!(has_pc_write_retired, [Some(true), Some(false), Some(false), None]);
    }
}
