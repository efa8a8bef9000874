//! A running process's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use dp_art::Memory;
use dp_events::procfs;

/// /proc/PID/mem. It stays with the program that ran when it was opened, and reads nothing once that is gone.
#[derive(Debug)]
pub struct ProcessMemory(File);

impl ProcessMemory {
    /// It takes the right to trace the process, but does not stop it.
    pub fn open(pid: i32) -> Option<Self> {
        File::open(format!("{}/mem", procfs::folder_of(pid))).ok().map(Self)
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        self.0.read_exact_at(buffer, address).is_ok()
    }
}
