//! Option values with a syntax of their own.

use std::str::FromStr;
use std::time::Duration;

use crate::decimal::{self, BILLION};
use crate::duration::nanoseconds;

/// A length of time above zero: seconds, or a number with a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seconds(pub Duration);

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match nanoseconds(text) {
            Some(length) if length > 0 && length < BILLION * BILLION => Ok(Self(Duration::from_nanos(length))),
            _ => Err("expected a positive number of seconds, such as 2.5, or a time such as 50ms"),
        }
    }
}

/// A number of bytes, read as `20M` and shown as `20.0 MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl std::fmt::Display for ByteSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (unit, name) = if self.0 < 1 << 20 { (1 << 10, "KiB") } else { (1 << 20, "MiB") };
        let tenths = (self.0.saturating_mul(10).saturating_add(unit / 2)) / unit;
        write!(f, "{}.{} {name}", tenths / 10, tenths % 10)
    }
}

impl FromStr for ByteSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len()));
        let power = ["", "k", "m", "g"].iter().position(|it| *it == unit.trim_end_matches("ib").trim_end_matches('b'));
        match power.and_then(|power| decimal::times(number.trim(), 1 << (10 * power))) {
            Some(bytes @ 1..) => Ok(Self(bytes)),
            _ => Err("expected a size such as 500K, 20M or 1G"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingSize {
    Pages(u64),
    Bytes(u64),
}

impl FromStr for RingSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.trim().parse(), text.parse()) {
            (Ok(pages @ 1..=0x40000), _) => Ok(Self::Pages(pages)),
            (Err(_), Ok(ByteSize(bytes @ ..=0x4000_0000))) => Ok(Self::Bytes(bytes)),
            _ => Err("expected 1 to 262144 pages, or a size up to 1G"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frequency {
    Hertz(u64),
    Max,
}

impl Frequency {
    pub const DEFAULT_HERTZ: u64 = 4000;
}

impl FromStr for Frequency {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse() {
            Ok(hertz @ 1..) => Ok(Self::Hertz(hertz)),
            _ if text.trim().eq_ignore_ascii_case("max") => Ok(Self::Max),
            _ => Err("expected samples a second, or max"),
        }
    }
}

/// `0,2-3`, as perf and sysfs write it. Sorted, with no repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(pub Vec<u32>);

impl FromStr for CpuList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut cpus = Vec::new();
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            match (first.trim().parse::<u32>(), last.trim().parse()) {
                (Ok(first), Ok(last @ ..8192)) if first <= last => cpus.extend(first..=last),
                _ => return Err("expected CPU numbers below 8192, such as 0,2-3"),
            }
            cpus.sort_unstable();
            cpus.dedup();
        }
        Ok(Self(cpus))
    }
}

impl std::fmt::Display for CpuList {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, run) in self.0.chunk_by(|a, b| a + 1 == *b).enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, run[0])?;
            if let [_, .., last] = run {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    FramePointer,
    Dwarf { stack_bytes: u32 },
}

impl CallGraph {
    pub const DEFAULT: Self = Self::Dwarf { stack_bytes: 16384 };
}

impl FromStr for CallGraph {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().split(',').map(str::trim).collect::<Vec<_>>()[..] {
            ["fp"] => Ok(Self::FramePointer),
            ["dwarf"] => Ok(Self::DEFAULT),
            ["dwarf", size] => match size.parse() {
                Ok(ByteSize(bytes @ ..=65536)) => {
                    Ok(Self::Dwarf { stack_bytes: (bytes as u32).next_multiple_of(8).min(65528) })
                }
                _ => Err("the stack size must be from 1 to 65528 bytes"),
            },
            _ => Err("expected fp, dwarf or dwarf,SIZE"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorder {
    Droidperf,
    Simpleperf,
}

impl FromStr for Recorder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.trim().to_ascii_lowercase() {
            "droidperf" => Ok(Self::Droidperf),
            "simpleperf" => Ok(Self::Simpleperf),
            _ => Err("expected droidperf or simpleperf"),
        }
    }
}
