//! Asks the CPU for memory that will soon be read, and does not wait for it.
#![allow(unsafe_code)]

/// The bytes that one request brings.
pub const CACHE_LINE: usize = 64;

/// There need be no such item.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    prefetch_address(items.as_ptr().wrapping_add(index).cast());
}

/// The address need not be valid. A 32-bit program does nothing.
#[inline(always)]
pub fn prefetch_address(address: *const u8) {
    // SAFETY: these instructions are hints. They change nothing that a program can see, and never fault.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}
