//! `perf_event_open` and its ioctls.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use dp_perfdata::Attr;
use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::request_code_none;

const CLOSE_ON_EXEC: libc::c_ulong = 8;

#[cfg(not(target_arch = "arm"))]
fn perf_event_open(attr: &Attr, tid: i32, cpu: i32, leader: c_int) -> c_int {
    use std::mem::offset_of;

    use perf_event_open_sys::bindings::perf_event_attr;
    const {
        assert!(offset_of!(Attr, sample_type) == offset_of!(perf_event_attr, sample_type));
        assert!(offset_of!(Attr, sample_stack_user) == offset_of!(perf_event_attr, sample_stack_user));
        assert!(offset_of!(Attr, sample_max_stack) == offset_of!(perf_event_attr, sample_max_stack));
    }
    let mut copy = *attr;
    // SAFETY: `Attr` is a prefix of the kernel's struct, and the kernel touches only `attr.size` bytes.
    unsafe { perf_event_open_sys::perf_event_open((&raw mut copy).cast(), tid, cpu, leader, CLOSE_ON_EXEC) }
}

/// perf-event-open-sys has no bindings for 32-bit ARM.
#[cfg(target_arch = "arm")]
fn perf_event_open(attr: &Attr, tid: i32, cpu: i32, leader: c_int) -> c_int {
    let mut copy = *attr;
    // SAFETY: `Attr` is a prefix of the kernel's struct, and the kernel touches only `attr.size` bytes.
    unsafe { libc::syscall(libc::SYS_perf_event_open, &raw mut copy, tid, cpu, leader, CLOSE_ON_EXEC) }
}

nix::ioctl_write_ptr!(set_filter, b'$', 6, *const libc::c_char);
nix::ioctl_read_bad!(read_id, nix::request_code_read!(b'$', 7, size_of::<usize>()), u64);
nix::ioctl_write_int_bad!(enable, request_code_none!(b'$', 0));
nix::ioctl_write_int_bad!(disable, request_code_none!(b'$', 1));
nix::ioctl_write_int_bad!(set_output, request_code_none!(b'$', 5));

/// An open perf event.
#[derive(Debug)]
pub struct EventFd(OwnedFd);

impl EventFd {
    /// `None` stands for every task, or for any CPU.
    pub fn open(attr: &Attr, tid: Option<i32>, cpu: Option<u32>, leader: Option<&Self>) -> nix::Result<Self> {
        let cpu = cpu.map_or(-1, |cpu| cpu as i32);
        let leader = leader.map_or(-1, Self::raw);
        let fd = Errno::result(perf_event_open(attr, tid.unwrap_or(-1), cpu, leader))?;
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) }))
    }

    fn raw(&self) -> c_int {
        self.0.as_raw_fd()
    }

    /// Also reaches the copies that children have inherited. It cannot fail on an open event.
    pub fn set_enabled(&self, is_enabled: bool) {
        // SAFETY: these ioctls take a plain integer.
        let _ = unsafe { if is_enabled { enable(self.raw(), 0) } else { disable(self.raw(), 0) } };
    }

    pub fn send_records_to(&self, owner: &Self) -> nix::Result<()> {
        // SAFETY: the ioctl takes a plain integer.
        unsafe { set_output(self.raw(), owner.raw()) }.map(drop)
    }

    pub fn set_filter(&self, filter: &CStr) -> nix::Result<()> {
        // SAFETY: the kernel reads the text up to its NUL. Only the request's size is that of a pointer.
        unsafe { set_filter(self.raw(), filter.as_ptr().cast()) }.map(drop)
    }

    pub fn id(&self) -> nix::Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes one u64.
        unsafe { read_id(self.raw(), &raw mut id) }.map(|_| id)
    }
}

/// An event that has a ring hangs up once its task has exited, and every child that inherited it too.
pub fn have_hung_up<'a>(events: impl Iterator<Item = &'a EventFd>) -> Vec<bool> {
    let mut polled: Vec<_> = events.map(|event| PollFd::new(event.as_fd(), PollFlags::empty())).collect();
    let is_answered = poll(&mut polled, PollTimeout::ZERO).is_ok();
    polled.iter().map(|event| is_answered && event.any() == Some(true)).collect()
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
