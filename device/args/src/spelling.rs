//! What the user may have meant by a name that is not known.

fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let same = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    if let ([p, q, after_a @ ..], [r, s, after_b @ ..]) = (&a[same..], &b[same..])
        && (p, q, after_a) == (s, r, after_b)
    {
        // Two letters swapped are one slip.
        return 1;
    }
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (line, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], line + 1);
        for (at, y) in b.iter().enumerate() {
            let cost = (diagonal + usize::from(x != y)).min(row[at].min(row[at + 1]) + 1);
            diagonal = std::mem::replace(&mut row[at + 1], cost);
        }
    }
    row[b.len()]
}

/// Whether `typed` is the long `flag` with one slip after its first letter. Anything looser would offer flags that
/// mean something else: `--pid` for `--gid`, or `--no-inline` for `--inline`.
pub(crate) fn is_slip_for(typed: &str, flag: &str) -> bool {
    let typed = typed.to_ascii_lowercase();
    typed.get(..3) == flag.get(..3) && edit_distance(typed.as_bytes(), flag.as_bytes()) <= 1
}

/// How far `candidate` is from `wanted`, if it is near. Both are in lower case.
fn nearness(wanted: &str, candidate: &str) -> Option<usize> {
    let allowed = (wanted.len() / 3).clamp(1, 4) + usize::from(wanted.len() > 3 && wanted.len() < 6);
    let gap = candidate.len().abs_diff(wanted.len());
    if gap <= allowed && wanted.len() < 256 {
        let distance = edit_distance(wanted.as_bytes(), candidate.as_bytes());
        if distance <= allowed {
            return Some(distance);
        }
    }
    (wanted.len() > 2 && candidate.contains(wanted)).then_some(allowed + gap)
}

/// `; did you mean A or B?`, or nothing if no candidate is near.
pub fn suggestion<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> String {
    suggest_among(wanted, &mut candidates.into_iter().map(|candidate| candidate.as_ref().to_owned()))
}

/// Not generic, so that the device binary has it once.
fn suggest_among(wanted: &str, candidates: &mut dyn Iterator<Item = String>) -> String {
    let wanted = wanted.to_ascii_lowercase();
    let mut best: Vec<(usize, String)> = Vec::new();
    for candidate in candidates {
        let Some(distance) = nearness(&wanted, &candidate.to_ascii_lowercase()) else { continue };
        let entry = (distance, candidate);
        if let Err(place) = best.binary_search(&entry) {
            best.insert(place, entry);
            best.truncate(3);
        }
    }
    let names: Vec<_> = best.into_iter().map(|(_, name)| name).collect();
    if names.is_empty() { String::new() } else { format!("; did you mean {}?", names.join(" or ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggestions_are_near_or_absent() {
        assert_eq!(suggestion("cylces", ["cycles", "instructions"]), "; did you mean cycles?");
        assert_eq!(suggestion("flinger", ["surfaceflinger", "init"]), "; did you mean surfaceflinger?");
        assert_eq!(suggestion("zebra", ["cycles"]), "");
    }
}
