//! The binder events of a plan, as the screens know them.

use dp_perfdata::binder::TransactionFields;
use dp_perfdata::tracing::Field;

/// The indexes of the binder events, and how to read them. A kernel may lack those that are optional.
#[derive(Clone)]
pub struct BinderEvents {
    pub send: usize,
    pub receive: usize,
    pub rest: Option<usize>,
    /// Without root, it stands in for `rest` and `release`.
    pub free: Option<usize>,
    pub failure: usize,
    pub callers: Option<usize>,
    pub release: Option<Release>,
    pub probe: Option<ParcelProbe>,
    pub send_fields: TransactionFields,
    pub received_id: Field,
}

/// The event of a transaction's buffer being freed.
#[derive(Clone)]
pub struct Release {
    pub event: usize,
    pub id: Field,
    pub size: Field,
}

/// The probe that fetches the start of a buffer, on the thread that is about to free it.
#[derive(Clone)]
pub struct ParcelProbe {
    pub event: usize,
    /// Part of the buffer. It alone shows whether the fetch has worked.
    pub text: Field,
    pub array: Field,
}

impl BinderEvents {
    pub fn is_release(&self, event: usize) -> bool {
        self.release.as_ref().is_some_and(|release| release.event == event)
    }

    pub fn is_probe(&self, event: usize) -> bool {
        self.probe.as_ref().is_some_and(|probe| probe.event == event)
    }
}
