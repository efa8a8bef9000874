//! Chooses how much of the stack each event copies. The kernel makes the copy in the target's own time.

use dp_events::{CopySize, Spec};

/// An overflow adds this to an event's score, and any other stack takes 1 away. A large copy costs every sample, so
/// it takes more than 1 overflow in this many.
const OVERFLOW_WEIGHT: u32 = 200;
/// Samples are a storm if this many come within [`STORM_TIME`], which is 5,000 a second.
const STORM_SAMPLES: u32 = 1000;
const STORM_TIME: u64 = 200_000_000;
/// A storm is over when it has not been seen for this long.
const CALM_TIME: u64 = 2_000_000_000;
/// The bytes of a small copy.
pub const SMALL_COPY: u32 = 4096;
/// A stack that is deeper than this has too little room to grow in a small copy.
const SHALLOW_STACK: u64 = 3072;

/// How one sample's stack fitted its copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It takes this many bytes.
    Within(u64),
    /// It is deeper than a copy of this many.
    Beyond(u64),
}

#[derive(Clone, Copy, Debug, Default)]
struct EventSize {
    size: CopySize,
    may_shrink: bool,
    overflow_score: u32,
}

/// The size of each event's copies. It grows for good where stacks often overflow. It shrinks for as long as there is a
/// storm of waits whose stacks are all shallow, but never again once one has not been.
#[derive(Debug, Default)]
pub struct Sizing {
    events: Vec<EventSize>,
    /// When the latest storm was seen. Small copies may still come after they have been given up.
    stormed_at: Option<u64>,
    /// The latest run of shallow stacks, of the events that may shrink.
    run_start: u64,
    run_length: u32,
    /// What the sampler has not been told yet.
    pub changes: Vec<(usize, CopySize)>,
}

impl Sizing {
    pub fn new(specs: &[Spec]) -> Self {
        let size_of = |spec: &Spec| EventSize { may_shrink: spec.shallower_stack.is_some(), ..EventSize::default() };
        Self { events: specs.iter().map(size_of).collect(), ..Self::default() }
    }

    pub fn count(&mut self, event: usize, time: u64, fit: Fit) {
        let has_outgrown_small_copy = self.has_outgrown_small_copy(fit);
        let own = &mut self.events[event];
        match fit {
            Fit::Within(_) => own.overflow_score = own.overflow_score.saturating_sub(1),
            Fit::Beyond(_) if has_outgrown_small_copy => {}
            Fit::Beyond(_) => own.overflow_score = own.overflow_score.saturating_add(OVERFLOW_WEIGHT),
        }
        if own.overflow_score > 3 * OVERFLOW_WEIGHT {
            self.set(event, CopySize::Large);
        }
        match fit {
            Fit::Within(..=SHALLOW_STACK) if self.events[event].may_shrink => self.count_shallow(time),
            Fit::Within(..=SHALLOW_STACK) => {}
            _ if self.stormed_at.is_some() => self.never_shrink(),
            _ => self.run_length = 0,
        }
    }

    /// For a thread that was found asleep. It may wake at any time, and wait there again.
    pub fn count_sleeper(&mut self, fit: Fit) {
        if !matches!(fit, Fit::Within(..=SHALLOW_STACK)) {
            self.never_shrink();
        }
    }

    pub fn has_outgrown_small_copy(&self, fit: Fit) -> bool {
        self.stormed_at.is_some() && matches!(fit, Fit::Beyond(copied) if copied <= SMALL_COPY.into())
    }

    pub fn caught_up_to(&mut self, time: u64) {
        if self.stormed_at.is_some_and(|at| time.saturating_sub(at) > CALM_TIME) {
            self.change_all(CopySize::Small, CopySize::Usual);
        }
    }

    fn count_shallow(&mut self, time: u64) {
        if self.run_length == 0 || time.saturating_sub(self.run_start) > STORM_TIME {
            (self.run_start, self.run_length) = (time, 0);
        }
        self.run_length += 1;
        if self.run_length == STORM_SAMPLES {
            self.stormed_at = Some(time);
            self.change_all(CopySize::Usual, CopySize::Small);
        }
    }

    fn never_shrink(&mut self) {
        self.change_all(CopySize::Small, CopySize::Usual);
        self.events.iter_mut().for_each(|event| event.may_shrink = false);
    }

    /// Of the events that may shrink.
    fn change_all(&mut self, from: CopySize, to: CopySize) {
        for event in 0..self.events.len() {
            if self.events[event].may_shrink && self.events[event].size == from {
                self.set(event, to);
            }
        }
    }

    fn set(&mut self, event: usize, size: CopySize) {
        if std::mem::replace(&mut self.events[event].size, size) != size {
            self.changes.push((event, size));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOCK: usize = 0;
    const SWITCHES: usize = 1;

    fn sizing() -> Sizing {
        let events = [false, true].map(|may_shrink| EventSize { may_shrink, ..EventSize::default() }).to_vec();
        Sizing { events, ..Sizing::default() }
    }

    fn switch(sizing: &mut Sizing, per_second: u64, fit: Fit) -> Vec<(usize, CopySize)> {
        (0..per_second).for_each(|number| sizing.count(SWITCHES, number * 1_000_000_000 / per_second, fit));
        std::mem::take(&mut sizing.changes)
    }

    #[test]
    fn only_a_storm_of_shallow_waits_shrinks_the_copies() {
        assert_eq!(switch(&mut sizing(), 4000, Fit::Within(900)), []);
        assert_eq!(switch(&mut sizing(), 50_000, Fit::Within(3500)), []);
        assert_eq!(switch(&mut sizing(), 50_000, Fit::Within(900)), [(SWITCHES, CopySize::Small)]);
        let mut with_deep_sleeper = sizing();
        with_deep_sleeper.count_sleeper(Fit::Within(9000));
        assert_eq!(switch(&mut with_deep_sleeper, 50_000, Fit::Within(900)), []);
    }

    #[test]
    fn one_deep_stack_ends_the_small_copies_for_good_and_does_not_make_them_large() {
        let sizing = &mut sizing();
        switch(sizing, 50_000, Fit::Within(900));
        assert_eq!(switch(sizing, 100, Fit::Beyond(4096)), [(SWITCHES, CopySize::Usual)]);
        assert_eq!(switch(sizing, 50_000, Fit::Within(900)), []);
        assert_eq!(switch(sizing, 100, Fit::Beyond(16384)), [(SWITCHES, CopySize::Large)]);
    }

    #[test]
    fn the_copies_are_small_only_while_a_storm_lasts() {
        let sizing = &mut sizing();
        switch(sizing, 50_000, Fit::Within(900));
        sizing.caught_up_to(2_000_000_000);
        assert_eq!(sizing.changes, []);
        sizing.caught_up_to(4_000_000_000);
        assert_eq!(sizing.changes, [(SWITCHES, CopySize::Usual)]);
    }

    #[test]
    fn rare_overflows_leave_the_size_as_it_is() {
        let mut sizing = sizing();
        for number in 0..10_000 {
            sizing.count(CLOCK, 0, if number % 300 == 0 { Fit::Beyond(16384) } else { Fit::Within(900) });
        }
        assert_eq!(sizing.changes, []);
    }
}
