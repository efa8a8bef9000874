//! One event's stacks, in the formats of other tools.

mod firefox;
mod flame;
mod html;
mod pprof;

use std::collections::BTreeMap;
use std::io::{self, Write};

use dp_args::message::printable;
use dp_profile::aggregate::{Paths, Shape};
use dp_profile::{FunctionId, Profile, Weight};

#[derive(Clone, Copy)]
pub struct Export<'a> {
    pub profile: &'a Profile,
    pub event: usize,
    pub shape: Shape,
}

impl Export<'_> {
    /// The weight of each distinct thread name and path, outermost first.
    fn function_paths(&self) -> impl Iterator<Item = ((&str, Vec<FunctionId>), Weight)> {
        let paths = Paths::new(self.profile, self.shape);
        let mut sums = BTreeMap::<_, Weight>::new();
        for (origin, &weight) in self.profile.weights_of(self.event) {
            *sums.entry((self.profile.thread(origin.thread).comm.as_str(), paths.of(origin.stack))).or_default() +=
                weight;
        }
        sums.into_iter().map(move |((comm, path), weight)| {
            let mut functions: Vec<_> = paths.steps(path).map(|step| step.function).collect();
            functions.reverse();
            ((comm, functions), weight)
        })
    }

    /// The weight of each path of names, which starts with the thread's.
    fn named_paths(&self) -> BTreeMap<Vec<&str>, Weight> {
        let mut paths = BTreeMap::<_, Weight>::new();
        for ((comm, functions), weight) in self.function_paths() {
            let names = functions.iter().map(|&function| self.profile.function(function).label());
            *paths.entry([comm].into_iter().chain(names).collect()).or_default() += weight;
        }
        paths
    }

    /// The format has no escapes, so a semicolon in a name becomes a colon, as in FlameGraph's scripts.
    pub fn folded(&self, out: &mut dyn Write) -> io::Result<()> {
        for (path, weight) in self.named_paths() {
            let names: Vec<_> = path.iter().map(|name| printable(name).replace(';', ":")).collect();
            writeln!(out, "{} {}", names.join(";"), weight.period)?;
        }
        Ok(())
    }
}
