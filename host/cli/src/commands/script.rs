use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use dp_perfdata::Sample;
use dp_profile::aggregate::Shape;
use dp_profile::{Detail, Origin, Profile, Recording};
use dp_views::script::Script;

use crate::load::warn_of_findings;
use crate::{flags, terminal};

pub fn run(flags: &flags::Script) -> Result<()> {
    let (filter, mut out) = (flags.filter()?, terminal::stdout());
    let shape = Shape { folds_recursion: false, shows_art_frames: flags.show_art_frames, max_stack: flags.max_stack };
    let mut script = Script::new(&mut out, flags.fields.clone(), shape);
    let mut print = |profile: &mut Profile, origin: &Origin, sample: &Sample<'_>| {
        profile.name_frames();
        let function = profile.function(profile.leaf(origin.stack).function);
        let is_wanted = filter.allows_thread(profile.thread(origin.thread)) && filter.allows_function(function);
        if is_wanted { script.sample(profile, origin, sample) } else { Ok(()) }
    };
    let detail = Detail { stacks: !flags.hide_call_graph, inlined: !flags.no_inline, ..Detail::FLAT };
    let profile = flags.places().observe(
        &Recording::open(&flags.input)?,
        detail,
        !io::stdout().is_terminal(),
        Some(&mut print),
    )?;
    out.flush()?;
    warn_of_findings(&profile);
    Ok(())
}
