//! What reading keeps of each sample.

use std::sync::Arc;

use dp_binaries::{AidlMethods, ProguardMapping};

/// What a view needs kept. Whatever it leaves out is not paid for.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    pub stacks: bool,
    pub inlined: bool,
    pub cpus: bool,
    /// The files that were waited for, and that data addresses lie in.
    pub files: bool,
    /// Without it, threads are told apart only by their names.
    pub thread_ids: bool,
    /// Each sample's time. Without it, memory follows distinct stacks and not samples.
    pub times: bool,
    /// The same, but only of a recording that has switches. They tell who held Java's monitors.
    pub times_of_monitors: bool,
    pub demangles: bool,
    /// Gives obfuscated Java methods their names back.
    pub proguard: Option<Arc<ProguardMapping>>,
    /// Names binder methods.
    pub aidl: Option<Arc<AidlMethods>>,
    /// The fields of tracepoints and probes whose values tell samples apart.
    pub fields: Vec<String>,
    /// The field that is taken as a sample's period.
    pub weight: Option<String>,
}

impl Detail {
    pub fn flat() -> Self {
        Self { thread_ids: true, demangles: true, ..Self::default() }
    }

    pub fn with_stacks() -> Self {
        Self { stacks: true, inlined: true, ..Self::flat() }
    }
}
