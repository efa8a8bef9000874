//! Names that many samples, stretches or operations may share, such as a file's or a section's.

/// Stands in place of a file's path.
pub(crate) const ANONYMOUS_MEMORY: &str = "[anonymous memory]";

/// An index into a profile's texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextId(pub u32);
