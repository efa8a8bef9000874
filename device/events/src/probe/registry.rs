//! The probes that tracefs holds.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

use nix::errno::Errno;

use super::locate::{Site, no_such_function};
use super::syntax::Definition;
use crate::tracefs::{Tracefs, Tracepoint, forbidden};
use crate::{Error, Result, fail};

/// A probe that tracefs lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defined {
    pub event: Tracepoint,
    pub is_user: bool,
    pub is_return: bool,
    /// The place and the arguments, in the kernel's words.
    pub detail: String,
}

/// Adds, lists and deletes probes through tracefs.
#[derive(Clone, Debug)]
pub struct Registry(pub Tracefs);

impl Registry {
    pub(super) fn control_file(&self, is_user: bool) -> PathBuf {
        self.0.root.join(if is_user { "uprobe_events" } else { "kprobe_events" })
    }

    /// Opens for appending: to truncate the file would delete every probe on the system.
    pub fn open(&self, is_user: bool) -> Result<File> {
        let path = self.control_file(is_user);
        let kind = if is_user { "uprobe" } else { "kprobe" };
        OpenOptions::new().append(true).open(&path).or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                fail!(Unsupported, "this kernel has no {kind}s: it needs CONFIG_{}_EVENTS", kind.to_uppercase())
            }
            ErrorKind::PermissionDenied => Err(forbidden(&path.to_string_lossy())),
            _ => Err(Error::cannot(&format!("open {}", path.display()), error)),
        })
    }

    pub fn list(&self) -> Result<Vec<Defined>> {
        let mut defined = Vec::new();
        for is_user in [false, true] {
            let text = match std::fs::read(self.control_file(is_user)) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(forbidden(&self.control_file(is_user).to_string_lossy()));
                }
                text => text.unwrap_or_default(),
            };
            defined.extend(String::from_utf8_lossy(&text).lines().filter_map(|line| {
                let (head, detail) = line.split_once(' ')?;
                let (group, name) = head.split_once(':')?.1.split_once('/')?;
                Some(Defined {
                    event: (group.into(), name.into()),
                    is_user,
                    is_return: head.starts_with('r'),
                    detail: detail.into(),
                })
            }));
        }
        Ok(defined)
    }

    pub fn add(&self, event: &Tracepoint, probe: &Definition, site: &Site) -> Result<Defined> {
        let (group, name) = event;
        self.open(site.in_file.is_some())?;
        // The kernel would silently add to the existing event.
        if self.list()?.iter().any(|defined| defined.event == *event) {
            fail!(
                Other,
                "{group}:{name} exists already; delete it with `probe -d {group}:{name}`, or choose a name with NAME="
            );
        }
        self.extend(event, probe, site)
    }

    /// Whether one event can have several probes, as from Linux 5.4.
    pub(super) fn can_extend(&self) -> bool {
        std::fs::read_to_string(self.0.root.join("README")).is_ok_and(|text| text.contains("Create/append/"))
    }

    /// Adds a probe to an event, which it creates if need be.
    pub(super) fn extend(&self, event: &Tracepoint, probe: &Definition, site: &Site) -> Result<Defined> {
        let (group, name) = event;
        let is_user = site.in_file.is_some();
        let mut control = self.open(is_user)?;
        let mut opened = None;
        let place = match &site.in_file {
            // The kernel splits the line at spaces and drops what follows a #.
            Some((path, offset)) if path.contains(|it: char| it.is_whitespace() || it == '#') => {
                let file =
                    opened.insert(File::open(path).map_err(|error| Error::cannot(&format!("read {path}"), error))?);
                format!("/proc/self/fd/{}:{:#x}", file.as_raw_fd(), offset.0)
            }
            Some((path, offset)) => format!("{path}:{:#x}", offset.0),
            None if probe.function.contains([' ', '#', '/', ':']) => {
                return Err(no_such_function(&probe.function, None));
            }
            None => format!("{}+{}", probe.function, probe.offset),
        };
        let detail = place + &probe.fetches(site.arch, !is_user)?;
        let mut write = |kind: &str| control.write_all(format!("{kind}:{group}/{name} {detail}\n").as_bytes());
        let written = match (probe.is_return, is_user) {
            (false, _) => write("p"),
            (true, true) => write("r"),
            // By default the kernel follows only a few calls at a time, and misses the returns of the others.
            // Before Linux 4.12 there is no other choice.
            (true, false) => write("r1024").or_else(|_| write("r")),
        };
        written.map_err(|error| rejection(probe, is_user, &detail, &error))?;
        Ok(Defined { event: event.clone(), is_user, is_return: probe.is_return, detail })
    }

    pub fn delete(&self, probe: &Defined) -> Result<()> {
        let (group, name) = &probe.event;
        self.open(probe.is_user)?.write_all(format!("-:{group}/{name}\n").as_bytes()).or_else(|error| {
            match error.kind() {
                ErrorKind::ResourceBusy => {
                    fail!(Other, "{group}:{name} is in use; stop what is counting or tracing it first")
                }
                _ => Err(Error::cannot(&format!("delete {group}:{name}"), error)),
            }
        })
    }
}

fn rejection(probe: &Definition, is_user: bool, detail: &str, error: &io::Error) -> Error {
    let reason = match Errno::from_raw(error.raw_os_error().unwrap_or(0)) {
        Errno::ENOENT if !is_user => return no_such_function(&probe.function, None),
        Errno::EILSEQ => "the offset is not the start of an instruction".to_owned(),
        Errno::EADDRNOTAVAIL => "several kernel functions have that name".to_owned(),
        Errno::EINVAL if probe.arguments.is_empty() => "it does not allow a probe at that place".to_owned(),
        Errno::EINVAL => "it does not know one of the registers or types, or allows no probe there".to_owned(),
        _ => error.to_string(),
    };
    Error::new(crate::Kind::Other, format!("the kernel rejects the probe '{detail}': {reason}"))
}
