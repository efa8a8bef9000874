//! Endings that are no failures: help, wrong calls and verdicts.

use std::fmt;

use dp_args::Exit;

/// A request for help, or a wrong call.
#[derive(Debug)]
pub struct Early(pub Exit);

impl fmt::Display for Early {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Exit::Help(text) | Exit::Usage(text)) = &self.0;
        f.write_str(text)
    }
}

impl std::error::Error for Early {}

/// An exit status whose reason has been given already.
#[derive(Debug)]
pub struct Status(pub u8);

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}", self.0)
    }
}

impl std::error::Error for Status {}

/// An error that ends the program with status 2.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Early(Exit::Usage(message.into())).into()
}

/// Fails as a wrong call if `is_wrong`.
pub fn forbid(is_wrong: bool, message: &str) -> anyhow::Result<()> {
    if is_wrong { Err(usage(message)) } else { Ok(()) }
}
