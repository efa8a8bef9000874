//! `why --json`.

use dp_analysis::{Basis, Behind, Cause, Explanation, Link, PathId, Speed, Stuck};
use dp_profile::ThreadId;
use serde_json::{Value, json};

use super::findings::Findings;
use crate::json::seconds;

/// Of the slow operations, only so many are listed.
const MOST_LISTED: usize = 100;

impl Findings<'_> {
    fn stack_json(&self, path: PathId) -> Value {
        self.paths.steps(path).map(|step| self.profile.function(step.function).label()).collect()
    }

    fn thread_json(&self, id: ThreadId) -> Value {
        let thread = self.profile.thread(id);
        let process = &self.profile.process(thread.process).name;
        json!({"pid": thread.pid, "tid": thread.tid, "comm": thread.comm, "process": process})
    }

    fn link_json(&self, link: &Link) -> Value {
        let mut value = self.thread_json(link.thread);
        value["wait"] = link.wait.to_string().into();
        value["stack"] = self.stack_json(link.path);
        value["section"] = link.contention.map(|section| self.profile.text(section)).into();
        value["after_skipped_waits"] = link.skips.into();
        value
    }

    fn behind_json(&self, &(behind, time): &(Behind, u64)) -> Value {
        let profile = self.profile;
        let process_json = |id| json!({"name": profile.process(id).name, "pid": profile.process(id).pid, "ns": time});
        match behind {
            Behind::Method(kind) => json!({"name": profile.kind(kind).name, "ns": time}),
            Behind::Process(process) => process_json(process),
            Behind::Rival { thread, priority, waiters_priority } => {
                let mut value = process_json(profile.thread(thread).process);
                value["tid"] = profile.thread(thread).tid.into();
                value["comm"] = profile.thread(thread).comm.as_str().into();
                value["priority"] = priority.into();
                value["waiter_priority"] = waiters_priority.into();
                value
            }
        }
    }

    fn cause_json(&self, cause: &Cause) -> Value {
        let mut value = self.thread_json(cause.thread);
        let behind: Value = cause.behind.iter().map(|it| self.behind_json(it)).collect();
        let file = |&(file, time)| json!({"name": self.profile.text(file), "ns": time});
        let files: Value = cause.files.iter().map(file).collect();
        value["ns"] = cause.time.into();
        value["usual_ns"] = cause.usual.unwrap_or(0).into();
        value["kind"] = cause.kind.to_string().into();
        value["wait"] = cause.waits.first().map(|(wait, _)| wait.to_string()).into();
        value["stack"] = self.stack_json(cause.path);
        value["behind"] = behind[0]["name"].clone();
        value["file"] = files[0]["name"].clone();
        value["hang"] = cause.stuck.is_some().into();
        value["deadlock"] = (cause.stuck == Some(Stuck::Deadlock)).into();
        value["via"] = cause.via.iter().map(|link| self.link_json(link)).collect();
        value["all_behind"] = behind;
        value["all_files"] = files;
        value["branches"] =
            cause.branches.iter().map(|it| json!({"ns": it.time, "stack": self.stack_json(it.path)})).collect();
        value
    }

    fn explanation_json(&self, explanation: &Explanation) -> Value {
        let subject = &explanation.subject;
        let speed = |speed: &Speed| json!({"capacity": speed.capacity(), "khz": speed.kilohertz()});
        let mut slow: Vec<_> = subject.slow.iter().collect();
        slow.sort_by_key(|(_, times)| std::cmp::Reverse(times.end - times.start));
        let slowest = slow.into_iter().take(MOST_LISTED).map(|(thread, times)| {
            json!({"tid": self.profile.thread(*thread).tid, "start": seconds(times.start), "duration_ns": times.end - times.start})
        });
        json!({
            "name": subject.name,
            "count": subject.count,
            "explained": subject.explained,
            "open": subject.open,
            "ordinary": subject.ordinary.len(),
            "slower_than_ns": if let Basis::Over(limit) = subject.basis { Some(limit) } else { None },
            "p50_ns": subject.usual,
            "total_ns": explanation.total,
            "cpu": speed(&explanation.speed),
            "usual_cpu": speed(&explanation.usual_speed),
            "causes": explanation.causes.iter().map(|cause| self.cause_json(cause)).collect::<Value>(),
            "slowest": slowest.collect::<Value>(),
        })
    }
}

pub fn json(findings: &Findings<'_>) -> Value {
    let cycle = |links: &Vec<Link>| links.iter().map(|link| findings.link_json(link)).collect::<Value>();
    json!({
        "operations": findings.explanations.iter().map(|it| findings.explanation_json(it)).collect::<Value>(),
        "deadlocks": findings.deadlocks.iter().map(cycle).collect::<Value>(),
    })
}
