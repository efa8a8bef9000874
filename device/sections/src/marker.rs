//! The text of a marker, as libcutils' trace-dev.cpp writes it.

/// What ties the two ends of an asynchronous section together, within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tie<'a> {
    /// The section's name or, for one on a track, the track's.
    pub scope: &'a str,
    pub cookie: &'a str,
}

/// One write to `trace_marker`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker<'a> {
    Begin(&'a str),
    /// It ends the innermost section of its thread.
    End,
    BeginAsync(&'a str, Tie<'a>),
    EndAsync(Tie<'a>),
    Instant(&'a str),
    Counter,
}

fn is_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits `SCOPE|COOKIE`.
fn tie(text: &str) -> Option<Tie<'_>> {
    let (scope, cookie) = text.rsplit_once('|')?;
    is_number(cookie).then_some(Tie { scope, cookie })
}

impl<'a> Marker<'a> {
    /// `None` for text that is no marker. The pid in it is not used, since the kernel says who wrote it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_end_matches(['\n', '\r', '\0']);
        if matches!(text, "E" | "E|") {
            return Some(Self::End);
        }
        let mut parts = text.splitn(3, '|');
        let letter = parts.next()?;
        parts.next().filter(|pid| is_number(pid))?;
        Some(match (letter, parts.next()) {
            ("E", _) => Self::End,
            ("B", Some(name)) => Self::Begin(name),
            ("S", Some(rest)) => tie(rest).map(|tie| Self::BeginAsync(tie.scope, tie))?,
            ("F" | "H", Some(rest)) => Self::EndAsync(tie(rest)?),
            ("G", Some(rest)) => {
                let (track, rest) = rest.split_once('|')?;
                let Tie { scope: name, cookie } = tie(rest)?;
                Self::BeginAsync(name, Tie { scope: track, cookie })
            }
            ("I", Some(name)) => Self::Instant(name),
            ("N", Some(rest)) => Self::Instant(rest.split_once('|')?.1),
            ("C", Some(_)) => Self::Counter,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_that_libcutils_writes_is_read() {
        let tie = |scope| Tie { scope, cookie: "-7" };
        let forms = [
            ("B|12|a|b\n", Marker::Begin("a|b")),
            ("E|12\r\n", Marker::End),
            ("E", Marker::End),
            ("E|", Marker::End),
            ("S|12|a|b|-7", Marker::BeginAsync("a|b", tie("a|b"))),
            ("F|12|a|-7", Marker::EndAsync(tie("a"))),
            ("G|12|track|a|-7", Marker::BeginAsync("a", tie("track"))),
            ("H|12|track|-7", Marker::EndAsync(tie("track"))),
            ("I|12|a", Marker::Instant("a")),
            ("N|12|track|a", Marker::Instant("a")),
            ("C|12|a|3", Marker::Counter),
        ];
        for (text, marker) in forms {
            assert_eq!(Marker::parse(text), Some(marker), "{text}");
        }
        for text in ["", "hello", "Eggs", "B|", "B|12", "B|x|a", "E|x", "S|12|a", "S|12|a|x", "G|12|a|7", "Z|12|a"] {
            assert_eq!(Marker::parse(text), None, "{text}");
        }
    }
}
