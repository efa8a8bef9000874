//! The settings of the trace buffer that a run has changed, kept in a file so that the next run can put them back.

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dp_args::note;
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use super::contents::TRACEPOINTS;
use crate::android::{is_android, property, set_property};
use crate::system::{boot_id, read_line};
use crate::tracefs::Tracefs;
use crate::{Error, Result, fail};

/// A setting with such a name is a system property. Any other is a file of tracefs.
const PROPERTIES: &str = "debug.atrace.";
pub(super) const TAGS: &str = "debug.atrace.tags.enableflags";
pub(super) const FILES: [&str; 4] = ["trace_clock", "buffer_size_kb", "options/overwrite", "tracing_on"];
/// atrace and Perfetto set these when they start, to other values than ours.
const TELLTALES: [&str; 2] = ["trace_clock", "buffer_size_kb"];
const LONGEST_JOURNAL: u64 = 64 << 10;
const IS_TAKEN: &str = "another droidperf is using the kernel's trace buffer";

/// atrace writes no leading zeros, so these tell our tags from the same ones of its own.
pub(super) fn tags_text(tags: u64) -> String {
    format!("{tags:#018x}")
}

fn path() -> &'static str {
    if is_android() { "/data/local/tmp/droidperf.trace" } else { "/run/droidperf.trace" }
}

pub(super) fn enable_file(system: &str, name: &str) -> String {
    format!("events/{system}/{name}/enable")
}

/// In the form in which it is written.
pub(super) fn setting(root: &Path, name: &str) -> Option<String> {
    if name.starts_with(PROPERTIES) {
        return Some(property(name).unwrap_or_default());
    }
    let text = read_line(root.join(name))?;
    // The clock in use is in brackets. A buffer that has never been used reads `7 (expanded: 1408)`.
    let chosen = text.split_once('[').or_else(|| text.split_once("expanded: ")).map_or(&*text, |(_, rest)| rest);
    Some(chosen.split([']', ')', '*']).next()?.to_owned())
}

fn write(root: &Path, name: &str, value: &str) -> Result<()> {
    if !name.starts_with(PROPERTIES) {
        let path = root.join(name);
        return fs::write(&path, value).map_err(|error| Error::cannot(&format!("write {}", path.display()), error));
    } else if !set_property(name, value) {
        fail!(Denied, "cannot set the property {name}");
    }
    Ok(())
}

/// Shell can write the journal, and root may act on it, so it can only name what shell may change anyway.
fn is_ours_to_change(name: &str) -> bool {
    name.starts_with(PROPERTIES)
        || FILES.contains(&name)
        || TRACEPOINTS.iter().any(|(system, event)| enable_file(system, event) == name)
}

/// The right to change the settings, which one run has at a time. Dropping it puts them back.
#[derive(Debug)]
pub(super) struct Journal {
    root: PathBuf,
    file: File,
    /// The boot's id, then `NAME\tOLD` before each change and `NAME\tOLD\tNEW` after it.
    text: String,
}

impl Journal {
    /// Fails if a living run has it. `None` if there is none, unless it is to be made.
    fn open(root: &Path, makes_it: bool) -> Result<Option<Self>> {
        let mut options = File::options();
        options.read(true).append(true).create_new(makes_it).custom_flags(O_NOFOLLOW | O_NONBLOCK);
        let file = match options.open(path()) {
            Ok(file) => file,
            Err(_) if !makes_it => return Ok(None),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => fail!(Other, "{IS_TAKEN}"),
            Err(error) => return Err(Error::cannot(&format!("write {}", path()), error)),
        };
        // Its last holder removes it before letting go.
        if file.try_lock().is_err() || file.metadata().is_ok_and(|it| it.nlink() != 1) {
            fail!(Other, "{IS_TAKEN}");
        }
        if makes_it {
            let _ = file.set_permissions(Permissions::from_mode(if is_android() { 0o666 } else { 0o600 }));
        }
        let mut text = String::new();
        let _ = (&file).take(LONGEST_JOURNAL).read_to_string(&mut text);
        Ok(Some(Self { root: root.to_owned(), file, text }))
    }

    /// Puts back what a killed run has left. Fails if a living one has the buffer.
    pub fn settle(root: &Path) -> Result<()> {
        if Self::open(root, false)?.is_some_and(|left| left.is_current()) {
            note!("note: restored the settings of the trace buffer, which a killed run had left changed");
        }
        Ok(())
    }

    pub fn begin(root: &Path) -> Result<Self> {
        let Some(mut journal) = Self::open(root, true)? else { fail!(Other, "cannot write {}", path()) };
        journal.add(&boot_id())?;
        Ok(journal)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let line = format!("{line}\n");
        self.text += &line;
        self.file.write_all(line.as_bytes()).map_err(|error| Error::cannot(&format!("write {}", path()), error))
    }

    /// A property is written even if it has that value, since that makes processes read the others again.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let Some(old) = setting(&self.root, name) else { fail!(Denied, "cannot read {name} in tracefs") };
        self.add(&format!("{name}\t{old}"))?;
        if old != value || name.starts_with(PROPERTIES) {
            write(&self.root, name, value)?;
        }
        if TELLTALES.contains(&name) {
            // The kernel rounds a size.
            self.add(&format!("{name}\t{old}\t{}", setting(&self.root, name).unwrap_or_default()))?;
        }
        Ok(())
    }

    fn changes(&self) -> impl DoubleEndedIterator<Item = Vec<&str>> {
        self.text.lines().map(|line| line.split('\t').collect::<Vec<_>>()).filter(|words| is_ours_to_change(words[0]))
    }

    /// Whether the buffer is still as we set it up. If not, it has a new user, whose settings must stay.
    pub fn is_current(&self) -> bool {
        let holds = |words: Vec<&str>| words.len() < 3 || setting(&self.root, words[0]).as_deref() == Some(words[2]);
        self.text.starts_with(&boot_id()) && self.changes().all(holds)
    }

    fn has_our_tags(&self) -> bool {
        let is_padded = |tags: String| tags.len() == tags_text(0).len() && tags.starts_with("0x0");
        self.text.starts_with(&boot_id()) && property(TAGS).is_some_and(is_padded)
    }

    /// Puts back the settings whose names start with `prefix`. Returns whether there are any.
    fn restore(&self, prefix: &str) -> bool {
        let is_wanted = |words: &Vec<&str>| words.len() == 2 && words[0].starts_with(prefix);
        let mut changes: Vec<_> = self.changes().rev().filter(is_wanted).collect();
        // Processes read the list of apps only when the tags change.
        if let Some(tags) = changes.iter().position(|words| words[0] == TAGS) {
            let tags = changes.remove(tags);
            changes.push(tags);
        }
        for words in &changes {
            let is_due = words[0] == TAGS || setting(&self.root, words[0]).as_deref() != Some(words[1]);
            if is_due && let Err(error) = write(&self.root, words[0], words[1]) {
                note!("warning: {error}, to restore it to '{}'", words[1]);
            }
        }
        !changes.is_empty()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if !self.is_current() {
            // A new user that wants no sections would leave ours on until the next boot.
            if self.has_our_tags() {
                self.restore(PROPERTIES);
            }
        } else if self.restore("") {
            // This empties the buffer.
            let _ = File::create(self.root.join("trace"));
        }
        let _ = fs::remove_file(path());
    }
}

/// Puts back what a run that was killed has left changed.
pub fn restore_after_kill() {
    if Path::new(path()).exists()
        && let Ok(tracefs) = Tracefs::find()
    {
        let _ = Journal::settle(&tracefs.root);
    }
}
