//! The CPUs of this device: their clusters, and which hardware events each of them counts.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dp_perfdata::Attr;
use dp_perfdata::attr::{BRANCH_MISSES, BRANCHES, kind};
use dp_symbols::Arch;

use crate::arm_events::{self, ArmEvent, BR_MIS_PRED_RETIRED, BR_RETIRED, INST_RETIRED};
use crate::cores::{CPUINFO, Cores, Model};
use crate::pmu::{self, Pmu, SYSFS};
use crate::syntax::parse_number;
use crate::system::{kernel_arch, online_cpus, read_line};

/// The PMU of a type of core.
#[derive(Debug)]
struct CorePmu {
    name: String,
    /// `None` if sysfs is closed to us, and the name does not tell.
    cpus: Option<Vec<u32>>,
    /// The common events that the kernel found in it. Their names can be listed without reading a file.
    events: Vec<u64>,
    /// The kernel has names for the common events up to this one.
    last_named_event: u64,
}

impl CorePmu {
    fn new(pmu: &Pmu, cores: &Cores, arch: Option<Arch>) -> Self {
        // The driver calls the PMU of a core that it knows `armv8_cortex_a55`.
        let name = pmu.name.replace('_', "-");
        let is_named = |model: Model| model.design_name().is_some_and(|it| name.ends_with(&it.to_ascii_lowercase()));
        let by_name = Some(cores.cpus_where(&is_named)).filter(|cpus| !cpus.is_empty());
        // A 32-bit kernel lists the same events for every core.
        let names = if arch == Some(Arch::Arm64) { pmu.events() } else { Vec::new() };
        let names: Vec<_> = names.iter().map(|name| name.replace('_', "-")).collect();
        let listed = arm_events::all().filter(|event| names.iter().any(|name| name == event.name));
        Self {
            name: pmu.name.clone(),
            cpus: pmu.cpus().or(by_name),
            events: listed.map(|event| event.number).collect(),
            last_named_event: if pmu.has_capabilities() { 0x3f } else { 0x30 },
        }
    }

    fn has_event(&self, number: u64) -> Option<bool> {
        // The list never has SW_INCR and CHAIN.
        if self.events.is_empty() || matches!(number, 0 | 0x1e) {
            return None;
        }
        // Every real core counts instructions. An emulator that does not has only what it lists.
        let is_emulated = !self.events.contains(&INST_RETIRED);
        let is_decisive = number <= self.last_named_event || is_emulated && arm_events::is_common(number);
        is_decisive.then(|| self.events.contains(&number))
    }
}

/// What is known about the CPUs. None of it needs more than shell's rights.
#[derive(Debug)]
pub struct Processor {
    sysfs: PathBuf,
    cores: Cores,
    pmus: Vec<CorePmu>,
    is_arm: bool,
}

impl Processor {
    pub fn here() -> &'static Self {
        static HERE: OnceLock<Processor> = OnceLock::new();
        HERE.get_or_init(|| {
            let arch = kernel_arch();
            // On x86 it says nothing of use, and reading it interrupts every CPU.
            let cpuinfo = if is_arm(arch) { read_line(CPUINFO) } else { None };
            Self::read(SYSFS.as_ref(), &cpuinfo.unwrap_or_default(), arch)
        })
    }

    fn read(sysfs: &Path, cpuinfo: &str, arch: Option<Arch>) -> Self {
        let cores = Cores::parse(cpuinfo);
        let pmus =
            pmu::all(sysfs).into_iter().filter(Pmu::is_core).map(|pmu| CorePmu::new(&pmu, &cores, arch)).collect();
        Self { sysfs: sysfs.to_owned(), cores, pmus, is_arm: is_arm(arch) }
    }

    pub fn is_arm(&self) -> bool {
        self.is_arm
    }

    /// Whether one descriptor of a hardware event counts the same thing on every CPU. Otherwise it binds
    /// to one PMU, and silently counts nothing on the other clusters.
    pub fn is_uniform(&self) -> bool {
        self.pmus.len() == 1 && !self.cores.are_mixed()
    }

    pub fn pmu_names(&self) -> Vec<&str> {
        self.pmus.iter().map(|pmu| pmu.name.as_str()).collect()
    }

    fn pmu_of(&self, cpu: u32) -> Option<&CorePmu> {
        match &self.pmus[..] {
            [only] if only.cpus.is_none() => Some(only),
            pmus => pmus.iter().find(|pmu| pmu.cpus.as_ref().is_some_and(|cpus| cpus.contains(&cpu))),
        }
    }

    /// Whether a CPU counts a raw Arm event. The kernel opens any number, and a missing event counts 0.
    fn has_event(&self, cpu: u32, number: u64) -> Option<bool> {
        let by_model = self.cores.model_of(cpu).and_then(|model| model.has_event(number));
        let by_kernel = self.pmu_of(cpu).and_then(|pmu| pmu.has_event(number));
        // One PMU for several models lists the events of whichever core it asked.
        if self.pmus.len() == 1 && self.cores.are_mixed() { by_model.or(by_kernel) } else { by_kernel.or(by_model) }
    }

    /// The form of an event for one CPU, or `None` if that is known to lack it.
    pub fn adapt(&self, attr: Attr, cpu: u32) -> Option<Attr> {
        // The kernel's choice for `branches` is often PC_WRITE_RETIRED, which the big cores lack, and its
        // `branch-misses` includes wrong paths.
        let better = match (attr.kind, attr.config) {
            (kind::RAW, number) if self.has_event(cpu, number) == Some(false) => return None,
            (kind::HARDWARE, BRANCHES) => BR_RETIRED,
            (kind::HARDWARE, BRANCH_MISSES) => BR_MIS_PRED_RETIRED,
            _ => return Some(attr),
        };
        if self.has_event(cpu, better) == Some(true) {
            return Some(Attr { kind: kind::RAW, config: better, ..attr });
        }
        Some(attr)
    }

    /// The CPUs whose design has an event that is not a common one.
    pub fn cpus_with(&self, event: ArmEvent) -> Vec<u32> {
        let designs = event.designs.unwrap_or_default();
        self.cores.cpus_where(&|model| designs.split(' ').any(|design| Some(design) == model.design_name()))
    }

    /// For `PMU/TERMS/` where sysfs is closed to us: the CPUs of an Arm core's PMU, and the raw event that
    /// a name or `event=N` stands for.
    pub fn raw_event(&self, pmu_name: &str, terms: &str) -> Option<(Vec<u32>, Attr)> {
        let pmu = self.pmus.iter().find(|pmu| self.is_arm && pmu.name == pmu_name)?;
        let cpus = pmu.cpus.clone().or_else(|| (self.pmus.len() == 1).then(online_cpus))?;
        let number = match terms.trim().split_once('=') {
            Some(("event" | "config", number)) => parse_number(number)?,
            _ => arm_events::find(terms.trim()).filter(|event| event.designs.is_none())?.number,
        };
        Some((cpus, Attr::new(kind::RAW, number)))
    }

    /// Such as `Cortex-A55`. `None` except on Arm.
    pub fn core_name(&self, cpu: u32) -> Option<String> {
        self.cores.model_of(cpu).map(Model::name)
    }

    /// A file in sysfs about a CPU.
    pub fn fact(&self, cpu: u32, name: &str) -> Option<String> {
        read_line(self.sysfs.join(format!("devices/system/cpu/cpu{cpu}/{name}")))
    }

    /// `cpus`, grouped by type of core: by model, and by PMU where there are several, else by speed.
    pub fn clusters(&self, cpus: &[u32]) -> Vec<Vec<u32>> {
        let has_several_pmus = self.pmus.iter().filter(|pmu| pmu.cpus.is_some()).count() > 1;
        group_cpus(cpus, &|cpu| {
            let mut traits = vec![self.core_name(cpu), self.pmu_of(cpu).map(|pmu| pmu.name.clone())];
            if !has_several_pmus {
                traits.extend([self.fact(cpu, "cpu_capacity"), self.fact(cpu, "cpufreq/cpuinfo_max_freq")]);
            }
            traits
        })
    }

    /// `cpus`, grouped by the core whose hardware threads they are.
    pub fn physical_cores(&self, cpus: &[u32]) -> Vec<Vec<u32>> {
        group_cpus(cpus, &|cpu| vec![self.fact(cpu, "topology/thread_siblings_list").or(Some(cpu.to_string()))])
    }
}

fn is_arm(arch: Option<Arch>) -> bool {
    matches!(arch, Some(Arch::Arm | Arch::Arm64))
}

fn group_cpus(cpus: &[u32], traits_of: &dyn Fn(u32) -> Vec<Option<String>>) -> Vec<Vec<u32>> {
    let mut known_traits = Vec::new();
    let mut groups: Vec<Vec<u32>> = Vec::new();
    for &cpu in cpus {
        let traits = traits_of(cpu);
        if let Some(index) = known_traits.iter().position(|known| *known == traits) {
            groups[index].push(cpu);
        } else {
            known_traits.push(traits);
            groups.push(vec![cpu]);
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pmu::tests::sysfs;

    const A55_AND_A76: &str =
        "processor: 0\nCPU implementer: 0x41\nCPU part: 0xd05\nprocessor: 1\nCPU implementer: 0x41\nCPU part: 0xd0b\n";

    fn numbers(processor: &Processor, kind: u32, config: u64) -> [Option<(u32, u64)>; 2] {
        [0, 1].map(|cpu| processor.adapt(Attr::new(kind, config), cpu).map(|attr| (attr.kind, attr.config)))
    }

    #[test]
    fn clusters_follow_the_pmus_and_skip_an_offline_cpu() {
        let root =
            sysfs(&[("PMU/a55/cpus", "0-3"), ("PMU/a78/cpus", "4-6"), ("PMU/x1/cpus", "7"), ("PMU/dsu/cpumask", "0")]);
        let clusters = Processor::read(root.path(), "", None).clusters(&[0, 1, 3, 4, 6, 7]);
        assert_eq!(clusters, [vec![0, 1, 3], vec![4, 6], vec![7]]);
    }

    #[test]
    fn with_one_pmu_clusters_follow_capacity() {
        let root = sysfs(&[
            ("PMU/v8/cpus", "0-2"),
            ("CPU/cpu0/cpu_capacity", "160"),
            ("CPU/cpu1/cpu_capacity", "160"),
            ("CPU/cpu2/cpu_capacity", "1024"),
        ]);
        assert_eq!(Processor::read(root.path(), "", None).clusters(&[0, 1, 2]), [vec![0, 1], vec![2]]);
    }

    #[test]
    fn branches_are_the_retired_ones_where_a_core_has_them() {
        let root = sysfs(&[
            ("PMU/armv8_cortex_a53/cpus", "0"),
            ("PMU/armv8_cortex_a53/events/pc_write_retired", ""),
            ("PMU/armv8_cortex_a76/cpus", "1"),
            ("PMU/armv8_cortex_a76/events/br_retired", ""),
            ("PMU/armv8_cortex_a76/events/br_mis_pred_retired", ""),
        ]);
        let processor = Processor::read(root.path(), "", Some(Arch::Arm64));
        assert_eq!(numbers(&processor, 0, 4), [Some((0, 4)), Some((4, 0x21))]);
        assert_eq!(numbers(&processor, 0, 5), [Some((0, 5)), Some((4, 0x22))]);
        assert_eq!(numbers(&processor, 4, 0xc), [Some((4, 0xc)), None]);
    }

    #[test]
    fn one_pmu_for_two_models_is_not_believed() {
        let root = sysfs(&[("PMU/armv8_pmuv3/cpus", "0-1"), ("PMU/armv8_pmuv3/events/pc_write_retired", "")]);
        let processor = Processor::read(root.path(), A55_AND_A76, Some(Arch::Arm64));
        assert_eq!(numbers(&processor, 4, 0xc), [Some((4, 0xc)), None]);
        assert_eq!(numbers(&processor, 0, 4), [Some((4, 0x21)); 2]);
        assert!(!processor.is_uniform());
    }

    #[test]
    fn a_pmu_whose_files_say_nothing_is_placed_by_its_name() {
        let root = sysfs(&[("PMU/armv8_cortex_a55/cpus", ""), ("PMU/armv8_cortex_a76/cpus", "")]);
        let processor = Processor::read(root.path(), A55_AND_A76, Some(Arch::Arm64));
        assert_eq!(processor.raw_event("armv8_cortex_a76", "l1d_cache"), Some((vec![1], Attr::new(4, 4))));
        assert_eq!(processor.raw_event("armv8_cortex_a55", "event=0x11"), Some((vec![0], Attr::new(4, 0x11))));
        assert_eq!(processor.raw_event("armv8_cortex_a55", "event=0x11,long"), None);
    }
}
