//! Who had each CPU while a target waited for one, and how fast the CPUs ran.

use dp_args::note;
use dp_events::system::read_line;
use dp_events::{Result, Spec, Targets};
use dp_perfdata::Record;
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::{CPU_FREQUENCIES, CPU_SWITCHES, SwitchFields, WakeupFields};
use rustc_hash::FxHashMap;

use crate::plan::Plan;
use crate::screen::{Screen, Verdict};
use crate::target_tasks::TargetTasks;
use crate::tracepoints::{add_on_cpus, fields, tracepoint};

/// A shorter wait for a CPU is the time that a wake-up takes, and nobody's fault.
const SHORTEST_WAIT: u64 = 50_000;

pub fn add_events(plan: &mut Plan, targets: &Targets) {
    if let Err(problem) = add_switches(plan, targets) {
        note!("note: who had each CPU is not recorded: {problem}");
    }
    add_speeds(plan, targets);
}

fn add_switches(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let spec = Spec { name: CPU_SWITCHES.into(), ..tracepoint("sched:sched_switch", plan, targets)? };
    let switch_fields = fields(&spec, SwitchFields::of)?;
    let wakeup_fields = fields(&tracepoint("sched:sched_waking", plan, targets)?, WakeupFields::of)?;
    let event = add_on_cpus(spec, None, plan, targets)?;
    let wakeups = plan.wakeup_events.clone();
    let targets = TargetTasks::new(targets);
    let runnable = FxHashMap::default();
    plan.screens.push(Box::new(ContendedCpus { event, wakeups, switch_fields, wakeup_fields, targets, runnable }));
    Ok(())
}

/// The tracepoint fires only when a frequency changes, so each CPU's first is read here. Many machines have neither.
fn add_speeds(plan: &mut Plan, targets: &Targets) {
    let read = |cpu: u32, file: &str| read_line(format!("/sys/devices/system/cpu/cpu{cpu}/{file}"));
    let has_changes = targets.cpus.iter().any(|&cpu| read(cpu, "cpufreq/scaling_cur_freq").is_some())
        && tracepoint("power:cpu_frequency", plan, targets)
            .and_then(|spec| add_on_cpus(Spec { name: CPU_FREQUENCIES.into(), ..spec }, None, plan, targets))
            .is_ok();
    // The flight recorder forgets the changes since then.
    let knows_first = has_changes && !plan.options.forgets;
    let mut lines = Vec::new();
    for &cpu in targets.cpus.iter().chain(&targets.offline_cpus) {
        let kilohertz = read(cpu, "cpufreq/scaling_cur_freq").filter(|_| knows_first);
        let [capacity, kilohertz] = [read(cpu, "cpu_capacity"), kilohertz].map(|it| it.unwrap_or_else(|| "0".into()));
        lines.push(format!("{cpu} {capacity} {kilohertz}"));
    }
    plan.facts.push((meta::CPU_SPEEDS, lines.join("\n")));
}

/// Keeps the system's switches only while a target is ready to run and has no CPU.
struct ContendedCpus {
    event: usize,
    /// Of their samples, only the targets' wake-ups come this far.
    wakeups: Vec<usize>,
    switch_fields: SwitchFields,
    wakeup_fields: WakeupFields,
    targets: TargetTasks,
    /// By tid: since when.
    runnable: FxHashMap<i32, u64>,
}

impl Screen for ContendedCpus {
    fn judge(&mut self, record: &Record<'_>, time: u64) -> Verdict {
        self.targets.follow(record);
        match record {
            Record::Sample(event, sample) if *event == self.event => {
                let Some(switch) = self.switch_fields.read(sample.raw) else { return Verdict::Drop };
                let is_awaited = self.runnable.values().any(|&since| time.saturating_sub(since) >= SHORTEST_WAIT);
                let is_preempted =
                    switch.is_preemption && sample.tid > 0 && self.targets.has_thread(sample.pid, sample.tid);
                self.runnable.remove(&switch.next_tid);
                self.runnable.remove(&sample.tid);
                if is_preempted {
                    self.runnable.insert(sample.tid, time);
                } else if !is_awaited {
                    return Verdict::Drop;
                }
            }
            Record::Sample(event, sample) if self.wakeups.contains(event) => {
                self.runnable.extend(self.wakeup_fields.read(sample.raw).map(|wakeup| (wakeup.woken_tid, time)));
            }
            Record::Fork(task) if self.targets.has_thread(task.pid, task.tid) => {
                _ = self.runnable.insert(task.tid, time)
            }
            Record::Exit(task) => _ = self.runnable.remove(&task.tid),
            _ => {}
        }
        Verdict::Keep
    }

    fn attached(&mut self, pid: i32) {
        self.targets.add_process(pid);
    }
}
