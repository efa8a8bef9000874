//! One frame of an unwound stack.

use dp_symbols::RuntimeAddress;

/// What a frame's address points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// The instruction that was running, or that a signal interrupted.
    Running,
    /// The instruction after a call.
    Return,
    /// The Java bytecode that the frame before this one is interpreting.
    Bytecode,
}

/// A place in the code, and the stack pointer that the thread has there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    pub address: RuntimeAddress,
    pub stack_pointer: u64,
}

impl Frame {
    /// An address within the instruction that the frame is executing. A return address may already
    /// belong to another line or function, so it is moved back.
    #[inline]
    pub fn instruction(&self) -> RuntimeAddress {
        match self.kind {
            FrameKind::Return => RuntimeAddress(self.address.0.wrapping_sub(1)),
            FrameKind::Running | FrameKind::Bytecode => self.address,
        }
    }
}
