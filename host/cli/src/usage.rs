//! Endings that are no failures: help, wrong calls and verdicts.

use dp_args::Exit;

/// A request for help, or a wrong call.
#[derive(Debug, thiserror::Error)]
#[error("{}", match .0 { Exit::Help(text) | Exit::Usage(text) => text })]
pub struct Early(pub Exit);

/// An exit status whose reason has been given already.
#[derive(Debug, thiserror::Error)]
#[error("status {0}")]
pub struct Status(pub u8);

/// An error that ends the program with status 2.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Early(Exit::Usage(message.into())).into()
}

/// Fails as a wrong call if `is_wrong`.
pub fn forbid(is_wrong: bool, message: &str) -> anyhow::Result<()> {
    if is_wrong { Err(usage(message)) } else { Ok(()) }
}
