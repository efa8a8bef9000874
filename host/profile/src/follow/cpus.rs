//! Gathers what `record --why` has stored about the CPUs.

use dp_perfdata::Sample;
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::SwitchFields;
use dp_perfdata::tracing::Field;
use dp_schedule::ThreadId;

use crate::model::{CpuSwitch, Frequency, Profile};

/// Takes in how each CPU was found at the start.
pub(super) fn begin(profile: &mut Profile) {
    let text = profile.library.header.meta.get(meta::CPU_SPEEDS).cloned().unwrap_or_default();
    for line in text.lines() {
        let numbers: Vec<u32> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
        let [cpu, capacity, kilohertz] = numbers[..] else { continue };
        let cpu = profile.cpus.entry(cpu).or_default();
        cpu.capacity = (capacity != 0).then_some(capacity);
        cpu.frequencies.extend((kilohertz != 0).then_some(Frequency { time: 0, kilohertz }));
    }
}

/// `thread` is the sample's.
pub(super) fn switch(
    fields: &SwitchFields,
    sample: &Sample<'_>,
    thread: ThreadId,
    profile: &mut Profile,
) -> Option<()> {
    let handover = fields.read(sample.raw)?;
    // It was gone before the recorder could ask for its name.
    if profile.thread(thread).comm.starts_with(':') {
        let name = fields.comm.text(sample.raw)?.into_owned();
        let process = profile.thread(thread).process;
        let process = &mut profile.processes[process.0 as usize];
        if process.name.starts_with(':') {
            process.name.clone_from(&name);
        }
        profile.threads[thread.0 as usize].comm = name;
    }
    profile.cpus.entry(sample.cpu?).or_default().switches.push(CpuSwitch {
        time: sample.time,
        thread: (sample.tid != 0).then_some(thread),
        priority: handover.priority,
        next_tid: handover.next_tid,
        next_priority: handover.next_priority,
    });
    Some(())
}

pub(super) fn frequency([cpu, kilohertz]: &[Field; 2], sample: &Sample<'_>, profile: &mut Profile) -> Option<()> {
    let frequency = Frequency { time: sample.time, kilohertz: kilohertz.number(sample.raw)? as u32 };
    profile.cpus.entry(cpu.number(sample.raw)? as u32).or_default().frequencies.push(frequency);
    Some(())
}
