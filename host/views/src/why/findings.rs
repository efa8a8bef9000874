//! Asks the analysis for all that the views of `why` show.

use anyhow::Result;
use dp_analysis::{Criteria, Explainer, Explanation, Link, Paths, Selection, Shape, subjects};
use dp_profile::{Profile, Subject};

/// All that `why` has found.
#[derive(Debug)]
pub struct Findings<'a> {
    pub profile: &'a Profile,
    pub paths: Paths,
    pub deadlocks: Vec<Vec<Link>>,
    pub explanations: Vec<Explanation>,
}

impl<'a> Findings<'a> {
    /// `names` and `criteria` choose the operations. With `keeps_episodes`, each cause says when it was at work.
    pub fn new(profile: &'a Profile, names: &[String], criteria: &Criteria, keeps_episodes: bool) -> Result<Self> {
        let subjects = subjects(&Selection::all(profile), names, criteria)?;
        let mut explainer = Explainer::new(profile, Shape { folds_recursion: true, ..Shape::default() });
        explainer.keeps_episodes = keeps_episodes;
        let explanations = subjects.into_iter().map(|subject| explainer.explain(subject)).collect();
        Ok(Self { profile, deadlocks: explainer.deadlocks(), explanations, paths: explainer.paths })
    }

    /// A sentence for the calls of each timed function that have no length, and so cannot be explained.
    pub fn untimed(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for kind in self.profile.kinds.iter().filter(|kind| kind.subject == Subject::Function) {
            for cause in &kind.unpaired {
                let (name, count, reason) = (&kind.name, cause.count, &cause.reason);
                lines.push(format!(
                    "Of the calls of {name}, {count} could not be timed, and may be slow: they {reason}."
                ));
            }
        }
        lines
    }
}
