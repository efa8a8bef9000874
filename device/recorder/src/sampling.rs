//! How often one event is sampled, and what each of its samples holds.

use dp_args::CallGraph;
use dp_events::system::kernel_arch;
use dp_events::{Result, fail};
use dp_perfdata::Attr;
use dp_perfdata::attr::{field, flag};
use dp_symbols::Arch;

/// Few functions that make no frame use more of the stack.
const FRAMELESS_STACK_BYTES: u32 = 256;

/// How often an event is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Hertz(u64),
    /// Once in this many occurrences.
    Period(u64),
}

impl Rate {
    pub const EVERY_EVENT: Self = Self::Period(1);
    /// For an event that is only read, with the samples of another.
    pub const NEVER: Self = Self::Period(0);
}

/// Whether samples hold the event's raw data, which for a tracepoint or probe is its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    None,
    /// Android lets shell sample a tracepoint, but not see its fields.
    IfAllowed,
    Required,
}

/// The settings that each event has for itself.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub rate: Rate,
    pub call_graph: Option<CallGraph>,
    pub payload: Payload,
}

impl Sampling {
    /// Adds the settings to `attr`. Fields and flags that it already has are kept.
    pub(crate) fn apply(&self, attr: &mut Attr) -> Result<()> {
        attr.flags |= flag::SAMPLE_ID_ALL;
        attr.sample_type |= field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU;
        match self.rate {
            Rate::Hertz(hertz) => {
                attr.flags |= flag::FREQ;
                attr.sample_period = hertz;
            }
            Rate::Period(period) => attr.sample_period = period,
        }
        // With PERIOD, the kernel samples a software event at every occurrence, whatever the period.
        if matches!(self.rate, Rate::Hertz(_) | Rate::EVERY_EVENT | Rate::NEVER) {
            attr.sample_type |= field::PERIOD;
        }
        if self.payload != Payload::None {
            attr.sample_type |= field::RAW;
        }
        match self.call_graph {
            Some(method) => ask_for_stacks(method, attr),
            None => Ok(()),
        }
    }
}

fn ask_for_stacks(method: CallGraph, attr: &mut Attr) -> Result<()> {
    attr.sample_type |= field::CALLCHAIN;
    if let CallGraph::Dwarf { stack_bytes } = method {
        let Some(arch) = kernel_arch().filter(|&arch| arch != Arch::Ppc64le) else {
            fail!(Unsupported, "droidperf has no unwinder for this architecture; use --call-graph fp");
        };
        attr.sample_type |= field::REGS_USER | field::STACK_USER;
        attr.flags |= flag::EXCLUDE_CALLCHAIN_USER;
        attr.sample_regs_user |= dp_unwind::sample_mask(arch);
        attr.sample_stack_user = stack_bytes;
    } else if kernel_arch() == Some(Arch::Arm64) {
        // The caller of a function that has made no frame record is only there.
        attr.sample_type |= field::REGS_USER;
        attr.sample_regs_user |= dp_unwind::LINK_REGISTER_MASK;
    } else if kernel_arch().is_some_and(Arch::is_x86) {
        // There it is near the top of the stack. The recorder puts it into the chain, and stores no copy.
        attr.sample_type |= field::REGS_USER | field::STACK_USER;
        attr.sample_regs_user |= dp_unwind::FRAME_REGISTERS_MASK;
        attr.sample_stack_user = FRAMELESS_STACK_BYTES;
    }
    Ok(())
}
