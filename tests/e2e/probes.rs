use crate::support::{Guest, wait_until};

#[test]
fn arguments_and_return_values_are_decoded_by_us_and_by_perf() {
    for abi in crate::support::ABIS {
        let guest = Guest::new(abi);
        let (with_string, can_follow) = ("probe -x /data/local/tmp/calls 'name=greet who=$arg1:string'", abi != "x86");
        if can_follow {
            guest.run(with_string);
        } else {
            guest.refuses(with_string, 1, "cannot follow");
        }
        guest.run("probe -x /data/local/tmp/calls -a 'number=greet n=$arg2:s32'");
        let (on_return, can_return) =
            ("probe -x /data/local/tmp/calls 'greet%return $retval:u8'", abi != "armeabi-v7a");
        if can_return {
            guest.run(on_return);
        } else {
            guest.refuses(on_return, 1, "kills the process");
        }
        guest.run("record -e 'probe_calls:*' /data/local/tmp/calls Ada 3");
        for tool in ["droidperf", "perf"] {
            let script = guest.sh(&format!("{tool} script")).says(" n=2").lacks("Error");
            assert_eq!(script.out.contains(r#"who="Ada""#), can_follow, "{script}");
            assert_eq!(script.out.contains("retval=67"), can_return, "{script}");
        }
    }
}

#[test]
fn script_prints_tracepoints_as_perf_does() {
    let guest = Guest::x86_64();
    guest.run("record -e 'sched:sched_switch,sched:sched_process_exec,kmem:mm_page_alloc,signal:*' -a sh -c 'sleep 0.1; true'");
    let lines = |tool: &str| {
        let text = guest.sh(&format!("{tool} script")).out;
        // perf has the kernel's symbols and constants only on the machine that recorded.
        let lines = text.lines().filter(|line| !line.contains("kmem:"));
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    assert!(lines("perf").len() > 5);
    assert_eq!(lines("droidperf"), lines("perf"));
    guest.run("script").says("gfp_flags=GFP_");
}

#[test]
fn only_named_probes_are_touched() {
    let guest = Guest::x86_64();
    guest.there("echo 'p:theirs/vfs_read vfs_read' >>/sys/kernel/tracing/kprobe_events");
    guest.run("probe -a 'mine=vfs_write count=$arg3:u64' -a 'vfs_write%return'");
    guest.run("probe -l").says("probe:mine").says("probe:vfs_write__return").says("theirs:vfs_read");
    guest.run("record -e probe:mine sh -c 'echo 1234'");
    guest.run("script").says("count=5");
    guest.run("probe -d 'probe:*'");
    guest.run("probe -l").says("theirs:vfs_read").lacks("probe:");
    guest.refuses("probe -a schedul", 1, "schedule");
    guest.refuses("probe schedule:12", 2, "source line");

    guest.run("probe -x libc.so 'malloc size=$arg1:u64' 'malloc%return' '$retval'");
    guest.run("probe -x libc.so -l").says("size=").says("malloc__return").lacks("theirs");
    guest.refuses("probe -d malloc vfs_read", 2, "commas");
    guest.run("probe -x libc.so -d '*'");
    guest.run("probe -l").says("theirs:vfs_read").lacks("malloc");
}

#[test]
fn cpp_names_ifuncs_and_thumb() {
    let guest = Guest::x86_64();
    guest.sh("x86_64-linux-gnu-g++ -O2 $ROOT/tests/programs/overloads.cpp -o overloads");
    guest.push("overloads");
    guest.run("probe -x /tmp/test/overloads -a 'once=shapes::once'");
    assert_eq!(guest.run("stat --json -e probe_overloads:once /tmp/test/overloads").count("probe_overloads:once"), 1.0);
    guest.refuses(&format!("probe -x {} strlen", guest.libc()), 1, "IFUNC");
    drop(guest);
    Guest::new("armeabi-v7a").refuses("probe -x /data/local/tmp/fib fib", 1, "Thumb");
}

#[test]
fn probes_with_no_set_up_count_and_leave_nothing_even_after_sigkill() {
    let guest = Guest::arm64();
    let events = ["uprobe:calls:greet", "uretprobe:calls:greet"].map(|it| it.replace("calls", "/data/local/tmp/calls"));
    let counts = guest.run(&format!("stat --json -e {} /data/local/tmp/calls x 50", events.join(",")));
    assert_eq!(events.map(|event| counts.count(&event)), [50.0; 2]);
    let events = ["kprobe:__arm64_sys_getppid", "kretprobe:__arm64_sys_getppid"];
    let counts = guest.run(&format!("stat --json -e {} /data/local/tmp/calls getppid 40", events.join(",")));
    assert_eq!(events.map(|event| counts.count(event)), [40.0; 2]);

    guest.daemon("workd");
    let pid = guest.daemon("droidperf record -e uprobe:libwork.so:checksum,kprobe:schedule -p workd");
    wait_until("it records", || guest.there("ls").out.contains("perf.data"));
    guest.there(&format!("kill -KILL {pid}"));
    guest.wait_for_end();
    guest.assert_clean();
}
