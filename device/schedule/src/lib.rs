//! Follows each thread on and off the CPU, and cuts its time into stretches. The host's reports and the device's
//! `top` both count time by these rules.
//!
//! `roles` says what each event's samples mean, `schedule` hands records to the `track` of their thread, and `gaps`
//! knows when records were lost.

mod gaps;
mod losses;
mod roles;
mod schedule;
mod stretch;
mod track;

pub use gaps::Gaps;
pub use losses::LossWatch;
pub use roles::{Role, Roles};
pub use schedule::Schedule;
pub use stretch::{CommId, Job, Runner, Seen, StackId, State, Stretch, ThreadId, Waker, Whereabouts};
