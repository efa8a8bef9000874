//! What `diff` has found, and its verdict.

use dp_analysis::{Change, Comparison, Verdict, judge};
use dp_views::text::{change_label, verdict_line};

/// The comparison of one event, or of the operations.
pub struct Compared {
    pub name: String,
    pub is_time: bool,
    pub comparison: Comparison,
}

/// The comparison of all that both sides have.
#[derive(Default)]
pub struct Outcome {
    pub events: Vec<Compared>,
    pub operations: Option<Compared>,
    /// What the sides are, unless they are recordings.
    pub caption: Option<String>,
    /// On the machine, and on why operations grew.
    pub findings: Vec<String>,
    /// The rows of operations that grew by waiting for a CPU.
    pub excused: Vec<String>,
    /// The events of the first run that another lacks, each as a sentence.
    pub missing: Vec<String>,
}

impl Outcome {
    pub fn all(&self) -> impl Iterator<Item = &Compared> {
        self.events.iter().chain(&self.operations)
    }

    /// The worst of the verdicts, and the line that says it. One that names a row goes before one that does not.
    pub fn verdict(&self, limit: f64) -> Option<(Verdict, String)> {
        let is_excused = |change: &Change| self.excused.contains(&change_label(change));
        let judged: Vec<_> = self.all().map(|it| (it, judge(&it.comparison, limit, is_excused))).collect();
        let (compared, judgement) = judged.iter().rev().max_by_key(|(_, judgement)| {
            (judgement.verdict, judgement.change.as_ref().is_some_and(|change| !change.name.is_empty()))
        })?;
        if let (Verdict::Passed | Verdict::Undecided, Some(missing)) = (judgement.verdict, self.missing.first()) {
            return Some((Verdict::Undecided, format!("Undecided: {missing}. Measure every run with the same -e")));
        }
        Some((judgement.verdict, verdict_line(&compared.name, &compared.comparison, judgement, limit)))
    }
}
