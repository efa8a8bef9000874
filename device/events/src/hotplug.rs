//! Notices CPUs that come online. An event on a whole CPU dies when that goes offline, and cannot be
//! opened until it is back. A task's events need none of this.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

use dp_args::{CpuList, note};
use nix::libc;

use crate::system::{online_cpus, read_line};

/// The CPUs that exist, online or not.
pub fn present_cpus() -> Vec<u32> {
    let listed = read_line("/sys/devices/system/cpu/present").and_then(|list| list.parse::<CpuList>().ok());
    listed.map_or_else(online_cpus, |list| list.0)
}

/// The socket on which the kernel announces changes to devices.
fn uevents() -> Option<File> {
    let kind = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: a new descriptor is owned by nothing else. `sockaddr_nl` is plain integers, and `bind`
    // reads only its size.
    unsafe {
        let descriptor = libc::socket(libc::AF_NETLINK, kind, libc::NETLINK_KOBJECT_UEVENT);
        let socket = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
        let mut address: libc::sockaddr_nl = std::mem::zeroed();
        address.nl_family = libc::AF_NETLINK as libc::sa_family_t;
        address.nl_groups = 1;
        let size = size_of_val(&address) as libc::socklen_t;
        (libc::bind(descriptor, (&raw const address).cast(), size) == 0).then_some(socket)
    }
}

/// Follows the set of online CPUs.
#[derive(Debug)]
pub(crate) struct Hotplug {
    /// Tells at once, and also of a CPU that went and came back between two looks at `online`.
    uevents: Option<File>,
    online: Vec<u32>,
    /// Every CPU that has come online, each time that it did.
    arrivals: Vec<u32>,
}

impl Hotplug {
    /// `online` are the CPUs that events are being opened on.
    pub fn watch(online: Vec<u32>) -> Self {
        Self { uevents: uevents(), online, arrivals: Vec::new() }
    }

    /// It becomes readable when there may be news.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.uevents.as_ref().map(File::as_fd)
    }

    /// The CPUs that have come online since the last call. Unless a look `is_due`, it takes an announcement.
    pub fn news(&mut self, is_due: bool) -> Vec<u32> {
        let mut must_look = is_due;
        let mut message = [0; 128];
        while let Some(Ok(length @ 1..)) = self.uevents.as_mut().map(|socket| socket.read(&mut message)) {
            let subject = dp_perfdata::Cursor(&message[..length]).text();
            // A CPU is listed as online a little before it takes events, and announced only after.
            if let Some((_, number)) = subject.split_once("line@/devices/system/cpu/cpu") {
                self.online.retain(|&cpu| number.parse() != Ok(cpu));
                must_look = true;
            }
        }
        if !must_look {
            return Vec::new();
        }
        let before = std::mem::replace(&mut self.online, online_cpus());
        let arrived: Vec<_> = self.online.iter().copied().filter(|cpu| !before.contains(cpu)).collect();
        self.arrivals.extend(&arrived);
        arrived
    }

    pub fn state_gaps(&self) {
        let cpus = CpuList(present_cpus().into_iter().filter(|cpu| self.arrivals.contains(cpu)).collect());
        let gap = if self.uevents.is_some() { "the first few milliseconds" } else { "up to a second" };
        match self.arrivals.len() {
            0 => {}
            1 => note!("note: CPU {cpus} came online during the run; {gap} after that went unmeasured there"),
            count => note!("note: CPU {cpus} came online {count} times; {gap} after each went unmeasured there"),
        }
    }
}
