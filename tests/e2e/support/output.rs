use std::fmt;
use std::process::{Child, Command};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait_until;

pub struct Output {
    line: String,
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ {}\n{:.3000}{:.3000}[status {}]", self.line, self.out, self.err, self.status)
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status && !self.err.contains("panicked"), "expected status {status}:\n{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "expected `{text}`:\n{self}");
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.out.contains(text) && !self.err.contains(text), "did not expect `{text}`:\n{self}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }

    /// The rows of `stat --json`.
    pub fn counts(&self) -> Vec<Value> {
        self.err.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The total of an event in `stat --json`.
    #[track_caller]
    pub fn count(&self, event: &str) -> f64 {
        let rows: Vec<_> = self.counts().into_iter().filter(|row| row["event"] == event).collect();
        assert!(!rows.is_empty(), "no count of {event}:\n{self}");
        rows.iter().filter_map(|row| row["counter-value"].as_str().unwrap().parse::<f64>().ok()).sum()
    }

    /// The samples and losses in `record`'s last line.
    #[track_caller]
    pub fn recorded(&self) -> (u64, u64) {
        let (_, line) = self.err.split_once("Recorded ").unwrap_or_else(|| panic!("nothing was recorded:\n{self}"));
        let number = |index| line.split(' ').nth(index).unwrap().replace(',', "").parse().unwrap();
        (number(0), number(2))
    }
}

pub struct Running {
    line: String,
    child: Child,
    streams: [NamedTempFile; 2],
}

impl Running {
    pub(super) fn new(line: &str, mut command: Command) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command.stdout(streams[0].reopen().unwrap()).stderr(streams[1].reopen().unwrap()).spawn().unwrap();
        Self { line: line.to_owned(), child, streams }
    }

    fn stream(&self, index: usize) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.streams[index]).unwrap()).into_owned()
    }

    /// What it has written to stderr so far.
    pub fn errors(&self) -> String {
        self.stream(1)
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(text, || self.stream(1).contains(text) || self.child.try_wait().unwrap().is_some());
        assert!(self.stream(1).contains(text), "`{}` ended without `{text}`:\n{}", self.line, self.stream(1));
    }

    /// The line must have started its program with `exec`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn wait(mut self) -> Output {
        let status = self.child.wait().unwrap().code().unwrap_or(-1);
        Output { line: self.line.clone(), status, out: self.stream(0), err: self.stream(1) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

/// `report --json`.
pub struct Report(pub Value);

impl Report {
    pub fn rows(&self) -> &[Value] {
        self.0["events"][0]["rows"].as_array().unwrap()
    }

    pub fn total(&self) -> u64 {
        self.0["events"][0]["samples"].as_u64().unwrap()
    }

    pub fn quality(&self, name: &str) -> u64 {
        self.0["quality"][name].as_u64().unwrap()
    }

    /// The samples of the rows that have all these values.
    pub fn samples(&self, fields: &[(&str, &str)]) -> u64 {
        let rows = self.rows().iter().filter(|row| fields.iter().all(|(key, value)| row[key] == *value));
        rows.map(|row| row["samples"].as_u64().unwrap()).sum()
    }

    pub fn of(&self, symbol: &str) -> u64 {
        self.samples(&[("symbol", symbol)])
    }

    /// An emulated CPU skips the samples that fall while its host holds it up, though its threads' CPU time goes
    /// on. Four in five can go that way, so a workload in a guest should be good for 500.
    #[track_caller]
    pub fn has(self, fields: &[(&str, &str)]) -> Self {
        assert!(self.samples(fields) >= 10, "too few samples with {fields:?} in {:.3000}", self.0.to_string());
        self
    }

    #[track_caller]
    pub fn names(self, symbol: &str) -> Self {
        self.has(&[("symbol", symbol)])
    }
}
