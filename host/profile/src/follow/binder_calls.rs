//! Turns the binder driver's samples into operations.

use dp_perfdata::scheduling::NO_REPLY;
use dp_schedule::{Role, Seen};
use rustc_hash::FxHashMap;

use super::binder::{Binder, Outcome};
use super::tasks::Tasks;
use crate::builder::Builder;
use crate::model::{Kind, KindId, Served, Subject};

/// The binder calls of a recording, as far as the records have come.
#[derive(Debug, Default)]
pub(super) struct BinderCalls {
    binder: Binder,
    kinds: FxHashMap<Subject, KindId>,
}

impl BinderCalls {
    fn kind(&mut self, server_pid: i32, code: Option<u32>, tasks: &mut dyn Tasks, builder: &mut Builder) -> KindId {
        let subject = Subject::Binder { server: tasks.process(server_pid, builder), code };
        *self.kinds.entry(subject).or_insert_with(|| builder.add_kind(Kind::new(String::new(), subject)))
    }

    pub fn take_sample(
        &mut self,
        role: &Role,
        seen: Seen,
        payload: &[u8],
        tasks: &mut dyn Tasks,
        builder: &mut Builder,
    ) -> Option<()> {
        match role {
            Role::BinderSend(fields) => match fields.read(payload)? {
                sent if sent.is_reply => self.binder.reply(seen, sent.id),
                sent => {
                    let kind = self.kind(sent.to_pid, Some(sent.code), tasks, builder);
                    self.binder.call(seen, sent, Served { kind, client: tasks.process(seen.pid, builder) });
                }
            },
            Role::BinderReceive(id) => self.binder.receive(seen, id.number(payload)? as u32),
            Role::BinderRest(is_free) if is_free.number(payload)? != 0 => self.binder.rest(seen.tid, seen.time),
            Role::BinderReturn(answer) if NO_REPLY.contains(&answer.number(payload)?) => {
                self.binder.fail(seen.tid, seen.time)
            }
            _ => return None,
        }
        self.pass_on(tasks, builder);
        Some(())
    }

    #[inline]
    pub fn served_by(&self, tid: i32) -> Option<Served> {
        self.binder.served_by(tid)
    }

    pub fn exit(&mut self, tid: i32, time: u64, tasks: &mut dyn Tasks, builder: &mut Builder) {
        self.binder.leave(tid, time);
        self.pass_on(tasks, builder);
    }

    /// For when records were lost. Returns the threads whose calls are no longer known.
    pub fn lose_track(&mut self, tasks: &mut dyn Tasks, builder: &mut Builder) -> Vec<i32> {
        let tids = self.binder.forget_all();
        self.pass_on(tasks, builder);
        tids
    }

    fn pass_on(&mut self, tasks: &mut dyn Tasks, builder: &mut Builder) {
        for outcome in std::mem::take(&mut self.binder.outcomes) {
            let (kind, reason) = match outcome {
                Outcome::Operation(operation) => {
                    builder.add_operation(operation);
                    continue;
                }
                Outcome::Lost(kind) => (kind, "were under way while records were lost; record with a larger -m"),
                Outcome::Earlier { server_pid } => {
                    (self.kind(server_pid, None, tasks, builder), "began before the recording")
                }
            };
            builder.profile.kinds[kind.0 as usize].add_unpaired(1, reason);
        }
    }

    /// Only now are the kinds named, since a process may get its name late.
    pub fn finish(mut self, end: u64, tasks: &mut dyn Tasks, builder: &mut Builder) {
        self.binder.end_all(end);
        self.pass_on(tasks, builder);
        let profile = &mut builder.profile;
        for kind in &mut profile.kinds {
            if let Subject::Binder { server, code } = kind.subject {
                let code = code.map_or("?".to_owned(), |code| code.to_string());
                kind.name = format!("binder:{}:{code}", profile.processes[server.0 as usize].name);
            }
        }
    }
}
