//! What a recording says about itself, for `--header`.

use std::io::{self, Write};

use dp_perfdata::attr::flag;
use dp_profile::{Profile, Span};

use super::printer::Printer;

impl<W: Write> Printer<W> {
    pub fn header(&mut self, profile: &Profile) -> io::Result<()> {
        let header = &profile.library.header;
        let seconds = |span: Span| format!("{:.3} s", span.length() as f64 / 1e9);
        let facts = [
            ("hostname", header.hostname.clone()),
            ("os release", header.os_release.clone()),
            ("recorder", format!("{} {}", header.conventions().recorder, header.version).to_lowercase()),
            ("arch", header.arch.clone()),
            ("nrcpus online", header.online_cpus.map(|count| count.to_string()).unwrap_or_default()),
            ("cmdline", header.cmdline.join(" ")),
            ("sample duration", profile.span.map(seconds).unwrap_or_default()),
        ];
        self.comment("========")?;
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            self.comment(&format!("{name} : {value}"))?;
        }
        for event in profile.events() {
            let attr = &event.attr;
            let rate = if attr.has(flag::FREQ) { "sample_freq" } else { "sample_period" };
            self.comment(&format!(
                "event : name = {}, type = {}, config = {:#x}, {rate} = {}",
                event.name, attr.kind, attr.config, attr.sample_period
            ))?;
        }
        for (name, value) in &header.meta {
            self.comment(&format!("{name} : {}", value.replace('\n', "; ")))?;
        }
        self.comment("========")?;
        self.comment("")
    }
}
