//! The instruction sets that recordings come from.

/// The instruction set of a kernel, a process or a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    Arm,
    Arm64,
    X86,
    X86_64,
    Ppc64le,
}

impl Arch {
    /// From `uname -m`, or simpleperf's name for an architecture.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            // `armv8l` is what a 64-bit kernel tells a 32-bit process.
            "aarch64" | "arm64" | "armv8l" => Some(Self::Arm64),
            "x86_64" | "amd64" => Some(Self::X86_64),
            "x86" | "i386" | "i486" | "i586" | "i686" => Some(Self::X86),
            "ppc64le" => Some(Self::Ppc64le),
            _ => name.starts_with("arm").then_some(Self::Arm),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Arm => "arm",
            Self::Arm64 => "arm64",
            Self::X86 => "x86",
            Self::X86_64 => "x86_64",
            Self::Ppc64le => "ppc64le",
        }
    }

    pub fn is_x86(self) -> bool {
        matches!(self, Self::X86 | Self::X86_64)
    }

    pub fn word_size(self) -> u8 {
        if matches!(self, Self::Arm | Self::X86) { 4 } else { 8 }
    }

    /// What a 32-bit process on this kernel runs.
    #[must_use]
    pub fn narrowed(self) -> Self {
        match self {
            Self::Arm64 => Self::Arm,
            Self::X86_64 => Self::X86,
            other => other,
        }
    }
}
