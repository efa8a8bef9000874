//! `--follow-binder`: while a client waits for a reply, its stack goes on into that of the server.
//!
//! Only stacks move. Every thread keeps its own time and states: the client's wait is cut into pieces
//! that show what the server did, and the server's stacks make way for a marker, so no code's time
//! is counted twice.

use rustc_hash::FxHashMap;

use super::binder::Binder;
use super::schedule::Schedule;
use super::stretch::Stretch;
use crate::context::State;

/// No real chain of calls is longer.
const MAX_CLIENTS: usize = 32;

/// A sample stands for more than a short call took. So this much may be handed over beyond what a client has
/// waited, and is taken off its next waits. No thread's total can be further off than this.
const MOST_AHEAD: u64 = 2_000_000;

/// A thread that is waiting while a server works for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Client {
    /// Its own wait, for as long as the server works for it.
    pub wait: Stretch,
    pub server_pid: i32,
}

/// The threads that wait for a stretch of work.
#[derive(Debug, Default)]
pub(crate) struct Clients {
    /// The worker's client, then that one's client, and so on.
    pub chain: Vec<Client>,
    /// The chain leads back to the worker, whose own stack holds the outermost call already.
    pub is_call_back: bool,
    /// How much of the work, up to its end, all of them have been waiting for.
    pub length: u64,
}

/// How much of each client's waiting has been handed over.
#[derive(Debug, Default)]
pub(crate) struct Handover {
    /// By thread: time that is already counted, and is to be taken off its waits for replies.
    counted: FxHashMap<i32, u64>,
}

impl Handover {
    /// Takes off a wait for a reply what the server's stretches have already stood for.
    pub fn shorten(&mut self, stretch: &mut Stretch, binder: &Binder) {
        if stretch.state == Some(State::Running) || binder.awaited_by(stretch.tid).is_none() {
            return;
        }
        if let Some(counted) = self.counted.get_mut(&stretch.tid) {
            let taken = stretch.length.min(*counted);
            *counted -= taken;
            stretch.start += taken;
            stretch.length -= taken;
        }
    }

    /// The caller must count each client's wait.
    pub fn clients_of(&mut self, work: &Stretch, binder: &Binder, schedule: &Schedule) -> Clients {
        let mut clients = Clients { length: work.length, ..Clients::default() };
        let end = work.start + work.length;
        let mut server = work.tid;
        while clients.chain.len() < MAX_CLIENTS
            && let Some(call) = binder.served_by(server)
        {
            let client = call.client.tid;
            clients.is_call_back = client == work.tid;
            if clients.is_call_back || binder.waiting_client_of(server).is_none() {
                break;
            }
            let Some(wait) = schedule.wait_of(client) else { break };
            let counted = self.counted.get(&client).copied().unwrap_or(0);
            let uncounted = end.saturating_sub(wait.start).saturating_add(MOST_AHEAD).saturating_sub(counted);
            clients.length = clients.length.min(uncounted);
            clients.chain.push(Client { wait, server_pid: call.sent.to_pid });
            server = client;
        }
        for client in &mut clients.chain {
            client.wait = Stretch { start: end - clients.length, length: clients.length, ..client.wait };
            let counted = self.counted.entry(client.wait.tid).or_default();
            *counted = counted.saturating_add(clients.length);
        }
        clients
    }
}

/// How many threads in a row wait for this one. Those with the most must be settled first.
pub(crate) fn depth(mut tid: i32, binder: &Binder) -> usize {
    let mut depth = 0;
    while depth < MAX_CLIENTS
        && let Some(call) = binder.waiting_client_of(tid)
    {
        tid = call.client.tid;
        depth += 1;
    }
    depth
}

#[cfg(test)]
mod tests {
    use dp_perfdata::record::Direction;

    use super::super::binder::tests::{APP, HAL, SERVER, call, seen};
    use super::super::stretch::Whereabouts;
    use super::*;

    fn stretch(tid: i32, length: u64, state: State) -> Stretch {
        let thread = seen(tid, 0).thread;
        let whereabouts = Whereabouts::NotSampled;
        Stretch { tid, thread, cpu: None, start: 0, length, state: Some(state), whereabouts, waker: None }
    }

    /// The app has called the server, and that has called `third`. Each sleeps unless it is `third`.
    fn nested(third: i32) -> (Binder, Schedule) {
        let mut binder = Binder::default();
        let mut schedule = Schedule::default();
        call(&mut binder, 10, APP, SERVER, 0);
        call(&mut binder, 11, SERVER, third, 0);
        for tid in [APP, SERVER].into_iter().filter(|&tid| tid != third) {
            schedule.switch(seen(tid, 0), Direction::Out);
        }
        (binder, schedule)
    }

    fn tids(clients: &Clients) -> Vec<i32> {
        clients.chain.iter().map(|client| client.wait.tid).collect()
    }

    #[test]
    fn work_in_a_nested_call_is_taken_off_every_wait_above_it_once() {
        let (binder, schedule) = nested(HAL);
        let mut handover = Handover::default();
        assert_eq!(tids(&handover.clients_of(&stretch(HAL, 70, State::Running), &binder, &schedule)), [SERVER, APP]);
        let mut servers_wait = stretch(SERVER, 80, State::Sleeping);
        handover.shorten(&mut servers_wait, &binder);
        assert_eq!(servers_wait.length, 10);
        assert_eq!(tids(&handover.clients_of(&servers_wait, &binder, &schedule)), [APP]);
        let mut apps_wait = stretch(APP, 100, State::Sleeping);
        handover.shorten(&mut apps_wait, &binder);
        assert_eq!(apps_wait.length, 20);
        assert_eq!([HAL, SERVER, APP].map(|tid| depth(tid, &binder)), [2, 1, 0]);
    }

    #[test]
    fn a_sample_that_outlasts_its_call_shortens_the_next_wait_too() {
        let (binder, schedule) = nested(HAL);
        let mut handover = Handover::default();
        handover.clients_of(&stretch(HAL, 250, State::Running), &binder, &schedule);
        let lengths = [(); 3].map(|()| {
            let mut wait = stretch(APP, 100, State::Sleeping);
            handover.shorten(&mut wait, &binder);
            wait.length
        });
        assert_eq!(lengths, [0, 0, 50]);
    }

    #[test]
    fn work_from_before_the_client_waited_stays_with_the_server() {
        let (binder, mut schedule) = nested(HAL);
        schedule.switch(seen(APP, 0), Direction::In);
        schedule.switch(seen(APP, 60_000_000), Direction::Out);
        let clients = Handover::default().clients_of(&stretch(HAL, 100_000_000, State::Sleeping), &binder, &schedule);
        assert_eq!(clients.length, 40_000_000 + MOST_AHEAD);
    }

    #[test]
    fn a_thread_that_is_called_back_does_not_become_its_own_client() {
        let (binder, schedule) = nested(APP);
        let clients = Handover::default().clients_of(&stretch(APP, 70, State::Running), &binder, &schedule);
        assert_eq!(tids(&clients), [SERVER]);
        assert!(clients.is_call_back);
    }
}
