//! The counters in one place: a thread, a CPU, or a thread while it is on one CPU.

use super::descriptor::Descriptor;
use super::scaling::{Count, Reading};
use crate::{Place, Result};

/// What one event has counted in one place since the last reading.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// The caller's number for the event.
    pub event: usize,
    pub place: Place,
    pub count: Count,
}

/// The descriptors that were opened together.
#[derive(Debug)]
pub struct Site {
    pub place: Place,
    pub pid: Option<i32>,
    /// Each with the caller's number for its event.
    pub counters: Vec<(usize, Descriptor)>,
    /// Measures how long the thread is on this CPU. Only hardware events need that.
    pub residence: Option<Descriptor>,
    /// Its process has exited, though children that inherited its events may live on.
    pub is_retired: bool,
}

impl Site {
    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        self.counters.iter().map(|(_, counter)| counter).chain(&self.residence)
    }

    pub fn collect_reports(&mut self) {
        self.counters.iter_mut().for_each(|(_, counter)| counter.collect_reports());
        self.residence.iter_mut().for_each(Descriptor::collect_reports);
    }

    /// With `threads`, each of those gets a tally of its own.
    pub fn read(&mut self, threads: Option<&[i32]>, tallies: &mut Vec<Tally>) -> Result<()> {
        let read = |descriptor: &mut Descriptor| match threads {
            Some(threads) => descriptor.read_by_thread(threads),
            None => descriptor.read().map(|reading| vec![reading]),
        };
        let residences: Option<Vec<Reading>> = self.residence.as_mut().map(read).transpose()?;
        let is_thread_on_cpu = self.place.tid.is_some() && self.place.cpu.is_some();
        for (event, counter) in &mut self.counters {
            for (index, reading) in read(counter)?.into_iter().enumerate() {
                let expected = match &residences {
                    Some(residences) => reading.while_resident(residences[index]).enabled,
                    None if is_thread_on_cpu => reading.running,
                    None => reading.enabled,
                };
                let place = Place { tid: threads.map(|threads| threads[index]).or(self.place.tid), ..self.place };
                tallies.push(Tally {
                    event: *event,
                    place,
                    count: Count::new(reading.count, expected, reading.running),
                });
            }
        }
        Ok(())
    }
}
