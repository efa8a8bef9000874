//! The stage that narrows a profile, once for every view.

mod criteria;
mod filter;
mod operations;
mod ranges;
mod selection;
mod spans;
mod time_set;
mod windows;

pub use criteria::Criteria;
pub use filter::{Filter, Sieve};
pub use operations::Named;
pub use ranges::TimeRanges;
pub use selection::Selection;
pub(crate) use spans::{cut, innermost};
pub(crate) use time_set::TimeSet;
pub use windows::Windows;
