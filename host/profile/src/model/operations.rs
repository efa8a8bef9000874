//! Operations are named spans of a thread's time: timed calls, binder calls and trace sections.

use std::ops::Range;

use dp_latency::{Cause, Fate, HAD_NOT_RETURNED};
use dp_schedule::ThreadId;
use dp_sections::{Ending as SectionEnding, Form};

use super::thread::ProcessId;

/// An index into a profile's kinds of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindId(pub u32);

/// An index into a profile's texts, which are names that many things may share, such as a section's or a file's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextId(pub u32);

/// What a binder call is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The driver's number for an object of the server.
    pub node: u32,
    pub code: u32,
    pub is_one_way: bool,
}

/// One method of one binder object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    pub server: ProcessId,
    /// `None` for the calls that were made before the recording, where the driver did not list them.
    pub target: Option<Target>,
    /// With its package.
    pub interface: Option<String>,
    pub name: Option<String>,
}

impl Method {
    pub fn new(server: ProcessId, target: Option<Target>) -> Self {
        Self { server, target, interface: None, name: None }
    }

    /// The interface, or else the node.
    pub fn interface_label(&self) -> Option<String> {
        self.interface.clone().or_else(|| Some(format!("node {}", self.target?.node)))
    }

    /// The name, or else the code.
    pub fn name_label(&self) -> Option<String> {
        self.name.clone().or_else(|| Some(self.target?.code.to_string()))
    }

    /// `INTERFACE.METHOD`.
    pub fn label(&self) -> String {
        match (self.interface_label(), self.name_label()) {
            (Some(interface), Some(name)) => format!("{interface}.{name}"),
            _ => "?".into(),
        }
    }

    pub fn is_one_way(&self) -> bool {
        self.target.is_some_and(|target| target.is_one_way)
    }
}

/// What the operations of one kind are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Function,
    Binder(Method),
    Section(Form),
}

/// What all the operations of one name have in common.
#[derive(Clone, Debug)]
pub struct Kind {
    /// The function, `binder:SERVER:INTERFACE.METHOD`, or a section's name with `*` for each number that varies.
    pub name: String,
    pub subject: Subject,
    /// Entries and returns whose other half is missing. They are no operations.
    pub unpaired: Vec<Cause>,
    /// What else a reader of the figures must know.
    pub notes: Vec<String>,
    /// What measuring added to each operation, in nanoseconds, if that is known.
    pub probe_cost: Option<u64>,
}

impl Kind {
    pub fn new(name: String, subject: Subject) -> Self {
        Self { name, subject, unpaired: Vec::new(), notes: Vec::new(), probe_cost: None }
    }

    /// Whether its operations are no one thread's.
    pub fn is_async(&self) -> bool {
        self.subject == Subject::Section(Form::Async)
    }

    /// Of a binder call.
    pub fn method(&self) -> Option<&Method> {
        if let Subject::Binder(method) = &self.subject { Some(method) } else { None }
    }

    pub fn add_unpaired(&mut self, count: u64, reason: &str) {
        match self.unpaired.iter_mut().find(|cause| cause.reason == reason) {
            Some(cause) => cause.count += count,
            None => self.unpaired.push(Cause { count, reason: reason.to_owned() }),
        }
    }
}

/// How an operation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    /// It was still under way when the recording ended.
    StillOpen,
    /// It returned, but had begun before the recording.
    BegunEarlier,
    /// It is a section that was still open when the recording ended.
    Unended,
    /// It is a section whose thread exited inside it.
    ThreadExited,
    ServerDied,
    ServerFrozen,
    CallRefused,
    ReplyRefused,
    ClientExited,
}

impl Ending {
    pub fn fate(self) -> Fate {
        match self {
            Self::Returned => Fate::Returned,
            Self::StillOpen | Self::BegunEarlier | Self::Unended => Fate::Open,
            _ => Fate::Failed,
        }
    }

    /// The rest of a sentence that starts with "they".
    pub fn reason(self) -> &'static str {
        match self {
            Self::Returned => "returned",
            Self::StillOpen => HAD_NOT_RETURNED,
            Self::BegunEarlier => "began before the recording",
            Self::Unended => SectionEnding::StillOpen.reason(),
            Self::ThreadExited => SectionEnding::ThreadExited.reason(),
            Self::ServerDied => "lost their server, which died",
            Self::ServerFrozen => "went to a frozen process",
            Self::CallRefused => {
                "were refused by the driver, as when a call is too large or the server's buffer is full"
            }
            Self::ReplyRefused => {
                "had their reply refused by the driver, as when it is too large for the client's buffer"
            }
            Self::ClientExited => "lost their client, which exited",
        }
    }
}

/// Who sent a binder call, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// `None` for a one-way call from before the recording, where the driver does not say.
    pub client: Option<ProcessId>,
    pub sent_at: u64,
}

/// A one-way call that was still queued when the recording ended. No thread has had it, so it is no operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undelivered {
    pub kind: KindId,
    pub request: Request,
    pub sender: ThreadId,
    /// How long it had waited by then.
    pub waited: u64,
}

impl Undelivered {
    pub fn queued(&self) -> Range<u64> {
        self.request.sent_at..self.request.sent_at.saturating_add(self.waited)
    }
}

/// The part of a binder call that its server had it, from the receipt to the reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub thread: ThreadId,
    pub times: Range<u64>,
}

/// One call or section. Those of a thread nest, but for asynchronous sections.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub kind: KindId,
    /// The caller. For a one-way binder call, which nobody waits for, the thread that served it. For an asynchronous
    /// section, the one that ended it.
    pub thread: ThreadId,
    /// In nanoseconds, on the recording's clock.
    pub times: Range<u64>,
    pub ending: Ending,
    /// For a binder call.
    pub request: Option<Request>,
    /// For a binder call that a thread has received.
    pub service: Option<Service>,
    /// A section's own name, with its numbers.
    pub label: Option<TextId>,
}

impl Operation {
    pub fn new(kind: KindId, thread: ThreadId, times: Range<u64>, ending: Ending) -> Self {
        Self { kind, thread, times, ending, request: None, service: None, label: None }
    }

    pub fn duration(&self) -> u64 {
        self.times.end.saturating_sub(self.times.start)
    }

    /// The service that its thread waited for. A one-way call has none.
    pub fn awaited_service(&self) -> Option<&Service> {
        self.service.as_ref().filter(|service| service.thread != self.thread)
    }

    /// From the sending of a binder call to its receipt or, if it had none, to its end.
    pub fn queued(&self) -> Option<Range<u64>> {
        let end = self.service.as_ref().map_or(self.times.end, |service| service.times.start);
        Some(self.request?.sent_at.min(end)..end)
    }
}
