use std::ffi::CString;

use dp_perfdata::Attr;
use dp_perfdata::attr::{flag, kind};
use dp_symbols::Arch;

use crate::processor::Processor;
use crate::syntax::Modifiers;
use crate::system::kernel_arch;
use crate::terms::Terms;
use crate::tracefs::Tracepoint;

/// ARM's PMU driver accepts any precision and delivers none, so there it is no use asking.
pub fn highest_precision() -> u8 {
    if matches!(kernel_arch(), Some(Arch::Arm | Arch::Arm64)) { 0 } else { 3 }
}

/// How an event's samples reach the recorder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Channel {
    #[default]
    Perf,
    TraceBuffer,
    /// It makes them itself.
    Recorder,
}

/// Which of its sizes an event's stack copies have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopySize {
    Small,
    #[default]
    Usual,
    Large,
}

/// An event as the kernel is asked for it.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub name: String,
    pub attr: Attr,
    pub channel: Channel,
    /// For an event of particular PMUs: the CPUs of each, and its own encoding there.
    pub per_pmu: Vec<(Vec<u32>, Attr)>,
    pub is_uncore: bool,
    /// Sampled in every task on every CPU, whatever the targets are.
    pub is_cpu_wide: bool,
    /// Its samples go with the switch records, where stack copies cannot crowd them out.
    pub is_timing: bool,
    /// The bytes of the larger and the smaller stack copy that it can change to while it runs.
    pub deeper_stack: Option<u32>,
    pub shallower_stack: Option<u32>,
    /// For a probe that fetches the stack pointer: where its samples' raw data has that.
    pub stack_pointer_at: Option<usize>,
    /// In a group with the event before it.
    pub is_member: bool,
    pub modifiers: Modifiers,
    pub terms: Terms,
    pub filter: Option<CString>,
    pub tracepoint: Option<Tracepoint>,
    /// The function or file of a probe that lives only as long as its descriptor.
    pub probed: Option<CString>,
}

impl Spec {
    pub fn new(name: &str, attr: Attr) -> Self {
        Self { name: name.to_owned(), attr, ..Self::default() }
    }

    /// Whether it needs a counter, of which there are few, and other ones in each cluster.
    pub fn is_hardware(&self) -> bool {
        !matches!(self.attr.kind, kind::SOFTWARE | kind::TRACEPOINT) && self.probed.is_none()
    }

    pub fn is_probe_or_tracepoint(&self) -> bool {
        self.tracepoint.is_some() || self.probed.is_some()
    }

    /// Whether the user chose among user space, kernel and hypervisor.
    pub fn names_modes(&self) -> bool {
        self.modifiers.user || self.modifiers.kernel || self.modifiers.hypervisor
    }

    pub fn set_modifiers(&mut self, modifiers: Modifiers) {
        self.modifiers = modifiers;
        self.attr.set_precision(if modifiers.best_precision { highest_precision() } else { modifiers.precision });
        let modes = [
            (modifiers.user, flag::EXCLUDE_USER),
            (modifiers.kernel, flag::EXCLUDE_KERNEL),
            (modifiers.hypervisor, flag::EXCLUDE_HV),
        ];
        for (is_wanted, exclusion) in modes {
            if self.names_modes() && !is_wanted {
                self.attr.flags |= exclusion;
            }
        }
    }

    /// Adds modifier letters to the name.
    pub fn add_suffix(&mut self, letters: &str) {
        let has_modifiers = self.name.rsplit_once([':', '/']).is_some_and(|(_, last)| Modifiers::parse(last).is_some());
        if !has_modifiers && !self.name.ends_with('/') {
            self.name.push(':');
        }
        self.name.push_str(letters);
    }

    /// `None` on a CPU whose PMU does not have the event.
    pub(crate) fn attr_on(&self, cpu: Option<u32>) -> Option<Attr> {
        let mut attr = self.attr;
        if let Some(text) = &self.probed {
            attr.config1 = text.as_ptr() as usize as u64;
        }
        if !self.is_hardware() {
            return Some(attr);
        }
        if let Some(cpu) = cpu
            && !self.per_pmu.is_empty()
        {
            let (_, own) = self.per_pmu.iter().find(|(cpus, _)| cpus.contains(&cpu))?;
            attr = Attr { kind: own.kind, config: own.config, config1: own.config1, config2: own.config2, ..attr };
        }
        // An event for any CPU is opened only where all are alike.
        Processor::here().adapt(attr, cpu.unwrap_or(0))
    }
}
