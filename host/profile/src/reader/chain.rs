//! The frames of one sample, from its call chain or its stack copy, by each recorder's conventions.

mod doubts;

use dp_binaries::Library;
use dp_perfdata::features::meta;
use dp_perfdata::record::misc;
use dp_perfdata::{ChainStyle, Header, Link, Sample};
use dp_symbols::{Arch, Machine, PackedLocation, RuntimeAddress};
use dp_unwind::{End, Frame, LINK_REGISTER_MASK, MAX_DEPTH, Registers, StackCopy, Unwinder};

use doubts::Doubts;

/// Turns samples into lists of locations.
pub(super) struct Chains {
    style: ChainStyle,
    arch: Option<Arch>,
    doubts: Doubts,
    unwinder: Unwinder,
    unwound: Vec<Frame>,
    frames: Vec<PackedLocation>,
}

fn pac_mask(header: &Header) -> Option<u64> {
    let text = header.meta.get(meta::PAC_MASK)?;
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A guest's or a hypervisor's addresses are not those of the recorded kernel or process.
#[inline(always)]
fn is_foreign(sample: &Sample<'_>) -> bool {
    sample.misc & misc::MODE > misc::USER
}

#[inline(always)]
pub(super) fn sampled_location(sample: &Sample<'_>, machine: &mut Machine) -> PackedLocation {
    let ip = RuntimeAddress(sample.ip);
    PackedLocation::new(if is_foreign(sample) {
        machine.unmapped(-1, ip)
    } else {
        machine.locate(sample.pid, ip, sample.in_kernel())
    })
}

impl Chains {
    pub fn new(header: &Header) -> Self {
        let mut unwinder = Unwinder::default();
        unwinder.pac_mask = pac_mask(header);
        Self {
            style: header.chain_style(),
            arch: Arch::from_name(&header.arch),
            doubts: Doubts::of(header),
            unwinder,
            unwound: Vec::new(),
            frames: Vec::new(),
        }
    }

    /// Innermost first, and never empty.
    #[inline(always)]
    pub fn locate(
        &mut self,
        sample: &Sample<'_>,
        with_stack: bool,
        machine: &mut Machine,
        library: &mut Library,
    ) -> (&[PackedLocation], End) {
        self.frames.clear();
        self.frames.push(sampled_location(sample, machine));
        let end =
            if with_stack && !is_foreign(sample) { self.add_callers(sample, machine, library) } else { End::Root };
        library.keep_up(&machine.binaries);
        (&self.frames, end)
    }

    /// [`End::Early`] stands for a user stack that may or may not be whole; its names will tell.
    fn add_callers(&mut self, sample: &Sample<'_>, machine: &mut Machine, library: &Library) -> End {
        let mut callers = sample.callers(self.style);
        let mut link_register = self.link_register(sample);
        if !sample.in_kernel()
            && let Some(link) = link_register.take()
        {
            self.add_hidden_caller(sample.pid, RuntimeAddress(sample.ip), link, machine, library);
        }
        while let Some(link) = callers.next() {
            match link {
                Link::Mark(mark) => {
                    return match End::from_mark(mark) {
                        Some(End::Joined) => self.doubts.review(sample, &mut self.frames, machine),
                        end => end.unwrap_or(End::Early),
                    };
                }
                Link::Frame { .. } if self.frames.len() >= 2 * MAX_DEPTH => return End::TooDeep,
                Link::Frame { address, in_kernel } => {
                    let location = machine.locate(sample.pid, RuntimeAddress(address), in_kernel);
                    self.frames.push(PackedLocation::new(location));
                    if !in_kernel && let Some(link) = link_register.take() {
                        self.add_hidden_caller(sample.pid, RuntimeAddress(address), link, machine, library);
                    }
                    let plain = callers.take_plain_frames((2 * MAX_DEPTH).saturating_sub(self.frames.len()));
                    machine.locate_all(sample.pid, plain.map(RuntimeAddress), in_kernel, &mut self.frames);
                }
            }
        }
        if callers.has_user_part() {
            return if self.style.has_marks { End::Root } else { End::Early };
        }
        match self.registers_to_unwind(sample) {
            Some(registers) => self.unwind(sample, registers, machine, library),
            None if sample.in_kernel() => End::Root,
            None => End::Early,
        }
    }

    /// arm64's, where it was sampled beside a chain of frame pointers.
    #[inline]
    fn link_register(&self, sample: &Sample<'_>) -> Option<u64> {
        let registers = sample.registers?;
        let has_only_link = registers.mask == LINK_REGISTER_MASK && !registers.is_32_bit;
        if self.arch == Some(Arch::Arm64) && has_only_link { registers.values.get(0) } else { None }
    }

    /// The chain skips the caller of a function that has made no frame record.
    fn add_hidden_caller(&mut self, pid: i32, pc: RuntimeAddress, link: u64, machine: &mut Machine, library: &Library) {
        let Some(space) = machine.space(pid) else { return };
        if let Some(caller) = self.unwinder.caller_in_link_register(pc, link, space, library) {
            self.frames.push(PackedLocation::new(machine.locate(pid, caller, false)));
        }
    }

    fn registers_to_unwind(&self, sample: &Sample<'_>) -> Option<Registers> {
        if self.style.has_marks {
            return None;
        }
        Registers::from_sample(self.arch?, &sample.registers?)
    }

    fn unwind(&mut self, sample: &Sample<'_>, registers: Registers, machine: &mut Machine, library: &Library) -> End {
        let nothing = Default::default();
        let space = machine.space(sample.pid).map_or(&nothing, |space| &**space);
        let copy = StackCopy { thread: sample.tid, registers, bytes: sample.stack, space };
        let end = self.unwinder.unwind(&copy, library, &mut self.unwound);
        let callers = self.unwound.iter().skip(usize::from(!sample.in_kernel()));
        machine.locate_all(sample.pid, callers.map(Frame::instruction), false, &mut self.frames);
        end
    }
}
