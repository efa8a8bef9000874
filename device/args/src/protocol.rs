//! What the supervisor on the device tells the host, mixed into stderr. adb_client loses the exit
//! status and has no time-outs, so the status and a heartbeat travel this way.

/// Starts a message. The session's name follows, so that no workload's output is taken for one.
const START: char = '\u{1e}';

/// The shell on the device, and the folder that it may write to.
pub const WORK_FOLDER: &str = "/data/local/tmp";
pub const DEVICE_BINARY: &str = "/data/local/tmp/droidperf";

/// The endings of the files that a run keeps in the work folder while it lasts.
pub const RECORDING_SUFFIX: &str = ".data";
pub const COUNTS_SUFFIX: &str = ".counts";
pub const TRACEFS_SUFFIX: &str = ".tracefs";
const STAGED_PREFIX: &str = "droidperf-";
const ID_DIGITS: usize = 12;

/// A place for such a file. `id` must be that of no other run, here or on another host.
pub fn staged_path(id: u64, suffix: &str) -> String {
    format!("{WORK_FOLDER}/{STAGED_PREFIX}{:0ID_DIGITS$x}{suffix}", id % (1 << (4 * ID_DIGITS)))
}

/// `None` if [`staged_path`] gives no file this name. That of a binary being deployed has no ending.
pub fn staged_suffix(name: &str) -> Option<&str> {
    let (id, suffix) = name.strip_prefix(STAGED_PREFIX)?.split_at_checked(ID_DIGITS)?;
    let is_known = ["", RECORDING_SUFFIX, COUNTS_SUFFIX, TRACEFS_SUFFIX].contains(&suffix);
    (is_known && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(suffix)
}

pub fn is_staged_recording(path: &str) -> bool {
    let name = path.strip_prefix(WORK_FOLDER).and_then(|rest| rest.strip_prefix('/'));
    name.and_then(staged_suffix) == Some(RECORDING_SUFFIX)
}

/// The name of a recording's snapshot. They count from 1.
pub fn snapshot_name(output: &str, number: u32) -> String {
    format!("{output}.{number}")
}

/// What the supervisor says beside the job's own output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// Sent at the start and each second after, with the process to signal.
    Alive(u32),
    Status(u32),
}

impl Message {
    pub fn encode(self, session: &str) -> String {
        match self {
            Self::Alive(pid) => format!("{START}{session} a{pid}\n"),
            Self::Status(code) => format!("{START}{session} s{code}\n"),
        }
    }
}

/// Takes the messages out of a stream that may be cut anywhere.
#[derive(Debug)]
pub struct Filter {
    prefix: Vec<u8>,
    held: Vec<u8>,
}

impl Filter {
    pub fn new(session: &str) -> Self {
        Self { prefix: format!("{START}{session} ").into_bytes(), held: Vec::new() }
    }

    /// Returns the bytes that are not messages, and the messages.
    pub fn feed(&mut self, bytes: &[u8]) -> (Vec<u8>, Vec<Message>) {
        let (mut text, mut messages) = (Vec::new(), Vec::new());
        for &byte in bytes {
            if let Some([kind, digits @ ..]) = self.held.strip_prefix(&self.prefix[..]).filter(|_| byte == b'\n') {
                let number = String::from_utf8_lossy(digits).parse().ok();
                messages.extend(number.map(if *kind == b's' { Message::Status } else { Message::Alive }));
                self.held.clear();
                continue;
            }
            if self.prefix.get(self.held.len()).is_some_and(|&expected| expected != byte) {
                text.append(&mut self.held);
            }
            if self.held.is_empty() && byte != self.prefix[0] { text.push(byte) } else { self.held.push(byte) }
        }
        (text, messages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_wherever_the_stream_is_cut() {
        let stream =
            format!("a\x1e\x1eother s1\nb\x1e{}c{}", Message::Alive(7).encode("id"), Message::Status(3).encode("id"));
        for size in 1..stream.len() {
            let mut filter = Filter::new("id");
            let (text, messages): (Vec<_>, Vec<_>) =
                stream.as_bytes().chunks(size).map(|part| filter.feed(part)).unzip();
            assert_eq!(text.concat(), b"a\x1e\x1eother s1\nb\x1ec");
            assert_eq!(messages.concat(), [Message::Alive(7), Message::Status(3)]);
        }
    }
}
