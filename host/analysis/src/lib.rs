//! All that is computed from a [`Profile`](dp_profile::Profile). A [`Selection`] narrows it, `sums` makes tables, trees
//! and timelines of what is selected, `why` finds the causes of slow operations, and [`Quality`] says how far those can be trusted.

mod compare;
mod follow_binder;
mod quality;
mod select;
#[cfg(test)]
mod sketch;
mod sums;
mod why;
pub mod words;

pub use compare::*;
pub use follow_binder::follow_binder;
pub use quality::{Quality, file_warnings};
pub use select::*;
pub use sums::*;
pub use why::*;
