//! The events that tell which file a thread waits for: by its descriptor, or by the address of a page fault.

use dp_events::{Channel, Result, Spec, Targets};
use dp_perfdata::Attr;
use dp_perfdata::attr::{DUMMY, MAJOR_FAULTS, field, kind};
use dp_perfdata::scheduling::{AWAITED_FILES, BLOCKED_SWITCHES, STORAGE_FAULTS};

use crate::file_watch::FileWatch;
use crate::plan::Plan;
use crate::tracepoints::BARE;

pub fn add_events(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let attr = Attr { sample_type: field::ADDR, ..Attr::new(kind::SOFTWARE, MAJOR_FAULTS) };
    let faults = plan.add(Spec { is_timing: true, ..Spec::new(STORAGE_FAULTS, attr) }, BARE, targets)?;
    // Where the kernel may not be sampled, the name has got a suffix.
    plan.specs[faults].name = STORAGE_FAULTS.into();
    if let Some(blocked) = plan.specs.iter().position(|it| it.name == BLOCKED_SWITCHES && it.channel == Channel::Perf) {
        plan.specs[blocked].attr.wakeup = 1;
        let spec = Spec { channel: Channel::Recorder, ..Spec::new(AWAITED_FILES, Attr::new(kind::SOFTWARE, DUMMY)) };
        let event = plan.add_unopened(spec)?;
        plan.file_watch = Some(FileWatch::new(blocked, event, plan.options.clock));
    }
    Ok(())
}
