//! Whether someone else is using the trace buffer. Reading takes events out of it, and a change of clock empties it.

use std::fs;
use std::path::Path;

use super::journal::{TAGS, setting};
use crate::procfs;
use crate::system::{names_in, read_line};

/// Whether events have been written since the buffer was last emptied, whether or not they were read.
fn has_had_events(root: &Path) -> bool {
    let is_sign =
        |line: &str| (line.starts_with("entries:") || line.starts_with("read events:")) && !line.ends_with(" 0");
    let stats = |cpu: &String| read_line(root.join(format!("per_cpu/{cpu}/stats")));
    names_in(root.join("per_cpu")).iter().filter_map(stats).any(|stats| stats.lines().any(is_sign))
}

fn has_reader() -> bool {
    let is_pipe = |link: &Path| {
        let target = fs::read_link(link).unwrap_or_default().to_string_lossy().into_owned();
        target.contains("/trace_pipe") && !target.contains("/instances/")
    };
    let descriptors = |pid: i32| fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    procfs::processes().into_iter().flat_map(descriptors).any(|entry| is_pipe(&entry.path()))
}

/// Android leaves `tracing_on` at 0 between traces, but Linux boots with 1, so that alone is no sign.
pub(super) fn is_in_use(root: &Path) -> bool {
    let read = |file: &str| setting(root, file).unwrap_or_default();
    // Shell may read only the second.
    let has_events_on = !read("set_event").is_empty() || read("events/sched/sched_switch/enable").starts_with('1');
    let has_tracer = !matches!(&*read("current_tracer"), "" | "nop");
    let has_tags = !read(TAGS).trim_start_matches(['0', 'x']).is_empty();
    if read("tracing_on") != "1" {
        // A trace may have been paused, to be read later.
        return (has_events_on || has_tracer || has_tags) && has_had_events(root);
    }
    let was_never_set_up = read_line(root.join("buffer_size_kb")).is_some_and(|size| size.contains("expanded"));
    has_events_on || has_tracer || has_tags || !was_never_set_up && has_had_events(root) || has_reader()
}
