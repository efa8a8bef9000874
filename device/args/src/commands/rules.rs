//! What the commands share in how their flags are spelt and checked.

use crate::flags::Spelling;
use crate::parse::Exit;
use crate::values::Frequency;

pub const SPELLING: Spelling = Spelling {
    aliases: &[
        ("-f", "--freq"),
        ("--max-size", "--size-limit"),
        ("--json-output", "--json"),
        ("--tp-filter", "--filter"),
    ],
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

pub fn check_rate(freq: Option<Frequency>, count: Option<u64>) -> Result<(), Exit> {
    refuse([
        (freq.is_some() && count.is_some(), "choose one of -F and -c"),
        (count == Some(0), "-c must be at least 1"),
    ])
}
