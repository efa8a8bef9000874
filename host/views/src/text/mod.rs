//! Plain text, for pipes and `--stdio`.

mod annotation;
mod diff;
mod graph;
mod report;
mod verdict;

use std::io::{self, Write};

pub use graph::{Graph, GraphForm};
pub use report::ReportStyle;
pub use verdict::verdict;

use crate::layout::{Styled, Tone};

pub struct Printer<W> {
    pub out: W,
    pub has_colour: bool,
}

impl<W: Write> Printer<W> {
    pub fn lines(&mut self, lines: &[Styled]) -> io::Result<()> {
        lines.iter().try_for_each(|line| self.styled(line))
    }

    fn styled(&mut self, line: &Styled) -> io::Result<()> {
        for (tone, text) in line.parts() {
            let code = match tone {
                Tone::Plain => None,
                Tone::Faint => Some(2),
                Tone::Source => Some(36),
                Tone::Warm => Some(32),
                Tone::Hot => Some(31),
            };
            match code.filter(|_| self.has_colour) {
                Some(code) => write!(self.out, "\x1b[{code}m{text}\x1b[0m")?,
                None => self.out.write_all(text.as_bytes())?,
            }
        }
        writeln!(self.out)
    }

    fn line(&mut self, text: &str) -> io::Result<()> {
        self.styled(&Styled::new(Tone::Plain, text.trim_end()))
    }

    fn comment(&mut self, text: &str) -> io::Result<()> {
        self.line(&format!("# {text}"))
    }
}
