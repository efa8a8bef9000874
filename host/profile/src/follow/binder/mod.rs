//! Turns the binder driver's samples into operations. `duties` follows the calls, and `naming` names their methods.

mod duties;
mod naming;
mod stubs;

use dp_perfdata::Sample;
use dp_perfdata::binder::{DEAD_REPLY, FAILED_REPLY, FROZEN_REPLY, Pending, Transaction};
use dp_perfdata::features::meta;
use dp_schedule::{Role, Seen, StackId};
use dp_sections::AidlSection;
use duties::{Call, Duties, Outcome};
use naming::Witnesses;
use rustc_hash::FxHashMap;

use super::sightings::Sightings;
use crate::builder::Builder;
use crate::model::{Ending, Kind, KindId, Method, Operation, ProcessId, Request, Served, Service, Subject, Target};

/// The binder calls of a recording, as far as the records have come.
#[derive(Debug, Default)]
pub(super) struct BinderCalls {
    duties: Duties,
    kinds: FxHashMap<(ProcessId, Option<Target>), KindId>,
    pub witnesses: Witnesses,
    pub sightings: Sightings,
    has_begun: bool,
    has_lost_track: bool,
}

impl BinderCalls {
    fn kind(&mut self, server_pid: i32, target: Option<Target>, builder: &mut Builder) -> KindId {
        let server = builder.process(server_pid);
        let add = || builder.add_kind(Kind::new(String::new(), Subject::Binder(Method::new(server, target))));
        *self.kinds.entry((server, target)).or_insert_with(add)
    }

    fn kind_of(&mut self, sent: Transaction, builder: &mut Builder) -> KindId {
        let target = Target { node: sent.node, code: sent.code, is_one_way: sent.is_one_way };
        self.kind(sent.to_pid, Some(target), builder)
    }

    /// Takes in the calls that the driver listed just before the recording began, unless that is done.
    fn begin(&mut self, builder: &mut Builder) {
        if std::mem::replace(&mut self.has_begun, true) {
            return;
        }
        let text = builder.profile.library.header.meta.get(meta::PENDING_CALLS).cloned().unwrap_or_default();
        let Some(listed_at) = text.lines().next().and_then(|line| line.parse::<u64>().ok()) else { return };
        let mut calls: Vec<_> = text.lines().filter_map(Pending::parse).collect();
        // That is the order in which they nest.
        calls.sort_by_key(|call| call.sent.id);
        for Pending { sent, from_pid, from_tid, to_tid, age } in calls {
            // Its client has exited, so nobody waits for it.
            if from_pid == 0 && !sent.is_one_way {
                continue;
            }
            let client = (from_pid != 0).then(|| builder.process(from_pid));
            let served = Served { kind: self.kind_of(sent, builder), client };
            let time = listed_at.saturating_sub(age);
            let mut seen = |pid, tid| Seen { pid, tid, runner: builder.runner(pid, tid), time };
            self.duties.call(Call::new(seen(from_pid, from_tid), sent, served).made_earlier());
            if to_tid != 0 {
                self.duties.receive(seen(sent.to_pid, to_tid), sent.id);
            }
        }
    }

    /// Takes in a sample of any event.
    pub fn take_sample(
        &mut self,
        role: Option<&Role>,
        seen: Seen,
        stack: StackId,
        sample: &Sample<'_>,
        builder: &mut Builder,
    ) -> Option<()> {
        self.begin(builder);
        self.sightings.note_sample(seen.pid, seen.time);
        let payload = sample.raw;
        match role {
            Some(Role::BinderSend(fields)) => match fields.read(payload)? {
                sent if sent.is_reply => self.duties.reply(seen, sent.id),
                sent => {
                    let client = Some(builder.process(seen.pid));
                    let served = Served { kind: self.kind_of(sent, builder), client };
                    self.duties.call(Call::new(seen, sent, served));
                }
            },
            Some(Role::BinderReceive(id)) => self.duties.receive(seen, id.number(payload)? as u32),
            Some(Role::BinderRest(is_free)) if is_free.number(payload)? != 0 => self.duties.rest(seen.tid, seen.time),
            Some(Role::BinderRelease(id)) => self.duties.release(seen.tid, id.number(payload)? as u32, seen.time),
            Some(Role::BinderFree) => self.duties.release_latest(seen.tid, seen.time),
            Some(Role::Marker(_) | Role::Handover(_) | Role::Frequency(_) | Role::AwaitedFile) => {}
            Some(Role::BinderReturn(answer)) => {
                if let answer @ (DEAD_REPLY | FAILED_REPLY | FROZEN_REPLY) = answer.number(payload)? {
                    self.duties.fail(seen.tid, seen.time, answer);
                }
            }
            Some(Role::BinderCaller(fields)) => {
                let kind = self.kind_of(fields.read(payload)?, builder);
                self.witnesses.add_client(kind, stack);
            }
            _ => {
                self.duties.awaited_by(seen.tid).into_iter().for_each(|kind| self.witnesses.add_client(kind, stack));
                self.duties.served_by(seen.tid).into_iter().for_each(|it| self.witnesses.add_server(it.kind, stack));
            }
        }
        self.pass_on(builder);
        Some(())
    }

    #[inline]
    pub fn served_by(&self, tid: i32) -> Option<Served> {
        self.duties.served_by(tid)
    }

    /// A section of AIDL's is around the call that the thread has just sent, or has begun in the one that it serves.
    pub fn note_section(&mut self, tid: i32, section: AidlSection<'_>) {
        let kind =
            if section.is_server { self.served_by(tid).map(|it| it.kind) } else { self.duties.sent_last_by(tid) };
        kind.into_iter().for_each(|kind| self.witnesses.add_section(kind, section));
    }

    pub fn exit(&mut self, tid: i32, time: u64, builder: &mut Builder) {
        self.begin(builder);
        self.duties.leave(tid, time);
        self.pass_on(builder);
    }

    /// For when records were lost. Returns the threads whose calls are no longer known.
    pub fn lose_track(&mut self, builder: &mut Builder) -> Vec<i32> {
        self.has_begun = true;
        self.has_lost_track = true;
        let tids = self.duties.forget_all();
        self.pass_on(builder);
        tids
    }

    fn pass_on(&mut self, builder: &mut Builder) {
        const LOST: &str = "were under way while records were lost; record with a larger -m";
        for outcome in std::mem::take(&mut self.duties.outcomes) {
            match outcome {
                Outcome::Operation(operation) => builder.add_operation(operation),
                Outcome::Undelivered(call) => builder.profile.undelivered.push(call),
                Outcome::Lost(kind) => builder.profile.kinds[kind.0 as usize].add_unpaired(1, LOST),
                Outcome::Unseen { server, served_since, client } => {
                    let kind = self.kind(server.pid, None, builder);
                    if self.has_lost_track {
                        builder.profile.kinds[kind.0 as usize].add_unpaired(1, LOST);
                        continue;
                    }
                    let since = |seen: Seen| self.sightings.since(seen.pid, seen.tid);
                    let start = since(client).min(since(server)).min(server.time);
                    let call = Operation::new(kind, client.runner.thread, start..client.time, Ending::BegunEarlier);
                    let request = Request { client: Some(builder.profile.thread(call.thread).process), sent_at: start };
                    let service =
                        Service { thread: server.runner.thread, times: served_since.unwrap_or(start)..server.time };
                    builder.add_operation(Operation { request: Some(request), service: Some(service), ..call });
                }
            }
        }
    }

    /// Only now are the kinds named, since a process may get its name late.
    pub fn finish(mut self, end: u64, builder: &mut Builder) {
        self.begin(builder);
        self.duties.end_all(end);
        self.pass_on(builder);
        let methods = naming::named_methods(builder.so_far(), &self.witnesses);
        let profile = &mut builder.profile;
        for (id, method) in methods {
            let kind = &mut profile.kinds[id.0 as usize];
            kind.name = format!("binder:{}:{}", profile.processes[method.server.0 as usize].name, method.label());
            kind.subject = Subject::Binder(method);
        }
    }
}
