//! Replays records into a [`Profile`]: locates each sample's addresses, and counts it.
//!
//! There are two ways, which give the same profile. `in_order` takes one record at a time, as following threads
//! needs. `batches` uses a second core where there is nothing to follow.

mod batches;
mod chain;
mod counter;
mod fields;
mod in_order;
mod live;
mod locator;
mod losses;
mod periods;
mod recent;
#[cfg(test)]
mod tests;

use std::io;

use dp_perfdata::Damage;
pub use fields::{why_no_field, why_no_weight};
pub use in_order::{Observer, Reader};
pub use live::LiveReader;

use crate::input::Recording;
use crate::model::Profile;

impl Reader {
    /// Reads a whole recording.
    pub fn read(
        mut self,
        recording: &Recording,
        progress: &dyn Fn(u64),
        observer: Option<Observer<'_>>,
    ) -> io::Result<Profile> {
        let is_whole = if self.follower.is_some() || self.timed_functions.is_some() {
            self.read_in_order(recording, progress, observer)?
        } else {
            self.read_in_batches(recording, progress, observer)?
        };
        let profile = &mut self.builder.profile;
        profile.damage = recording.damage.or((!is_whole).then_some(Damage::Truncated));
        profile.lost = profile.lost.saturating_add(losses::lost_by_simpleperf(&recording.header));
        Ok(self.finish())
    }
}
