use std::fmt;

/// Why bytes cannot be read as a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Empty,
    Foreign,
    BigEndian,
    Ancient,
    /// The named part ends early or contradicts itself.
    Malformed(&'static str),
    TooMany {
        what: &'static str,
        limit: usize,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(f, "the file is empty; record again"),
            Self::Foreign => write!(f, "not a perf.data file: it does not start with PERFILE2"),
            Self::BigEndian => write!(f, "a big-endian recording, which droidperf cannot read; use Linux perf"),
            Self::Ancient => write!(f, "a recording from perf 2.6, which droidperf cannot read; use Linux perf"),
            Self::Malformed(part) => write!(f, "the file is cut short or damaged in its {part}"),
            Self::TooMany { what, limit } => write!(f, "the file has more than the limit of {limit} {what}"),
        }
    }
}

impl std::error::Error for Error {}
