//! Drives `target/release/droidperf` as a user would. `scripts/test` installs what these need.

mod annotating;
mod bad_files;
mod bad_input;
mod browser;
mod call_graphs;
mod counting;
mod counting_cores;
mod endings;
mod faults;
mod fields;
mod hidden_code;
mod installing;
mod latency;
mod listings;
mod names;
mod other_tools;
mod privileges;
mod probes;
mod processes;
mod recording;
mod sharing;
mod simpleperf;
mod stat_flags;
mod support;
mod time;
