//! Which frames of a stack are shown.

use dp_unwind::End;

use dp_profile::{ArtRole, FrameId, Function, FunctionId, Profile, StackId, Tier};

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

/// A path on its way from the outermost frame inwards, which loses ART's plumbing next to a Java frame, and keeps
/// ART's own work. `P` stands for a path.
#[derive(Clone, Copy, Debug)]
pub(super) struct WithoutArt<P> {
    /// The path if the stack ends here.
    pub shown: P,
    /// The path if a Java frame comes next.
    before_java: P,
    /// The callers of the latest Java frame, if only frames that may be plumbing have come since.
    java_callers: Option<P>,
    /// The latest function is an interpreted method.
    follows_bytecode: bool,
}

impl<P: Copy + PartialEq> WithoutArt<P> {
    pub fn new(start: P) -> Self {
        Self { shown: start, before_java: start, java_callers: None, follows_bytecode: false }
    }

    /// `extend` gives a path with `function` added.
    #[inline]
    pub fn push(mut self, function: &Function, mut extend: impl FnMut(P) -> P) -> Self {
        let role = function.art_role(std::mem::take(&mut self.follows_bytecode));
        match (role, self.java_callers) {
            (None, _) if function.tier.is_some() || function.is_java => {
                let follows_bytecode = function.tier == Some(Tier::Interpreted);
                Self { java_callers: Some(self.before_java), follows_bytecode, ..Self::new(extend(self.before_java)) }
            }
            (None | Some(ArtRole::Work), _) => Self::new(extend(self.shown)),
            // Only a Java frame that follows shows that a frame with no name is plumbing.
            (Some(ArtRole::Unknown), _) | (Some(_), None) => Self { shown: extend(self.shown), ..self },
            // The compiled code that follows takes the place of the interpreted frame.
            (Some(ArtRole::Replacement), Some(callers)) => Self { before_java: callers, ..self },
            (Some(_), Some(callers)) if self.before_java == callers => self,
            (Some(_), Some(_)) => Self { shown: self.before_java, ..self },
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

    /// Whether a sample in ART's plumbing keeps that frame, so that it is the plumbing's own.
    pub(super) fn keeps_leaves(self, profile: &Profile) -> bool {
        !self.for_profile(profile).shows_art_frames && profile.library.header.conventions().credits_interpreter
    }

    /// As [`Shape::frames`], for a format in which the innermost frame gets the sample as its Self.
    pub fn credited_frames(self, profile: &Profile, stack: StackId, frames: &mut Vec<FrameId>) -> Option<FunctionId> {
        let cut = self.frames(profile, stack, frames);
        let function_of = |frame: FrameId| profile.frame(frame).function;
        if let Some(leaf) = profile.frame_ids(stack).next().filter(|_| self.keeps_leaves(profile))
            && profile.function(function_of(leaf)).art.is_some()
            && frames.first().copied().map(function_of) != Some(function_of(leaf))
        {
            frames.insert(0, leaf);
        }
        cut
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
        frames.clear();
        let mut next = path.shown;
        while let Some(&(frame, callers)) = next.map(|index| &links[index]) {
            frames.push(frame);
            next = callers;
        }
    }
}
