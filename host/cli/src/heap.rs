//! Makes the allocator give large tables back to the system.
#![allow(unsafe_code)]

/// Once a large block is freed, glibc takes blocks up to that size from the asking thread's own heap, which then
/// stays as large as it has ever been. A fixed threshold keeps them in mappings, which also grow without a copy.
pub fn map_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls only set numbers, and no other thread runs yet.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 1 << 20);
        nix::libc::mallopt(nix::libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}
