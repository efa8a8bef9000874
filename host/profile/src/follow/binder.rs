//! Follows binder transactions: which call each thread is serving, or waiting for.
//!
//! A call is sent, received, replied to, and its reply received. A thread that waits for a reply
//! can be called back meanwhile, so each thread has a stack of duties, as in the driver.

use dp_perfdata::scheduling::Transaction;
use rustc_hash::FxHashMap;

use super::schedule::Seen;
use crate::calls::{Service, TimedCall};

/// A call that has been sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub sent: Transaction,
    pub client: Seen,
}

#[derive(Clone, Copy, Debug)]
enum Duty {
    Awaiting(Call),
    Serving {
        call: Call,
        receipt: Seen,
    },
    /// The sending of this call was not recorded.
    ServingUnknown,
}

#[derive(Clone, Copy, Debug)]
enum InFlight {
    Call(Call),
    /// To that call, if it is known.
    Reply(Option<Answered>),
}

#[derive(Clone, Copy, Debug)]
struct Answered {
    id: u32,
    service: Service,
}

/// A call that is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub server_pid: i32,
    /// `None` for a call that was made before the recording.
    pub code: Option<u32>,
    /// `None` unless both its ends were seen.
    pub timed: Option<TimedCall>,
}

/// The transactions that are under way.
#[derive(Debug, Default)]
pub(crate) struct Binder {
    /// The calls that have ended, for the caller to take.
    pub outcomes: Vec<Outcome>,
    in_flight: FxHashMap<u32, InFlight>,
    /// By thread, the latest last.
    duties: FxHashMap<i32, Vec<Duty>>,
}

fn outcome(call: &Call, timed: Option<TimedCall>) -> Outcome {
    Outcome { server_pid: call.sent.to_pid, code: Some(call.sent.code), timed }
}

fn timed(start: Seen, end: u64, service: Option<Service>) -> TimedCall {
    TimedCall { thread: start.thread, start: start.time, duration: end.saturating_sub(start.time), service }
}

impl Binder {
    pub fn send(&mut self, sender: Seen, sent: Transaction) {
        let duties = self.duties.entry(sender.tid).or_default();
        if !sent.is_reply {
            let call = Call { sent, client: sender };
            self.in_flight.insert(sent.id, InFlight::Call(call));
            if !sent.is_one_way {
                duties.push(Duty::Awaiting(call));
            }
            return;
        }
        let answered = match duties.pop_if(|duty| !matches!(duty, Duty::Awaiting(_))) {
            Some(Duty::Serving { call, receipt }) => {
                let service = Service { thread: receipt.thread, start: receipt.time, end: sender.time };
                Some(Answered { id: call.sent.id, service })
            }
            _ => None,
        };
        if answered.is_none() {
            self.outcomes.push(Outcome { server_pid: sender.pid, code: None, timed: None });
        }
        self.in_flight.insert(sent.id, InFlight::Reply(answered));
    }

    pub fn receive(&mut self, receipt: Seen, id: u32) {
        let duties = self.duties.entry(receipt.tid).or_default();
        match self.in_flight.remove(&id) {
            Some(InFlight::Call(call)) => duties.push(Duty::Serving { call, receipt }),
            None => duties.push(Duty::ServingUnknown),
            Some(InFlight::Reply(answered)) => {
                if let Some(Duty::Awaiting(call)) = duties.pop_if(|duty| matches!(duty, Duty::Awaiting(_))) {
                    let its_answer = answered.filter(|answered| answered.id == call.sent.id);
                    let timed = its_answer.map(|answered| timed(call.client, receipt.time, Some(answered.service)));
                    self.outcomes.push(outcome(&call, timed));
                }
            }
        }
    }

    /// The driver has told the thread that no reply will come.
    pub fn fail(&mut self, tid: i32) {
        let Some(duties) = self.duties.get_mut(&tid) else { return };
        if let Some(Duty::Awaiting(call)) = duties.pop_if(|duty| matches!(duty, Duty::Awaiting(_))) {
            self.in_flight.remove(&call.sent.id);
            self.outcomes.push(outcome(&call, None));
        }
    }

    /// The thread asks for new work. Only this shows the end of a one-way call, or of one whose client has died.
    pub fn rest(&mut self, tid: i32, time: u64) {
        if let Some(duties) = self.duties.get_mut(&tid)
            && let Some(Duty::Serving { call, receipt }) =
                duties.pop_if(|duty| matches!(duty, Duty::Serving { call, .. } if call.sent.is_one_way))
        {
            self.outcomes.push(outcome(&call, Some(timed(receipt, time, None))));
        }
        self.abandon(tid);
    }

    /// The thread has exited, or what it did is no longer known.
    pub fn abandon(&mut self, tid: i32) {
        for duty in self.duties.remove(&tid).unwrap_or_default() {
            match duty {
                Duty::Awaiting(call) => self.outcomes.push(outcome(&call, None)),
                Duty::Serving { call, .. } if call.sent.is_one_way => self.outcomes.push(outcome(&call, None)),
                // The client's side counts these.
                Duty::Serving { .. } | Duty::ServingUnknown => {}
            }
        }
    }

    /// For when records were lost, and for the end.
    pub fn abandon_all(&mut self) {
        for tid in self.duties.keys().copied().collect::<Vec<_>>() {
            self.abandon(tid);
        }
        self.in_flight.clear();
    }

    /// The call on whose behalf the thread is working, also while it makes calls of its own.
    #[inline]
    pub fn served_by(&self, tid: i32) -> Option<&Call> {
        match self.duties.get(&tid)?.iter().rfind(|duty| !matches!(duty, Duty::Awaiting(_)))? {
            Duty::Serving { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn awaited_by(&self, tid: i32) -> Option<&Call> {
        match self.duties.get(&tid)?.last()? {
            Duty::Awaiting(call) => Some(call),
            _ => None,
        }
    }

    /// The call that the thread is serving, if its client is doing nothing but wait for it.
    pub fn waiting_client_of(&self, tid: i32) -> Option<&Call> {
        let call = self.served_by(tid)?;
        self.awaited_by(call.client.tid).filter(|awaited| awaited.sent.id == call.sent.id)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::thread::ThreadId;

    pub const APP: i32 = 1;
    pub const SERVER: i32 = 2;
    pub const HAL: i32 = 3;

    pub fn seen(tid: i32, time: u64) -> Seen {
        Seen { pid: tid, tid, thread: ThreadId(tid as u32), time }
    }

    fn transaction(id: u32, to_pid: i32) -> Transaction {
        Transaction { id, to_pid, code: id, is_reply: false, is_one_way: false }
    }

    /// Its code is its id.
    pub fn call(binder: &mut Binder, id: u32, from: i32, to: i32, time: u64) {
        binder.send(seen(from, time), transaction(id, to));
        binder.receive(seen(to, time), id);
    }

    pub fn reply(binder: &mut Binder, id: u32, from: i32, to: i32, time: u64) {
        binder.send(seen(from, time), Transaction { is_reply: true, ..transaction(id, to) });
        binder.receive(seen(to, time), id);
    }

    fn served_code(binder: &Binder, tid: i32) -> Option<u32> {
        binder.served_by(tid).map(|call| call.sent.code)
    }

    fn durations(binder: &Binder) -> Vec<(Option<u32>, Option<u64>)> {
        binder.outcomes.iter().map(|outcome| (outcome.code, outcome.timed.map(|call| call.duration))).collect()
    }

    #[test]
    fn nested_calls_and_calls_back_unwind_in_order() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, SERVER, 100);
        call(binder, 11, SERVER, APP, 110);
        assert_eq!([served_code(binder, SERVER), served_code(binder, APP)], [Some(10), Some(11)]);
        reply(binder, 12, APP, SERVER, 130);
        assert_eq!([served_code(binder, SERVER), served_code(binder, APP)], [Some(10), None]);
        reply(binder, 13, SERVER, APP, 200);
        assert_eq!(served_code(binder, SERVER), None);
        assert_eq!(durations(binder), [(Some(11), Some(20)), (Some(10), Some(100))]);
    }

    #[test]
    fn a_one_way_call_is_served_until_the_thread_asks_for_work_and_nobody_waits_for_it() {
        let binder = &mut Binder::default();
        binder.send(seen(APP, 0), Transaction { is_one_way: true, ..transaction(10, SERVER) });
        binder.receive(seen(SERVER, 50), 10);
        assert_eq!(served_code(binder, SERVER), Some(10));
        assert!(binder.waiting_client_of(SERVER).is_none());
        binder.rest(SERVER, 80);
        assert_eq!(served_code(binder, SERVER), None);
        assert_eq!(durations(binder), [(Some(10), Some(30))]);
    }

    #[test]
    fn a_call_whose_client_dies_is_served_to_its_end_and_unpaired_once() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, SERVER, 0);
        binder.abandon(APP);
        assert_eq!(served_code(binder, SERVER), Some(10));
        assert!(binder.waiting_client_of(SERVER).is_none());
        binder.rest(SERVER, 90);
        assert_eq!(served_code(binder, SERVER), None);
        assert_eq!(durations(binder), [(Some(10), None)]);
    }

    #[test]
    fn a_call_whose_server_dies_does_not_take_the_next_reply() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, HAL, 0);
        binder.abandon(HAL);
        binder.fail(APP);
        call(binder, 11, APP, SERVER, 50);
        reply(binder, 12, SERVER, APP, 55);
        assert_eq!(durations(binder), [(Some(10), None), (Some(11), Some(5))]);
    }

    #[test]
    fn calls_that_are_open_at_either_end_are_unpaired() {
        let binder = &mut Binder::default();
        reply(binder, 12, SERVER, APP, 5);
        call(binder, 13, APP, SERVER, 10);
        binder.abandon_all();
        assert_eq!(durations(binder), [(None, None), (Some(13), None)]);
    }
}
