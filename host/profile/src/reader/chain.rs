//! The frames of one sample, from its call chain or its stack copy, by each recorder's conventions.

use dp_perfdata::features::meta;
use dp_perfdata::record::{context, misc};
use dp_perfdata::{Dialect, Header, Sample};
use dp_symbols::{Arch, Location, Machine, RuntimeAddress};
use dp_unwind::{End, Frame, MAX_DEPTH, Registers, StackCopy, Unwinder};

use crate::binaries::Library;

pub(super) struct Chains {
    pub dialect: Dialect,
    arch: Option<Arch>,
    /// The recorder unwound the stacks, and marked those that it could not finish.
    has_marks: bool,
    unwinder: Unwinder,
    unwound: Vec<Frame>,
    frames: Vec<Location>,
}

impl Chains {
    pub fn new(header: &Header) -> Self {
        let mut unwinder = Unwinder::default();
        unwinder.pac_mask = header.meta.get(meta::PAC_MASK).and_then(|mask| match mask.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None => mask.parse().ok(),
        });
        let (arch, has_marks) = (Arch::from_name(&header.arch), header.meta.contains_key(meta::UNWOUND));
        Self { dialect: header.dialect, arch, has_marks, unwinder, unwound: Vec::new(), frames: Vec::new() }
    }

    /// Innermost first, and never empty.
    #[inline]
    pub fn locate(
        &mut self,
        sample: &Sample<'_>,
        with_stack: bool,
        machine: &mut Machine,
        library: &mut Library,
    ) -> (&[Location], End) {
        let ip = RuntimeAddress(sample.ip);
        // A guest's or a hypervisor's addresses are not those of the recorded kernel or process.
        let is_foreign = sample.misc & misc::MODE > misc::USER;
        self.frames.clear();
        self.frames.push(if is_foreign {
            machine.unmapped(-1, ip)
        } else {
            machine.locate(sample.pid, ip, sample.in_kernel())
        });
        let mut end = End::Root;
        if with_stack && !is_foreign {
            let registers = self.arch.zip(sample.registers).and_then(|(arch, it)| Registers::from_sample(arch, &it));
            end = self.follow_chain(sample, machine);
            let has_user_chain = end != End::Root;
            if let Some(registers) = registers.filter(|_| !has_user_chain && !self.has_marks) {
                end = self.unwind(sample, registers, machine, library);
            }
        }
        library.catch_up(&machine.binaries);
        (&self.frames, end)
    }

    #[inline]
    fn inside_call(&self, address: u64) -> RuntimeAddress {
        let is_arm = matches!(self.arch, Some(Arch::Arm | Arch::Arm64));
        match self.dialect {
            Dialect::Simpleperf => RuntimeAddress(address),
            // The kernel's walk leaves the Thumb bit in.
            _ if is_arm && !self.has_marks => Frame::Return(RuntimeAddress(address & !1)).instruction(),
            _ => Frame::Return(RuntimeAddress(address)).instruction(),
        }
    }

    /// [`End::Early`] stands for a user stack that may or may not be whole; its names will tell.
    #[inline]
    fn follow_chain(&mut self, sample: &Sample<'_>, machine: &mut Machine) -> End {
        let (mut in_kernel, mut is_exact, mut is_first, mut has_user_frames) = (sample.in_kernel(), true, true, false);
        for word in sample.callchain.iter() {
            if word >= context::FIRST {
                (in_kernel, is_exact) = (word == context::KERNEL, true);
                continue;
            }
            let is_exact = std::mem::take(&mut is_exact);
            if let Some(end) = End::from_mark(word).filter(|_| self.has_marks && !is_exact) {
                return end;
            }
            has_user_frames |= !in_kernel;
            // A chain starts with the sampled address again or, for a precise event, with where it skidded to.
            let repeats_ip =
                word == sample.ip || in_kernel == sample.in_kernel() && self.dialect != Dialect::Simpleperf;
            if std::mem::take(&mut is_first) && repeats_ip || word == 0 {
                continue;
            }
            if self.frames.len() >= 2 * MAX_DEPTH {
                return End::TooDeep;
            }
            let address = if is_exact { RuntimeAddress(word) } else { self.inside_call(word) };
            self.frames.push(machine.locate(sample.pid, address, in_kernel));
        }
        let is_unproven = if self.has_marks { false } else { has_user_frames };
        let lacks_callers = !sample.in_kernel() && !has_user_frames && sample.registers.is_none();
        if is_unproven || lacks_callers { End::Early } else { End::Root }
    }

    fn unwind(&mut self, sample: &Sample<'_>, registers: Registers, machine: &mut Machine, library: &Library) -> End {
        let nothing = Default::default();
        let space = machine.space(sample.pid).map_or(&nothing, |space| &**space);
        let end =
            self.unwinder.unwind(&StackCopy { registers, bytes: sample.stack, space }, library, &mut self.unwound);
        let callers = self.unwound.iter().skip(usize::from(!sample.in_kernel()));
        self.frames.extend(callers.map(|frame| machine.locate(sample.pid, frame.instruction(), false)));
        end
    }
}
