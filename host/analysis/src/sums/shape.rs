//! Which frames of a stack are shown.

use dp_unwind::End;

use dp_profile::{FrameId, Function, FunctionId, Profile, StackId};

/// How stacks are trimmed for reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// A path on its way from the outermost frame inwards, which loses each run of ART's frames next to a
/// Java frame, but for a function that a JNI trampoline calls. `P` stands for a path.
#[derive(Clone, Copy, Debug)]
pub(super) struct WithoutArt<P> {
    /// The path if the stack ends here.
    pub shown: P,
    /// The path if a Java frame comes next.
    before_java: P,
    /// Nothing but ART's frames have come since a Java frame.
    follows_java: bool,
    follows_trampoline: bool,
    /// The latest function is not in `shown`.
    pub hides_last: bool,
}

impl<P: Copy + PartialEq> WithoutArt<P> {
    pub fn new(start: P) -> Self {
        Self { shown: start, before_java: start, follows_java: false, follows_trampoline: false, hides_last: false }
    }

    /// `extend` gives a path with `function` added.
    #[inline]
    pub fn push(self, function: &Function, mut extend: impl FnMut(P) -> P) -> Self {
        if !function.is_art && !function.is_java {
            return Self::new(extend(self.shown));
        }
        if !function.is_art {
            return Self { follows_java: true, ..Self::new(extend(self.before_java)) };
        }
        let is_trampoline = function.raw_name.ends_with("jni_trampoline");
        let is_native_method = self.follows_trampoline && !is_trampoline;
        let before_java = if is_native_method { extend(self.before_java) } else { self.before_java };
        Self {
            shown: if self.follows_java { before_java } else { extend(self.shown) },
            before_java,
            follows_java: self.follows_java,
            follows_trampoline: is_trampoline,
            hides_last: self.follows_java && !is_native_method,
        }
    }
}

impl Shape {
    /// The same, but quicker where there is no Java: then no frame of ART is ever hidden.
    pub(super) fn for_profile(self, profile: &Profile) -> Self {
        Self { shows_art_frames: self.shows_art_frames || !profile.has_java(), ..self }
    }

    /// Fills `frames` with the innermost `max_stack`, innermost first. Returns how the stack then ends.
    pub(super) fn innermost(self, profile: &Profile, stack: StackId, frames: &mut Vec<FrameId>) -> End {
        let mut all = profile.frame_ids(stack);
        frames.clear();
        frames.extend(all.by_ref().take(self.max_stack.max(1)));
        if all.next().is_some() { End::TooDeep } else { profile.end(stack) }
    }

    /// Fills `frames` with those to show, innermost first. Returns what stands for the rest if the stack is cut.
    pub fn frames(self, profile: &Profile, stack: StackId, frames: &mut Vec<FrameId>) -> Option<FunctionId> {
        let end = self.innermost(profile, stack, frames);
        if !self.for_profile(profile).shows_art_frames {
            Self::hide_art(profile, frames);
        }
        FunctionId::of_cut(end)
    }

    fn hide_art(profile: &Profile, frames: &mut Vec<FrameId>) {
        // Here a path is an index into `links`, each of which is a frame and the path of its callers.
        let mut links = Vec::new();
        let mut path = WithoutArt::new(None);
        for &frame in frames.iter().rev() {
            path = path.push(profile.function(profile.frame(frame).function), |callers| {
                links.push((frame, callers));
                Some(links.len() - 1)
            });
        }
        frames.truncate(path.hides_last.into());
        let mut next = path.shown;
        while let Some(&(frame, callers)) = next.map(|index| &links[index]) {
            frames.push(frame);
            next = callers;
        }
    }
}
