//! Reads several rings as one, in time order.
//!
//! A record can matter to another CPU's later ones, as a map does to the samples in it. It is complete
//! before they are even stamped. So the rings' heads are read twice: whatever a record of the first
//! reading depends on is within the second, and all of the first can go at once.

use dp_perfdata::Raw;

/// A queue of records, oldest first, to which another party adds.
pub trait Queue {
    /// The bytes of the records that are complete.
    fn waiting(&self) -> usize;
    /// The oldest record, if it lies within the first `waiting` bytes.
    fn peek(&mut self, waiting: usize) -> Option<Raw<'_>>;
    fn release(&mut self, bytes: usize);
}

/// How far one queue has to be read, and may be.
struct Cursor {
    /// The bytes that are left of the first reading.
    due: usize,
    /// The bytes that are left of the second.
    visible: usize,
    /// Of the oldest record, if there is one.
    time: Option<u64>,
}

impl Cursor {
    fn look_ahead(&mut self, queue: &mut impl Queue, time_of: &impl Fn(Raw<'_>) -> u64) {
        self.time = queue.peek(self.visible).map(time_of);
        if self.time.is_none() {
            // Nothing is left, or nothing that is a record.
            queue.release(self.visible);
            self.due = 0;
        }
    }
}

/// Visits records, each with the index of its queue, until all that were waiting up to the time `until` have gone, or
/// `budget` bytes have. Returns whether all have.
pub fn drain<Q: Queue>(
    queues: &mut [Q],
    budget: usize,
    until: u64,
    time_of: impl Fn(Raw<'_>) -> u64,
    mut visit: impl FnMut(usize, Raw<'_>),
) -> bool {
    let mut cursors: Vec<_> = queues.iter().map(|it| Cursor { due: it.waiting(), visible: 0, time: None }).collect();
    for (cursor, queue) in cursors.iter_mut().zip(queues.iter()) {
        cursor.visible = queue.waiting();
    }
    for (cursor, queue) in cursors.iter_mut().zip(queues.iter_mut()) {
        cursor.look_ahead(queue, &time_of);
    }
    let mut spent = 0;
    while let Some(index) = oldest(&cursors).filter(|&index| cursors[index].time <= Some(until)) {
        if spent >= budget {
            return false;
        }
        let cursor = &mut cursors[index];
        let queue = &mut queues[index];
        if let Some(record) = queue.peek(cursor.visible) {
            let size = record.bytes.len();
            visit(index, record);
            queue.release(size);
            cursor.due = cursor.due.saturating_sub(size);
            cursor.visible -= size;
            spent += size;
        }
        cursor.look_ahead(queue, &time_of);
    }
    true
}

/// The queue with the oldest record, while any record is still due.
#[inline]
fn oldest(cursors: &[Cursor]) -> Option<usize> {
    let mut is_any_due = false;
    let mut oldest = None;
    let mut oldest_time = u64::MAX;
    for (index, cursor) in cursors.iter().enumerate() {
        is_any_due |= cursor.due > 0;
        if let Some(time) = cursor.time
            && time <= oldest_time
        {
            oldest = Some(index);
            oldest_time = time;
        }
    }
    if is_any_due { oldest } else { None }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::VecDeque;

    use dp_perfdata::{Put, Words, record};

    use super::*;

    /// CPUs that go on writing, each record later than the last, while their queues are looked at.
    struct Machine {
        queues: Vec<VecDeque<u64>>,
        now: u64,
        random: fastrand::Rng,
    }

    struct Cpu<'a> {
        machine: &'a RefCell<Machine>,
        index: usize,
        record: Vec<u8>,
    }

    const SIZE: usize = 16;
    const LAST: u64 = 500;

    impl Queue for Cpu<'_> {
        fn waiting(&self) -> usize {
            let machine = &mut *self.machine.borrow_mut();
            for _ in 0..machine.random.u64(..6).min(LAST - machine.now) {
                machine.now += 1;
                let cpu = machine.random.usize(..machine.queues.len());
                machine.queues[cpu].push_back(machine.now);
            }
            SIZE * machine.queues[self.index].len()
        }

        fn peek(&mut self, waiting: usize) -> Option<Raw<'_>> {
            let time = *self.machine.borrow().queues[self.index].front()?;
            self.record.clear();
            record::encode(&mut self.record, record::kind::SAMPLE, 0, |out| out.put_u64(time));
            Raw::first(&self.record[..waiting.min(SIZE)])
        }

        fn release(&mut self, bytes: usize) {
            self.machine.borrow_mut().queues[self.index].drain(..bytes / SIZE);
        }
    }

    #[test]
    fn records_come_out_in_order_though_more_arrive_meanwhile() {
        let time_of = |raw: Raw<'_>| Words(raw.body()).get(0).unwrap();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(1..6);
            let budget = SIZE * random.usize(1..50);
            let machine = RefCell::new(Machine { queues: vec![VecDeque::new(); count], now: 0, random });
            let mut cpus: Vec<_> = (0..count).map(|index| Cpu { machine: &machine, index, record: vec![] }).collect();
            let mut times = Vec::new();
            while times.len() < LAST as usize {
                drain(&mut cpus, budget, u64::MAX, time_of, |_, raw| times.push(time_of(raw)));
            }
            assert_eq!(times, (1..=LAST).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}
