//! The walk on made-up recordings. Thread 0 has the operations.

use std::num::NonZeroU64;
use std::ops::Range;

use dp_profile::{
    Context, CpuSwitch, Ending, Frequency, Kind, KindId, Operation, Profile, State, Subject, ThreadId, Waker,
};

use super::{Behind, Explainer, Explanation, Stuck, subjects};
use crate::select::{Criteria, Selection};
use crate::sketch::Sketch;
use crate::sums::Shape;

fn add_operations(sketch: &mut Sketch, operations: &[Range<u64>]) {
    sketch.builder.add_kind(Kind::new("request".into(), Subject::Function));
    for times in operations {
        sketch.builder.add_operation(Operation::new(KindId(0), ThreadId(0), times.clone(), Ending::Returned));
    }
}

/// Its threads are of one process.
fn sketch_with(operations: &[Range<u64>]) -> Sketch {
    let mut sketch = Sketch::with_threads(|_| 1);
    add_operations(&mut sketch, operations);
    sketch
}

/// `stack` ends in `~` for a lock, whose address is then 1.
fn wait(sketch: &mut Sketch, thread: u32, stack: &str, times: Range<u64>, waker: Option<Waker>) {
    let futex = NonZeroU64::new(stack.ends_with('~').into());
    sketch.stretch_in(
        Context { state: Some(State::Sleeping), waker, futex, ..Context::default() },
        thread,
        stack,
        times,
    );
}

fn by(thread: u32) -> Option<Waker> {
    Some(Waker::Thread { thread: ThreadId(thread), stack: None })
}

fn explain(profile: &Profile) -> Explanation {
    let subject = subjects(&Selection::all(profile), &["request".into()], &Criteria::default()).unwrap().remove(0);
    Explainer::new(profile, Shape::default()).explain(subject)
}

/// Each cause as `TIME KIND THREAD`, and then the threads of its chain.
fn causes(sketch: Sketch) -> Vec<String> {
    let tell = |cause: &super::Cause| {
        let chain: String = cause.via.iter().map(|link| format!(" {}", link.thread.0)).collect();
        format!("{} {} {}:{chain}", cause.time, cause.kind, cause.thread.0)
    };
    explain(&sketch.finish()).causes.iter().map(tell).collect()
}

#[test]
fn a_convoy_is_charged_to_each_holder_and_not_to_what_the_last_did_before_it_came() {
    let mut sketch = sketch_with(std::slice::from_ref(&(0..100)));
    wait(&mut sketch, 0, "a~", 0..100, by(2));
    sketch.stretch(1, "h", State::Running, 0, 95);
    wait(&mut sketch, 2, "s", 0..80, Some(Waker::Timer));
    wait(&mut sketch, 2, "b~", 80..95, by(1));
    sketch.stretch(2, "b", State::Running, 95, 5);
    sketch.stretch(3, "d", State::Running, 0, 100);
    assert_eq!(causes(sketch), ["95 running 1: 0", "5 running 2: 0"]);
}

/// A wait on a futex that is no lock.
fn wait_for_condition(sketch: &mut Sketch, thread: u32, times: Range<u64>, waker: Option<Waker>) {
    let context = Context { state: Some(State::Sleeping), waker, futex: NonZeroU64::new(2), ..Context::default() };
    sketch.stretch_in(context, thread, "c", times);
}

/// Thread 0 has an operation from 10 on. It or thread 3 is woken five times, the fourth time by `answer`. Thread 1 is busy, and
/// was woken by the operation if it `is_helper`.
fn with_stray_wake_ups(waiter: u32, answer: Option<Waker>, is_helper: bool) -> Vec<String> {
    let mut sketch = sketch_with(std::slice::from_ref(&(10..110)));
    if waiter != 0 {
        wait(&mut sketch, 0, "a", 10..110, by(waiter));
    }
    for (start, waker) in [(10, by(2)), (35, Some(Waker::Timer)), (60, by(2)), (85, answer), (110, by(2))] {
        wait_for_condition(&mut sketch, waiter, start..start + 24, waker);
        sketch.stretch(waiter, "r", State::Running, start + 24, 1);
    }
    wait(&mut sketch, 1, "i", 0..10, if is_helper { by(0) } else { Some(Waker::Timer) });
    sketch.stretch(1, "w", State::Running, 10, 200);
    sketch.stretch(2, "t", State::Running, 0, 200);
    causes(sketch)
}

#[test]
fn time_outs_and_stray_wake_ups_before_the_last_do_not_take_the_blame() {
    assert_eq!(with_stray_wake_ups(0, by(1), true), ["96 running 1: 0", "4 running 0:"]);
    assert_eq!(with_stray_wake_ups(3, by(1), true), ["96 running 1: 0 3", "4 running 3: 0"]);
}

#[test]
fn a_last_waker_that_was_busy_anyway_may_have_got_its_job_late() {
    assert_eq!(with_stray_wake_ups(0, by(1), false), ["72 running 2: 0", "24 running 1: 0", "4 running 0:"]);
}

#[test]
fn the_process_that_kills_a_thread_has_not_held_its_lock() {
    // A call that returns has got a lock that two processes share.
    for (ending, stuck) in [(Ending::StillOpen, Some(Stuck::Hang)), (Ending::Returned, None)] {
        let mut sketch = Sketch::new();
        add_operations(&mut sketch, &[]);
        sketch.builder.add_operation(Operation::new(KindId(0), ThreadId(0), 0..102, ending));
        wait(&mut sketch, 0, "a~", 0..100, by(4));
        sketch.stretch(0, "x", State::Running, 100, 5);
        assert_eq!(explain(&sketch.finish()).causes[0].stuck, stuck);
    }
}

#[test]
fn jobs_that_are_handed_out_in_turn_each_keep_their_own_wait() {
    let mut sketch = sketch_with(std::slice::from_ref(&(0..100)));
    wait_for_condition(&mut sketch, 0, 0..60, by(1));
    sketch.stretch(0, "r", State::Running, 60, 2);
    wait_for_condition(&mut sketch, 0, 62..100, by(2));
    sketch.stretch(1, "w", State::Running, 0, 60);
    // The second job reaches its worker through a third thread.
    wait(&mut sketch, 3, "d", 0..61, by(0));
    sketch.stretch(3, "d", State::Running, 61, 1);
    wait(&mut sketch, 2, "i", 0..62, by(3));
    sketch.stretch(2, "w", State::Running, 62, 38);
    assert_eq!(causes(sketch), ["60 running 1: 0", "38 running 2: 0", "2 running 0:"]);
}

#[test]
fn lost_records_and_an_unrecorded_waker_end_the_chain() {
    let mut sketch = sketch_with(std::slice::from_ref(&(0..100)));
    wait(&mut sketch, 0, "a", 0..60, by(1));
    wait(&mut sketch, 0, "b", 60..100, by(4));
    sketch.stretch(1, "w", State::Running, 0, 10);
    sketch.stretch_in(Context::default(), 1, "l", 10..40);
    wait(&mut sketch, 1, "w", 40..60, by(2));
    sketch.stretch(2, "r", State::Running, 0, 100);
    assert_eq!(causes(sketch), ["40 outside 0:", "30 unknown 1: 0", "20 running 2: 0 1", "10 running 1: 0"]);
}

#[test]
fn a_wait_for_a_thread_that_is_not_yet_started_goes_to_its_starter() {
    let mut sketch = sketch_with(std::slice::from_ref(&(0..100)));
    wait(&mut sketch, 0, "a", 0..100, by(2));
    sketch.stretch(1, "d", State::Running, 0, 100);
    sketch.stretch(2, "w", State::Running, 70, 30);
    sketch.builder.add_starter(ThreadId(2), ThreadId(1));
    assert_eq!(causes(sketch), ["70 running 1: 0", "30 running 2: 0"]);
}

#[test]
fn waits_that_never_end_are_a_hang_or_in_a_cycle_a_deadlock() {
    for (holders, stuck) in [(&[(0, 1)][..], Stuck::Hang), (&[(0, 1), (1, 2), (2, 1)], Stuck::Deadlock)] {
        let mut sketch = sketch_with(std::slice::from_ref(&(0..100)));
        (0..3).for_each(|thread| wait(&mut sketch, thread, "a~", 0..100, None));
        holders.iter().for_each(|&(waiter, holder)| sketch.builder.add_holder(ThreadId(waiter), ThreadId(holder)));
        let profile = sketch.finish();
        let cycles = Explainer::new(&profile, Shape::default()).deadlocks();
        assert_eq!(Vec::from_iter(cycles.iter().map(Vec::len)), if stuck == Stuck::Hang { vec![] } else { vec![2] });
        let cause = &explain(&profile).causes[0];
        assert_eq!((cause.time, cause.stuck, cause.via.len()), (100, Some(stuck), holders.len().min(2)));
    }
}

#[test]
fn runnable_time_goes_to_who_had_the_cpu_that_the_thread_got_or_else_the_one_that_it_left() {
    let mut sketch = Sketch::new();
    add_operations(&mut sketch, std::slice::from_ref(&(0..100)));
    sketch.cpu = Some(0);
    sketch.stretch(0, "a", State::Runnable, 0, 100);
    let switch = |time, thread: Option<u32>, next_tid| CpuSwitch {
        time,
        thread: thread.map(ThreadId),
        priority: 100,
        next_tid,
        next_priority: 120,
    };
    sketch.builder.cpu(0).switches = vec![switch(0, Some(0), 3), switch(500, Some(2), 0)];
    sketch.builder.cpu(1).switches = vec![switch(30, Some(1), 0), switch(100, None, 1)];
    let rival = |thread| Behind::Rival { thread: ThreadId(thread), priority: 100, waiters_priority: Some(120) };
    assert_eq!(explain(&sketch.finish()).causes[0].behind, [(rival(2), 70), (rival(1), 30)]);
}

#[test]
fn the_slow_ones_are_set_beside_the_usual_with_their_cores_and_frequencies() {
    let operations = [0..10, 10..20, 20..30, 100..200, 200..300];
    let mut sketch = sketch_with(&operations);
    for times in operations {
        sketch.cpu = Some((times.start >= 100).into());
        sketch.stretch(0, "a", State::Running, times.start, times.end - times.start);
    }
    let from = |time, kilohertz| Frequency { time, kilohertz };
    for (cpu, capacity, frequencies) in [(0, 1024, vec![from(0, 3000)]), (1, 200, vec![from(0, 1000), from(200, 500)])]
    {
        let cpu = sketch.builder.cpu(cpu);
        (cpu.capacity, cpu.frequencies) = (Some(capacity), frequencies);
    }
    let Explanation { causes, speed, usual_speed, subject, .. } = explain(&sketch.finish());
    assert_eq!((subject.explained, causes[0].time, causes[0].usual), (2, 200, Some(20)));
    assert_eq!([speed.capacity(), speed.kilohertz()], [Some(200.0), Some(750.0)]);
    assert_eq!([usual_speed.capacity(), usual_speed.kilohertz()], [Some(1024.0), Some(3000.0)]);
}

#[test]
fn the_causes_add_up_whatever_the_recording_says() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut sketch = sketch_with(&[20..415, 500..990]);
        for thread in 0..4 {
            let mut time = random.u64(0..20);
            while time < 1000 {
                let end = time + random.u64(1..200);
                match random.u8(0..6) {
                    0 => sketch.stretch(thread, "a", State::Running, time, end - time),
                    1 => sketch.stretch(thread, "a", State::Runnable, time, end - time),
                    2 => wait(&mut sketch, thread, "b~", time..end, by(random.u32(0..5))),
                    3 => sketch.queued_binder_call(thread, random.u32(0..5), time, time.midpoint(end)..end),
                    4 => wait_for_condition(&mut sketch, thread, time..end, by(random.u32(0..5))),
                    _ => wait(&mut sketch, thread, "c", time..end, by(random.u32(0..5))),
                }
                time = end;
            }
            sketch.builder.add_holder(ThreadId(thread), ThreadId(random.u32(0..5)));
        }
        assert_eq!(explain(&sketch.finish()).total, 885, "seed {seed}");
    }
}
