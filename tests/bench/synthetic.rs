//! Recordings of any shape, of copies of one real library.

use std::fs::File;
use std::io::BufWriter;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use dp_perfdata::attr::{field, flag};
use dp_perfdata::features::{self, Sections};
use dp_perfdata::record::{self, Comm, Mmap, PROT_EXEC, Trailer, context, kind, misc};
use dp_perfdata::{Attr, Event, Put, Sample, Words, Writer};

use crate::measure::shell;

const FUNCTIONS: u64 = 256;
const FUNCTION_SIZE: u64 = 64;
/// Where the linker is told to put the functions, in the file and in memory.
const TEXT: u64 = 0x1_0000;
const MAPPING_SIZE: u64 = 0x2_0000;
const DEPTH: u64 = 60;
/// A stack's number, in this base, chooses its innermost frames.
const CALLEES: u64 = 4;
const BRANCHING_FRAMES: u64 = 12;
const PID: i32 = 100;
/// perf ends a round each time it has emptied its rings.
const ROUND: usize = 1 << 20;

/// How much of each thing a recording has.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub samples: u64,
    /// Distinct ones, each [`DEPTH`] deep.
    pub stacks: u64,
    pub threads: u64,
    pub binaries: u64,
    pub mappings: u64,
}

/// The path and inode of each of `count` libraries, which are distinct files.
fn libraries(count: u64) -> Vec<(String, u64)> {
    let folder = std::env::current_dir().unwrap().join("libraries");
    let original = folder.join("lib.so");
    if !original.exists() {
        std::fs::create_dir_all(&folder).unwrap();
        let function =
            |n| format!(".globl f{n}\n.type f{n},@function\nf{n}: .fill {FUNCTION_SIZE},1,0x90\n.size f{n},.-f{n}\n");
        std::fs::write(folder.join("lib.s"), (0..FUNCTIONS).map(function).collect::<String>()).unwrap();
        let flags = format!("-shared -nostdlib -Wl,--build-id=none,-z,max-page-size={TEXT},-z,separate-code");
        shell(&format!("cd libraries && gcc {flags} lib.s -o lib.so"));
    }
    let copy = |number| {
        let path = folder.join(format!("lib{number}.so"));
        if !path.exists() {
            std::fs::copy(&original, &path).unwrap();
        }
        (path.display().to_string(), path.metadata().unwrap().ino())
    };
    (0..count).map(copy).collect()
}

/// They take turns between two regions. In one each lies below the last, as mmap gives them, and in the other above.
fn start_of(mapping: u64) -> u64 {
    let distance = mapping / 2 * MAPPING_SIZE;
    if mapping.is_multiple_of(2) { 0x7f00_0000_0000 - distance } else { 0x1000_0000 + distance }
}

impl Shape {
    fn describe_process(self, out: &mut Vec<u8>) {
        let trailer = Trailer { time: 0, id: 1 };
        for thread in 0..self.threads as i32 {
            Comm { pid: PID, tid: PID + thread, name: format!("worker{thread}").into(), is_exec: false }
                .encode(trailer, out);
        }
        for (mapping, (path, inode)) in (0..self.mappings).zip(libraries(self.binaries).iter().cycle()) {
            let start = start_of(mapping);
            let file = Mmap { inode: *inode, prot: PROT_EXEC, path: path.into(), ..Mmap::default() };
            Mmap { pid: PID, tid: PID, start, length: MAPPING_SIZE, ..file }.encode(trailer, out);
        }
    }

    /// Innermost first. All stacks share their outer frames, and the innermost lies in any mapping.
    fn write_chain(self, stack: u64, chain: &mut Vec<u8>) {
        chain.clear();
        chain.put_u64(context::USER);
        let mut digits = stack;
        for level in 0..DEPTH {
            let choice = if level < BRANCHING_FRAMES { digits % CALLEES } else { 0 };
            digits /= CALLEES;
            let mapping = if level == 0 { stack % self.mappings } else { 0 };
            chain.put_u64(start_of(mapping) + TEXT + (level * CALLEES + choice) * FUNCTION_SIZE + 8);
        }
    }

    pub fn write(self, path: &Path) {
        let sample_type = field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::CALLCHAIN;
        let attr = Attr { kind: 1, sample_type, sample_period: 1000, flags: flag::SAMPLE_ID_ALL, ..Attr::default() };
        let known = Sections::from([(features::ARCH, features::encode_text("x86_64"))]);
        let file = BufWriter::with_capacity(1 << 20, File::create(path).unwrap());
        let mut writer = Writer::new(file, &[Event { name: "cpu-clock".into(), attr }], known).unwrap();
        let mut records = Vec::new();
        let mut chain = Vec::new();
        self.describe_process(&mut records);
        for number in 0..self.samples {
            let stack = number % self.stacks;
            self.write_chain(stack, &mut chain);
            let callchain = Words(&chain);
            let ip = callchain.get(1).unwrap();
            // Each thread has stacks of its own.
            let tid = PID + (stack * self.threads / self.stacks) as i32;
            let time = 1000 * (number + 1);
            Sample { misc: misc::USER, id: 1, ip, pid: PID, tid, time, callchain, ..Sample::default() }
                .encode(&attr, &mut records);
            if records.len() >= ROUND || number + 1 == self.samples {
                record::encode(&mut records, kind::FINISHED_ROUND, 0, |_| {});
                writer.write_records(&records).unwrap();
                records.clear();
            }
        }
        writer.finish(Sections::new()).unwrap();
    }
}
