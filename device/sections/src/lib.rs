//! Trace sections: the spans of time that Android's code names by writing markers to the kernel's trace buffer.
//! The same code runs on device and host.
//!
//! A [`Marker`] is one write. [`Pairing`] turns a recording's markers into [`Section`]s, whose [`Names`] are grouped
//! into kinds. [`Contention`] and [`AidlSection`] read what ART and AIDL's code put into a name.

mod marker;
mod meanings;
mod names;
mod pairing;

pub use marker::Marker;
pub use meanings::{AidlSection, Contention};
pub use names::{Form, Names};
pub use pairing::{Ending, Pairing, Section, Strays};
