//! Turns a sample's registers and stack copy into a call chain.

use dp_events::system::kernel_arch;
use dp_perfdata::record::context;
use dp_perfdata::{Put, Sample, Words};
use dp_symbols::{AddressSpace, Arch};
use dp_unwind::{End, Frame, FrameKind, Registers, StackCopy, Unwinder};

use crate::catalog::Catalog;

/// The unwinder, with the buffers that it reuses from sample to sample.
pub struct Stacks {
    kernel_arch: Option<Arch>,
    unwinder: Unwinder,
    frames: Vec<Frame>,
    chain: Vec<u8>,
}

impl Stacks {
    pub fn new() -> Self {
        Self { kernel_arch: kernel_arch(), unwinder: Unwinder::default(), frames: Vec::new(), chain: Vec::new() }
    }

    /// The kernel's frames, then the user's. `None` for a sample with no user registers.
    /// `is_thinned` says that its stack copy was left out, because the recorder could not keep up.
    pub fn unwind(&mut self, sample: &Sample<'_>, is_thinned: bool, catalog: &mut Catalog) -> Option<Words<'_>> {
        let registers = Registers::from_sample(self.kernel_arch?, &sample.registers?)?;
        let nothing = AddressSpace::default();
        let space = catalog.machine.space(sample.pid).map_or(&nothing, |space| &**space);
        let copy = StackCopy { thread: sample.tid, registers, bytes: sample.stack, space };
        let end = match self.unwinder.unwind(&copy, &*catalog, &mut self.frames) {
            End::Root => End::Root,
            _ if is_thinned => End::Overload,
            end => end,
        };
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
        Some(Words(&self.chain))
    }
}
