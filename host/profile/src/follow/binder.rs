//! Follows binder transactions: which call each thread is serving, or waiting for.
//!
//! A call is sent, received, replied to, and its reply received. A thread that waits for a reply
//! can be called back meanwhile, so each thread has a stack of duties, as in the driver.

use dp_perfdata::scheduling::Transaction;
use dp_schedule::Seen;
use rustc_hash::FxHashMap;

use crate::model::{Ending, KindId, Operation, Served, Service};

/// A call that has been sent, and how far it has come.
#[derive(Clone, Copy, Debug)]
struct Call {
    served: Served,
    is_one_way: bool,
    sending: Seen,
    receipt: Option<Seen>,
    replied_at: Option<u64>,
}

/// Each names a call by its id. That of a call from before the recording is not among the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Duty {
    Awaiting(u32),
    Serving { id: u32, served: Option<Served> },
}

/// A call that is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Operation(Operation),
    /// Records were lost while it was under way.
    Lost(KindId),
    /// It was made before the recording.
    Earlier {
        server_pid: i32,
    },
}

/// The transactions that are under way.
#[derive(Debug, Default)]
pub(super) struct Binder {
    /// The calls that have ended, for the caller to take.
    pub outcomes: Vec<Outcome>,
    calls: FxHashMap<u32, Call>,
    /// By the id of each reply that is on its way: that of its call, if that is known.
    replies: FxHashMap<u32, Option<u32>>,
    /// By thread, the latest last.
    duties: FxHashMap<i32, Vec<Duty>>,
}

impl Call {
    /// `None` for a one-way call that was never received.
    fn operation(&self, end: u64, ending: Ending) -> Option<Operation> {
        let start = if self.is_one_way { self.receipt? } else { self.sending };
        let service = self.receipt.filter(|_| !self.is_one_way).map(|receipt| Service {
            thread: receipt.runner.thread,
            times: receipt.time..self.replied_at.unwrap_or(end).max(receipt.time),
        });
        let times = start.time..end.max(start.time);
        Some(Operation { kind: self.served.kind, thread: start.runner.thread, times, ending, service })
    }
}

impl Binder {
    pub fn call(&mut self, sending: Seen, sent: Transaction, served: Served) {
        self.calls
            .insert(sent.id, Call { served, is_one_way: sent.is_one_way, sending, receipt: None, replied_at: None });
        if !sent.is_one_way {
            self.duties.entry(sending.tid).or_default().push(Duty::Awaiting(sent.id));
        }
    }

    pub fn reply(&mut self, server: Seen, reply_id: u32) {
        let duties = self.duties.entry(server.tid).or_default();
        let Some(Duty::Serving { id, served: Some(_) }) = duties.pop_if(|duty| matches!(duty, Duty::Serving { .. }))
        else {
            self.outcomes.push(Outcome::Earlier { server_pid: server.pid });
            self.replies.insert(reply_id, None);
            return;
        };
        if let Some(call) = self.calls.get_mut(&id) {
            call.replied_at = Some(server.time);
        }
        self.replies.insert(reply_id, Some(id));
    }

    pub fn receive(&mut self, receipt: Seen, id: u32) {
        if let Some(answered) = self.replies.remove(&id) {
            match self.stop_waiting(receipt.tid) {
                Some(awaited) if Some(awaited) == answered => self.end(awaited, receipt.time, Ending::Returned),
                Some(awaited) => {
                    self.outcomes.extend(self.calls.remove(&awaited).map(|it| Outcome::Lost(it.served.kind)))
                }
                None => {}
            }
            return;
        }
        let served = self.calls.get_mut(&id).map(|call| {
            call.receipt = Some(receipt);
            call.served
        });
        self.duties.entry(receipt.tid).or_default().push(Duty::Serving { id, served });
    }

    fn stop_waiting(&mut self, tid: i32) -> Option<u32> {
        let duties = self.duties.get_mut(&tid)?;
        let &Duty::Awaiting(id) = duties.last()? else { return None };
        duties.pop();
        Some(id)
    }

    fn end(&mut self, id: u32, time: u64, ending: Ending) {
        let operation = self.calls.remove(&id).and_then(|call| call.operation(time, ending));
        self.outcomes.extend(operation.map(Outcome::Operation));
    }

    /// The driver has told the thread that no reply will come.
    pub fn fail(&mut self, tid: i32, time: u64) {
        if let Some(id) = self.stop_waiting(tid) {
            self.end(id, time, Ending::Failed);
        }
    }

    /// The thread asks for new work. Only this shows the end of a one-way call, or of one whose client has died.
    pub fn rest(&mut self, tid: i32, time: u64) {
        self.drop_duties(tid, time, Ending::Returned);
    }

    /// The thread has exited.
    pub fn leave(&mut self, tid: i32, time: u64) {
        self.drop_duties(tid, time, Ending::Failed);
    }

    fn drop_duties(&mut self, tid: i32, time: u64, of_one_way: Ending) {
        for duty in self.duties.remove(&tid).unwrap_or_default() {
            match duty {
                Duty::Awaiting(id) => self.end(id, time, Ending::Failed),
                Duty::Serving { id, .. } => match self.calls.get_mut(&id) {
                    Some(call) if call.is_one_way => self.end(id, time, of_one_way),
                    // The client's side ends it.
                    Some(call) => call.replied_at = Some(time),
                    None => {}
                },
            }
        }
    }

    /// For when records were lost. Returns the threads that had duties.
    pub fn forget_all(&mut self) -> Vec<i32> {
        self.outcomes.extend(self.calls.drain().map(|(_, call)| Outcome::Lost(call.served.kind)));
        self.replies.clear();
        self.duties.drain().map(|(tid, _)| tid).collect()
    }

    /// For the end of the recording.
    pub fn end_all(&mut self, time: u64) {
        let open = self.calls.drain().filter_map(|(_, call)| call.operation(time, Ending::Open));
        self.outcomes.extend(open.map(Outcome::Operation));
    }

    /// The call on whose behalf the thread is working, also while it makes calls of its own.
    #[inline]
    pub fn served_by(&self, tid: i32) -> Option<Served> {
        self.duties.get(&tid)?.iter().rev().find_map(|duty| match *duty {
            Duty::Serving { served, .. } => Some(served),
            Duty::Awaiting(_) => None,
        })?
    }
}

#[cfg(test)]
mod tests {
    use dp_schedule::{Runner, ThreadId};

    use super::*;
    use crate::model::ProcessId;

    const APP: i32 = 1;
    const SERVER: i32 = 2;
    const HAL: i32 = 3;

    fn seen(tid: i32, time: u64) -> Seen {
        Seen { pid: tid, tid, runner: Runner { thread: ThreadId(tid as u32), ..Runner::default() }, time }
    }

    /// Its kind is its id.
    fn send(binder: &mut Binder, id: u32, from: i32, is_one_way: bool, time: u64) {
        let sent = Transaction { id, to_pid: 0, code: id, is_reply: false, is_one_way };
        binder.call(seen(from, time), sent, Served { kind: KindId(id), client: ProcessId(from as u32) });
    }

    fn call(binder: &mut Binder, id: u32, from: i32, to: i32, time: u64) {
        send(binder, id, from, false, time);
        binder.receive(seen(to, time), id);
    }

    fn reply(binder: &mut Binder, id: u32, from: i32, to: i32, time: u64) {
        binder.reply(seen(from, time), id);
        binder.receive(seen(to, time), id);
    }

    fn served_id(binder: &Binder, tid: i32) -> Option<u32> {
        binder.served_by(tid).map(|served| served.kind.0)
    }

    fn story(binder: &Binder) -> Vec<String> {
        let tell = |outcome: &Outcome| match outcome {
            Outcome::Operation(it) => format!("{} {:?} {}", it.kind.0, it.ending, it.duration()),
            other => format!("{other:?}"),
        };
        binder.outcomes.iter().map(tell).collect()
    }

    #[test]
    fn nested_calls_and_calls_back_unwind_in_order() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, SERVER, 100);
        call(binder, 11, SERVER, APP, 110);
        assert_eq!([served_id(binder, SERVER), served_id(binder, APP)], [Some(10), Some(11)]);
        reply(binder, 12, APP, SERVER, 130);
        assert_eq!([served_id(binder, SERVER), served_id(binder, APP)], [Some(10), None]);
        reply(binder, 13, SERVER, APP, 200);
        assert_eq!(served_id(binder, SERVER), None);
        assert_eq!(story(binder), ["11 Returned 20", "10 Returned 100"]);
    }

    #[test]
    fn a_one_way_call_is_served_until_the_thread_asks_for_work() {
        let binder = &mut Binder::default();
        send(binder, 10, APP, true, 0);
        binder.receive(seen(SERVER, 50), 10);
        assert_eq!(served_id(binder, SERVER), Some(10));
        binder.rest(SERVER, 80);
        assert_eq!(served_id(binder, SERVER), None);
        assert_eq!(story(binder), ["10 Returned 30"]);
    }

    #[test]
    fn a_call_whose_client_dies_is_served_to_its_end_and_fails_once() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, SERVER, 0);
        binder.leave(APP, 20);
        assert_eq!(served_id(binder, SERVER), Some(10));
        binder.rest(SERVER, 90);
        assert_eq!(served_id(binder, SERVER), None);
        assert_eq!(story(binder), ["10 Failed 20"]);
    }

    #[test]
    fn a_call_whose_server_dies_does_not_take_the_next_reply() {
        let binder = &mut Binder::default();
        call(binder, 10, APP, HAL, 0);
        binder.leave(HAL, 5);
        binder.fail(APP, 7);
        call(binder, 11, APP, SERVER, 50);
        reply(binder, 12, SERVER, APP, 55);
        assert_eq!(story(binder), ["10 Failed 7", "11 Returned 5"]);
    }

    #[test]
    fn calls_at_either_end_of_the_recording_are_not_taken_for_whole() {
        let binder = &mut Binder::default();
        reply(binder, 12, SERVER, APP, 5);
        call(binder, 13, APP, SERVER, 10);
        binder.end_all(40);
        assert_eq!(story(binder), ["Earlier { server_pid: 2 }", "13 Open 30"]);
    }
}
