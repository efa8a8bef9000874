//! What the page says about the recording itself.

use dp_profile::{Profile, Selection};

/// One line of the page's About tab.
pub(super) struct Fact {
    pub label: &'static str,
    pub text: String,
}

/// The recorder's command line, without the path that it ran from.
pub(super) fn title(profile: &Profile) -> String {
    match profile.library.header.cmdline.split_first() {
        Some((program, arguments)) => format!("{} {}", dp_symbols::file_name(program), arguments.join(" ")),
        None => "A profile".into(),
    }
}

/// One line about the machine that was measured.
pub(super) fn device(profile: &Profile) -> String {
    let header = &profile.library.header;
    let mut parts = vec![header.meta.get("product_props").unwrap_or(&header.hostname).replace(':', " ")];
    parts.extend(header.meta.get("android_version").map(|version| format!("Android {version}")));
    if !header.os_release.is_empty() {
        parts.push(format!("Linux {}", header.os_release));
    }
    parts.push(header.arch.clone());
    parts.extend(header.online_cpus.map(|count| format!("{count} CPUs")));
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

pub(super) fn is_filtered(profile: &Profile) -> bool {
    *profile.selection() != Selection::default()
}

pub(super) fn facts(profile: &Profile) -> Vec<Fact> {
    let events: Vec<_> = profile.events().iter().map(|event| event.name.as_str()).collect();
    let mut facts = vec![
        Fact { label: "Command", text: profile.library.header.cmdline.join(" ") },
        Fact { label: "Device", text: device(profile) },
        Fact { label: "Events", text: events.join(", ") },
    ];
    facts.retain(|fact| !fact.text.is_empty());
    facts
}
