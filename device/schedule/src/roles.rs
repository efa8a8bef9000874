//! What each recorded event tells about threads, in the files of all three recorders.

use dp_perfdata::attr::{MAJOR_FAULTS, field, flag, kind};
use dp_perfdata::binder::{self, TransactionFields, transaction_id};
use dp_perfdata::features::meta;
use dp_perfdata::scheduling::{
    AWAITED_FILES, BLOCKED_SWITCHES, CPU_FREQUENCIES, CPU_SWITCHES, STORAGE_FAULTS, SwitchFields, WakeupFields,
};
use dp_perfdata::tracing::Field;
use dp_perfdata::{Attr, Event, Header, Sample};

/// What a sample of an event means.
#[derive(Clone, Debug)]
pub enum Role {
    /// The thread is running here.
    OnCpu,
    /// The thread is leaving the CPU. The field is its next state.
    Leaving(Option<Field>),
    /// The thread is leaving the CPU for an uninterruptible wait.
    Blocking,
    Waking(WakeupFields),
    BinderSend(Box<TransactionFields>),
    /// The field is the transaction's id.
    BinderReceive(Field),
    /// The thread asks for work. The field says whether it is free for any.
    BinderRest(Field),
    /// The driver answers the thread. The field is its answer.
    BinderReturn(Field),
    /// The thread frees a transaction's buffer. The field is the transaction's id.
    BinderRelease(Field),
    /// The thread sends a call, as another event says too. This one has its stack.
    BinderCaller(Box<TransactionFields>),
    /// The thread is done with the latest transaction that it has received.
    BinderFree,
    /// Only the recorder sees these.
    ParcelProbe,
    /// The thread writes to `trace_marker`. The field is the text.
    Marker(Field),
    /// The thread, which may be any on the system, leaves its CPU to another.
    Handover(Box<SwitchFields>),
    /// A CPU changes its frequency. The fields are that CPU, and the kilohertz.
    Frequency(Box<[Field; 2]>),
    /// The thread's page fault has ended, for which it has waited.
    MajorFault,
    /// The thread is blocked on the file whose path is the payload.
    AwaitedFile,
}

impl Role {
    /// Whether the recorder made the sample up, to say how it found a thread. No event has occurred then.
    #[inline]
    pub fn is_made_up(&self, sample: &Sample<'_>) -> bool {
        sample.period == 0 && matches!(self, Self::Leaving(_) | Self::Blocking)
    }
}

/// The roles of a recording's events.
#[derive(Debug)]
pub struct Roles {
    by_event: Vec<Option<Role>>,
    /// All of each thread's time can be accounted for.
    pub has_wall_clock: bool,
    /// Old simpleperf has none: there, only a thread's next sample shows that it is back.
    pub has_switch_records: bool,
}

fn samples_every_event(attr: &Attr) -> bool {
    !attr.has(flag::FREQ) && attr.sample_period == 1
}

fn role_of(index: usize, header: &Header) -> Option<Role> {
    let event = &header.events.list[index];
    let attr = &event.attr;
    if !samples_every_event(attr) {
        return None;
    }
    // Where the kernel may not be sampled, only made-up samples come in the name of such a dummy.
    let stands_in = attr.has(flag::CONTEXT_SWITCH) && header.meta.contains_key(meta::WALL);
    if attr.counts_switches() || stands_in {
        return Some(Role::Leaving(None));
    }
    if event.name == BLOCKED_SWITCHES {
        return Some(Role::Blocking);
    }
    if event.name == binder::PARCEL_PROBE {
        return Some(Role::ParcelProbe);
    }
    if event.name == AWAITED_FILES {
        return Some(Role::AwaitedFile);
    }
    if attr.kind == kind::SOFTWARE && attr.config == MAJOR_FAULTS && attr.samples(field::ADDR) {
        return Some(Role::MajorFault);
    }
    let format = header.format_of(attr);
    let payload = if attr.samples(field::RAW) { format } else { None };
    let field = |name| payload?.field(name).cloned();
    // Old simpleperf files have no formats.
    let name = format.map_or(event.name.as_str(), |format| &format.name);
    match name {
        "print" => Some(Role::Marker(field("buf")?)),
        "sched_switch" if event.name == CPU_SWITCHES => Some(Role::Handover(SwitchFields::of(payload?)?.into())),
        "cpu_frequency" if event.name == CPU_FREQUENCIES => {
            Some(Role::Frequency([field("cpu_id")?, field("state")?].into()))
        }
        "binder_command" if header.traced_events().contains(&index) => Some(Role::BinderFree),
        "sched_switch" | "sched:sched_switch" => Some(Role::Leaving(field("prev_state"))),
        "sched_waking" | "sched_wakeup" => Some(Role::Waking(WakeupFields::of(payload?)?)),
        "binder_transaction" if event.name == binder::CALLERS => {
            Some(Role::BinderCaller(TransactionFields::of(payload?)?.into()))
        }
        "binder_transaction_buffer_release" => Some(Role::BinderRelease(transaction_id(payload?)?)),
        "binder_transaction" => Some(Role::BinderSend(TransactionFields::of(payload?)?.into())),
        "binder_transaction_received" => Some(Role::BinderReceive(transaction_id(payload?)?)),
        "binder_wait_for_work" => Some(Role::BinderRest(field("proc_work")?)),
        "binder_return" => Some(Role::BinderReturn(field("cmd")?)),
        _ => None,
    }
}

/// The event whose samples are the most evenly spread over running time.
fn on_cpu_event(events: &[Event]) -> Option<usize> {
    let is_counter =
        |attr: &Attr| !matches!(attr.kind, kind::SOFTWARE | kind::TRACEPOINT) && !samples_every_event(attr);
    let clock = events.iter().position(|event| event.attr.is_clock());
    clock.or_else(|| events.iter().position(|event| is_counter(&event.attr)))
}

impl Roles {
    pub fn of(header: &Header) -> Self {
        let events = &header.events.list;
        let mut roles = Self {
            by_event: (0..events.len()).map(|index| role_of(index, header)).collect(),
            has_wall_clock: false,
            has_switch_records: events.iter().any(|event| event.attr.has(flag::CONTEXT_SWITCH)),
        };
        roles.drop_repeated_binder_events();
        let is_off_cpu = header.meta.get(meta::TRACE_OFFCPU).is_some_and(|value| value == "true");
        let is_meant_so = roles.has_switch_records || is_off_cpu;
        let has_times = events.iter().all(|event| event.attr.samples(field::TIME));
        roles.has_wall_clock = has_times
            && (header.meta.contains_key(meta::WALL)
                || is_meant_so && roles.any(|role| matches!(role, Role::Leaving(_))));
        if let Some(event) = on_cpu_event(events) {
            roles.by_event[event] = Some(Role::OnCpu);
        }
        roles
    }

    /// The user may have named one of these too. The recorder's own come last.
    fn drop_repeated_binder_events(&mut self) {
        let mut kinds = Vec::new();
        for slot in self.by_event.iter_mut().rev() {
            if let Some(role @ (Role::BinderSend(_) | Role::BinderReceive(_) | Role::BinderReturn(_))) = slot {
                let kind = std::mem::discriminant(role);
                if kinds.contains(&kind) {
                    *slot = None;
                }
                kinds.push(kind);
            }
        }
    }

    #[inline]
    pub fn get(&self, event: usize) -> Option<&Role> {
        self.by_event.get(event)?.as_ref()
    }

    fn any(&self, is_it: impl Fn(&Role) -> bool) -> bool {
        self.by_event.iter().flatten().any(is_it)
    }

    /// Without the event that ends a one-way call, time would be charged to the wrong client.
    pub fn has_binder(&self) -> bool {
        self.any(|role| matches!(role, Role::BinderSend(_)))
            && self.any(|role| matches!(role, Role::BinderReceive(_)))
            && self.any(|role| matches!(role, Role::BinderRest(_) | Role::BinderFree))
    }

    /// The event of the transactions that threads send.
    pub fn binder_sends(&self) -> Option<usize> {
        self.by_event.iter().position(|role| matches!(role, Some(Role::BinderSend(_))))
    }

    pub fn has_markers(&self) -> bool {
        self.any(|role| matches!(role, Role::Marker(_)))
    }

    /// Whether waits can be tied to files.
    pub fn has_files(&self) -> bool {
        self.any(|role| matches!(role, Role::MajorFault | Role::AwaitedFile))
    }

    /// The events that `--wall`, `--binder`, `--atrace` and `--why` added to a recording.
    pub fn bookkeeping_events(&self, header: &Header) -> Vec<usize> {
        let is_wall = header.meta.contains_key(meta::WALL);
        let is_added = |&event: &usize| match self.get(event) {
            None | Some(Role::OnCpu) => false,
            Some(Role::Leaving(_)) => is_wall && header.events.list[event].attr.has(flag::CONTEXT_SWITCH),
            Some(Role::Blocking | Role::Waking(_)) => is_wall,
            Some(Role::MajorFault) => header.events.list[event].name == STORAGE_FAULTS,
            Some(Role::Marker(_) | Role::Handover(_) | Role::Frequency(_) | Role::AwaitedFile) => true,
            Some(_) => header.meta.contains_key(meta::BINDER),
        };
        (0..self.by_event.len()).filter(is_added).collect()
    }

    pub fn has_wakeups(&self) -> bool {
        self.any(|role| matches!(role, Role::Waking(_)))
    }

    /// Whether each switch says in which state it leaves its thread.
    pub fn has_states(&self) -> bool {
        self.any(|role| matches!(role, Role::Leaving(Some(_))))
    }

    pub fn tells_blocked(&self) -> bool {
        self.has_states() || self.any(|role| matches!(role, Role::Blocking))
    }
}
