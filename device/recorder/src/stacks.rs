//! Turns a sample's registers and stack copy into a call chain.

use dp_events::Spec;
use dp_events::system::kernel_arch;
use dp_perfdata::attr::flag;
use dp_perfdata::record::context;
use dp_perfdata::{Put, Record, Sample, Words};
use dp_symbols::{AddressSpace, Arch};
use dp_unwind::{End, Frame, FrameKind, Modules, Registers, StackCopy, Unwinder, unwind_sleeper};

use crate::catalog::Catalog;
use crate::java::Place;
use crate::joiner::Overflows;
use crate::plan::Plan;

/// Each walk passes at least one more Java method that was new to the recording.
const MAX_WALKS: usize = 500;

/// A way to fill a list of frames from a stack copy.
type Method = fn(&mut Unwinder, &StackCopy<'_>, &dyn Modules, &mut Vec<Frame>) -> End;

/// The unwinder, with the buffers that it reuses from sample to sample.
pub struct Stacks {
    kernel_arch: Option<Arch>,
    unwinder: Unwinder,
    /// By event: whether it samples every hit of a probe or tracepoint.
    sees_every_hit: Vec<bool>,
    joins: bool,
    overflows: Overflows,
    frames: Vec<Frame>,
    chain: Vec<u8>,
}

fn sees_every_hit(spec: &Spec) -> bool {
    spec.is_probe_or_tracepoint() && spec.filter.is_none() && !spec.attr.has(flag::FREQ) && spec.attr.sample_period == 1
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
            unwinder: Unwinder::default(),
            sees_every_hit: plan.specs.iter().map(sees_every_hit).collect(),
            joins: !plan.wishes.leaves_stacks_cut,
            overflows: Overflows::default(),
            frames: Vec::new(),
            chain: Vec::new(),
        }
    }

    pub fn needs_deeper_copies(&self) -> bool {
        self.overflows.are_common()
    }

    /// Takes note of a record that is not a sample.
    pub fn apply(&mut self, record: &Record<'_>) {
        if matches!(record, Record::Lost(_) | Record::LostSamples(_) | Record::Throttle) {
            self.unwinder.probed_calls.forget();
        }
    }

    /// The kernel's frames, then the user's. `None` for a sample with no user registers.
    /// `is_thinned` says that its stack copy was left out, because the recorder could not keep up.
    /// The records that must come before the sample go to `out`.
    pub fn unwind(
        &mut self,
        event: usize,
        sample: &Sample<'_>,
        is_thinned: bool,
        catalog: &mut Catalog,
        out: &mut Vec<u8>,
    ) -> Option<Words<'_>> {
        let registers = Registers::from_sample(self.kernel_arch?, &sample.registers?)?;
        let mut end = self.walk_through_java(Unwinder::unwind, sample, registers, catalog, out);
        if is_thinned && end != End::Root {
            end = End::Overload;
            self.unwinder.probed_calls.forget();
        } else if self.sees_every_hit[event] && !sample.in_kernel() {
            self.unwinder.probed_calls.note_hit(sample.tid, &self.frames);
        }
        self.overflows.count(end);
        if self.joins {
            end = self.join(sample, end, catalog);
        }
        self.encode(sample, end);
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
        let is_32_bit = stack_pointer <= u32::MAX.into();
        let mut registers = Registers::new(if is_32_bit { kernel.narrowed() } else { kernel }, pc);
        registers.set_stack_pointer(stack_pointer);
        let end = self.walk_through_java(unwind_sleeper, sample, registers, catalog, out);
        self.encode(sample, if catalog.chain_style.has_marks { end } else { End::Root });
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

    fn join(&mut self, sample: &Sample<'_>, end: End, catalog: &mut Catalog) -> End {
        let own_frames = self.frames.len();
        let joined_end = catalog.joiner.join(sample.tid, &mut self.frames, end);
        // Running code is not freed, so a borrowed method that has gone is a caller no longer.
        if !catalog.java_code_is_mapped(sample, &mut self.frames[own_frames..].iter().map(place_of)) {
            catalog.joiner.forget(sample.tid);
            self.frames.truncate(own_frames);
            return end;
        }
        joined_end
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
