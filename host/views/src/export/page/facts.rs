//! What the page says about the recording itself.

use dp_args::duration::readable;
use dp_profile::{Profile, Value};

use super::samples::Clock;

/// One line of the page's About tab.
pub(super) struct Fact {
    pub label: &'static str,
    pub text: String,
}

/// The recorder's command line, without the paths that it ran from and wrote to.
pub(super) fn title(profile: &Profile) -> String {
    let mut words: Vec<_> = profile.library.header.cmdline.iter().map(String::as_str).collect();
    let Some(program) = words.first_mut() else { return "A profile".into() };
    *program = dp_symbols::file_name(program);
    let own_words = words.iter().take_while(|&&word| word != "--");
    if let Some(flag) = own_words.copied().position(|word| word == "--output") {
        words.drain(flag..words.len().min(flag + 2));
    }
    words.join(" ")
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
    // A kernel that was given no host name has this one.
    parts.retain(|part| !part.is_empty() && part != "(none)");
    parts.join(", ")
}

pub(super) fn facts(profile: &Profile, clock: Clock) -> Vec<Fact> {
    let metrics: Vec<_> = profile.metrics().map(|metric| profile.name_of(metric)).collect();
    let time = format!("{}, from {} s on the recording's clock", readable(clock.duration), Value::Time(clock.start));
    let mut facts = vec![
        Fact { label: "Command", text: profile.library.header.cmdline.join(" ") },
        Fact { label: "Device", text: device(profile) },
        Fact { label: "Events", text: metrics.join(", ") },
        Fact { label: "Time", text: time },
    ];
    if !clock.is_exact {
        let text = format!("times to {}, and periods to 1% of their mean or less", readable(clock.tick));
        facts.push(Fact { label: "Rounding", text });
    }
    facts.retain(|fact| !fact.text.is_empty());
    facts
}
