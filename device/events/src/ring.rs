//! The ring buffer that the kernel writes one CPU's records to.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use dp_perfdata::{CACHE_LINE, Raw, prefetch_address};
use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

use crate::sys::EventFd;
use crate::system::page_size;

const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;
const PREFETCHED_BYTES: usize = 2048;
/// Room for a switch record or a probe's hit, and for the record of a loss that may have to precede it.
const SMALL_RECORD: usize = 512;

/// A mapped ring, and the event that it belongs to.
#[derive(Debug)]
pub struct Ring {
    pub owner: EventFd,
    base: NonNull<c_void>,
    header_size: usize,
    data_size: usize,
    /// Holds a record that wraps around the end.
    joined: Vec<u8>,
    /// The position from which the kernel may have had no room for a small record.
    full_from: Option<usize>,
}

impl Ring {
    /// `pages` is a power of two.
    pub fn map(owner: EventFd, pages: usize) -> nix::Result<Self> {
        let header_size = page_size();
        let data_size = pages.checked_mul(page_size()).ok_or(Errno::ENOMEM)?;
        let length = NonZeroUsize::new(header_size + data_size).ok_or(Errno::EINVAL)?;
        // Faults during the run would fight with the other thread for the lock on our address space.
        let flags = MapFlags::MAP_SHARED | MapFlags::MAP_POPULATE;
        // SAFETY: a new mapping, at an address that the kernel chooses.
        let base = unsafe { mmap(None, length, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, flags, &owner, 0) }?;
        Ok(Self { owner, base, header_size, data_size, joined: Vec::new(), full_from: None })
    }

    /// The positions are 64 bits wide. A 32-bit reader uses their low halves: a 32-bit kernel keeps
    /// no more, and a 64-bit one masks the distance between them with the ring's size.
    fn position(&self, offset: usize) -> &AtomicUsize {
        // SAFETY: an aligned word of the header page, which lives as long as `self`.
        unsafe { AtomicUsize::from_ptr(self.base.as_ptr().byte_add(offset).cast()) }
    }

    /// Where the kernel will write its next record.
    fn head(&self) -> usize {
        self.position(HEAD_OFFSET).load(Ordering::Acquire)
    }

    fn tail(&self) -> usize {
        self.position(TAIL_OFFSET).load(Ordering::Relaxed)
    }

    pub fn size(&self) -> usize {
        self.data_size
    }

    /// The bytes of the records that wait.
    pub fn waiting(&self) -> usize {
        self.head().wrapping_sub(self.tail()).min(self.data_size)
    }

    /// The oldest record, in place unless it wraps around the end. `waiting` is the result of an earlier
    /// call of [`Ring::waiting`], less what has been released since.
    #[inline]
    pub fn peek(&mut self, waiting: usize) -> Option<Raw<'_>> {
        let waiting = waiting.min(self.data_size);
        let start = self.tail() & (self.data_size - 1);
        let before_end = waiting.min(self.data_size - start);
        let data = self.base.as_ptr().cast::<u8>().wrapping_add(self.header_size);
        // SAFETY: both parts lie in the mapping, between tail and head. The kernel leaves them alone
        // until the tail moves, which takes `&mut self`.
        let (first, second) = unsafe {
            (
                std::slice::from_raw_parts(data.add(start), before_end),
                std::slice::from_raw_parts(data, waiting - before_end),
            )
        };
        if let Some(record) = Raw::first(first) {
            return Some(record);
        }
        let size = usize::from(u16::from_le_bytes(*first.get(6..)?.first_chunk()?));
        self.joined.clear();
        self.joined.extend_from_slice(first);
        self.joined.extend_from_slice(second.get(..size.checked_sub(first.len())?)?);
        Raw::first(&self.joined)
    }

    /// Gives the oldest bytes back to the kernel. Returns whether small records may be missing after them. The kernel
    /// tells of a loss only with its next record in this ring, which may come long after those of other CPUs.
    #[inline]
    pub fn release(&mut self, bytes: usize) -> bool {
        let old_tail = self.tail();
        let tail = old_tail.wrapping_add(bytes);
        self.position(TAIL_OFFSET).store(tail, Ordering::Release);
        self.prefetch_record(tail.wrapping_add(bytes), bytes);
        let safe_length = self.data_size - SMALL_RECORD;
        if self.full_from.is_none() && self.head().wrapping_sub(old_tail) > safe_length {
            self.full_from = Some(old_tail.wrapping_add(safe_length));
        }
        self.full_from.take_if(|from| from.wrapping_sub(old_tail) < bytes).is_some()
    }

    /// Samples with stacks are all of one size, and lie too far apart for the CPU to foresee. Only their start is
    /// mostly of use, and their last word, which says how much.
    #[inline]
    fn prefetch_record(&self, start: usize, size: usize) {
        let data = self.base.as_ptr().cast::<u8>().wrapping_add(self.header_size);
        for offset in (0..size.min(PREFETCHED_BYTES)).step_by(CACHE_LINE).chain([size.wrapping_sub(1)]) {
            prefetch_address(data.wrapping_add(start.wrapping_add(offset) & (self.data_size - 1)));
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `map`, and no slice of it outlives `self`.
        let _ = unsafe { munmap(self.base, self.header_size + self.data_size) };
    }
}
