use crate::support::Guest;

fn lifecycle() -> Guest {
    let guest = Guest::x86_64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.push("lifecycle");
    guest
}

#[test]
fn fork_rename_and_exec() {
    let guest = lifecycle();
    guest.record("/tmp/test/lifecycle zygote");
    let report = guest.report("").has(&[("comm", "lifecycle"), ("symbol", "spin")]);
    let report = report.has(&[("comm", "renamed"), ("symbol", "spin")]).has(&[("comm", "stacks"), ("symbol", "hot")]);
    assert_eq!(report.samples(&[("comm", "stacks"), ("dso", "/tmp/test/lifecycle")]), 0);
}

#[test]
fn a_reused_pid() {
    let guest = lifecycle();
    let pids = guest.record("/tmp/test/lifecycle reuse").out;
    let (first, second) = pids.trim().split_once(' ').unwrap();
    assert_eq!(first, second);
    guest
        .report(&format!("--pid {first}"))
        .has(&[("comm", "stacks"), ("symbol", "hot")])
        .has(&[("comm", "lifecycle"), ("symbol", "spin")]);
}

#[test]
fn jit_code_is_named_by_its_perf_map() {
    let guest = lifecycle();
    guest.record("/tmp/test/lifecycle jit 'void Jit.loop(int, int)'");
    guest.report("").names("void Jit.loop(int, int)");
}
