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

/// `; did you mean A or B?`, or nothing if no candidate is near.
pub fn suggestion<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let wanted = wanted.to_lowercase();
    let allowed = (wanted.len() / 3).clamp(1, 4) + usize::from(wanted.len() > 3 && wanted.len() < 6);
    let mut near = std::collections::BTreeSet::new();
    for candidate in candidates {
        let lower = candidate.as_ref().to_lowercase();
        let gap = lower.len().abs_diff(wanted.len());
        let distance =
            (gap <= allowed && wanted.len() < 256).then(|| edit_distance(wanted.as_bytes(), lower.as_bytes()));
        let is_part = wanted.len() > 2 && lower.contains(&wanted);
        let score = distance.filter(|&distance| distance <= allowed).or(is_part.then_some(allowed + gap));
        near.extend(score.map(|score| (score, candidate.as_ref().to_owned())));
    }
    let best: Vec<_> = near.into_iter().take(3).map(|(_, name)| name).collect();
    if best.is_empty() { String::new() } else { format!("; did you mean {}?", best.join(" or ")) }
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
