//! The `bpf` system call, as far as it takes to run a small program on request. Nothing is attached to anything.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::libc;

const MAP_CREATE: u32 = 0;
const MAP_LOOKUP: u32 = 1;
const MAP_UPDATE: u32 = 2;
const PROGRAM_LOAD: u32 = 5;
const PROGRAM_TEST_RUN: u32 = 10;
const MAP_FREEZE: u32 = 22;

/// The start of the kernel's `union bpf_attr`, which has room for all that the kernel writes back.
#[derive(Default)]
#[repr(C)]
struct Request {
    /// Each holds two 32-bit fields, one 64-bit field or an address.
    words: [u64; 6],
}

impl Request {
    fn new(fields: &[u64]) -> Self {
        let mut request = Self::default();
        request.words[..fields.len()].copy_from_slice(fields);
        request
    }

    /// The result is 0, or a new descriptor.
    ///
    /// # Safety
    /// Each address in the request must be valid for what `command` does with it.
    unsafe fn send(mut self, command: u32) -> nix::Result<RawFd> {
        // SAFETY: the kernel touches no more of the request than its size. The caller answers for the rest.
        let result = unsafe { libc::syscall(libc::SYS_bpf, command, &raw mut self, size_of::<Self>()) };
        Errno::result(result as _)
    }

    /// # Safety
    /// As for [`Request::send`], and `command` must return a new descriptor.
    unsafe fn open(self, command: u32) -> nix::Result<OwnedFd> {
        // SAFETY: the caller's promise. The descriptor is new, so nothing else owns it.
        unsafe { self.send(command).map(|fd| OwnedFd::from_raw_fd(fd)) }
    }
}

fn pair(first: usize, second: usize) -> u64 {
    first as u64 | (second as u64) << 32
}

fn address_of<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

/// Bytes that this process shares with a program: an array map of one value.
#[derive(Debug)]
pub struct Memory<const SIZE: usize>(OwnedFd);

impl<const SIZE: usize> Memory<SIZE> {
    fn create(flags: usize) -> nix::Result<Self> {
        const ARRAY: usize = 2;
        let request = Request::new(&[pair(ARRAY, size_of::<u32>()), pair(SIZE, 1), pair(flags, 0)]);
        // SAFETY: the request has no address.
        unsafe { request.open(MAP_CREATE) }.map(Self)
    }

    pub fn new() -> nix::Result<Self> {
        Self::create(0)
    }

    /// Memory that nobody can change, as the kernel demands of a format.
    pub fn constant(bytes: &[u8; SIZE]) -> nix::Result<Self> {
        const READ_ONLY_FOR_PROGRAMS: usize = 1 << 7;
        let memory = Self::create(READ_ONLY_FOR_PROGRAMS)?;
        memory.write(bytes)?;
        // SAFETY: the request has no address.
        unsafe { Request::new(&[memory.descriptor()]).send(MAP_FREEZE) }?;
        Ok(memory)
    }

    fn descriptor(&self) -> u64 {
        self.0.as_raw_fd() as u64
    }

    pub fn write(&self, bytes: &[u8; SIZE]) -> nix::Result<()> {
        let key = 0u32;
        let request = Request::new(&[self.descriptor(), address_of(&key), address_of(bytes)]);
        // SAFETY: the kernel reads one key, and `SIZE` bytes.
        unsafe { request.send(MAP_UPDATE) }.map(drop)
    }

    pub fn read(&self, bytes: &mut [u8; SIZE]) -> nix::Result<()> {
        let key = 0u32;
        let request = Request::new(&[self.descriptor(), address_of(&key), address_of(bytes.as_mut_ptr())]);
        // SAFETY: the kernel reads one key, and writes `SIZE` bytes.
        unsafe { request.send(MAP_LOOKUP) }.map(drop)
    }
}

/// The instructions of a program that is being put together.
#[derive(Debug, Default)]
pub struct Code(Vec<u64>);

impl Code {
    fn push(&mut self, operation: u8, registers: u8, value: u32) {
        self.0.push(u64::from(operation) | u64::from(registers) << 8 | u64::from(value) << 32);
    }

    pub fn set(&mut self, register: u8, value: u32) {
        self.push(0xb7, register, value);
    }

    pub fn point_into<const SIZE: usize>(&mut self, register: u8, memory: &Memory<SIZE>, offset: u32) {
        const VALUE_OF_MAP: u8 = 2;
        self.push(0x18, register | VALUE_OF_MAP << 4, memory.descriptor() as u32);
        self.push(0, 0, offset);
    }

    /// Calls one of the kernel's helpers with registers 1 to 5, and ends the program.
    pub fn call_and_exit(&mut self, helper: u32) {
        self.push(0x85, 0, helper);
        self.push(0x95, 0, 0);
    }
}

/// A program that the kernel has checked and loaded. It is a socket filter, the one kind that every kernel has.
#[derive(Debug)]
pub struct Program(OwnedFd);

impl Program {
    pub fn load(code: &Code) -> nix::Result<Self> {
        const SOCKET_FILTER: usize = 1;
        // The kernel keeps some helpers from programs under a licence that it does not know.
        let licence = c"Dual MIT/GPL";
        let request = Request::new(&[
            pair(SOCKET_FILTER, code.0.len()),
            address_of(code.0.as_ptr()),
            address_of(licence.as_ptr()),
        ]);
        // SAFETY: the kernel reads that many instructions, and the licence up to its NUL.
        unsafe { request.open(PROGRAM_LOAD) }.map(Self)
    }

    /// Runs it once, on an empty packet.
    pub fn run(&self) -> nix::Result<()> {
        let packet = [0u8; 32];
        let request = Request::new(&[self.0.as_raw_fd() as u64, pair(packet.len(), 0), address_of(&packet)]);
        // SAFETY: the kernel reads the packet, and is given nowhere to write one.
        unsafe { request.send(PROGRAM_TEST_RUN) }.map(drop)
    }
}
