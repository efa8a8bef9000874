//! Lines of text whose parts have a tone, which each medium shows in its own way.

use dp_args::message::printable;

/// What a piece of text is, as far as that decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    Source,
    Warm,
    Hot,
}

impl Tone {
    /// perf's thresholds.
    pub fn of(percent: f64) -> Self {
        match percent {
            5.0.. => Self::Hot,
            0.5.. => Self::Warm,
            _ => Self::Plain,
        }
    }
}

/// One line. All text passes through [`Styled::with`], so it holds no control characters.
#[derive(Clone, Debug, Default)]
pub struct Styled(Vec<(Tone, String)>);

impl Styled {
    pub fn new(tone: Tone, text: &str) -> Self {
        Self::default().with(tone, text)
    }

    pub fn with(mut self, tone: Tone, text: &str) -> Self {
        self.0.push((tone, printable(text).into_owned()));
        self
    }

    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn parts(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.0.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    pub fn plain(&self) -> String {
        self.parts().map(|(_, text)| text).collect()
    }
}
