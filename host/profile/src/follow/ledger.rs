//! Turns stretches into samples of the `wall-clock` event, and ended transactions into timed calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binder::{Binder, Outcome};
use super::caveats::Caveats;
use super::frames::{Frames, HANDED_OVER, marker_stack, stack_of};
use super::handover::Handover;
use super::schedule::Schedule;
use super::stretch::Stretch;
use crate::calls::Calls;
use crate::context::{Context, Served};
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::thread::ThreadId;

/// Knows the threads of the recorded machine, as they are at the latest record.
pub(crate) trait Tasks {
    /// The thread under its present name.
    fn thread(&mut self, pid: i32, tid: i32, profile: &mut Profile) -> ThreadId;
}

/// What following threads writes to, and takes names from.
pub(crate) struct Books<'a> {
    pub profile: &'a mut Profile,
    pub tasks: &'a mut dyn Tasks,
}

/// A sample of the `wall-clock` event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub origin: Origin,
    pub start: u64,
    pub length: u64,
}

/// The results of following threads, on their way into a profile.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// For the caller to take.
    pub entries: Vec<Entry>,
    pub frames: Frames,
    pub caveats: Caveats,
    /// Only with `--follow-binder`.
    pub handover: Option<Handover>,
    process_names: FxHashMap<ThreadId, Arc<str>>,
    /// Where in the profile's calls those of each server and code are.
    call_lists: FxHashMap<(Arc<str>, Option<u32>), usize>,
}

impl Ledger {
    pub fn process_name(&mut self, pid: i32, books: &mut Books<'_>) -> Arc<str> {
        let main_thread = books.tasks.thread(pid, pid, books.profile);
        let name = || books.profile.thread(main_thread).comm.as_str().into();
        self.process_names.entry(main_thread).or_insert_with(name).clone()
    }

    #[inline]
    pub fn served_by(&mut self, tid: i32, binder: &Binder, books: &mut Books<'_>) -> Option<Served> {
        let call = binder.served_by(tid)?;
        Some(Served { client: self.process_name(call.client.pid, books), code: call.sent.code })
    }

    #[inline]
    pub fn enter(&mut self, mut stretch: Stretch, binder: &Binder, schedule: &Schedule, books: &mut Books<'_>) {
        self.caveats.note(&stretch);
        let mut stack = stack_of(stretch.whereabouts, books.profile);
        let Some(handover) = &mut self.handover else { return self.add(&stretch, stack, binder, books) };
        handover.shorten(&mut stretch, binder);
        if stretch.length == 0 {
            return;
        }
        let clients = handover.clients_of(&stretch, binder, schedule);
        if clients.length == 0 {
            return self.add(&stretch, stack, binder, books);
        }
        if clients.is_call_back {
            for client in &clients.chain {
                self.add_handed_over(&client.wait, binder, books);
            }
            return self.add(&stretch, stack, binder, books);
        }
        let kept = stretch.length - clients.length;
        if kept != 0 {
            self.add(&Stretch { length: kept, ..stretch }, stack, binder, books);
        }
        let mut owner = Stretch { start: stretch.start + kept, length: clients.length, ..stretch };
        for client in &clients.chain {
            self.add_handed_over(&owner, binder, books);
            let server = self.process_name(client.server_pid, books);
            let waiting = stack_of(client.wait.whereabouts, books.profile);
            stack = self.frames.graft(waiting, &server, stack, books.profile);
            owner = Stretch { waker: stretch.waker, ..client.wait };
        }
        self.add(&owner, stack, binder, books);
    }

    fn add_handed_over(&mut self, stretch: &Stretch, binder: &Binder, books: &mut Books<'_>) {
        let marker = marker_stack(HANDED_OVER, books.profile);
        self.add(&Stretch { waker: None, ..*stretch }, marker, binder, books);
    }

    #[inline]
    fn add(&mut self, stretch: &Stretch, stack: StackId, binder: &Binder, books: &mut Books<'_>) {
        let Some(event) = books.profile.wall_event else { return };
        let served = self.served_by(stretch.tid, binder, books);
        let context = Context { state: stretch.state, waker: stretch.waker, served, ..Context::default() };
        let origin = Origin {
            event: event as u16,
            thread: stretch.thread,
            cpu: stretch.cpu,
            stack,
            context: books.profile.intern_context(context),
            is_exact: false,
        };
        self.entries.push(Entry { origin, start: stretch.start, length: stretch.length });
    }

    pub fn enter_call(&mut self, outcome: Outcome, books: &mut Books<'_>) {
        let server = self.process_name(outcome.server_pid, books);
        let lists = &mut books.profile.calls;
        let index = *self.call_lists.entry((server, outcome.code)).or_insert_with_key(|(server, code)| {
            let code = code.map_or("?".to_owned(), |code| code.to_string());
            lists.push(Calls { name: format!("binder:{server}:{code}"), ..Calls::default() });
            lists.len() - 1
        });
        match outcome.timed {
            Some(call) => lists[index].timed.push(call),
            None => lists[index].add_unpaired("were under way at the start or the end, failed, or lost records"),
        }
    }
}
