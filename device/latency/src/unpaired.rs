//! Why some entries and returns have no other half.

use crate::probes::Timed;

/// The entries and returns of one function that make no call, by what was seen of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unpaired {
    pub returns_without_entry: u64,
    /// Another call has taken their place on the stack.
    pub replaced: u64,
    pub open_at_thread_end: u64,
    pub open_at_end: u64,
    /// Records were lost while they were open.
    pub across_loss: u64,
}

/// Some calls that could not be timed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub count: u64,
    /// The rest of a sentence that starts with "they".
    pub reason: String,
}

/// Why a call is open.
pub const HAD_NOT_RETURNED: &str = "had not returned when the recording ended";

impl Unpaired {
    /// Whether the calls that were not seen to return can be taken to be under way. Where others were left without a
    /// return, so may these have been.
    pub fn open_calls_are_sure(&self, function: &Timed) -> bool {
        function.hidden_end.is_none() && self.replaced == 0
    }

    pub fn causes(&self, function: &Timed) -> Vec<Cause> {
        let mut causes = Vec::new();
        let mut add = |count: u64, reason: &str| {
            if count != 0 {
                causes.push(Cause { count, reason: reason.to_owned() });
            }
        };
        match &function.hidden_start {
            Some(why) => add(self.returns_without_entry, &format!("were not seen to start: {why}")),
            None => add(self.returns_without_entry, "began before the recording, or on another thread"),
        }
        if let Some(why) = &function.hidden_end {
            add(self.replaced + self.open_at_thread_end + self.open_at_end, &format!("were not seen to end: {why}"));
        } else {
            add(self.replaced, "were left without a return, as by an exception or longjmp");
            add(self.open_at_thread_end, "had not returned when their thread ended");
            add(self.open_at_end, HAD_NOT_RETURNED);
        }
        add(self.across_loss, "were under way while records were lost; record with a larger -m");
        causes
    }
}
