//! What went wrong while recording, or with the file since.

use dp_args::message::with_commas;
use dp_perfdata::Damage;
use dp_perfdata::features::meta;
use dp_profile::Profile;

use super::shares::MATTERS;

/// `lost_share` is in percent.
pub(super) fn findings(profile: &Profile, lost_share: f64) -> Vec<String> {
    let header = &profile.library.header;
    let mut findings = Vec::new();
    match profile.damage {
        Some(Damage::Unfinished) => {
            let can_be_finished = header.conventions().can_be_finished;
            let remedy =
                if can_be_finished { "; `droidperf pull` of the file on the device adds its names" } else { "" };
            findings.push(format!("the recorder did not finish this file, so its end may be missing{remedy}"));
        }
        Some(Damage::Truncated) => {
            findings.push("the file is cut short or damaged; this is what its whole records hold".into());
        }
        None => {}
    }
    if header.meta.contains_key(meta::RECOVERED) {
        findings.push("the recorder did not finish; the last second or so may be missing".into());
    }
    for standstill in header.meta.get(meta::STANDSTILLS).into_iter().flat_map(|text| text.lines()) {
        findings.push(format!("as found at the start, {standstill}"));
    }
    if profile.malformed != 0 {
        findings.push(format!("{} damaged records were skipped", with_commas(profile.malformed)));
    }
    if header.has_hardware_trace {
        findings.push("the file holds hardware trace data (ETM, SPE or PT), which droidperf cannot decode".into());
    }
    if lost_share >= MATTERS {
        findings.push(format!("{lost_share:.0}% lost: the rings overflowed; record with a larger -m or a lower -F"));
    }
    if profile.throttles != 0 {
        let times = with_commas(profile.throttles);
        let remedy = "record with a lower -F, or raise kernel.perf_event_max_sample_rate";
        findings.push(format!("the kernel paused sampling {times} times, so totals may be low; {remedy}"));
    }
    if let Some(problem) = header.meta.get(meta::SECTIONS_PROBLEM) {
        findings.push(format!("trace sections were not recorded: {problem}"));
    }
    if !profile.trace_losses.is_empty() {
        let remedy = "turn on fewer categories, and run no other tracer";
        findings.push(format!("the kernel's trace buffer lost events, so sections or wakers are missing; {remedy}"));
    }
    findings.extend_from_slice(&profile.caveats);
    findings
}
