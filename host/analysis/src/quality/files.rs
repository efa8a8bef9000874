//! What was wrong with the binaries that were found.

use dp_symbols::file_name;

use dp_binaries::Outcome;
use dp_profile::Profile;

/// One line for each part of a file that was needed, and could not be used.
pub(super) fn findings(profile: &Profile) -> Vec<String> {
    let mut findings = Vec::new();
    for module in profile.library.opened() {
        for problem in module.files.problems() {
            findings.push(format!("{} is read only in part: {problem}", file_name(&module.name)));
        }
    }
    findings
}

/// One line for each file in the user's folders that was refused, or taken on trust.
pub fn file_warnings(profile: &Profile) -> Vec<String> {
    let mut warnings = Vec::new();
    let attempts = profile.library.opened().into_iter().flat_map(|module| &module.files.attempts);
    for attempt in attempts.filter(|attempt| attempt.was_offered) {
        let path = attempt.path.display();
        match &attempt.outcome {
            Outcome::Refused(reason) => warnings.push(format!("not using {path}: {reason}")),
            Outcome::Unverified => {
                warnings.push(format!("using {path} unchecked: the recording has no build id for it"));
            }
            _ => {}
        }
    }
    warnings
}
