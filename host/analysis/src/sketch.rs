//! Small profiles for tests, in which each function is a letter.

use std::ops::Range;

use dp_binaries::{Library, Search};
use dp_perfdata::attr::field;
use dp_perfdata::features::{FileKind, FileSymbols, StoredSymbol};
use dp_perfdata::{Attr, Event, Events, Header};
use dp_profile::*;
use dp_symbols::{Machine, PackedLocation, RuntimeAddress};
use dp_unwind::End;

const FUNCTION_SIZE: u64 = 16;

/// A profile of `cpu-clock` that a test fills sample by sample.
pub(crate) struct Sketch {
    pub builder: Builder,
    machine: Machine,
    samples: u64,
    /// Of the stretches that are added next.
    pub cpu: Option<u16>,
}

impl Sketch {
    /// Each of its six threads is a process.
    pub fn new() -> Self {
        Self::with_threads(|tid| tid)
    }

    pub fn with_threads(pid_of: fn(i32) -> i32) -> Self {
        let symbol = |letter: u8| StoredSymbol {
            address: u64::from(letter) * FUNCTION_SIZE,
            size: FUNCTION_SIZE,
            name: char::from(letter).into(),
        };
        let mut symbols: Vec<_> = (b'a'..=b'z').map(symbol).collect();
        // `~` is a wait for a lock.
        symbols.push(StoredSymbol { name: "mutex_lock".into(), ..symbol(b'~') });
        let attr = Attr { kind: 1, sample_type: field::TIME, ..Attr::default() };
        let mut header = Header::default();
        header.files.push(FileSymbols { kind: FileKind::Kernel, symbols, ..FileSymbols::default() });
        header.events = Events::with_stored_ids(vec![Event { name: "cpu-clock".into(), attr }]);
        let mut builder =
            Builder::new(Library::new(header, Search::default()), Detail { times: true, ..Detail::with_stacks() });
        builder.allow_markers();
        builder.note_stacks(Metric::FIRST_EVENT);
        builder.note_stacks(Metric::WallClock);
        for (name, tid) in ["one", "two", "three", "four", "five", "six"].into_iter().zip(1..) {
            builder.add_process(Process { pid: tid, name: name.into() });
            let pid = pid_of(tid);
            builder.add_thread(Thread { pid, tid, comm: name.into(), process: ProcessId(pid as u32 - 1) });
            builder.intern_comm(name.into());
        }
        Self { builder, machine: Machine::default(), samples: 0, cpu: None }
    }

    /// `stack` is outermost first. Its addresses vary within each function from sample to sample.
    pub fn sample(&mut self, thread: u32, stack: &str, time: u64, period: u64) {
        self.samples += 1;
        let origin = self.origin(thread, stack);
        self.builder.add(origin, time, Weight { period, samples: 1 });
    }

    pub fn stretch(&mut self, thread: u32, stack: &str, state: State, time: u64, length: u64) {
        self.stretch_in(Context { state: Some(state), ..Context::default() }, thread, stack, time..time + length);
    }

    pub fn stretch_in(&mut self, context: Context, thread: u32, stack: &str, times: Range<u64>) {
        let context = self.builder.intern_context(context);
        let origin = Origin { metric: Metric::WallClock, context, cpu: self.cpu, ..self.origin(thread, stack) };
        self.builder.add(origin, times.start, Weight { period: times.end - times.start, samples: 1 });
    }

    /// One that is served for all of its time.
    pub fn binder_call(&mut self, client: u32, server: u32, times: Range<u64>) {
        self.queued_binder_call(client, server, times.start, times);
    }

    /// One that is served in `times`.
    pub fn queued_binder_call(&mut self, client: u32, server: u32, sent_at: u64, times: Range<u64>) {
        let subject = Subject::Binder(Method::new(ProcessId(server), None));
        let kind = self.builder.add_kind(Kind::new("call".into(), subject));
        let service = Some(Service { thread: ThreadId(server), times: times.clone() });
        let request = Some(Request { client: Some(ProcessId(client)), sent_at });
        let call = Operation::new(kind, ThreadId(client), sent_at..times.end, Ending::Returned);
        self.builder.add_operation(Operation { request, service, ..call });
    }

    fn origin(&mut self, thread: u32, stack: &str) -> Origin {
        let address = |letter: u8| RuntimeAddress(u64::from(letter) * FUNCTION_SIZE + self.samples % 3);
        let locate = |letter| PackedLocation::new(self.machine.locate_in_kernel(address(letter)));
        let stack = self.builder.intern_stack(&Vec::from_iter(stack.bytes().rev().map(locate)), End::Root);
        let (thread, comm) = (ThreadId(thread), CommId(thread));
        Origin {
            metric: Metric::FIRST_EVENT,
            thread,
            comm,
            cpu: None,
            stack,
            context: ContextId::NONE,
            is_exact: false,
        }
    }

    pub fn finish(self) -> Profile {
        self.builder.finish()
    }
}
