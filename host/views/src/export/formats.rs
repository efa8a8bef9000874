//! The table of formats.

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use dp_perfdata::Header;
use dp_perfdata::attr::field;
use dp_profile::Detail;

use super::request::Request;
use super::{firefox, folded, page, perfetto, pprof, svg};

type Writer = fn(&mut Request<'_>, &mut dyn Write) -> io::Result<()>;

/// One kind of file that `export` can write.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub name: &'static str,
    /// A file whose name ends in one of these gets this format.
    endings: &'static [&'static str],
    /// It shows each sample at its time, so the profile must have been read with times.
    needs_times: bool,
    pub is_binary: bool,
    /// It holds every event, and the chosen one is only shown first.
    pub holds_all_events: bool,
    pub write: Writer,
}

impl Format {
    pub const ALL: [Self; 6] = [
        Self { needs_times: true, holds_all_events: true, ..Self::new("html", &[".html", ".htm"], page::write) },
        Self::new("svg", &[".svg"], svg::write),
        Self::new("folded", &[".folded", ".collapsed", ".txt"], folded::write),
        Self { is_binary: true, ..Self::new("pprof", &[".pb.gz", ".pprof"], pprof::write) },
        Self { needs_times: true, ..Self::new("firefox", &[".json"], firefox::write) },
        Self {
            needs_times: true,
            is_binary: true,
            ..Self::new("perfetto", &[".pftrace", ".perfetto-trace", ".perfetto"], perfetto::write)
        },
    ];

    const fn new(name: &'static str, endings: &'static [&'static str], write: Writer) -> Self {
        Self { name, endings, needs_times: false, is_binary: false, holds_all_events: false, write }
    }

    /// What the profile must have been read with.
    pub fn detail(self, header: &Header) -> Detail {
        let cpus = self.name == "perfetto" && header.events.list.iter().any(|event| event.attr.samples(field::CPU));
        Detail { times: self.needs_times, cpus, files: self.name == "html", ..Detail::with_stacks() }
    }

    /// The format that a file's name asks for.
    pub fn of_file(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().trim().to_lowercase();
        Self::ALL.into_iter().find(|format| format.endings.iter().any(|ending| name.ends_with(ending)))
    }

    /// Every format, each with its usual ending, for a message.
    pub fn choices() -> String {
        Self::ALL.map(|format| format!("{} ({})", format.name, format.endings[0])).join(", ")
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|format| format.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("expected one of {}", Self::choices()))
    }
}
