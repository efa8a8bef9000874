//! Follows binder transactions: which call each thread is serving, or waiting for.
//!
//! A call is sent, received, replied to, and its reply received. A thread that waits for a reply
//! can be called back meanwhile, so each thread has a stack of duties, as in the driver.

use dp_perfdata::binder::{DEAD_REPLY, FROZEN_REPLY, Transaction};
use dp_schedule::Seen;
use rustc_hash::FxHashMap;

use crate::model::{Ending, KindId, Operation, Request, Served, Service, Undelivered};

/// The driver refuses a one-way call in the system call that sends it. A later refusal is of a call that got no further
/// than its handle, and so was never seen.
const LONGEST_REFUSAL: u64 = 20_000_000;

/// A call that has been sent, and how far it has come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    served: Served,
    sent: Transaction,
    sending: Seen,
    /// It was sent before the recording, and no later than `sending` says.
    is_earlier: bool,
    receipt: Option<Seen>,
    replied_at: Option<u64>,
}

/// Each names a call by its id. That of a call from before the recording may not be among the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Duty {
    Awaiting(u32),
    Serving { id: u32, served: Option<Served>, since: u64 },
}

/// A reply on its way.
#[derive(Clone, Copy, Debug)]
struct Reply {
    /// The id of its call, if that is known.
    call: Option<u32>,
    sending: Seen,
    /// When its call was received, if that was seen.
    served_since: Option<u64>,
}

/// A call that is over, or that the recording leaves behind.
#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Operation(Operation),
    Undelivered(Undelivered),
    /// Records were lost while it was under way.
    Lost(KindId),
    /// Only its reply was seen, as it left the server and reached the client.
    Unseen {
        server: Seen,
        served_since: Option<u64>,
        client: Seen,
    },
}

/// The transactions that are under way.
#[derive(Debug, Default)]
pub(super) struct Duties {
    /// The calls that have ended, for the caller to take.
    pub outcomes: Vec<Outcome>,
    calls: FxHashMap<u32, Call>,
    replies: FxHashMap<u32, Reply>,
    /// By thread, the latest last.
    duties: FxHashMap<i32, Vec<Duty>>,
    /// By thread: its latest call, if that was one-way.
    posted: FxHashMap<i32, u32>,
    /// By each thread that serves a one-way call: that, and what it has received since and not freed.
    unfreed: FxHashMap<i32, Vec<u32>>,
}

impl Call {
    pub fn new(sending: Seen, sent: Transaction, served: Served) -> Self {
        Self { served, sent, sending, is_earlier: false, receipt: None, replied_at: None }
    }

    pub fn made_earlier(self) -> Self {
        Self { is_earlier: true, ..self }
    }

    fn outcome(&self, end: u64, mut ending: Ending) -> Outcome {
        let kind = self.served.kind;
        let request = Request { client: self.served.client, sent_at: self.sending.time };
        let start = match self.receipt {
            None if self.sent.is_one_way && ending == Ending::StillOpen => {
                let (sender, waited) = (self.sending.runner.thread, end.saturating_sub(request.sent_at));
                return Outcome::Undelivered(Undelivered { kind, request, sender, waited });
            }
            Some(receipt) if self.sent.is_one_way => receipt,
            _ => self.sending,
        };
        // A one-way call is timed from its receipt, which was seen.
        if ending == Ending::Returned && self.is_earlier && !self.sent.is_one_way {
            ending = Ending::BegunEarlier;
        }
        let service = self.receipt.map(|receipt| Service {
            thread: receipt.runner.thread,
            times: receipt.time..self.replied_at.unwrap_or(end).max(receipt.time),
        });
        let times = start.time..end.max(start.time);
        let operation = Operation::new(kind, start.runner.thread, times, ending);
        Outcome::Operation(Operation { request: Some(request), service, ..operation })
    }
}

impl Duties {
    pub fn call(&mut self, call: Call) {
        let (id, tid) = (call.sent.id, call.sending.tid);
        self.calls.insert(id, call);
        if call.sent.is_one_way {
            self.posted.insert(tid, id);
        } else {
            self.posted.remove(&tid);
            self.duties.entry(tid).or_default().push(Duty::Awaiting(id));
        }
    }

    pub fn reply(&mut self, sending: Seen, reply_id: u32) {
        let duties = self.duties.entry(sending.tid).or_default();
        let mut reply = Reply { call: None, sending, served_since: None };
        if let Some(Duty::Serving { id, since, .. }) = duties.pop_if(|duty| matches!(duty, Duty::Serving { .. })) {
            reply.served_since = Some(since);
            if let Some(call) = self.calls.get_mut(&id) {
                call.replied_at = Some(sending.time);
                reply.call = Some(id);
            }
        }
        self.replies.insert(reply_id, reply);
    }

    pub fn receive(&mut self, receipt: Seen, id: u32) {
        if let Some(reply) = self.replies.remove(&id) {
            self.unfreed.entry(receipt.tid).and_modify(|unfreed| unfreed.push(id));
            return self.take_reply(receipt, reply);
        }
        // Only a thread that waits for a reply is given a call while it has one.
        if let Some(&Duty::Serving { id: earlier, .. }) = self.duties.get(&receipt.tid).and_then(|it| it.last()) {
            self.release(receipt.tid, earlier, receipt.time);
        }
        if self.calls.get(&id).is_some_and(|call| call.sent.is_one_way) {
            self.unfreed.insert(receipt.tid, Vec::new());
        }
        self.unfreed.entry(receipt.tid).and_modify(|unfreed| unfreed.push(id));
        let served = self.calls.get_mut(&id).map(|call| {
            call.receipt = Some(receipt);
            call.served
        });
        self.duties.entry(receipt.tid).or_default().push(Duty::Serving { id, served, since: receipt.time });
    }

    fn take_reply(&mut self, client: Seen, reply: Reply) {
        let Some(awaited) = self.stop_waiting(client.tid) else {
            return self.outcomes.push(Outcome::Unseen {
                server: reply.sending,
                served_since: reply.served_since,
                client,
            });
        };
        // Only calls that were sent during the recording are followed into a server that is not recorded.
        let is_earlier = self.calls.get(&awaited).is_some_and(|call| call.is_earlier);
        if reply.call == Some(awaited) || reply.call.is_none() && is_earlier {
            self.end(awaited, client.time, Ending::Returned);
        } else {
            self.outcomes.extend(self.calls.remove(&awaited).map(|it| Outcome::Lost(it.served.kind)));
        }
    }

    fn stop_waiting(&mut self, tid: i32) -> Option<u32> {
        let duties = self.duties.get_mut(&tid)?;
        let &Duty::Awaiting(id) = duties.last()? else { return None };
        duties.pop();
        Some(id)
    }

    fn end(&mut self, id: u32, time: u64, ending: Ending) {
        self.outcomes.extend(self.calls.remove(&id).map(|call| call.outcome(time, ending)));
    }

    /// The driver has told the thread, with `answer`, that its call has come to nothing.
    pub fn fail(&mut self, tid: i32, time: u64, answer: u64) {
        let is_fresh = |call: &Call| call.receipt.is_none() && time.saturating_sub(call.sending.time) < LONGEST_REFUSAL;
        let posted = self.posted.remove(&tid).filter(|id| self.calls.get(id).is_some_and(is_fresh));
        let Some(id) = self.stop_waiting(tid).or(posted) else { return };
        let ending = match answer {
            DEAD_REPLY => Ending::ServerDied,
            FROZEN_REPLY => Ending::ServerFrozen,
            _ if self.calls.get(&id).is_some_and(|call| call.receipt.is_some()) => Ending::ReplyRefused,
            _ => Ending::CallRefused,
        };
        self.end(id, time, ending);
    }

    /// The thread has freed the buffer of a call. That ends a one-way call, also in a server that polls.
    pub fn release(&mut self, tid: i32, id: u32, time: u64) {
        if self.calls.get(&id).is_some_and(|call| call.sent.is_one_way && call.receipt.is_some()) {
            let is_other = |duty: &Duty| !matches!(duty, Duty::Serving { id: served, .. } if *served == id);
            self.duties.entry(tid).or_default().retain(is_other);
            self.unfreed.remove(&tid);
            self.end(id, time, Ending::Returned);
        }
    }

    /// The same, where the recording does not say which buffer it was. They are freed from the latest back.
    pub fn release_latest(&mut self, tid: i32, time: u64) {
        if let Some(id) = self.unfreed.get_mut(&tid).and_then(Vec::pop) {
            self.release(tid, id, time);
        }
    }

    /// The thread asks for new work, so it is done with all that it had.
    pub fn rest(&mut self, tid: i32, time: u64) {
        self.drop_duties(tid, time, Ending::Returned);
    }

    /// The thread has exited. With a process's main thread go the one-way calls that were queued for it.
    pub fn leave(&mut self, tid: i32, time: u64) {
        self.drop_duties(tid, time, Ending::ServerDied);
        self.posted.remove(&tid);
        let is_orphan = |call: &Call| call.sent.to_pid == tid && call.sent.is_one_way && call.receipt.is_none();
        for (_, call) in self.calls.extract_if(|_, call| is_orphan(call)) {
            // Its sender has not waited for it.
            self.outcomes.push(call.outcome(call.sending.time, Ending::ServerDied));
        }
    }

    fn drop_duties(&mut self, tid: i32, time: u64, of_one_way: Ending) {
        self.unfreed.remove(&tid);
        for duty in self.duties.remove(&tid).unwrap_or_default() {
            match duty {
                Duty::Awaiting(id) => self.end(id, time, Ending::ClientExited),
                Duty::Serving { id, .. } => match self.calls.get_mut(&id) {
                    Some(call) if call.sent.is_one_way => self.end(id, time, of_one_way),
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
        self.unfreed.clear();
        self.duties.drain().map(|(tid, _)| tid).collect()
    }

    /// For the end of the recording.
    pub fn end_all(&mut self, time: u64) {
        for (_, call) in self.calls.drain() {
            self.outcomes.push(call.outcome(call.replied_at.unwrap_or(time), Ending::StillOpen));
        }
    }

    /// The call on whose behalf the thread is working, also while it makes calls of its own.
    #[inline]
    pub fn served_by(&self, tid: i32) -> Option<Served> {
        self.duties.get(&tid)?.iter().rev().find_map(|duty| match *duty {
            Duty::Serving { served, .. } => Some(served),
            Duty::Awaiting(_) => None,
        })?
    }

    /// The kind of the thread's latest call, if that is not over.
    pub fn sent_last_by(&self, tid: i32) -> Option<KindId> {
        let posted = self.posted.get(&tid).and_then(|id| self.calls.get(id));
        posted.map(|call| call.served.kind).or_else(|| self.awaited_by(tid))
    }

    /// The kind of the call whose reply the thread waits for.
    #[inline]
    pub fn awaited_by(&self, tid: i32) -> Option<KindId> {
        let Duty::Awaiting(id) = self.duties.get(&tid)?.last()? else { return None };
        Some(self.calls.get(id)?.served.kind)
    }
}

#[cfg(test)]
mod tests {
    use dp_schedule::{Runner, ThreadId};

    use super::*;

    const APP: i32 = 1;
    const SERVER: i32 = 2;
    const HAL: i32 = 3;

    fn seen(tid: i32, time: u64) -> Seen {
        Seen { pid: tid, tid, runner: Runner { thread: ThreadId(tid as u32), ..Runner::default() }, time }
    }

    /// Its kind is its id.
    fn send(binder: &mut Duties, id: u32, from: i32, is_one_way: bool, time: u64) {
        let sent = Transaction { id, is_one_way, ..Transaction::default() };
        binder.call(Call::new(seen(from, time), sent, Served { kind: KindId(id), client: None }));
    }

    fn call(binder: &mut Duties, id: u32, from: i32, to: i32, time: u64) {
        send(binder, id, from, false, time);
        binder.receive(seen(to, time), id);
    }

    fn reply(binder: &mut Duties, id: u32, from: i32, to: i32, time: u64) {
        binder.reply(seen(from, time), id);
        binder.receive(seen(to, time), id);
    }

    fn served_id(binder: &Duties, tid: i32) -> Option<u32> {
        binder.served_by(tid).map(|served| served.kind.0)
    }

    fn story(binder: &Duties) -> Vec<String> {
        let tell = |outcome: &Outcome| match outcome {
            Outcome::Operation(it) => format!("{} {:?} {}", it.kind.0, it.ending, it.duration()),
            Outcome::Unseen { server, client, .. } => format!("from {} to {}", server.tid, client.tid),
            Outcome::Undelivered(it) => format!("{} undelivered", it.kind.0),
            Outcome::Lost(kind) => format!("{} lost", kind.0),
        };
        binder.outcomes.iter().map(tell).collect()
    }

    #[test]
    fn nested_calls_and_calls_back_unwind_in_order() {
        let binder = &mut Duties::default();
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
        let binder = &mut Duties::default();
        send(binder, 10, APP, true, 0);
        binder.receive(seen(SERVER, 50), 10);
        assert_eq!(served_id(binder, SERVER), Some(10));
        binder.rest(SERVER, 80);
        assert_eq!(served_id(binder, SERVER), None);
        assert_eq!(story(binder), ["10 Returned 30"]);
    }

    #[test]
    fn a_call_whose_client_dies_is_served_to_its_end_and_fails_once() {
        let binder = &mut Duties::default();
        call(binder, 10, APP, SERVER, 0);
        binder.leave(APP, 20);
        assert_eq!(served_id(binder, SERVER), Some(10));
        binder.rest(SERVER, 90);
        assert_eq!(served_id(binder, SERVER), None);
        assert_eq!(story(binder), ["10 ClientExited 20"]);
    }

    #[test]
    fn a_call_whose_server_dies_does_not_take_the_next_reply() {
        let binder = &mut Duties::default();
        call(binder, 10, APP, HAL, 0);
        binder.leave(HAL, 5);
        binder.fail(APP, 7, DEAD_REPLY);
        call(binder, 11, APP, SERVER, 50);
        reply(binder, 12, SERVER, APP, 55);
        assert_eq!(story(binder), ["10 ServerDied 7", "11 Returned 5"]);
    }

    #[test]
    fn calls_at_either_end_of_the_recording_are_not_taken_for_whole() {
        let binder = &mut Duties::default();
        reply(binder, 12, SERVER, APP, 5);
        call(binder, 13, APP, SERVER, 10);
        binder.end_all(40);
        assert_eq!(story(binder), ["from 2 to 1", "13 StillOpen 30"]);
    }

    #[test]
    fn one_way_calls_end_when_freed_fail_when_refused_and_else_stay_queued() {
        let binder = &mut Duties::default();
        (10..13).for_each(|id| send(binder, id, APP, true, 0));
        binder.fail(APP, 2, dp_perfdata::binder::FAILED_REPLY);
        binder.receive(seen(SERVER, 50), 10);
        binder.release(SERVER, 10, 60);
        assert_eq!(served_id(binder, SERVER), None);
        binder.end_all(900);
        assert_eq!(story(binder), ["12 CallRefused 2", "10 Returned 10", "11 undelivered"]);
    }
}
