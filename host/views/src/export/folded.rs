//! One line for each stack: `comm;root;...;leaf PERIOD`.

use std::io::{self, Write};

use dp_args::message::printable;
use dp_profile::Weight;

use super::name_tree::{NameTree, Source};
use super::preorder::Visit;
use super::request::Request;

pub(super) fn write(request: &mut Request<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut tree = NameTree::<Weight>::new();
    tree.add(Source::by_thread(request.selection, request.metric, request.shape), |sum, _, weight| *sum += weight);
    // The format has no escapes, so a semicolon in a name becomes a colon, as in FlameGraph's scripts.
    let names: Vec<_> = tree.names.iter().map(|name| printable(name).replace(';', ":")).collect();

    let mut line = String::new();
    let mut ends_by_level = vec![0];
    for Visit { node, level } in tree.walk(|_| true).skip(1) {
        ends_by_level.truncate(level);
        line.truncate(ends_by_level[level - 1]);
        if level > 1 {
            line.push(';');
        }
        line.push_str(&names[tree.name_numbers[node] as usize]);
        ends_by_level.push(line.len());
        if tree.sums[node] != Weight::default() {
            writeln!(out, "{line} {}", tree.sums[node].period)?;
        }
    }
    Ok(())
}
