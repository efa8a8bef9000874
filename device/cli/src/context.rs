//! What the supervisor tells a process that it starts, and the output file that follows from that.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use dp_events::trace_buffer::use_relay;
use dp_events::tracefs::Tracefs;
use dp_events::{Error, Result, Supervision, inherited_file};

use crate::output_file::{cannot_write, put_aside, send_away};

/// How the supervisor has started this process. It says so in flags before the command.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context {
    pub is_supervised: bool,
    /// Only find out whether this user may run the command.
    pub is_check: bool,
    /// The output file, already open: an app may not create files where the host can fetch them.
    output: Option<i32>,
    /// With that, the pipe to send snapshots through.
    snapshots: Option<i32>,
}

impl Context {
    pub fn split_off(mut words: &[String]) -> (Self, &[String]) {
        let mut context = Self::default();
        while let [word, rest @ ..] = words {
            match word.split_once('=').unwrap_or((word, "")) {
                ("--supervised", _) => context.is_supervised = true,
                ("--check", _) => context.is_check = true,
                ("--snapshot-fd", number) => context.snapshots = number.parse().ok(),
                ("--out-fd", number) => context.output = number.parse().ok(),
                // An app may not read tracefs, so shell has copied the part that it needs.
                ("--tracefs", folder) => Tracefs::use_copy(folder),
                ("--trace-fds", descriptors) => use_relay(descriptors),
                _ => break,
            }
            words = rest;
        }
        (context, words)
    }

    pub fn supervision(self) -> Supervision {
        if self.is_supervised { Supervision::ByInput } else { Supervision::None }
    }

    pub fn has_output(self) -> bool {
        self.output.is_some()
    }

    pub fn create_output(self, path: &str, mode: u32) -> Result<File> {
        self.open_output(path, File::options().write(true).create(true).truncate(true).mode(mode))
    }

    /// Puts a finished recording aside as snapshot `number`, and returns an empty output.
    pub fn next_output(self, path: &str, number: u32) -> Result<File> {
        if let (Some(output), Some(snapshots)) = (self.output, self.snapshots) {
            let send = || send_away(inherited_file(output)?, inherited_file(snapshots)?);
            return send().map_err(|error| Error::cannot("hand over a snapshot", error));
        }
        let file = put_aside(path, number)?;
        self.let_adbd_read(path);
        Ok(file)
    }

    pub fn append_to_output(self, path: &str) -> Result<File> {
        self.open_output(path, File::options().append(true).create(true))
    }

    /// For an app to add to. Android's policy lets `run-as` inherit a file for writing, but not for appending.
    pub fn open_output_at_end(self, path: &str) -> Result<File> {
        let mut file = self.open_output(path, File::options().write(true).create(true))?;
        file.seek(SeekFrom::End(0)).map_err(cannot_write(path))?;
        Ok(file)
    }

    fn open_output(self, path: &str, options: &OpenOptions) -> Result<File> {
        let cannot = cannot_write(path);
        if let Some(number) = self.output {
            return inherited_file(number).map_err(cannot);
        }
        let file = options.open(path).map_err(cannot)?;
        self.let_adbd_read(path);
        Ok(file)
    }

    /// Written under su, the output must still be readable by the adbd that sends it to the host.
    pub fn let_adbd_read(self, path: &str) {
        if self.is_supervised {
            let _ = std::fs::set_permissions(path, Permissions::from_mode(0o644));
        }
    }
}
