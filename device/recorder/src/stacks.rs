//! Turns a sample's registers and stack copy into a call chain.

use dp_events::system::kernel_arch;
use dp_perfdata::record::context;
use dp_perfdata::tracing::integer;
use dp_perfdata::{Put, Record, Sample, Words};
use dp_symbols::{AddressSpace, Arch, RuntimeAddress};
use dp_unwind::{End, Frame, FrameKind, Modules, Registers, SkippedCaller, StackCopy, Unwinder, unwind_sleeper};
use rustc_hash::FxHashSet;

use crate::catalog::Catalog;
use crate::deep::{self, Fit, LiveStacks, Sampled, Sizing, Verdict};
use crate::java::Place;
use crate::plan::Plan;
use crate::probe_hits::{Position, ProbeHits};

/// Each walk passes at least one more Java method that was new to the recording.
const MAX_WALKS: usize = 500;
/// A stack this deep is about to outgrow the default copy.
const DEEP_STACK: u64 = 12 << 10;
/// Stands for a caller that is known to be there, but not by name. Nothing is mapped there.
const UNKNOWN_CALLER: u64 = 2;

/// A way to fill a list of frames from a stack copy.
type Method = fn(&mut Unwinder, &StackCopy<'_>, &dyn Modules, &mut Vec<Frame>) -> End;

/// The unwinder, with the buffers that it reuses from sample to sample.
pub struct Stacks {
    kernel_arch: Option<Arch>,
    own_pid: i32,
    unwinder: Unwinder,
    pub probe_hits: ProbeHits,
    /// `None` if deep stacks are to stay cut.
    live: Option<LiveStacks>,
    /// The threads that have had a deep stack.
    deep_threads: FxHashSet<i32>,
    pub sizing: Sizing,
    /// By event: it sees processes that are no targets, whose stacks are not read beyond their copies.
    pub sees_bystanders: Vec<bool>,
    frames: Vec<Frame>,
    /// A stack copy, and what a reading has beyond it.
    extended: Vec<u8>,
    chain: Vec<u8>,
}

/// The recorder does not unwind its own stacks. Each would cost it time in which it is sampled again, and on a slow
/// machine it would never catch up.
pub fn own_pid() -> i32 {
    std::process::id() as i32
}

fn place_of(frame: &Frame) -> Place {
    match frame.kind {
        FrameKind::Bytecode => Place::Bytecode(frame.address),
        FrameKind::Running | FrameKind::Return => Place::Instruction(frame.instruction()),
    }
}

impl Stacks {
    pub fn new(plan: &Plan) -> Self {
        Self {
            kernel_arch: kernel_arch(),
            own_pid: own_pid(),
            unwinder: Unwinder::default(),
            probe_hits: ProbeHits::new(&plan.specs),
            live: (!plan.options.leaves_stacks_cut).then(|| LiveStacks::new(plan.options.clock)),
            deep_threads: FxHashSet::default(),
            sizing: Sizing::new(&plan.specs),
            sees_bystanders: plan.specs.iter().map(|spec| spec.is_cpu_wide).collect(),
            frames: Vec::new(),
            extended: Vec::new(),
            chain: Vec::new(),
        }
    }

    /// From the innermost frame that was found to the outermost.
    fn depth(&self) -> u64 {
        let (Some(innermost), Some(outermost)) = (self.frames.first(), self.frames.last()) else { return 0 };
        outermost.stack_pointer.wrapping_sub(innermost.stack_pointer)
    }

    fn fit(&self, sample: &Sample<'_>, end: End) -> Fit {
        if end == End::StackCopy { Fit::Beyond(sample.stack.len() as u64) } else { Fit::Within(self.depth()) }
    }

    /// Takes note of a record that is not a sample.
    pub fn apply(&mut self, record: &Record<'_>) {
        let ended = match record {
            Record::Lost(_) | Record::LostSamples(_) | Record::Throttle => {
                self.probe_hits.forget_all();
                return self.unwinder.probed_calls.forget();
            }
            Record::Exit(task) => task.tid,
            Record::Comm(comm) if comm.is_exec => comm.tid,
            _ => return,
        };
        self.probe_hits.forget(ended);
        self.deep_threads.remove(&ended);
        self.live.iter_mut().for_each(|live| live.forget(ended));
    }

    /// The addresses that `pc` may stand for, if the thread is in the middle of a probe. The first is the likelier.
    fn behind_probe(
        &self,
        sample: &Sample<'_>,
        pc: u64,
        stack_pointer: Option<u64>,
        catalog: &Catalog,
    ) -> Option<[u64; 2]> {
        if self.probe_hits.is_empty() {
            return None;
        }
        let is_in_slot = catalog.is_probe_slot(sample.pid, RuntimeAddress(pc));
        self.probe_hits.own_addresses(sample, Position { pc, stack_pointer, is_in_slot }, self.kernel_arch?)
    }

    /// The sampled address, unless that is of the copy of a probed instruction.
    pub fn own_address(&self, sample: &Sample<'_>, catalog: &Catalog) -> u64 {
        let behind = if sample.in_kernel() { None } else { self.behind_probe(sample, sample.ip, None, catalog) };
        behind.map_or(sample.ip, |[address, _]| address)
    }

    /// The kernel's frames, then the user's. `None` for a sample with no user registers.
    /// `is_thinned` says that its stack copy was left out, because the recorder could not keep up.
    /// For a wait, `read_whole` is given the stack pointer if the copy has turned out too small.
    /// The records that must come before the sample go to `out`.
    pub fn unwind(
        &mut self,
        event: usize,
        sample: &Sample<'_>,
        is_thinned: bool,
        read_whole: Option<&dyn Fn(u64) -> Option<Vec<u8>>>,
        catalog: &mut Catalog,
        out: &mut Vec<u8>,
    ) -> Option<Words<'_>> {
        let mut registers = Registers::from_sample(self.kernel_arch?, &sample.registers?)?;
        if sample.pid == self.own_pid {
            return Some(self.without_callers(sample, registers.pc));
        }
        let addresses = self.behind_probe(sample, registers.pc, registers.stack_pointer(), catalog);
        let [likelier, other] = addresses.unwrap_or([registers.pc; 2]);
        registers.pc = likelier;
        let mut end = self.walk_through_java(Unwinder::unwind, sample, registers, catalog, out);
        if other != likelier && !matches!(end, End::Root | End::StackCopy) {
            registers.pc = other;
            end = self.walk_through_java(Unwinder::unwind, sample, registers, catalog, out);
        }
        if is_thinned && end != End::Root {
            end = End::Overload;
            self.unwinder.probed_calls.forget();
        } else if self.probe_hits.is_hit(event, sample) {
            self.unwinder.probed_calls.note_hit(sample.tid, &self.frames);
        }
        if !is_thinned {
            self.sizing.count(event, sample.time, self.fit(sample, end));
        }
        if let Some(read_whole) = read_whole
            && self.sizing.has_outgrown_small_copy(self.fit(sample, end))
            && let Some(stack) = registers.stack_pointer().and_then(read_whole)
        {
            end =
                self.walk_through_java(Unwinder::unwind, &Sample { stack: &stack, ..*sample }, registers, catalog, out);
        }
        if !self.sees_bystanders[event] {
            self.watch_if_deep(sample, end);
            if end == End::StackCopy && self.join(sample, registers, catalog, out) {
                end = End::Joined;
            }
        }
        self.encode(sample, end);
        Some(Words(&self.chain))
    }

    /// Corrects a chain that the kernel has made from frame pointers. `None` if it is right as it is.
    pub fn mend(&mut self, sample: &Sample<'_>, catalog: &Catalog) -> Option<Words<'_>> {
        let arch = self.kernel_arch?;
        if self.probe_hits.is_empty() && sample.stack.is_empty() {
            return None;
        }
        let first = sample.callchain.iter().position(|word| word == context::USER)? + 1;
        let sampled_pc = sample.callchain.get(first)?;
        let registers = sample.registers.and_then(|registers| Registers::from_sample(arch, &registers));
        let behind = self.behind_probe(sample, sampled_pc, registers.and_then(|it| it.stack_pointer()), catalog);
        let pc = behind.map_or(sampled_pc, |[address, _]| address);
        let mut skipped = None;
        if let (Some(mut registers), Some(space)) = (registers, catalog.machine.space(sample.pid)) {
            registers.pc = pc;
            let copy = StackCopy { thread: sample.tid, registers, bytes: sample.stack, space };
            skipped = self.unwinder.caller_on_stack(&copy, catalog);
        }
        if behind.is_none() && skipped.is_none() {
            return None;
        }
        self.chain.clear();
        self.chain.extend_from_slice(&sample.callchain.0[..8 * first]);
        self.chain.put_u64(pc);
        match skipped {
            Some(SkippedCaller::ReturnsTo(address)) => self.chain.put_u64(address.0),
            Some(SkippedCaller::Unknown) => self.chain.put_u64(UNKNOWN_CALLER),
            None => {}
        }
        self.chain.extend_from_slice(&sample.callchain.0[8 * (first + 1)..]);
        Some(Words(&self.chain))
    }

    /// The user's frames of a thread that was found asleep, whose stack `sample` holds.
    pub fn unwind_asleep(
        &mut self,
        sample: &Sample<'_>,
        pc: u64,
        stack_pointer: u64,
        catalog: &mut Catalog,
        out: &mut Vec<u8>,
    ) -> Words<'_> {
        let Some(kernel) = self.kernel_arch else { return Words::default() };
        if sample.pid == self.own_pid {
            return self.without_callers(sample, pc);
        }
        let is_32_bit = stack_pointer <= u32::MAX.into();
        let mut registers = Registers::new(if is_32_bit { kernel.narrowed() } else { kernel }, pc);
        registers.set_stack_pointer(stack_pointer);
        // A right guess would be thrown away at the first JIT method that has no mapping yet.
        let words =
            sample.stack.chunks_exact(registers.arch.word_size().into()).filter_map(|word| integer(word, false));
        catalog.map_java_code(sample, &mut words.map(|word| Place::Instruction(RuntimeAddress(word))), out);
        let end = self.walk_through_java(unwind_sleeper, sample, registers, catalog, out);
        self.sizing.count_sleeper(self.fit(sample, end));
        self.encode(sample, if catalog.chain_style.has_marks { end } else { End::Root });
        Words(&self.chain)
    }

    fn without_callers(&mut self, sample: &Sample<'_>, pc: u64) -> Words<'_> {
        self.frames.clear();
        self.frames.push(Frame { kind: FrameKind::Running, address: RuntimeAddress(pc), stack_pointer: 0 });
        self.encode(sample, End::Root);
        Words(&self.chain)
    }

    fn walk_through_java(
        &mut self,
        method: Method,
        sample: &Sample<'_>,
        registers: Registers,
        catalog: &mut Catalog,
        out: &mut Vec<u8>,
    ) -> End {
        let mut end = self.walk(method, sample, registers, catalog);
        for _ in 1..MAX_WALKS {
            if !catalog.map_java_code(sample, &mut self.frames.iter().map(place_of), out) {
                break;
            }
            end = self.walk(method, sample, registers, catalog);
        }
        end
    }

    fn walk(&mut self, method: Method, sample: &Sample<'_>, registers: Registers, catalog: &Catalog) -> End {
        let nothing = AddressSpace::default();
        let space = catalog.machine.space(sample.pid).map_or(&nothing, |space| &**space);
        let copy = StackCopy { thread: sample.tid, registers, bytes: sample.stack, space };
        method(&mut self.unwinder, &copy, catalog, &mut self.frames)
    }

    /// Readings must be there ahead of the samples that need them, so they start with a thread's first deep stack.
    fn watch_if_deep(&mut self, sample: &Sample<'_>, end: End) {
        let is_deep = self.depth() >= DEEP_STACK;
        let (Some(live), [innermost, _, ..]) = (&mut self.live, &self.frames[..]) else { return };
        if end == End::StackCopy || end == End::Root && is_deep && self.deep_threads.insert(sample.tid) {
            live.watch(sample, innermost.stack_pointer);
        }
    }

    /// Returns whether the frames now reach the thread's start.
    fn join(&mut self, sample: &Sample<'_>, registers: Registers, catalog: &mut Catalog, out: &mut Vec<u8>) -> bool {
        let (Some(live), Some(stack_pointer)) = (&mut self.live, registers.stack_pointer()) else { return false };
        let readings = live.around(sample.tid, sample.time);
        let own_frames = std::mem::take(&mut self.frames);
        let mut extended = std::mem::take(&mut self.extended);
        sample.stack.clone_into(&mut extended);
        let sampled = Sampled { time: sample.time, stack_pointer, copy: sample.stack };
        let verdict = deep::confirm(&readings, &sampled, &mut |beyond| {
            extended.truncate(sample.stack.len());
            extended.extend_from_slice(beyond);
            let whole = Sample { stack: &extended, ..*sample };
            let end = self.walk_through_java(Unwinder::unwind, &whole, registers, catalog, out);
            (end == End::Root).then(|| self.frames.clone())
        });
        self.extended = extended;
        self.frames = own_frames;
        match verdict {
            Verdict::Confirmed(frames) if catalog.doubts.allow(sample.tid, &frames) => {
                self.frames = frames;
                return true;
            }
            Verdict::Doubtful(doubts) => doubts.into_iter().for_each(|doubt| catalog.doubts.add(sample.tid, doubt)),
            Verdict::Confirmed(_) | Verdict::Unconfirmed => {}
        }
        false
    }

    fn encode(&mut self, sample: &Sample<'_>, end: End) {
        self.chain.clear();
        self.chain.extend_from_slice(sample.callchain.0);
        self.chain.put_u64(context::USER);
        for (depth, frame) in self.frames.iter().enumerate() {
            // Readers move every address but the first back into its call, so an exact one is stored one on.
            let is_exact = depth > 0 && frame.kind != FrameKind::Return;
            self.chain.put_u64(frame.address.0.wrapping_add(is_exact.into()));
        }
        if let Some(mark) = end.mark() {
            self.chain.put_u64(mark);
        }
    }
}
