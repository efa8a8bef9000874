use Direction::{In, Out, Preempted};

use super::*;

const TID: i32 = 7;
const WORK: StackId = StackId(100);
const READ: StackId = StackId(101);

fn at(time: u64) -> Seen {
    Seen { pid: TID, tid: TID, runner: Runner::default(), time }
}

/// A thread that runs from 0, is sampled at 10, and goes to sleep in `READ` at 20.
fn asleep() -> Schedule {
    let mut schedule = Schedule::default();
    schedule.found(at(0), None);
    schedule.sample(at(10), None, WORK);
    schedule.leaving(at(19), None, Some(READ), None);
    schedule.switch(at(20), Out);
    schedule
}

/// Each stretch up to `end` in time order, as `LENGTH STATE WHERE`, and ` woken` if it has a waker.
fn story(mut schedule: Schedule, end: u64) -> Vec<String> {
    schedule.settle(end);
    schedule.ended.retain(|stretch| stretch.start.tid == TID);
    schedule.ended.sort_by_key(|stretch| stretch.start.time);
    let tell = |stretch: &Stretch| {
        let place = match stretch.whereabouts {
            Whereabouts::In(WORK) => "work".to_owned(),
            Whereabouts::In(READ) => "read".to_owned(),
            other => format!("{other:?}"),
        };
        let woken = if stretch.waker.is_some() { " woken" } else { "" };
        format!("{} {} {place}{woken}", stretch.length, State::name_or_unknown(stretch.state))
    };
    schedule.ended.iter().map(tell).collect()
}

#[test]
fn a_wake_up_splits_a_wait_and_running_goes_to_the_next_sample() {
    let mut schedule = asleep();
    schedule.wake(TID, 70, Waker::Interrupt);
    schedule.wake(TID, 71, Waker::Interrupt);
    schedule.switch(at(75), In);
    schedule.sample(at(80), None, WORK);
    assert_eq!(
        story(schedule, 80),
        ["10 running work", "10 running work", "50 sleeping read woken", "5 runnable read", "5 running work"]
    );
}

#[test]
fn a_thread_that_is_asleep_at_the_end_is_counted_to_the_end() {
    assert_eq!(story(asleep(), 500), ["10 running work", "10 running work", "480 sleeping read"]);
}

#[test]
fn a_thread_first_seen_waking_has_waited_since_the_start_in_no_known_state() {
    let mut schedule = Schedule::default();
    schedule.switch(Seen { tid: 8, ..at(100) }, Out);
    schedule.switch(at(400), In);
    assert_eq!(story(schedule, 410), ["300 unknown BeforeRecording", "10 running NotSampled"]);
}

#[test]
fn a_wait_never_borrows_the_stack_or_state_of_the_one_before() {
    let mut schedule = Schedule::default();
    schedule.leaving(at(0), None, Some(READ), Some(State::Blocked));
    for (time, direction) in [(0, Out), (10, In), (10, Out), (30, In), (30, Preempted)] {
        schedule.switch(at(time), direction);
    }
    assert_eq!(story(schedule, 60), ["10 blocked read", "20 sleeping StackNotKept", "30 runnable StackNotKept"]);
}

#[test]
fn lost_records_do_not_lengthen_a_wait() {
    let mut schedule = asleep();
    schedule.gaps.saw(Some(0), 25);
    schedule.gaps.lost(Some(0), 900);
    schedule.wake(TID, 950, Waker::Interrupt);
    assert_eq!(story(schedule, 950)[2..4], ["5 sleeping read", "925 unknown Lost"]);
}

#[test]
fn a_thread_that_leaves_twice_was_not_waiting_in_between() {
    let mut schedule = asleep();
    schedule.switch(at(900), Out);
    assert_eq!(story(schedule, 900)[2], "880 unknown Lost");
}

#[test]
fn a_thread_woken_on_its_way_out_is_runnable_unless_it_is_woken_again() {
    let woken_early = || {
        let mut schedule = Schedule::default();
        schedule.leaving(at(0), None, Some(READ), None);
        schedule.wake(TID, 0, Waker::Interrupt);
        schedule.switch(at(0), Out);
        schedule
    };
    let mut once = woken_early();
    once.switch(at(50), In);
    assert_eq!(story(once, 50), ["50 runnable read"]);
    let mut twice = woken_early();
    twice.wake(TID, 40, Waker::Interrupt);
    twice.switch(at(50), In);
    assert_eq!(story(twice, 50), ["40 sleeping read woken", "10 runnable read"]);
}

#[test]
fn a_thread_lives_from_its_fork_to_its_exit_and_only_if_it_is_recorded() {
    let mut schedule = Schedule::default();
    schedule.fork(at(10));
    schedule.switch(at(15), In);
    schedule.exit(TID, 40);
    schedule.switch(at(45), Out);
    assert_eq!(story(schedule, 100), ["5 runnable NotStarted", "25 running NotSampled"]);

    let mut unrecorded = Schedule::default();
    unrecorded.fork(at(10));
    assert!(story(unrecorded, 100).is_empty());
}

#[test]
fn exec_in_a_second_thread_ends_that_thread_and_revives_the_first() {
    let mut schedule = Schedule::default();
    schedule.found(at(0), None);
    schedule.found(Seen { tid: 8, ..at(0) }, None);
    schedule.exit(TID, 10);
    schedule.exec(TID, 20);
    schedule.sample(at(20), None, WORK);
    assert_eq!([TID, 8].map(|tid| schedule.tracks[&tid].is_followed()), [true, false]);
}

#[test]
fn running_never_borrows_the_stack_of_another_kind_of_job() {
    let mut schedule = Schedule::default();
    schedule.found(at(0), None);
    for (time, kind) in [(0, 1), (3, 2), (10, 1)] {
        schedule.set_job(TID, time, Some(Job { kind, client: 0 }));
        if kind == 2 {
            schedule.sample(at(10), None, READ);
        }
    }
    schedule.sample(at(15), None, WORK);
    assert_eq!(schedule.ended.iter().filter(|stretch| !stretch.borrows_stack).count(), 2);
    assert_eq!(story(schedule, 15), ["3 running work", "7 running read", "5 running work"]);
}
