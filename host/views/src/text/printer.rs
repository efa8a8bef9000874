//! Puts styled lines on a stream.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::layout::{Styled, Tone};

/// The text of this many items is held at once, and a core takes on so many at a time.
const ITEMS_HELD: usize = 2048;
const ITEMS_FOR_A_CORE: usize = 32;

/// Writes the text views. The other files of this module each add one.
pub struct Printer<W> {
    pub out: W,
    pub has_colour: bool,
    /// That of the terminal, to which names are shortened. `None` leaves them whole.
    pub width: Option<usize>,
}

impl<W: Write> Printer<W> {
    /// For text that is fitted to a width even in a pipe.
    pub fn prose_width(&self) -> usize {
        self.width.unwrap_or(120)
    }

    /// For a file or a pipe.
    pub fn plain(out: W) -> Self {
        Self { out, has_colour: false, width: None }
    }

    pub fn lines(&mut self, lines: &[Styled]) -> io::Result<()> {
        lines.iter().try_for_each(|line| self.styled(line))
    }

    /// Prints the items in order. Their text is made on all cores, since demangling and formatting are slow.
    pub(super) fn each<T: Sync>(
        &mut self,
        items: &[T],
        print: impl Fn(&mut Printer<Vec<u8>>, &T) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        let Self { has_colour, width, .. } = *self;
        let text_of = |items: &[T]| -> io::Result<Vec<u8>> {
            let mut printer = Printer { out: Vec::new(), has_colour, width };
            items.iter().try_for_each(|item| print(&mut printer, item))?;
            Ok(printer.out)
        };
        for held in items.chunks(ITEMS_HELD) {
            let texts: Vec<_> = held.par_chunks(ITEMS_FOR_A_CORE).with_max_len(1).map(text_of).collect();
            for text in texts {
                self.out.write_all(&text?)?;
            }
        }
        Ok(())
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

    pub fn line(&mut self, text: &str) -> io::Result<()> {
        self.styled(&Styled::new(Tone::Plain, text.trim_end()))
    }

    pub(super) fn comment(&mut self, text: &str) -> io::Result<()> {
        self.line(&format!("# {text}"))
    }
}
