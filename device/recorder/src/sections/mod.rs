//! What `--atrace` adds to a recording: the targets' trace markers. The host pairs them into sections.

mod timer;

use dp_args::note;
use dp_events::android::is_android;
use dp_events::trace_buffer::MARKERS;
use dp_events::{Kind, Result, Spec, Targets, fail};
use dp_perfdata::Attr;
use dp_perfdata::attr::{DUMMY, flag, kind};
use dp_perfdata::features::meta;
use timer::SectionTimer;

use crate::plan::Plan;
use crate::target_tasks::{TargetTasks, TargetsOnly};
use crate::tracepoints::{BARE, fields};

pub fn add_events(plan: &mut Plan, selection: &dp_args::Selection, targets: &Targets) -> Result<()> {
    let Some(atrace) = plan.options.atrace else { return Ok(()) };
    if selection.cpus.is_some() {
        fail!(Usage, "a section may begin on one CPU and end on another; leave out -C");
    }
    if plan.specs.is_empty() {
        // Some event must report the targets' threads.
        let attr = Attr { flags: flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV, ..Attr::new(kind::SOFTWARE, DUMMY) };
        plan.add(Spec::new("dummy", attr), BARE, targets)?;
    }
    match add_markers(plan, targets) {
        Ok(()) => {
            plan.trace_request.tags = atrace.0;
            plan.trace_request.app.clone_from(&selection.app);
            plan.description += ", and trace sections";
            if atrace.0 != 0 && !is_android() && !plan.options.why {
                note!("note: only Android has categories to turn on, so this records what is written anyway");
            }
        }
        // Only a buffer that is in use leaves nothing that the user could do now.
        Err(problem) if plan.options.timings.is_none() && (plan.options.why || problem.kind == Kind::Other) => {
            note!("warning: trace sections are not recorded: {problem}");
            plan.facts.push((meta::SECTIONS_PROBLEM, problem.message));
        }
        Err(problem) => return Err(problem),
    }
    Ok(())
}

fn add_markers(plan: &mut Plan, targets: &Targets) -> Result<()> {
    let spec = dp_events::traced(MARKERS)?;
    let text = fields(&spec, |format| format.field("buf").cloned())?;
    let event = plan.add_traced(spec, None)?;
    plan.screens.push(Box::new(TargetsOnly { event, targets: TargetTasks::new(targets) }));
    if plan.options.timings.is_some() || plan.options.stop.takes_sections() {
        plan.screens.push(Box::new(SectionTimer::new(event, text, &plan.options)));
    }
    Ok(())
}
