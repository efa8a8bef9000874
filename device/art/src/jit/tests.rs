use std::cell::{Cell, RefCell};
use std::path::Path;

use dp_symbols::{AddressSpace, Arch, BinaryId, Mapping, RuntimeAddress};
use dp_unwind::{End, Modules, Registers, StackCopy, Tables, Unwinder};

use super::*;
use crate::fake::{Runtime, image};

struct Watched {
    runtime: Runtime,
    reader: JitReader,
}

impl Watched {
    fn new(arch: Arch, version: u8) -> Self {
        let runtime = Runtime::new(arch, version);
        Self { reader: JitReader::new(runtime.list(), 0), runtime }
    }

    fn poll(&mut self, now: u64) {
        self.reader.poll(&self.runtime.memory, now, &mut ZygoteMethods::default());
    }

    fn name(&mut self, time: u64, address: u64) -> &str {
        self.reader.code_map.advance(time);
        self.reader.code_map.method_at(RuntimeAddress(address)).map_or("", |method| &method.name)
    }
}

#[test]
fn a_name_holds_for_its_time_in_every_layout() {
    for arch in [Arch::Arm, Arch::Arm64, Arch::X86, Arch::X86_64] {
        for version in [1, 2] {
            let mut it = Watched::new(arch, version);
            it.runtime.write(0x1000, b"old!");
            let old = it.runtime.add(100, &image(&[("old", 0x1000, 4)]));
            it.poll(110);
            it.runtime.remove(200, old);
            it.runtime.write(0x1000, b"new!");
            it.runtime.add(210, &image(&[("new", 0x1002, 8)]));
            it.poll(300);
            assert_eq!(it.name(209, 0x1003), "old");
            assert_eq!(it.reader.code_map.method_at(RuntimeAddress(0x1003)).unwrap().code(), Some(&b"old!"[..]));
            assert_eq!(it.name(210, 0x1003), "new");
            assert_eq!(it.name(210, 0x1001), "");
            assert_eq!(it.name(210, 0x100a), "");
        }
    }
}

#[test]
fn packing_changes_no_name_and_one_packed_unseen_is_named_from_the_poll_before() {
    let mut it = Watched::new(Arch::Arm64, 2);
    let first = it.runtime.add(100, &image(&[("first", 0x1000, 4)]));
    it.poll(110);
    let second = it.runtime.add(120, &image(&[("second", 0x1010, 4)]));
    it.runtime.add(150, &image(&[("first", 0x1000, 4), ("second", 0x1010, 4)]));
    it.runtime.remove(151, first);
    it.runtime.remove(152, second);
    it.poll(200);
    assert_eq!(it.name(121, 0x1010), "second");
    assert_eq!(it.name(999, 0x1000), "first");
}

#[test]
fn an_address_has_no_name_while_an_unseen_method_may_have_had_it() {
    let mut it = Watched::new(Arch::X86_64, 2);
    let old = it.runtime.add(100, &image(&[("old", 0x1000, 4)]));
    it.poll(110);
    it.runtime.remove(120, old);
    let unseen = it.runtime.add(130, &image(&[("unseen", 0x1000, 4)]));
    it.runtime.remove(140, unseen);
    it.runtime.add(150, &image(&[("new", 0x1000, 4)]));
    it.poll(200);
    assert_eq!(it.name(105, 0x1000), "old");
    assert_eq!(it.name(135, 0x1000), "");
    assert_eq!(it.name(150, 0x1000), "new");
}

#[test]
fn a_bad_entry_costs_only_itself() {
    let mut it = Watched::new(Arch::X86, 2);
    let last = it.runtime.add(1, &image(&[("last", 0x1000, 4)]));
    let huge = it.runtime.add(2, &image(&[("huge", 0x1010, 4)]));
    let torn = it.runtime.add(3, &image(&[("torn", 0x1020, 4)]));
    it.runtime.add(4, b"no ELF file");
    let first = it.runtime.add(5, &image(&[("first", 0x1030, 4)]));
    it.runtime.write(huge + it.runtime.size_offset(), &u64::MAX.to_le_bytes());
    it.runtime.write(torn + it.runtime.size_offset() + 16, &[3]);
    it.runtime.write_pointer(last, first);
    it.poll(10);
    let names = [0x1000, 0x1010, 0x1020, 0x1030].map(|address| it.name(10, address).to_owned());
    assert_eq!(names, ["last", "", "", "first"]);
}

/// Runs `interruption` just before the image at `trigger` is read.
struct Racing<F> {
    runtime: RefCell<Runtime>,
    trigger: u64,
    interruption: Cell<Option<F>>,
}

impl<F: FnOnce(&mut Runtime)> Memory for Racing<F> {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        if address == self.trigger
            && let Some(interruption) = self.interruption.take()
        {
            interruption(&mut self.runtime.borrow_mut());
        }
        self.runtime.borrow().memory.read(address, buffer)
    }
}

#[test]
fn an_image_that_is_freed_while_it_is_read_is_not_believed() {
    for version in [1, 2] {
        let Watched { mut runtime, mut reader } = Watched::new(Arch::Arm, version);
        let entry = runtime.add(1, &image(&[("freed", 0x1000, 4)]));
        let reuse = |runtime: &mut Runtime| {
            runtime.remove(2, entry);
            runtime.write(entry + 32, &[3]);
            runtime.write(entry + 48, &image(&[("other", 0x1000, 4)]));
        };
        let memory = Racing { runtime: runtime.into(), trigger: entry as u64 + 48, interruption: Some(reuse).into() };
        reader.poll(&memory, 10, &mut ZygoteMethods::default());
        reader.code_map.advance(10);
        assert!(memory.interruption.take().is_none());
        assert!(reader.code_map.method_at(RuntimeAddress(0x1000)).is_none());
    }
}

#[test]
fn the_zygote_s_images_are_read_once_for_all_apps() {
    let mut zygote = ZygoteMethods::default();
    let numbers = [0, 1].map(|_| {
        let mut app = Watched::new(Arch::Arm64, 2);
        app.runtime.add(1, &image(&[("shared", 0x1000, 4)]));
        app.runtime.add(0, &[]);
        app.runtime.add(2, &image(&[("own", 0x1010, 4)]));
        app.reader.poll(&app.runtime.memory, 10, &mut zygote);
        app.reader.code_map.advance(10);
        [0x1000, 0x1010].map(|address| app.reader.code_map.method_at(RuntimeAddress(address)).unwrap().number)
    });
    assert_eq!(numbers[0][0], numbers[1][0]);
    assert_ne!(numbers[0][1], numbers[1][1]);
}

/// Pieces of a real ART's memory, each an address and the bytes there.
struct Dump(Vec<(u64, Vec<u8>)>);

impl Memory for Dump {
    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        self.0.iter().any(|(start, bytes)| address >= *start && bytes.read(address - start, buffer))
    }
}

/// (start, size, name) of each function, by readelf.
fn functions_by_readelf(image: &[u8], scratch: &Path) -> Vec<(u64, u64, String)> {
    std::fs::write(scratch, image).unwrap();
    let output = std::process::Command::new("readelf").arg("-sW").arg(scratch).output().unwrap();
    let mut functions = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines().filter(|line| line.contains(" FUNC ")) {
        let words: Vec<_> = line.split_whitespace().collect();
        let start = u64::from_str_radix(words[1], 16).unwrap() & !1;
        functions.push((start, words[2].parse().unwrap(), words[7..].join(" ")));
    }
    functions
}

impl Modules for Method {
    fn tables(&self, _: BinaryId) -> Result<&Tables, End> {
        Ok(&self.tables)
    }
}

/// The return address that unwinding finds at a method's first instruction, when the call left `method.end()`.
fn caller_on_entry(method: &Method) -> Option<RuntimeAddress> {
    const LINK: u16 = 14;
    let mut space = AddressSpace::default();
    space.insert(Mapping { start: method.start, end: method.end(), offset: None, binary: BinaryId(1) });
    let mut registers = Registers::new(method.arch, method.start.0);
    registers.set_stack_pointer(0x1000);
    registers.set(LINK, Some(method.end().0));
    let copy = StackCopy { thread: 1, registers, bytes: &method.end().0.to_le_bytes(), space: &space };
    let mut frames = Vec::new();
    Unwinder::default().unwind(&copy, method, &mut frames);
    frames.get(1).map(|caller| caller.address)
}

#[test]
fn each_image_of_a_real_runtime_gives_its_method() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/art");
    if !corpus.exists() {
        // Written past the test runner, which would hide it.
        let warning = b"NOT RUN: the check of real JIT images needs ../shared/corpus/art\n";
        return std::io::Write::write_all(&mut std::io::stderr(), warning).unwrap();
    }
    let scratch = tempfile::NamedTempFile::new().unwrap();
    for (folder, arch, count) in [("arm", Arch::Arm, 2), ("x86", Arch::X86, 7)] {
        let piece = |name: String| {
            let bytes = std::fs::read(corpus.join(folder).join(name + ".data")).unwrap();
            (u64::from_le_bytes(bytes[..8].try_into().unwrap()), bytes[8..].to_vec())
        };
        let images: Vec<_> = (0..count).map(|index| piece(format!("jit{index}"))).collect();
        let entries = (0..count).map(|index| piece(format!("entry{index}")));
        let dump = Dump([piece("descriptor".into())].into_iter().chain(entries).chain(images.clone()).collect());
        let mut reader = JitReader::new(List { arch, address: dump.0[0].0 }, 0);
        reader.poll(&dump, 1, &mut ZygoteMethods::default());
        reader.code_map.advance(1);
        let expected: Vec<_> = images.iter().flat_map(|it| functions_by_readelf(&it.1, scratch.path())).collect();
        assert_eq!(expected.len(), count);
        for (start, size, name) in expected {
            let method = reader.code_map.method_at(RuntimeAddress(start)).expect(&name);
            assert_eq!((method.start.0, method.size, &method.name), (start, size, &name));
            assert_eq!(caller_on_entry(method), Some(method.end()), "no unwind information for {name}");
        }
    }
}
