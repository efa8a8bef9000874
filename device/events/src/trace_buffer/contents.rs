//! What is taken from the buffer.

use crate::system::kernel_arch;

/// The event of a write to `trace_marker`. It is always on.
pub const MARKERS: (&str, &str) = ("ftrace", "print");

/// The tracepoints that are ever taken from the buffer. Android's policy lets shell turn these on.
pub const TRACEPOINTS: [(&str, &str); 8] = [
    MARKERS,
    ("sched", "sched_switch"),
    ("sched", "sched_waking"),
    ("binder", "binder_transaction"),
    ("binder", "binder_transaction_received"),
    ("binder", "binder_return"),
    ("binder", "binder_command"),
    ("power", "cpu_frequency"),
];

/// Of the kernel, whose pages have fields of that size.
pub(super) fn long_size() -> u8 {
    kernel_arch().map_or(8, |arch| arch.word_size())
}
