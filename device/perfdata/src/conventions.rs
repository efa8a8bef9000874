//! How the recorders differ. Which of them wrote a file is settled when its header is read, and
//! the rest of the program asks for the one fact that it needs.

/// The program that wrote a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Perf,
    Simpleperf,
    Droidperf,
}

/// What can be relied on in one recorder's files.
#[derive(Debug, PartialEq, Eq)]
pub struct Conventions {
    /// The recorder's name, for showing.
    pub recorder: &'static str,
    /// Records are read in file order. Otherwise they must be sorted by time, round by round.
    pub is_in_time_order: bool,
    /// A library inside an APK is mapped under the APK's own path.
    pub maps_whole_apks: bool,
    /// A sample that holds its group's counts stands for a sample of each member.
    pub samples_stand_for_groups: bool,
    /// The names of kernel and JIT code were left on the recorded machine, which may be this one.
    pub leaves_names_behind: bool,
    /// Each binary that was hit has a [`BinaryNote`](crate::features::BinaryNote).
    pub notes_binaries: bool,
    /// An unfinished file starts with all that is needed to finish it.
    pub can_be_finished: bool,
    /// Frames in ART's interpreter are always followed by their Java methods.
    pub names_java: bool,
    /// Its own reports give the interpreter's samples to the interpreter, and tables of its files must agree with those.
    pub credits_interpreter: bool,
    /// Switch records have rings of their own, so a loss of samples is no loss of them.
    pub keeps_switches_apart: bool,
    pub(crate) points_into_calls: bool,
    pub(crate) has_header_records: bool,
}

const PERF: Conventions = Conventions {
    recorder: "perf",
    is_in_time_order: false,
    maps_whole_apks: true,
    samples_stand_for_groups: true,
    leaves_names_behind: true,
    notes_binaries: false,
    can_be_finished: false,
    names_java: false,
    credits_interpreter: false,
    keeps_switches_apart: false,
    points_into_calls: false,
    has_header_records: false,
};

const SIMPLEPERF: Conventions = Conventions {
    recorder: "simpleperf",
    is_in_time_order: true,
    maps_whole_apks: false,
    samples_stand_for_groups: false,
    leaves_names_behind: false,
    notes_binaries: false,
    can_be_finished: false,
    names_java: true,
    credits_interpreter: true,
    keeps_switches_apart: false,
    points_into_calls: true,
    has_header_records: true,
};

const DROIDPERF: Conventions = Conventions {
    recorder: "droidperf",
    is_in_time_order: true,
    maps_whole_apks: false,
    samples_stand_for_groups: false,
    leaves_names_behind: false,
    notes_binaries: true,
    can_be_finished: true,
    names_java: false,
    credits_interpreter: false,
    keeps_switches_apart: true,
    points_into_calls: false,
    has_header_records: false,
};

impl Dialect {
    pub(crate) fn conventions(self) -> &'static Conventions {
        match self {
            Self::Perf => &PERF,
            Self::Simpleperf => &SIMPLEPERF,
            Self::Droidperf => &DROIDPERF,
        }
    }
}
