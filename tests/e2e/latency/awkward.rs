//! Timing must not change what a program does, and must see every call or say which it cannot.

use serde_json::Value;

use super::{assert_counts, calls_of, flags, number};
use crate::support::{Guest, wait_until};

/// Runs `line` with these functions of `file` timed, and checks that it prints what it does without.
#[track_caller]
fn time_unharmed(guest: &Guest, file: &str, functions: &[&str], line: &str) -> Value {
    let alone = guest.there(line).out;
    let timed = guest.there(&format!("droidperf stat --json {} {line}", flags(file, functions)));
    assert!(!alone.is_empty() && timed.out == alone, "{alone} became:\n{timed}");
    timed.counts().remove(0)
}

#[test]
fn coroutines_give_the_same_result_and_each_of_their_calls_is_timed() {
    for guest in [Guest::x86_64, Guest::phone] {
        let guest = guest();
        guest.compile("fibers.c", "-o fibers");
        guest.push("fibers");
        let output = time_unharmed(&guest, "./fibers", &["dispatch", "handler", "swap_stacks"], "./fibers");
        assert_counts(&output, "dispatch", 30, 0);
        assert_counts(&output, "handler", 30, 0);
    }
}

#[test]
fn data_among_the_instructions_gets_no_breakpoint() {
    const FUNCTIONS: [&str; 4] = ["after_return", "after_abort", "after_call", "beside_switch"];
    for guest in [Guest::x86_64, Guest::arm64] {
        let guest = guest();
        guest.compile("tables.c", "-o tables");
        // Android's libraries have no symbols that mark data.
        guest.sh(&format!("{} --wildcard --strip-symbol='$*' tables", guest.tool("objcopy")));
        guest.push("tables");
        let output = time_unharmed(&guest, "./tables", &FUNCTIONS, "./tables");
        FUNCTIONS.into_iter().for_each(|function| assert_counts(&output, function, 8, 0));
    }
}

#[test]
fn a_call_that_was_left_is_not_open_and_shared_code_is_said_to_be() {
    let guest = Guest::x86_64();
    guest.compile("escapes.c", "-w -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o escapes");
    guest.push("escapes");
    let timed = flags("escapes", &["request", "twin"]);
    let recording = guest.start(&format!("exec droidperf record -F 200 --wall {timed} /tmp/test/escapes"));
    wait_until("it idles", || guest.there("ls").out.contains("idle"));
    guest.there("kill $(pidof escapes)");
    recording.wait();
    let output = guest.run("latency --json").json();
    assert_counts(&output, "request", 0, 1);
    assert_counts(&output, "twin", 7, 0);
    guest.run("why").says("calls of request, 1 could not be timed");
    guest.run("latency twin").says("also that of other_twin");
}

/// The functions of `file` with the most samples when `line` runs.
fn hottest(guest: &Guest, file: &str, line: &str) -> Vec<String> {
    guest.there(&format!("droidperf record -e cpu-clock -F 1000 {line}"));
    guest.run("pull /tmp/test/perf.data");
    let report = guest.report(&format!("--sort symbol --hide-unresolved --dsos {file}"));
    let names = report.rows().iter().map(|row| row["symbol"].as_str().unwrap().to_owned());
    names.filter(|name| !name.contains('@') && name != "main").take(3).collect()
}

#[test]
fn zstd_and_sqlite_give_the_same_output_with_their_hottest_functions_timed() {
    let guest = Guest::x86_64();
    guest.compile("packing.c", "-l:libzstd.a -pthread -o packing");
    guest.write(
        "query",
        "create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000)
           select i, i * 7919 % 1000 as k from n;
         create index by_k on t(k); select sum(i * k), count(distinct k), max(hex(i)) from t;",
    );
    guest
        .sh("cp /usr/bin/sqlite3 $(ldd /usr/bin/sqlite3 | grep -oE '/\\S*lib(sqlite|readline|tinfo|z|m)[0-9.]\\S*') .");
    guest.push("packing query sqlite3 lib*");
    for (file, line) in
        [("packing", "./packing"), ("libsqlite3.so.0", "env LD_LIBRARY_PATH=. ./sqlite3 :memory: '.read query'")]
    {
        let functions = hottest(&guest, file, line);
        let functions: Vec<_> = functions.iter().map(String::as_str).collect();
        let output = time_unharmed(&guest, &format!("./{file}"), &functions, line);
        assert_eq!(functions.len(), 3);
        for calls in functions.iter().map(|function| calls_of(&output, function)) {
            assert!(number(calls, "count") > 0, "{calls}");
            assert_only_pointers_hide_ends(&guest, file, calls);
        }
    }
}

/// Which functions are hottest differs from run to run, and some, such as `sqlite3_free`, end in a jump through a
/// pointer. objdump must show one wherever that is given as the cause.
#[track_caller]
fn assert_only_pointers_hide_ends(guest: &Guest, file: &str, calls: &Value) {
    for cause in calls["unpaired_causes"].as_array().unwrap() {
        let place = cause["reason"].as_str().unwrap().split_once("a jump through a pointer, at ");
        let (function, offset) = place.unwrap_or_else(|| panic!("{calls}")).1.split_once('+').unwrap();
        let symbols = guest.sh(&format!("nm {file} 2>/dev/null; nm -D {file}")).out;
        let start = &symbols.lines().find(|line| line.ends_with(&format!(" {function}"))).unwrap()[..16];
        let range = format!("--start-address=$((0x{start} + {offset})) --stop-address=$((0x{start} + {offset} + 8))");
        guest.sh(&format!("objdump -d {range} {file} | grep -m 1 -P '^ +\\w+:\\t'")).says("jmp    *");
    }
}

#[test]
fn every_copy_is_timed_and_what_cannot_be_has_its_true_cause() {
    for guest in [Guest::x86_64, Guest::phone] {
        let guest = guest();
        // With BTI, no function would start with its loop.
        let protection = if guest.tool("").starts_with("aarch64") { "-mbranch-protection=pac-ret" } else { "" };
        guest.compile("copies.c", &format!("-O3 {protection} -o copies"));
        guest.sh("nm copies").says("cloned.constprop").says("split.part");
        guest.push("copies");
        let functions = ["cloned", "split", "small", "count_down", "empty", "notify"];
        guest.record(&format!("{} /tmp/test/copies", flags("copies", &functions)));
        let output = guest.run("latency --json").json();
        for (name, count, unpaired) in [
            ("cloned", 13, 0),
            ("split", 6, 0),
            ("small", 4, 0),
            ("count_down", 5, 2),
            ("empty", 7, 0),
            ("notify", 40, 0),
        ] {
            assert_counts(&output, name, count, unpaired);
        }
        assert!(number(calls_of(&output, "cloned"), "p50_ns") >= 20_000_000, "{output}");
        assert!(number(calls_of(&output, "notify"), "p90_ns") >= 2_000_000, "{output}");
        let short_loop = calls_of(&output, "count_down");
        assert!(number(short_loop, "min_ns") < 100 * number(short_loop, "probe_cost_ns"), "{short_loop}");
        guest.run("latency small").says("also inlined");
        guest.run("latency notify").lacks("inlined");
        guest.run("latency count_down").says("head of a loop");
        guest.refuses("record --latency copies:vanished /tmp/test/copies", 1, "every call of it is inlined");
        guest.refuses("record --latency copies:unnamed /tmp/test/copies", 1, "a jump through a pointer, at unnamed+");
    }
}

#[test]
fn a_function_of_a_stripped_file_is_found_through_symfs() {
    let guest = Guest::x86_64();
    guest.compile("copies.c", "-o copies");
    guest.sh("mkdir -p symbols/a symbols/b; cp copies symbols/b; strip copies");
    guest.compile("copies.c", "-O0 -o symbols/a/copies");
    guest.push("copies");
    guest.refuses("record --latency copies:hidden /tmp/test/copies", 1, "pass --symfs");
    guest.record("--symfs symbols --latency copies:hidden --latency copies:small /tmp/test/copies");
    assert_counts(&guest.run("latency --json").json(), "hidden", 7, 0);
    guest.run("latency small").says("also inlined");
    let counted = guest.run("stat --json --symfs symbols --latency copies:hidden /tmp/test/copies");
    assert_counts(&counted.counts()[0], "hidden", 7, 0);
}

#[test]
fn an_instruction_that_the_kernel_cannot_probe_is_named_as_the_cause() {
    let guest = Guest::arm64();
    guest.write("main.c", r#"__asm__(".type take,%function\ntake: ldxr w0,[x0]\nret\n.size take,8"); int main() {}"#);
    guest.sh(&format!("{} main.c -o exclusive", guest.tool("gcc")));
    guest.push("exclusive");
    guest.refuses("stat --latency exclusive:take /tmp/test/exclusive", 1, "cannot probe its first instruction");
    guest.assert_clean();
}

#[test]
fn a_signal_ends_the_setting_up_of_probes() {
    let guest = Guest::x86_64();
    guest.compile("copies.c", "-o copies");
    guest.push("copies");
    // Many functions, so that the signal comes in the middle.
    let exported = guest.there("droidperf probe -F -x libc.so 'pthread_attr_[gs]et*' 'posix_spawn*_*'").out;
    let functions: Vec<_> = exported.lines().collect();
    let record = guest.start(&format!("exec droidperf record {} /tmp/test/copies", flags("libc.so", &functions)));
    wait_until("the first probe is set", || !guest.there("cat /sys/kernel/tracing/uprobe_events").out.is_empty());
    record.signal("TERM");
    record.wait().exits(143).lacks("Sampling");
    wait_until("the probes are gone", || guest.there("cat /sys/kernel/tracing/uprobe_events").out.is_empty());
}
