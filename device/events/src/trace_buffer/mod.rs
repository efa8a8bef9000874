//! The kernel's trace buffer. It alone has Android's trace markers, and it gives shell the tracepoints whose fields
//! perf events give only to root.
//!
//! All of the system shares it. `users` finds out whether it is free, `claim` sets it up and reads it, and `journal`
//! puts back what that has changed. An app may not touch it, so there `relay` has shell do all this.

mod claim;
mod contents;
mod journal;
mod relay;
mod users;

use claim::Claim;
pub use claim::Request;
use contents::long_size;
pub use contents::{MARKERS, TRACEPOINTS};
use dp_args::Clock;
use dp_perfdata::{Cursor, TracePage};
pub use journal::restore_after_kill;
pub use relay::{Relay, use_relay};

use crate::Result;
use crate::tracefs::{Tracefs, Tracepoint};

/// The buffer, for as long as a recording has it.
#[derive(Debug)]
pub struct TraceBuffer {
    /// `None` where shell holds it for us.
    claim: Option<Claim>,
    pages: Vec<u8>,
}

impl TraceBuffer {
    /// Whether a claim for this tracepoint would succeed now. It changes nothing.
    pub fn check(tracepoint: &Tracepoint, clock: Clock) -> Result<()> {
        let request = Request { clock, tracepoints: vec![tracepoint.clone()], ..Request::default() };
        match relay::ask("check", &request) {
            Some(answer) => answer,
            // An app's trial run has no relay yet.
            None if Tracefs::is_copy() => Ok(()),
            None => Claim::check(&request),
        }
    }

    pub fn claim(request: &Request) -> Result<Self> {
        let claim = match relay::ask("claim", request) {
            Some(answer) => answer.map(|()| None)?,
            None => Some(Claim::take(request)?),
        };
        Ok(Self { claim, pages: Vec::new() })
    }

    /// Takes out all that has been written up to now, and perhaps more. Each page comes with its CPU.
    pub fn read(&mut self) -> impl Iterator<Item = (u32, TracePage<'_>)> {
        self.pages.clear();
        match &mut self.claim {
            Some(claim) => claim.read(&mut self.pages),
            None => relay::read(&mut self.pages),
        }
        let mut c = Cursor(&self.pages);
        std::iter::from_fn(move || Some((c.u32()?, TracePage::parse(c.counted()?, long_size())?)))
    }
}
