//! Tells apart the contents that one file has had, where a map's record carries no build id.
//!
//! `cp` over a file keeps its path and inode, and a new file may get the inode of a deleted one. What
//! they cannot keep is the time of the last change, so that is noted whenever the file is mapped.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use dp_args::Clock;
use dp_events::read_clock;
use dp_perfdata::record::Mmap;
use dp_symbols::{Binary, apk};
use rustc_hash::FxHashMap;

/// Each further version of a file is recorded with an inode this much higher, which makes it another binary.
const INODE_STEP: u64 = (1 << 48) + 1;

/// Nanoseconds on the wall clock, which file times are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WallTime(pub u64);

impl WallTime {
    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self((seconds.max(0) as u64).saturating_mul(1_000_000_000).saturating_add(nanoseconds as u64))
    }

    /// Also moved by a rename, a link or a chmod. No program can set it.
    pub fn of_last_change(file: &Metadata) -> Self {
        Self::new(file.ctime(), file.ctime_nsec())
    }

    /// Moved only by writes, but `cp -p` and `adb push` set it back.
    pub fn of_last_write(file: &Metadata) -> Self {
        Self::new(file.mtime(), file.mtime_nsec())
    }
}

/// The file on disk that holds a binary: itself, or its APK.
pub fn metadata(path: &str) -> Option<Metadata> {
    std::fs::metadata(apk::file_on_disk(path)).ok()
}

/// One content of a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Version {
    /// The true one.
    pub inode: u64,
    pub mapped_at: WallTime,
    /// While the file at the path has this time of change, it has this content. `None` if it had
    /// changed or gone before we looked, so that only the process can still have it.
    pub last_change: Option<WallTime>,
    pid: i32,
}

/// The versions of all mapped files, by path and recorded inode.
#[derive(Debug, Default)]
pub struct Versions(FxHashMap<(String, u64), Version>);

impl Versions {
    /// Gives `map` the inode of the version that it mapped.
    pub fn identify(&mut self, map: &mut Mmap<'_>, mapped_at: WallTime) {
        if !map.build_id.is_empty() || map.inode == 0 {
            return;
        }
        let last_change = metadata(&map.path).map(|file| WallTime::of_last_change(&file));
        // A change that lies in the future was made before the clock was set back, as it is on a phone with no network.
        let now = WallTime(read_clock(Clock::Realtime));
        let last_change = last_change.filter(|&time| time <= mapped_at || time > now);
        let new = Version { inode: map.inode, mapped_at, last_change, pid: map.pid };
        let mut key = (map.path.to_string(), map.inode);
        while let Some(old) = self.0.get(&key) {
            if old.last_change == last_change && (last_change.is_some() || old.pid == new.pid) {
                map.inode = key.1;
                return;
            }
            key.1 = key.1.wrapping_add(INODE_STEP);
        }
        map.inode = key.1;
        self.0.insert(key, new);
    }

    pub fn of(&self, binary: &Binary) -> Version {
        let known = self.0.get(&(binary.path.clone(), binary.inode));
        known.copied().unwrap_or(Version { inode: binary.inode, ..Version::default() })
    }
}
