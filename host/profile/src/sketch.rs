//! Small profiles for tests, in which each function is a letter.

use dp_perfdata::attr::field;
use dp_perfdata::features::{FileKind, FileSymbols, StoredSymbol};
use dp_perfdata::{Attr, Event, Events, Header};
use dp_symbols::{Machine, RuntimeAddress};
use dp_unwind::End;

use crate::binaries::{Library, Search};
use crate::context::{Context, ContextId, State};
use crate::detail::Detail;
use crate::origin::Origin;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::thread::{Thread, ThreadId};

const FUNCTION_SIZE: u64 = 16;

/// A profile of `cpu-clock` that a test fills sample by sample.
pub(crate) struct Sketch {
    profile: Profile,
    machine: Machine,
    samples: u64,
}

impl Sketch {
    pub fn new() -> Self {
        let symbol = |letter: u8| StoredSymbol {
            address: u64::from(letter) * FUNCTION_SIZE,
            size: FUNCTION_SIZE,
            name: char::from(letter).into(),
        };
        let symbols = (b'a'..=b'z').map(symbol).collect();
        let attr = Attr { kind: 1, sample_type: field::TIME, ..Attr::default() };
        let mut header = Header::default();
        header.files.push(FileSymbols { kind: FileKind::Kernel, symbols, ..FileSymbols::default() });
        header.events = Events::with_stored_ids(vec![Event { name: "cpu-clock".into(), attr }]);
        let machine = Machine::default();
        let mut library = Library::new(header, Search::default());
        library.catch_up(&machine.binaries);
        let mut profile = Profile::new(library, Detail { times: true, ..Detail::STACKS });
        profile.has_stacks[0] = true;
        for (comm, tid) in [("one", 1), ("two", 2), ("three", 3)] {
            profile.threads.push(Thread {
                pid: 1,
                tid,
                comm: comm.into(),
                comm_number: tid as u32,
                arrival: tid as u64,
            });
        }
        Self { profile, machine, samples: 0 }
    }

    /// `stack` is outermost first. Its addresses vary within each function from sample to sample.
    pub fn sample(&mut self, thread: u32, stack: &str, time: u64, period: u64) {
        self.samples += 1;
        self.add(thread, stack, ContextId::NONE, time, period);
    }

    /// Makes the event one of wall-clock time.
    pub fn stretch(&mut self, thread: u32, stack: &str, state: State, time: u64, length: u64) {
        self.profile.wall_event = Some(0);
        self.profile.reach(time + length);
        let context = self.profile.contexts.intern(Context { state: Some(state), ..Context::default() });
        self.add(thread, stack, context, time, length);
    }

    fn add(&mut self, thread: u32, stack: &str, context: ContextId, time: u64, period: u64) {
        let address = |letter: u8| RuntimeAddress(u64::from(letter) * FUNCTION_SIZE + self.samples % 3);
        let frames = stack.bytes().map(|letter| self.machine.locate_in_kernel(address(letter)));
        let stack =
            frames.fold(StackId::empty(End::Root), |callers, frame| self.profile.tally.stacks.push(callers, frame));
        let origin = Origin { event: 0, thread: ThreadId(thread), cpu: None, stack, context, is_exact: false };
        self.profile.reach(time);
        self.profile.tally.count_one(&origin, time, period);
    }

    pub fn finish(mut self) -> Profile {
        self.profile.name_frames();
        self.profile
    }
}
