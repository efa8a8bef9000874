//! The file that `record` writes: claimed against other recorders, and put aside for each snapshot.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use dp_args::protocol::WORK_FOLDER;
use dp_events::android::is_android;
use dp_events::{Error, Kind, Result};

/// `adb shell` starts in `/`, where nobody may write.
pub fn cannot_write(path: &str) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let is_closed = matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem);
        let mut error = Error::cannot(&format!("write {path}"), cause);
        if is_closed && is_android() && !path.starts_with(WORK_FOLDER) {
            error.message += &format!("; run `cd {WORK_FOLDER}` first, or name a file there with -o");
        } else if is_closed {
            error.message += "; name another file with -o";
        }
        error
    }
}

/// Renames an earlier recording to `PATH.old`, as perf does.
pub fn keep_old(path: &str) -> Result<()> {
    if fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() > 0) {
        fs::rename(path, format!("{path}.old")).map_err(|error| Error::cannot(&format!("rename {path}"), error))?;
    }
    Ok(())
}

/// Fails if another recorder has the lock, or had it and has moved the file away since it was opened.
fn lock(file: &File, path: &str) -> Result<()> {
    let opened = file.metadata().map_err(cannot_write(path))?;
    let is_taken = opened.is_file()
        && (matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            || !fs::metadata(path).is_ok_and(|now| now.ino() == opened.ino()));
    if is_taken {
        return Err(Error::new(
            Kind::Other,
            format!("another recording is being written to {path}; name a file with -o"),
        ));
    }
    Ok(())
}

/// An empty file at `path`, locked for as long as it is open.
fn create(path: &str) -> Result<File> {
    let mut options = File::options();
    let file = options.read(true).write(true).create(true).mode(0o600).open(path).map_err(cannot_write(path))?;
    lock(&file, path)?;
    Ok(file)
}

/// The right to write to a path. An earlier recording stays there until [`Claim::into_file`].
pub struct Claim<'a> {
    path: &'a str,
    file: File,
    /// The file was made only to hold the lock, and goes again if no recording comes of it.
    is_placeholder: bool,
}

impl<'a> Claim<'a> {
    pub fn take(path: &'a str) -> Result<Self> {
        if !Path::new(path).exists() {
            return Ok(Self { path, file: create(path)?, is_placeholder: true });
        }
        // One that root left need not be readable, and is then renamed unlocked.
        let file = File::open(path).or_else(|_| File::open("/dev/null")).map_err(cannot_write(path))?;
        lock(&file, path)?;
        Ok(Self { path, file, is_placeholder: false })
    }

    pub fn into_file(mut self) -> Result<File> {
        if std::mem::take(&mut self.is_placeholder) {
            return self.file.try_clone().map_err(cannot_write(self.path));
        }
        keep_old(self.path)?;
        let _ = self.file.unlock();
        create(self.path)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.is_placeholder {
            let _ = fs::remove_file(self.path);
        }
    }
}

/// Gives a finished file its name as a snapshot, which it has only once it is whole.
fn publish(finished: &str, path: &str, number: u32) -> Result<()> {
    let name = dp_args::protocol::snapshot_name(path, number);
    keep_old(&name)?;
    fs::rename(finished, &name).map_err(cannot_write(&name))
}

/// Makes the output snapshot `number`, and returns an empty output.
pub fn put_aside(path: &str, number: u32) -> Result<File> {
    // /dev/null must keep its name.
    if Path::new(path).is_file() {
        publish(path, path, number)?;
    }
    create(path)
}

/// For an app, which may create no file: sends the output to the supervisor, and empties it.
pub fn send_away(mut output: File, mut supervisor: File) -> io::Result<File> {
    supervisor.write_all(&output.metadata()?.len().to_le_bytes())?;
    output.rewind()?;
    copy(&mut output, &mut supervisor)?;
    output.set_len(0)?;
    output.rewind()?;
    Ok(output)
}

/// The supervisor's end of [`send_away`]. It returns when the app has gone.
pub fn receive_snapshots(mut app: impl Read, path: &str) -> Result<()> {
    let partial = format!("{path}.part");
    let mut number = 0;
    let mut size = [0; 8];
    while app.read_exact(&mut size).is_ok() {
        number += 1;
        let mut snapshot = (&mut app).take(u64::from_le_bytes(size));
        File::create(&partial).and_then(|mut file| copy(&mut snapshot, &mut file)).map_err(cannot_write(&partial))?;
        publish(&partial, path, number)?;
    }
    Ok(())
}

/// Through `dyn`, since std's fast paths for each pair of types would cost the device binary more than they save.
fn copy(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<u64> {
    io::copy(from, to)
}
