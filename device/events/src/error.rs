use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

/// What sort of failure it is, which decides the exit status and what to try next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// More privilege may help.
    Denied,
    /// The hardware or the kernel lacks it.
    Unsupported,
    Usage,

    Other,
}

/// A failure, with a message that is ready for the user.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

/// Returns an [`Error`] of the given kind, with a formatted message.
#[macro_export]
macro_rules! fail {
    ($kind:ident, $($format:tt)*) => { return Err($crate::Error::new($crate::Kind::$kind, format!($($format)*))) };
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// `cannot ACTION: CAUSE`
    pub fn cannot(action: &str, cause: impl Into<io::Error>) -> Self {
        let cause: io::Error = cause.into();
        let kind = if cause.kind() == io::ErrorKind::PermissionDenied { Kind::Denied } else { Kind::Other };
        Self::new(kind, format!("cannot {action}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
