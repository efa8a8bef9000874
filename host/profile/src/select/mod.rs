//! The stage that narrows a profile, once for every view. [`Profile::select`](crate::Profile::select) runs it.

pub(crate) mod filter;
pub(crate) mod ranges;
pub(crate) mod selected;
pub(crate) mod selection;
mod stretches;
