//! What the recorder reads from a process that runs ART.

use dp_art::{Dex, JitReader, List, ZygoteMethods};
use dp_symbols::{Arch, RuntimeAddress};

/// A process's memory from address 0. The first byte chooses its architecture, and the descriptor lies at 8.
/// The second half of the input is what the memory has become by the next poll.
pub fn descriptor(input: &[u8]) {
    let Some(choice) = input.first() else { return };
    let list = List { arch: [Arch::X86, Arch::Arm, Arch::X86_64, Arch::Arm64][usize::from(choice % 4)], address: 8 };
    let mut reader = JitReader::new(list, 0);
    let mut zygote = ZygoteMethods::default();
    let mut known_until = 0;
    for (poll, memory) in input.chunks(input.len().div_ceil(2)).enumerate() {
        let memory = memory.to_vec();
        let now = 1000 * (poll as u64 + 1);
        list.new_entries(&memory, &mut known_until);
        reader.poll(&memory, now, &mut zygote);
        reader.code_map.advance(now);
        for address in (0..memory.len() as u64).step_by(16).map(RuntimeAddress) {
            if let Some(method) = reader.code_map.method_at(address) {
                assert!((method.start..method.end()).contains(&address));
            }
        }
    }
}

pub fn dex(input: &[u8]) {
    let Some(dex) = Dex::parse(input, 0) else { return };
    dex.for_each_method(&mut |method| {
        assert!(method.bytecode.end <= input.len() as u64);
        dex.name_of(&method);
        dex.with_lines(&method);
    });
}
