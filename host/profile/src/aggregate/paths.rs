//! A stack of addresses as the path of functions that a person reads.

use std::collections::BTreeMap;

use dp_unwind::End;
use rustc_hash::FxHashMap;

use crate::functions::Functions;
use crate::{Frame, FunctionId, Profile, StackId, Weight};

/// The longest cycle of functions that is recognised as recursion.
const MAX_CYCLE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub function: FunctionId,
    /// How many frames this stands for: over 1 where recursion is folded.
    pub depth: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub folds_recursion: bool,
    pub shows_art_frames: bool,
    /// How many frames to keep, from the innermost.
    pub max_stack: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self { folds_recursion: false, shows_art_frames: false, max_stack: usize::MAX }
    }
}

/// Wherever the path so far ends with one run of functions twice, the two become one, so folding
/// never shows a call that did not happen.
fn fold_recursion(path: &mut Vec<Step>) {
    let mut length = 0;
    for next in 0..path.len() {
        path[length] = path[next];
        length += 1;
        let repeats =
            |&cycle: &usize| (length - cycle..length).rev().all(|at| path[at].function == path[at - cycle].function);
        if let Some(cycle) = (1..=MAX_CYCLE.min(length / 2)).find(repeats) {
            (length - cycle..length).for_each(|at| path[at - cycle].depth += path[at].depth);
            length -= cycle;
        }
    }
    path.truncate(length);
}

/// Drops each run of ART's frames next to a Java frame, but for a function that a trampoline calls.
/// `path` is innermost first.
fn hide_art_frames<T: Copy>(profile: &Profile, path: &mut Vec<T>, id: fn(T) -> FunctionId, keeps_leaf: bool) {
    let function = |at: usize| path.get(at).map(|&step| profile.function(id(step)));
    let is_trampoline = |at: usize| function(at).is_some_and(|it| it.raw_name.ends_with("jni_trampoline"));
    let (mut kept, mut at) = (Vec::with_capacity(path.len()), 0);
    while at < path.len() {
        let run = (at..path.len()).take_while(|&at| function(at).is_some_and(|it| it.is_art)).count();
        let touches_java = [at.wrapping_sub(1), at + run].into_iter().filter_map(function).any(|it| it.is_java);
        let stays = |at: usize| {
            run == 0 || !touches_java || at == 0 && keeps_leaf || is_trampoline(at + 1) && !is_trampoline(at)
        };
        kept.extend((at..at + run.max(1)).filter(|&at| stays(at)).map(|at| path[at]));
        at += run.max(1);
    }
    *path = kept;
}

impl Shape {
    /// The frames to show, innermost first, and what stands for the rest if the stack is cut.
    pub fn frames(self, profile: &Profile, stack: StackId) -> (Vec<&Frame>, Option<FunctionId>) {
        let mut all = profile.frames(stack);
        let mut frames: Vec<_> = all.by_ref().take(self.max_stack.max(1)).collect();
        if !self.shows_art_frames {
            hide_art_frames(profile, &mut frames, |frame| frame.function, true);
        }
        (frames, Functions::cut(if all.next().is_some() { End::TooDeep } else { profile.end(stack) }))
    }

    /// Fills `path`, outermost first. With `keeps_leaf`, the sampled function stays even if it is ART's.
    pub fn trace(self, profile: &Profile, stack: StackId, keeps_leaf: bool, path: &mut Vec<Step>) {
        let (mut frames, mut has_java) = (profile.frames(stack), false);
        path.clear();
        for frame in frames.by_ref().take(self.max_stack.max(1)) {
            has_java |= profile.function(frame.function).is_java;
            path.extend(frame.inlined.iter().chain([&frame.function]).map(|&function| Step { function, depth: 1 }));
        }
        if has_java && !self.shows_art_frames {
            hide_art_frames(profile, path, |step| step.function, keeps_leaf);
        }
        let end = if frames.next().is_some() { End::TooDeep } else { profile.end(stack) };
        path.extend(Functions::cut(end).map(|function| Step { function, depth: 1 }));
        path.reverse();
        if self.folds_recursion {
            fold_recursion(path);
        }
    }
}

/// The weight of each distinct (thread name, path) of an event.
pub fn folded(profile: &Profile, event: usize, shape: Shape) -> BTreeMap<(&str, Vec<FunctionId>), Weight> {
    let (mut sums, mut path) = (FxHashMap::<_, Weight>::default(), Vec::new());
    for (origin, &weight) in profile.weights_of(event) {
        shape.trace(profile, origin.stack, false, &mut path);
        let functions = path.iter().map(|step| step.function).collect();
        *sums.entry((profile.thread(origin.thread).comm.as_str(), functions)).or_default() += weight;
    }
    sums.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(names: &str) -> String {
        let mut path: Vec<_> = names.bytes().map(|name| Step { function: FunctionId(name.into()), depth: 1 }).collect();
        fold_recursion(&mut path);
        path.iter().map(|step| format!("{}{}", step.function.0 as u8 as char, step.depth)).collect()
    }

    #[test]
    fn recursion_folds_with_its_depth() {
        assert_eq!(fold("mffff"), "m1f4");
        assert_eq!(fold("mabababc"), "m1a3b3c1");
        assert_eq!(fold("maabaab"), "m1a4b2");
    }

    #[test]
    fn a_function_that_merely_comes_twice_stays() {
        assert_eq!(fold("mabac"), "m1a1b1a1c1");
    }
}
