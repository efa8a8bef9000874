//! Cutting one thread's time by what it was inside.

use std::cmp::Reverse;
use std::ops::Range;

/// Cuts spans that nest into those parts in which each is the innermost. The parts are in time order.
pub(crate) fn innermost<T: Copy>(mut spans: Vec<(Range<u64>, T)>) -> Vec<(Range<u64>, T)> {
    spans.sort_by_key(|(times, _)| (times.start, Reverse(times.end)));
    let mut parts = Vec::new();
    let mut open = Vec::<(u64, T)>::new();
    let mut now = 0;
    for next in spans.into_iter().map(Some).chain([None]) {
        let start = next.as_ref().map_or(u64::MAX, |(times, _)| times.start);
        while let Some(&(end, outer)) = open.last() {
            let until = end.min(start);
            if now < until {
                parts.push((now..until, outer));
                now = until;
            }
            if end > start {
                break;
            }
            open.pop();
        }
        now = start;
        open.extend(next.map(|(times, item)| (times.end, item)));
    }
    parts
}

/// Cuts `times` into the parts that each of `items` covers, and the gaps between them. `items` are in time order.
pub(crate) fn cut<T>(
    times: Range<u64>,
    items: &[T],
    times_of: impl Fn(&T) -> Range<u64>,
) -> impl Iterator<Item = (Range<u64>, Option<&T>)> {
    let mut rest = &items[items.partition_point(|item| times_of(item).end <= times.start)..];
    let mut now = times.start;
    std::iter::from_fn(move || {
        while rest.first().is_some_and(|item| times_of(item).end <= now) {
            rest = &rest[1..];
        }
        let (end, item) = match rest.first().map(|item| (times_of(item), item)) {
            Some((covered, item)) if covered.start <= now => (covered.end, Some(item)),
            Some((covered, _)) => (covered.start, None),
            None => (times.end, None),
        };
        let start = std::mem::replace(&mut now, end.min(times.end));
        (start < now).then_some((start..now, item))
    })
}
