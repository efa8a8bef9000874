//! Stacks that are hard to unwind: each is right, or is marked with its true cause.

use crate::support::{Desk, Guest, Wall, leave_if_quick};

const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables";

/// Builds tests/programs/unwinding.c, with frame pointers unless `flags` says otherwise.
fn build(desk: &Desk, compiler: &str, flags: &str) {
    desk.sh(&format!(
        "{compiler} -O2 {NO_TABLES} -fomit-frame-pointer -c $ROOT/tests/programs/bare.c
         {compiler} -O2 -g -fno-omit-frame-pointer {flags} -Wl,--build-id $ROOT/tests/programs/unwinding.c bare.o -o program"
    ));
}

fn local(flags: &str) -> Desk {
    let desk = Desk::new();
    build(&desk, "gcc", flags);
    desk
}

fn on(guest: Guest, flags: &str) -> Guest {
    build(&guest, &guest.tool("gcc"), flags);
    guest.push("program");
    guest
}

/// Of the weight that ends in `leaf`, the share in stacks for which `is_right` holds.
#[track_caller]
fn share(desk: &Desk, leaf: &str, is_right: impl Fn(&str) -> bool) -> f64 {
    let mut stacks = desk.stacks("--no-inline");
    stacks.retain(|(stack, _)| stack.ends_with(&format!(";{leaf}")));
    assert!(!stacks.is_empty(), "no sample fell in {leaf}");
    let right: f64 = stacks.iter().filter(|(stack, _)| is_right(stack)).map(|it| it.1).sum();
    right / stacks.iter().map(|it| it.1).sum::<f64>()
}

/// Nearly every stack that ends in the paths' last function must end with one of them.
#[track_caller]
fn assert_ends(desk: &Desk, paths: &[&str]) {
    let leaf = paths[0].rsplit(';').next().unwrap();
    let is_cut = paths[0].contains("[cut");
    let is_right = |stack: &str| paths.iter().any(|path| stack.ends_with(path)) && stack.contains("[cut") == is_cut;
    assert!(share(desk, leaf, is_right) >= 0.97, "{paths:?} is not in {:#?}", desk.stacks(""));
}

fn assert_bare_code_keeps_its_callers(desk: &Desk) {
    assert_ends(desk, &["main;calls_leaf;bare_leaf", "main;calls_by_pointer;bare_leaf"]);
    assert_ends(desk, &["main;calls_leaf_with_locals;bare_leaf_with_locals"]);
    assert_ends(desk, &["main;calls_framed;bare_framed"]);
    assert_ends(desk, &["main;calls_framed;bare_framed;hot"]);
}

#[test]
fn code_with_no_tables_keeps_its_caller() {
    let desk = local("");
    for method in ["-g", "-g --no-unwind"] {
        desk.run(&format!("--local record {method} -F 1000 ./program bare"));
        assert_bare_code_keeps_its_callers(&desk);
    }
}

#[test]
fn stripped_code_with_no_tables_keeps_its_caller_or_is_marked() {
    let desk = local("");
    desk.sh("mkdir symbols; cp program symbols; strip program");
    desk.run("--local record -g -F 1000 ./program bare");
    let stacks = desk.stacks("--symfs symbols");
    let has = |text: &str| stacks.iter().any(|(stack, _)| stack.contains(text));
    assert!(has("main;calls_leaf;bare_leaf") && has("calls_leaf_with_locals;bare_leaf_with_locals"), "{stacks:#?}");
    assert!(!has("main;bare_leaf"), "{stacks:#?}");
}

#[test]
fn code_with_no_tables_keeps_its_caller_on_arm64_with_either_method() {
    let guest = on(Guest::arm64(), "");
    for method in ["dwarf", "fp"] {
        guest.record(&format!("--call-graph {method} /tmp/test/program bare"));
        assert_bare_code_keeps_its_callers(&guest);
    }
}

#[test]
fn a_tagged_stack_is_called_so_and_frame_pointers_cross_it() {
    let guest = on(Guest::arm64(), "");
    guest.record("-g /tmp/test/program tagged");
    assert!(share(&guest, "hot", |stack| stack.contains("[cut: tagged stack]")) > 0.97);
    guest.run("report").says("tagged heap memory").says("--call-graph fp").lacks("deeper than");
    guest.record("--call-graph fp /tmp/test/program tagged");
    assert!(share(&guest, "hot", |stack| stack.ends_with("fiber;calls_hot;hot")) > 0.97);
}

#[test]
fn a_return_probe_is_named_as_the_cause_and_its_entry_probe_restores_the_caller() {
    for guest in [Guest::x86_64, Guest::arm64] {
        let guest = on(guest(), "");
        let probe = "probe:/tmp/test/program:calls_hot";
        guest.record(&format!("-g -e uret{probe} /tmp/test/program plain"));
        assert_ends(&guest, &["[cut: probe trampoline];calls_hot;hot"]);
        guest.run("report").says("record uprobe:LIB:FUNC").lacks("assembly");
        guest.record(&format!("-g -e uret{probe} -e u{probe} /tmp/test/program plain"));
        assert_ends(&guest, &["main;calls_hot;hot"]);
    }
}

#[test]
fn each_cut_has_its_true_cause_and_frame_pointers_are_a_remedy_where_we_say_so() {
    leave_if_quick();
    let desk = local("-fno-stack-clash-protection");
    for (mode, marker, advice) in [
        ("signal", "[cut: alternate signal stack]", "a stack of its own"),
        ("null", "[cut: return address is 0];hides_its_caller", "0 for its return address"),
        ("untouched", "[cut: stack page not in memory]", "not in memory"),
    ] {
        desk.run(&format!("--local record -g -F 1000 ./program {mode}"));
        assert!(share(&desk, "hot", |stack| stack.contains(marker)) > 0.97, "{:#?}", desk.stacks(""));
        let report = desk.run("report").says(advice).lacks("assembly").lacks("deeper than");
        if report.out.contains("--call-graph fp") {
            desk.run(&format!("--local record --call-graph fp -F 1000 ./program {mode}"));
            assert!(share(&desk, "hot", |stack| !stack.contains("[cut")) > 0.97, "{:#?}", desk.stacks(""));
        }
    }
}

#[test]
fn an_unreadable_library_is_a_missing_binary_and_the_host_can_unwind_it() {
    let guest = Guest::x86_64().into_shell_user();
    guest.compile("../workloads/stacks.c", "-shared -fPIC -Dmain=run -o libhidden.so");
    guest.write("main.c", "int run(int, char **); int main(int count, char **words) { return run(count, words); }");
    guest.sh(&format!("{} main.c -L. -lhidden -Wl,-rpath,/tmp/test -o program", guest.tool("gcc")));
    guest.push("program libhidden.so");
    let start = "adb shell 'setsid /tmp/test/program chain 600000 </dev/null >/dev/null 2>&1 & echo $!; until grep -q hidden /proc/$!/maps; do :; done'";
    let pid = guest.sh(start).out.trim().to_owned();
    guest.there(&format!("echo {pid} >>/tmp/started; chmod 600 libhidden.so"));
    guest.wait_for_work(&pid);
    guest.record(&format!("-g -p {pid} --duration 1"));
    guest.run("report").says("could not read libhidden.so").says("--no-unwind").lacks("no unwind information");
    guest.record(&format!("-g --no-unwind -p {pid} --duration 1"));
    let stacks = guest.stacks("--symfs .");
    assert!(stacks.iter().any(|(stack, _)| stack.ends_with("run;outer;inner;hot")), "{stacks:#?}");
}

#[test]
fn compressed_unwind_tables_unwind_as_plain_ones() {
    leave_if_quick();
    for method in ["zlib", "zlib-gnu", "zstd"] {
        let desk = local(&format!("-fomit-frame-pointer {NO_TABLES} -Wl,--compress-debug-sections={method}"));
        // With no symbols, only the tables can tell where a return address lies.
        desk.sh("mkdir symbols; cp program symbols; objcopy --strip-all --keep-section='.*debug_frame' program");
        desk.run("--local record -g -F 1000 ./program plain");
        let stacks = desk.stacks("--symfs symbols");
        let is_right = |stack: &str| stack.ends_with("main;calls_hot;hot") && !stack.contains("[cut");
        assert!(stacks.iter().any(|it| is_right(&it.0)), "{method}: {stacks:#?}");
    }
}

fn deep(mode: &str, flags: &str) -> Desk {
    let desk = Desk::new();
    desk.sh("gcc -O2 $ROOT/tests/programs/deep.c -o deep");
    desk.run(&format!("--local record -e cpu-clock:u -F 1000 {flags} ./deep {mode}"));
    desk
}

#[test]
fn stacks_of_200_kib_are_joined_unless_that_is_turned_off() {
    let is_whole = |stack: &str| stack.contains(";main;left;descend;") && !stack.contains("[cut");
    let desk = deep("sweep", "-g");
    assert!(share(&desk, "work_for_left", is_whole) >= 0.95);
    let report = desk.report("");
    assert!(report.quality("joined_stacks") > report.total() / 2, "{}", report.0["quality"]);
    desk.run("report").says("completed from memory");
    let desk = deep("sweep", "-g --no-callchain-joiner");
    assert!(share(&desk, "work_for_left", is_whole) < 0.5);
    assert_eq!(desk.report("").quality("joined_stacks"), 0);
}

#[test]
fn a_stack_is_never_given_another_jobs_callers_however_quickly_the_two_take_turns() {
    for mode in ["flicker", "turns"] {
        let desk = deep(mode, "-g");
        assert_eq!(share(&desk, "work_for_right", |stack| stack.contains(";left;")), 0.0, "{mode}");
        assert_eq!(share(&desk, "work_for_left", |stack| stack.contains(";right;")), 0.0, "{mode}");
        if mode == "turns" {
            // Of each turn of 50 ms, the 2 ms at each end lack a reading on one side.
            assert!(share(&desk, "work_for_left", |stack| stack.contains(";main;left;")) > 0.75);
            assert!(share(&desk, "work_for_right", |stack| stack.contains(";main;right;")) > 0.75);
        }
    }
}

#[test]
fn plain_g_and_wall_take_larger_copies_when_they_are_needed_and_a_given_size_stays() {
    let is_whole = |stack: &str| stack.contains(";main;left;");
    // Of the one second, only the recorder's first rounds have the small copies.
    assert!(share(&deep("steady", "-g --no-callchain-joiner"), "work_for_left", is_whole) > 0.9);
    assert_eq!(
        share(&deep("steady", "--call-graph dwarf,16384 --no-callchain-joiner"), "work_for_left", is_whole),
        0.0
    );
    let guest = Guest::x86_64();
    guest.compile("deep.c", "-o deep");
    guest.push("deep");
    let pid = guest.daemon("sh -c 'while ./deep naps; do :; done'");
    guest.run(&format!("record --wall -F 100 --no-callchain-joiner -p {pid} --duration 8"));
    let wall = Wall::report(&guest, "--comms deep --state sleeping --time 75%-100% --sort symbol");
    let naps = wall.under(&[("symbol", "nap")]);
    assert!(naps > 0.0 && wall.under(&[("symbol", "left")]) >= naps, "{:?}", wall.rows);
}

#[test]
fn frame_pointers_keep_the_caller_of_a_function_that_makes_no_frame_on_x86() {
    for guest in [Guest::x86_64(), Guest::new("x86")] {
        let guest = on(guest, "-momit-leaf-frame-pointer");
        guest.record("--call-graph fp /tmp/test/program plain");
        assert!(share(&guest, "hot", |stack| stack.ends_with("main;calls_hot;hot")) > 0.97, "{:#?}", guest.stacks(""));
        guest.record("--call-graph fp /tmp/test/program bare");
        assert!(
            share(&guest, "bare_leaf", |stack| !stack.ends_with("main;bare_leaf")) > 0.97,
            "{:#?}",
            guest.stacks("")
        );
    }
}
