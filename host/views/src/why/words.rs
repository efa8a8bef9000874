//! A cause and its chain, as sentences.

use dp_analysis::words::counted;
use dp_analysis::{Basis, Behind, Cause, CauseKind, Explanation, Link, PathId, Stuck, WaitKind};
use dp_args::duration::readable;
use dp_args::message::with_commas;
use dp_profile::{FunctionKind, Process, ThreadId, percent};
use dp_sections::Contention;
use dp_symbols::without_parameters;

use super::findings::Findings;

/// A rival or a file with a smaller share of its cause, in percent, is not named as the only one.
const MOSTLY: f64 = 80.0;
/// With a smaller share of its cause than this, in percent, a wait for memory is not named.
const SLIGHT: f64 = 10.0;

/// What ART's section around a wait says of the lock. `None` if it knew nothing.
pub fn contention_line(section: &str) -> Option<String> {
    let contention = Contention::parse(section)?;
    let owner = match (contention.owner_name, contention.owner_tid) {
        (Some(name), Some(tid)) => format!("{name} ({tid})"),
        (_, tid) => format!("thread {}", tid?),
    };
    let mut line = format!("{} held by {owner}", contention.lock.unwrap_or("monitor"));
    line.extend(contention.owner_place.map(|place| format!(" in {place}")));
    line.extend(contention.waiter_place.map(|place| format!(", wanted in {place}")));
    Some(line)
}

pub(crate) fn heading(explanation: &Explanation) -> String {
    let subject = &explanation.subject;
    let (name, total) = (&subject.name, readable(explanation.total));
    let explained = with_commas(subject.explained as u64);
    let all = counted(subject.count as u64, if subject.is_section { "section" } else { "call" });
    let usual = subject.usual.map(|usual| format!("; the usual is {}", readable(usual))).unwrap_or_default();
    let open = if subject.open == 0 { String::new() } else { format!(" ({} of those had not ended)", subject.open) };
    let those = if subject.explained == 1 { "That one".to_owned() } else { format!("Those {explained}") };
    let total =
        if subject.is_async { format!("{total}, of which only the thread that ended each is followed") } else { total };
    match subject.basis {
        Basis::Over(limit) => {
            let limit = readable(limit).replace(".00 ", " ").replace(".0 ", " ");
            format!("{name}: {explained} of {all} took over {limit}{open}{usual}. {those} took {total}:")
        }
        Basis::All if subject.explained < subject.count || subject.count == 1 => {
            format!("{name}: {explained} of {all}{open}{usual}. {those} took {total}:")
        }
        Basis::All => format!("{name}: none of {all} stands out{open}{usual}. All of them took {total}:"),
        Basis::Spike => format!("A spike of {name}, which took {total}:"),
        Basis::Range => format!("The {total} of {name}:"),
    }
}

fn priority_words(priority: i16) -> String {
    if priority < 100 {
        format!("real-time priority {}", 99 - i32::from(priority))
    } else {
        format!("nice {}", priority - 120)
    }
}

fn wait_words(wait: WaitKind) -> &'static str {
    match wait {
        WaitKind::Lock => "waited for a lock",
        WaitKind::WriteLock => "waited to take a lock for writing",
        WaitKind::Monitor => "waited for a Java monitor",
        WaitKind::Condition => "waited on a condition",
        WaitKind::Binder => "waited for a binder reply",
        WaitKind::Pipe => "waited on a pipe",
        WaitKind::Socket => "waited on a socket",
        WaitKind::Poll => "waited in poll",
        WaitKind::Join => "waited for an exit",
        WaitKind::Sleep => "slept",
        _ => "waited",
    }
}

fn memory_words(cause: &Cause) -> String {
    let mut deeds = Vec::new();
    for &(wait, time) in cause.waits.iter().filter(|&&(_, time)| percent(time, cause.time) >= SLIGHT) {
        let deed = match wait {
            WaitKind::Swap => "swap it in",
            WaitKind::Compaction => "compact it",
            _ => "reclaim it",
        };
        let share = percent(time, cause.time);
        deeds.push(if share > 100.0 - SLIGHT { deed.into() } else { format!("{deed} ({share:.0}%)") });
    }
    format!("was short of memory, and had to {},", deeds.join(" and "))
}

impl Findings<'_> {
    /// Its name and, where the operation is another process's, its own process's.
    pub(super) fn who(&self, id: ThreadId, home: ThreadId) -> String {
        let thread = self.profile.thread(id);
        let process = &self.profile.process(thread.process).name;
        if thread.process == self.profile.thread(home).process || process.starts_with(&thread.comm) {
            return thread.comm.clone();
        }
        format!("{} of {process}", thread.comm)
    }

    /// The innermost functions of a path, with a leading ` in `. Empty if it has none.
    pub(super) fn place(&self, path: PathId, depth: usize) -> String {
        let functions = self.paths.steps(path).map(|step| self.profile.function(step.function));
        let mut functions =
            functions.filter(|it| !matches!(it.kind, FunctionKind::Cut(_) | FunctionKind::Marker)).peekable();
        let Some(first) = functions.next() else { return String::new() };
        let callers = functions.filter(|function| function.is_own()).take(depth - 1);
        let names: Vec<_> = [first].into_iter().chain(callers).map(|it| without_parameters(it.label())).collect();
        format!(" in {}", names.join(" < "))
    }

    fn rival_words(&self, cause: &Cause) -> String {
        if percent(cause.idle, cause.time) >= MOSTLY {
            return "was ready to run, but its CPU was idle: it was slow to wake, or a cgroup held it back".into();
        }
        let Some(&(Behind::Rival { thread, priority, waiters_priority }, time)) = cause.behind.first() else {
            return "was ready to run, but had no CPU".into();
        };
        let share = percent(time, cause.time);
        let rival = self.profile.thread(thread);
        if self.profile.process(rival.process).is_recorder() && share >= 50.0 {
            return "was ready to run, but the recorder had its CPU, as it will not when nothing is recorded".into();
        }
        let who = match rival.process == self.profile.thread(cause.thread).process {
            true => format!("its own process's {} (tid {})", rival.comm, rival.tid),
            false => format!("{} (pid {})", self.profile.process(rival.process).name, rival.pid),
        };
        let mut words = format!("was ready to run, but {who} had its CPU");
        if share < MOSTLY {
            words += &format!(" for {share:.0}% of that time");
        }
        match waiters_priority {
            Some(own) if own == priority => words + &format!(", both at {}", priority_words(own)),
            Some(own) => {
                words + &format!(", at {} against the waiter's {}", priority_words(priority), priority_words(own))
            }
            None => words + &format!(", at {}", priority_words(priority)),
        }
    }

    fn storage_words(&self, cause: &Cause) -> String {
        let Some(&(file, time)) = cause.files.first() else { return "waited for storage".into() };
        let share = percent(time, cause.time);
        let part = if share < MOSTLY { format!("at least {share:.0}% of it for ") } else { String::new() };
        format!("waited for storage ({part}{})", self.profile.text(file))
    }

    fn outside_words(&self, cause: &Cause) -> String {
        match cause.behind.first() {
            Some(&(Behind::Process(id), _))
                if id == self.profile.thread(cause.thread).process && cause.path == PathId::EMPTY =>
            {
                "is not recorded, and was not waiting for the target".into()
            }
            Some(&(Behind::Process(id), _)) => {
                let Process { name, pid } = self.profile.process(id);
                format!("{} for {name} (pid {pid}), which is not recorded,", wait_words(cause.wait()))
            }
            _ => format!("{} until an interrupt came,", wait_words(cause.wait())),
        }
    }

    /// The cause, and what it takes in one slow operation and in an ordinary one.
    pub(crate) fn headline(&self, cause: &Cause, explanation: &Explanation) -> String {
        let Some(usual) = cause.usual else { return self.sentence(cause) };
        let each = |time: u64| readable(time / explanation.subject.explained.max(1) as u64);
        let usually = if usual == 0 { "none".into() } else { each(usual) };
        format!("{} [{} per slow one; usually {usually}]", self.sentence(cause), each(cause.time))
    }

    /// A line for each of `cause.via`, and then one for its own thread.
    pub(crate) fn chain_of(&self, cause: &Cause) -> Vec<String> {
        // The sentence of any other kind has said where.
        self.chain(&cause.via, cause.thread, if cause.kind == CauseKind::Runnable { cause.path } else { PathId::EMPTY })
    }

    /// What the thread at the end of the chain did.
    pub fn sentence(&self, cause: &Cause) -> String {
        let home = cause.via.first().map_or(cause.thread, |link| link.thread);
        let waited = wait_words(cause.wait());
        let deed = match (cause.kind, cause.wait()) {
            (CauseKind::Running, WaitKind::Recording) => {
                "was slowed by the recording itself, whose events the kernel copies for each new thread,".into()
            }
            (CauseKind::Running, _) => "computed".into(),
            (CauseKind::Runnable, _) => return format!("{} {}", self.who(cause.thread, home), self.rival_words(cause)),
            (CauseKind::Queued, _) => match cause.behind.first() {
                Some(&(Behind::Method(kind), _)) => {
                    let (server, label) =
                        self.profile.kind(kind).method().map(|it| (it.server, it.label())).unwrap_or_default();
                    format!(
                        "waited for a thread of {}, whose pool was busy with {label},",
                        self.profile.process(server).name
                    )
                }
                _ => "made a binder call that no thread of its server took,".into(),
            },
            (CauseKind::Timer, WaitKind::Sleep) => "slept for a set time".into(),
            (CauseKind::Timer, _) => format!("{waited} until a time-out,"),
            (CauseKind::Storage, _) => self.storage_words(cause),
            (CauseKind::Memory, _) => memory_words(cause),
            (CauseKind::Stopped, _) => "was frozen or stopped".into(),
            (CauseKind::Outside, _) => self.outside_words(cause),
            (CauseKind::Unknown, _) => match cause.stuck {
                Some(Stuck::Deadlock) => format!("is in a deadlock: it {waited}"),
                Some(Stuck::Hang) => format!("hangs: until it or the recording ended, it {waited}"),
                None if cause.wait() == WaitKind::Other => "did what the recording does not show".into(),
                None => format!("{waited}, and what woke it is not recorded,"),
            },
        };
        let sentence = format!("{} {deed}{}", self.who(cause.thread, home), self.place(cause.path, 2));
        let sentence = sentence.trim_end_matches(',');
        // Nothing shows when a reader took a lock that it did not have to wait for.
        if cause.via.iter().any(|link| link.wait == WaitKind::WriteLock) {
            return format!("{sentence}, unless another reader had the lock meanwhile");
        }
        sentence.to_owned()
    }

    /// A line for each wait of a chain, and one for its `end`. Each says how it is tied to the line before.
    pub(crate) fn chain(&self, via: &[Link], end: ThreadId, end_path: PathId) -> Vec<String> {
        let Some(home) = via.first().map(|link| link.thread) else { return Vec::new() };
        let tie = |wait: WaitKind| match wait {
            WaitKind::Lock | WaitKind::Monitor => "held by",
            WaitKind::WriteLock => "released last by",
            WaitKind::Binder => "from",
            _ => "for",
        };
        let mut lines = Vec::new();
        let mut lead = None;
        for link in via {
            let (who, waited, place) = (self.who(link.thread, home), wait_words(link.wait), self.place(link.path, 2));
            lines.push(match lead {
                None => format!("{who} {waited}{place}"),
                Some(_) if link.skips => format!("and so on, through more threads, to {who}, which {waited}{place}"),
                Some(lead) => format!("{lead} {who}, which {waited}{place}"),
            });
            lead = Some(tie(link.wait));
        }
        let place = self.place(end_path, 2);
        let place = if place.is_empty() { ", as above".into() } else { format!(",{place}") };
        lines.extend(lead.map(|lead| format!("{lead} {}{place}", self.who(end, home))));
        lines
    }
}
