//! The values of options that only `record` has.

use std::str::FromStr;
use std::time::Duration;

use crate::duration::nanoseconds;
use crate::values::ByteSize;

/// A clock that the kernel can stamp records with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    Realtime = 0,
    #[default]
    Monotonic = 1,
    MonotonicRaw = 4,
    Boottime = 7,
}

impl Clock {
    /// Linux's number for it.
    pub fn id(self) -> u32 {
        self as u32
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Realtime => "realtime",
            Self::Monotonic => "monotonic",
            Self::MonotonicRaw => "monotonic_raw",
            Self::Boottime => "boottime",
        }
    }
}

impl FromStr for Clock {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().trim_start_matches("clock_") {
            "realtime" | "real" | "0" => Ok(Self::Realtime),
            "monotonic" | "mono" | "1" => Ok(Self::Monotonic),
            "monotonic_raw" | "raw" | "4" => Ok(Self::MonotonicRaw),
            "boottime" | "boot" | "7" => Ok(Self::Boottime),
            _ => Err("expected monotonic, monotonic_raw, boottime or realtime"),
        }
    }
}

/// What makes `--switch-output` start a new file. SIGUSR2 always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchOutput {
    Signal,
    Bytes(u64),
    Every(Duration),
}

impl FromStr for SwitchOutput {
    type Err = &'static str;

    /// As in perf, `10m` is ten minutes and `10M` is a size.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected signal, a size such as 100M, or a time such as 30s or 10m";
        let text = text.trim();
        if text.is_empty() || text.eq_ignore_ascii_case("signal") {
            return Ok(Self::Signal);
        }
        for (unit, seconds) in [('m', 60), ('h', 3600), ('d', 86400)] {
            if let Some(Ok(count @ 1..)) = text.strip_suffix(unit).map(str::parse::<u32>) {
                return Ok(Self::Every(Duration::from_secs(u64::from(count) * seconds)));
            }
        }
        if text.ends_with(['s', 'S']) {
            return match nanoseconds(text) {
                Some(time @ 1..) => Ok(Self::Every(Duration::from_nanos(time))),
                _ => Err(EXPECTED),
            };
        }
        match text.parse() {
            Ok(ByteSize(bytes)) if text.ends_with(char::is_alphabetic) => Ok(Self::Bytes(bytes)),
            _ => Err(EXPECTED),
        }
    }
}

/// The value of `-z`: one of zstd's levels. Left out, it is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZstdLevel(pub u8);

impl FromStr for ZstdLevel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // simpleperf writes `-z=3`.
        match text.trim().trim_start_matches('=') {
            "" => Ok(Self(1)),
            level => level.parse().ok().filter(|&level| level <= 22).map(Self).ok_or("expected a level up to 22"),
        }
    }
}
