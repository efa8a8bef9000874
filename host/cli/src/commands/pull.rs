use anyhow::Result;

use crate::flags::Pull;
use crate::target::Choice;
use crate::transfer::{Origin, Output, cache_libraries};

pub fn run(flags: &Pull, choice: &Choice) -> Result<()> {
    let output = Output::create(&flags.output)?;
    let origin = Origin { device: Some(choice.connect()?), app: flags.app.clone(), shows_progress: true };
    cache_libraries(&origin, &origin.pull_recording(&flags.device_file, output)?.header)
}
