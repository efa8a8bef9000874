//! Stacks built by hand, for a 32-bit x86 program that has only a .debug_frame.

use std::sync::Arc;

use dp_perfdata::Put;
use dp_symbols::{BinaryId, Bytes, Elf, Layout, Mapping};

use super::*;
use crate::tables::Tables;

const STACK: u32 = 0x8000;
const EBP: u16 = 5;

/// Each function takes 0x100 bytes. This one has no caller.
const START: u32 = 0x1110;
/// One word of locals, then its return address.
const SMALL: u32 = 0x1210;
/// Its frame pointer leads to the caller's, and to its return address.
const FRAMED: u32 = 0x1310;
/// A signal's trampoline: the stack holds the interrupted stack pointer, then the interrupted pc.
const SIGNAL: u32 = 0x1410;
/// Like `SMALL`, and it interprets the bytecode that its frame pointer points at.
const INTERPRETER: u32 = 0x1510;
const TRAMPOLINE: u32 = 0x3000;
const UNREADABLE: u32 = 0x4010;

fn debug_frame() -> Vec<u8> {
    let functions: [(u32, &[u8], &[u8]); 5] = [
        (START, b"\0", &[0x07, 8]),
        (SMALL, b"\0", &[0x0e, 8]),
        (FRAMED, b"\0", &[0x0c, 5, 8, 0x85, 2]),
        (SIGNAL, b"S\0", &[0x0f, 3, 0x74, 0, 0x06, 0x10, 8, 2, 0x74, 4]),
        (INTERPRETER, b"\0", b"\x0e\x08\x16\x00\x08\x0cDEX1\x13\x75\x00"),
    ];
    let mut section = Vec::new();
    for (function, augmentation, rules) in functions {
        let common = section.len() as u32;
        section.put_counted(&[&[0xff, 0xff, 0xff, 0xff, 1], augmentation, &[1, 0x7c, 8, 0x0c, 4, 4, 0x88, 1]].concat());
        section.put_counted(&[&[common, function & !0xff, 0x100].map(u32::to_le_bytes).concat(), rules].concat());
    }
    section
}

struct Program {
    tables: Tables,
    space: AddressSpace,
}

impl Modules for Program {
    fn tables(&self, binary: BinaryId) -> Result<&Tables, End> {
        match binary.0 {
            3 => Err(End::Probe),
            4 => Err(End::NoBinary),
            _ => Ok(&self.tables),
        }
    }
}

impl Program {
    fn new() -> Self {
        const NAMES: &[u8] = b"\0.debug_frame\0";
        const CONTENT: u32 = 52 + 3 * 40;
        let frames = debug_frame();
        let mut file = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
        let header = [3 | 3 << 16, 1, 0, 0, 52, 0, 52, 40 << 16, 3 | 1 << 16];
        let names = [0, 3, 0, 0, CONTENT, NAMES.len() as u32, 0, 0, 1, 0];
        let section = [1, 1, 0, 0, CONTENT + NAMES.len() as u32, frames.len() as u32, 0, 0, 1, 0];
        header.into_iter().chain([0; 10]).chain(names).chain(section).for_each(|word| file.put_u32(word));
        let elf = Elf::parse(Bytes::new([&file, NAMES, &frames].concat())).unwrap();
        let mut space = AddressSpace::default();
        for page in [1, 3, 4] {
            let start = RuntimeAddress(u64::from(page) << 12);
            space.insert(Mapping {
                start,
                end: RuntimeAddress(start.0 + 0x1000),
                offset: None,
                binary: BinaryId(page),
            });
        }
        Self { tables: Tables::new(Layout::default(), [Arc::new(elf)]), space }
    }

    fn unwind_with(&self, unwinder: &mut Unwinder, pc: u32, frame_pointer: u32, words: &[u32]) -> (Vec<Frame>, End) {
        let mut registers = Registers::new(Arch::X86, pc.into());
        registers.set_stack_pointer(STACK.into());
        registers.set(EBP, Some(frame_pointer.into()));
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut frames = Vec::new();
        let end =
            unwinder.unwind(&StackCopy { thread: 1, registers, bytes: &bytes, space: &self.space }, self, &mut frames);
        (frames, end)
    }
}

fn unwind(pc: u32, frame_pointer: u32, words: &[u32]) -> (Vec<u32>, End) {
    let (frames, end) = Program::new().unwind_with(&mut Unwinder::default(), pc, frame_pointer, words);
    (frames.iter().map(|frame| frame.address.0 as u32).collect(), end)
}

#[test]
fn a_stack_is_followed_to_its_start_or_says_why_not() {
    assert_eq!(unwind(SMALL, STACK + 12, &[7, FRAMED, 7, 0, START]), (vec![SMALL, FRAMED, START], End::Root));
    assert_eq!(unwind(SMALL, 0, &[7, SMALL, 7]), (vec![SMALL, SMALL], End::StackCopy));
    assert_eq!(unwind(SMALL, 0, &[]), (vec![SMALL], End::AbsentPage));
    assert_eq!(unwind(SMALL, 0, &[7, 0]), (vec![SMALL], End::NullReturn));
    assert_eq!(unwind(SMALL, 0, &[7, 0x7777]), (vec![SMALL], End::BadFrame));
    assert_eq!(unwind(SMALL, 0, &[7, UNREADABLE]), (vec![SMALL, UNREADABLE], End::NoBinary));
    assert_eq!(unwind(SMALL, 0, &[7, 0x1f00]), (vec![SMALL, 0x1f00], End::NoRule));
    assert_eq!(unwind(FRAMED, STACK, &[STACK, FRAMED]).1, End::BadFrame, "a frame that is its own caller");
    assert_eq!(unwind(SMALL, 0, &[7, SMALL].repeat(MAX_DEPTH)).1, End::TooDeep);
}

#[test]
fn a_signal_frame_is_passed_unless_it_leads_to_another_stack() {
    let frames = vec![SMALL, SIGNAL, SMALL];
    assert_eq!(
        unwind(SMALL, 0, &[7, SIGNAL, STACK + 16, SMALL, 7, START]),
        ([&frames[..], &[START]].concat(), End::Root)
    );
    assert_eq!(unwind(SMALL, 0, &[7, SIGNAL, 0x50_0000, SMALL]), (frames.clone(), End::SignalStack));
    assert_eq!(unwind(SMALL, 0, &[7, SIGNAL, 0x100, SMALL]), (frames, End::SignalStack));
}

#[test]
fn an_interpreted_method_comes_after_its_interpreter() {
    assert_eq!(unwind(SMALL, 0xd0, &[7, INTERPRETER, 7, START]), (vec![SMALL, INTERPRETER, 0xd0, START], End::Root));
}

#[test]
fn an_entry_probe_s_hit_shows_what_the_trampoline_hides() {
    let program = Program::new();
    let mut unwinder = Unwinder::default();
    assert_eq!(program.unwind_with(&mut unwinder, SMALL, 0, &[7, TRAMPOLINE]).1, End::Probe);
    let (entry, _) = program.unwind_with(&mut unwinder, SMALL, 0, &[7, START]);
    unwinder.probed_calls.note_hit(1, &entry);
    assert_eq!(program.unwind_with(&mut unwinder, SMALL, 0, &[7, TRAMPOLINE]), (entry, End::Root));
}

#[test]
fn reusing_the_last_stack_never_changes_the_result() {
    let program = Program::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut experienced = Unwinder::default();
    let mut words = [SMALL; 24];
    words[23] = START;
    let mut whole_and_deep = 0;
    for _ in 0..20_000 {
        let index = random.usize(..23);
        let pointer = STACK + 8 * random.u32(index as u32 / 2 + 1..13);
        let return_address = random.choice([SMALL, SMALL, SMALL + 1, FRAMED, INTERPRETER]).unwrap();
        words[index] = if index.is_multiple_of(2) { pointer } else { return_address };
        let frame_pointer = STACK + 8 * random.u32(..4);
        let expected = program.unwind_with(&mut Unwinder::default(), FRAMED, frame_pointer, &words);
        assert_eq!(program.unwind_with(&mut experienced, FRAMED, frame_pointer, &words), expected);
        whole_and_deep += u32::from(expected.1 == End::Root && expected.0.len() > 5);
    }
    assert!(whole_and_deep > 500, "{whole_and_deep}");
}
