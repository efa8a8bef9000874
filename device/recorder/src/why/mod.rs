//! What `--why` records beyond waits, binder calls and sections: who had each CPU and how fast it ran, which files
//! were waited for, and who holds the locks that are still waited for at the end.

mod cpus;
mod data_maps;
mod files;
mod holders;

pub use data_maps::DataMaps;
use dp_events::{Result, Targets};
pub use holders::note_holders;

use crate::plan::Plan;

pub fn add_events(plan: &mut Plan, targets: &Targets) -> Result<()> {
    if plan.options.why {
        cpus::add_events(plan, targets);
    }
    if plan.options.wall && plan.options.names_data {
        files::add_events(plan, targets)?;
    }
    Ok(())
}
