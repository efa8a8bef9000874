//! The frames of one sample, from its call chain or its stack copy, by each recorder's conventions.

use dp_perfdata::features::meta;
use dp_perfdata::record::misc;
use dp_perfdata::{ChainStyle, Dialect, Header, Link, Sample};
use dp_symbols::{Arch, Location, Machine, RuntimeAddress};
use dp_unwind::{End, Frame, MAX_DEPTH, Registers, StackCopy, Unwinder};

use crate::binaries::Library;

/// Turns samples into lists of locations.
pub(super) struct Chains {
    pub dialect: Dialect,
    style: ChainStyle,
    arch: Option<Arch>,
    unwinder: Unwinder,
    unwound: Vec<Frame>,
    frames: Vec<Location>,
}

fn pac_mask(header: &Header) -> Option<u64> {
    let text = header.meta.get(meta::PAC_MASK)?;
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

impl Chains {
    pub fn new(header: &Header) -> Self {
        let mut unwinder = Unwinder::default();
        unwinder.pac_mask = pac_mask(header);
        Self {
            dialect: header.dialect,
            style: header.chain_style(),
            arch: Arch::from_name(&header.arch),
            unwinder,
            unwound: Vec::new(),
            frames: Vec::new(),
        }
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
        let mut end = End::Root;
        self.frames.clear();
        // A guest's or a hypervisor's addresses are not those of the recorded kernel or process.
        if sample.misc & misc::MODE > misc::USER {
            self.frames.push(machine.unmapped(-1, ip));
        } else {
            self.frames.push(machine.locate(sample.pid, ip, sample.in_kernel()));
            if with_stack {
                end = self.add_callers(sample, machine, library);
            }
        }
        library.catch_up(&machine.binaries);
        (&self.frames, end)
    }

    /// [`End::Early`] stands for a user stack that may or may not be whole; its names will tell.
    #[inline]
    fn add_callers(&mut self, sample: &Sample<'_>, machine: &mut Machine, library: &Library) -> End {
        let mut callers = sample.callers(self.style);
        for link in &mut callers {
            match link {
                Link::Mark(mark) => return End::from_mark(mark).unwrap_or(End::Early),
                Link::Frame { .. } if self.frames.len() >= 2 * MAX_DEPTH => return End::TooDeep,
                Link::Frame { address, in_kernel } => {
                    self.frames.push(machine.locate(sample.pid, RuntimeAddress(address), in_kernel));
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

    fn registers_to_unwind(&self, sample: &Sample<'_>) -> Option<Registers> {
        if self.style.has_marks {
            return None;
        }
        Registers::from_sample(self.arch?, &sample.registers?)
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
