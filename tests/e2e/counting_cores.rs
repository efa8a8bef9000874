//! Counting on Arm cores. QEMU's PMU has seven counters, and counts a cycle for each nanosecond.

use serde_json::Value;

use crate::support::{Guest, wait_until};

fn number(row: &Value) -> f64 {
    row["counter-value"].as_str().unwrap().parse().unwrap()
}

/// Makes CPU 0 a Cortex-A55 and CPU 1 a Cortex-X3, as far as MIDR tells.
fn pretend_big_little(guest: &Guest) {
    let cpu = |cpu, part| format!("processor\t: {cpu}\nCPU implementer\t: 0x41\nCPU part\t: {part}\n\n");
    guest.write("cpuinfo", cpu(0, "0xd05") + &cpu(1, "0xd4e"));
    guest.push("cpuinfo");
    guest.there("mount --bind cpuinfo /proc/cpuinfo");
}

#[test]
fn shell_counts_arms_events_by_name_with_sysfs_closed() {
    let guest = Guest::phone().into_shell_user();
    guest.attempt("adb shell cat /sys/bus/event_source/devices/armv8_pmuv3/type").says("Permission denied");
    let names = ["cpu_cycles", "CPU_CYCLES", "raw-cpu-cycles", "armv8_pmuv3/cpu_cycles/", "armv8_pmuv3/event=0x11/"];
    let output = guest.run(&format!("stat --json -e {},l1d_cache /data/local/tmp/fib 25", names.join(",")));
    assert!(names.iter().all(|name| output.count(name) > 0.0), "{output}");
    assert_eq!(output.counts()[5]["counter-value"], "<not supported>");
    guest.refuses("stat -e armv8_pmuv3/event=0x11,long/ true", 1, "this user may not read");
    guest.run("list").says("armv8_pmuv3/cpu_cycles/").says("clock cycles").says("topdown").lacks("raw-l1d-cache");

    let topdown = guest.run("stat -M topdown /data/local/tmp/fib 25").says("0.00% of cycles idle in the back end");
    topdown.says("-M topdown goes without raw-stall-slot");
    guest.refuses("stat -M cache true", 1, "no core here implements raw-l1d-cache");
}

#[test]
fn cores_are_named_and_so_are_those_that_lack_an_event() {
    let guest = Guest::phone();
    guest.refuses("stat -e br_cond_mis_pred true", 1, "exists only in Cortex-A55");
    pretend_big_little(&guest);
    guest.run("doctor").says("CPUs 0 (Cortex-A55) and 1 (Cortex-X3)");
    let list = guest.run("list raw").says("mispredicted conditional branches (only in Cortex-A55");
    list.says("raw-stall-slot ").lacks("raw-l2d-walk-tlb");

    let events = "-e raw-pc-write-retired,br_cond_mis_pred,raw-op-spec";
    let text = guest.run(&format!("stat --per-cluster {events} true")).says("# Cortex-A55").says("# Cortex-X3");
    text.says("CPU 1 lacks raw-pc-write-retired").says("CPU 1 lacks br_cond_mis_pred").says("CPU 0 lacks raw-op-spec");
    let rows = guest.run(&format!("stat --json -a --per-cluster {events} true")).counts();
    let is_supported: Vec<_> = rows.iter().map(|row| row["counter-value"] != "<not supported>").collect();
    assert_eq!(is_supported, [true, true, false, false, false, true, true, true, true]);
    assert!(rows[0]["core-name"] == "Cortex-A55" && rows[0]["missing-cpus"] == "1", "{}", rows[0]);
}

#[test]
fn each_cluster_is_scaled_by_its_own_multiplexing() {
    let guest = Guest::phone();
    pretend_big_little(&guest);
    // This leaves one counter on CPU 0, and all seven on CPU 1.
    guest.daemon("droidperf stat -C 0 -e r11,r11,r11,r11,r11,r11 -I 100 -o hog");
    wait_until("the counters are taken", || guest.start_there("grep -q r11 hog").wait().status == 0);
    let work = "sh -c 'taskset 1 /data/local/tmp/fib 33; taskset 2 /data/local/tmp/fib 33'";
    let output = guest.run(&format!("stat --json --per-cluster -e task-clock,cycles,cycles,cycles,cycles {work}"));
    let rows = output.counts();
    for (cluster, is_shared) in [(&rows[..5], true), (&rows[5..10], false)] {
        let cycles_per_nanosecond = number(&cluster[1]) / (number(&cluster[0]) * 1e6);
        assert!((0.7..1.3).contains(&cycles_per_nanosecond), "{output}");
        assert_eq!(cluster[1]["pcnt-running"].as_f64().unwrap() < 70.0, is_shared, "{output}");
    }
    let raw = guest.run("stat --json --no-scale -C 0 -e cpu-clock,cycles,cycles,cycles,cycles /data/local/tmp/fib 33");
    let row = &raw.counts()[1];
    let is_unscaled = number(row) < 1.1 * row["event-runtime"].as_f64().unwrap();
    assert!(is_unscaled && row["pcnt-running"].as_f64().unwrap() < 90.0, "{raw}");
}

#[test]
fn a_cpu_that_comes_online_is_counted_each_time() {
    let guest = Guest::x86_64();
    let online = "/sys/devices/system/cpu/cpu1/online";
    let calls = "taskset 2 /data/local/tmp/calls getppid";
    let event = "syscalls:sys_enter_getppid";
    guest.there(&format!("echo 0 >{online}"));
    let of_task = guest.run(&format!("stat --json --per-core -e {event} sh -c 'echo 1 >{online}; {calls} 500'"));
    let on_cpu_1 = of_task.counts().pop().unwrap();
    assert!(on_cpu_1["core"] == "S0-D0-C1" && number(&on_cpu_1) == 500.0, "{of_task}");

    guest.there(&format!("echo 0 >{online}"));
    let filter = "--filter 'comm == \"calls\"'";
    let mut stat = guest.start(&format!("exec droidperf stat -x, -a -A -I 100 -e cpu-clock -e {event} {filter}"));
    stat.wait_for("CPU0,");
    let intervals_on_cpu_1 =
        |errors: String| errors.lines().filter(|it| it.contains("CPU1,") && !it.contains('<')).count();
    for _ in 0..2 {
        guest.there(&format!("echo 0 >{online}; echo 1 >{online}"));
        // Only an open event goes on printing, and a few lines may still be on their way.
        let before = intervals_on_cpu_1(stat.errors());
        wait_until("CPU 1 is counted", || intervals_on_cpu_1(stat.errors()) > before + 20);
        guest.there(&format!("{calls} 500"));
    }
    stat.signal("INT");
    let output = stat.wait().exits(0).says("online");
    let counts = output
        .err
        .lines()
        .filter(|line| line.contains(event))
        .filter_map(|it| it.split(',').nth(2)?.parse::<u64>().ok());
    assert_eq!(counts.sum::<u64>(), 1000, "{output}");
}

#[test]
fn every_thread_of_the_system_gets_a_row_if_it_counted() {
    let guest = Guest::x86_64();
    let pid = guest.daemon("/data/local/tmp/calls getppid 1000000000");
    let rows = guest.run("stat --json -a --per-thread -e syscalls:sys_enter_getppid --duration 1").counts();
    let busy = rows.iter().find(|row| row["thread"] == format!("calls-{pid}")).unwrap();
    assert!(number(busy) > 0.0 && rows.len() < 5, "{rows:?}");
}
