//! What the commands share in how their flags are spelt and checked.

use crate::flags::Spelling;
use crate::parse::Exit;

/// Of the flags that `measuring_command!` declares.
pub const MEASURING: Spelling = Spelling {
    aliases: &[("--tp-filter", "--filter")],
    groups: &[("What to measure", "--pid --tid --service --app --uid --all-cpus --cpu --no-inherit --duration")],
    ..Spelling::PLAIN
};

/// Each rule is (whether it is broken, what to say then). The first broken one is the error.
pub fn refuse<const N: usize>(rules: [(bool, &str); N]) -> Result<(), Exit> {
    for (is_broken, message) in rules {
        if is_broken {
            return Err(Exit::Usage(message.into()));
        }
    }
    Ok(())
}
