//! Puts styled lines on a stream.

use std::io::{self, Write};

use crate::layout::{Styled, Tone};

/// Writes the text views. The other files of this module each add one.
pub struct Printer<W> {
    pub out: W,
    pub has_colour: bool,
    /// That of the terminal, to which names are shortened. `None` leaves them whole.
    pub width: Option<usize>,
}

impl<W: Write> Printer<W> {
    /// For a file or a pipe.
    pub fn plain(out: W) -> Self {
        Self { out, has_colour: false, width: None }
    }

    pub fn lines(&mut self, lines: &[Styled]) -> io::Result<()> {
        lines.iter().try_for_each(|line| self.styled(line))
    }

    pub(super) fn styled(&mut self, line: &Styled) -> io::Result<()> {
        for (tone, text) in line.parts() {
            let code = match tone {
                Tone::Plain => None,
                Tone::Faint => Some(2),
                Tone::Source => Some(36),
                Tone::Warm => Some(32),
                Tone::Hot => Some(31),
            };
            match code {
                Some(code) if self.has_colour => write!(self.out, "\x1b[{code}m{text}\x1b[0m")?,
                _ => self.out.write_all(text.as_bytes())?,
            }
        }
        writeln!(self.out)
    }

    pub(super) fn line(&mut self, text: &str) -> io::Result<()> {
        self.styled(&Styled::new(Tone::Plain, text.trim_end()))
    }

    pub(super) fn comment(&mut self, text: &str) -> io::Result<()> {
        self.line(&format!("# {text}"))
    }
}
