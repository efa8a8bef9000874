//! The search for a function's returns, on whole libraries, with objdump as the oracle.

use std::collections::BTreeSet;
use std::sync::Arc;

use dp_latency::code::{Code, Exits};
use dp_symbols::{Bytes, Elf};

use crate::support::{Desk, leave_if_quick};

/// Every return that is found is one, and all but a few functions have all theirs found or say why not.
#[track_caller]
fn check(desk: &Desk, triple: &str, path: &str) {
    let listing =
        desk.sh(&format!("{triple}-objdump -d --no-show-raw-insn {path} | grep -P ':\\t(repz |bnd )?ret\\b'")).out;
    let address_of = |line: &str| u64::from_str_radix(line.split(':').next().unwrap().trim(), 16).unwrap();
    let returns: BTreeSet<u64> = listing.lines().map(address_of).collect();
    let elf = Arc::new(Elf::parse(Bytes::open(&desk.path(path)).unwrap()).unwrap());
    let code = Code::new(elf.clone(), elf.arch.unwrap());
    let mut incomplete = Vec::new();
    let mut count = 0;
    for function in elf.symbols().iter().filter(|it| !it.name.contains("@plt") && !it.name.contains(".cold")) {
        let exits = Exits::find(&code, function.address, &[]);
        let found: BTreeSet<_> = exits.returns.iter().map(|exit| exit.address.0).collect();
        assert!(
            found.is_subset(&returns),
            "{path}: {} has no return at {:x?}",
            function.name,
            found.difference(&returns)
        );
        let mut own = returns.range(function.address.0..function.address.0 + function.size);
        if exits.obstruction.is_none() && !own.all(|address| found.contains(address)) {
            incomplete.push(function.name);
        }
        count += 1;
    }
    assert!(count > 10 && 200 * incomplete.len() <= count, "{path}: of {count} functions, {incomplete:?}");
}

#[test]
fn the_returns_of_real_libraries_are_found_and_nothing_else_is() {
    leave_if_quick();
    let desk = Desk::new();
    for library in ["libc.so.6", "libstdc++.so.6", "libsqlite3.so.0", "libzstd.so.1"] {
        check(&desk, "x86_64-linux-gnu", &format!("/usr/lib/x86_64-linux-gnu/{library}"));
    }
    for triple in ["aarch64-linux-gnu", "i686-linux-gnu"] {
        check(&desk, triple, &format!("/usr/{triple}/lib/libc.so.6"));
    }
}

#[test]
fn each_compilers_switch_is_followed() {
    leave_if_quick();
    let desk = Desk::new();
    let cases: String =
        (0..12).map(|case| format!("case {case}: return other({case}) * {} + sink;", case + 2)).collect();
    desk.write(
        "switch.c",
        format!("int other(int); volatile int sink; int choose(int it) {{ switch (it) {{ {cases} }} return 0; }}"),
    );
    desk.write("main.c", "int other(int it) { return it; } int main() {}");
    for triple in ["x86_64-linux-gnu", "i686-linux-gnu", "aarch64-linux-gnu", "arm-linux-gnueabihf"] {
        let mode = if triple.starts_with("arm") { "-marm" } else { "" };
        for compiler in [format!("{triple}-gcc"), format!("clang --target={triple}")] {
            for flags in ["-O2 -fPIC", "-O2 -fno-pic", "-O0 -fPIC"] {
                let linking = if flags.contains("no-pic") { "-no-pie" } else { "" };
                desk.sh(&format!(
                    "{compiler} {mode} {flags} -c switch.c && {triple}-gcc {linking} switch.o main.c -o program"
                ));
                let elf = Arc::new(Elf::parse(Bytes::new(desk.read("program"))).unwrap());
                let entry = elf.functions_called("choose")[0].address;
                let exits = Exits::find(&Code::new(elf.clone(), elf.arch.unwrap()), entry, &[]);
                assert!(exits.obstruction.is_none() && !exits.returns.is_empty(), "{compiler} {flags}: {exits:?}");
            }
        }
    }
}
