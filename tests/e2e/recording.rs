mod flags;
mod flight_recorder;
mod overhead;
mod phases;
mod strain;

use crate::support::{Desk, Guest};

/// (address, size) of each line that objdump prints for a function.
fn objdump(guest: &Guest, file: &str, function: &str) -> Vec<u64> {
    let listing =
        guest.sh(&format!("{} --no-show-raw-insn --disassemble={function} {file}", guest.tool("objdump"))).out;
    listing.lines().filter_map(|line| u64::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok()).collect()
}

fn round_trip(abi: &'static str) {
    let guest = Guest::new(abi);
    let (samples, lost) = guest.record("/data/local/tmp/fib 35").says("fib(35) = 9227465").recorded();
    let report = guest.report("");
    assert_eq!((report.total(), report.quality("lost")), (samples, lost));
    assert_eq!((&report.rows()[0]["symbol"], &report.rows()[0]["dso"]), (&"fib".into(), &"/data/local/tmp/fib".into()));

    let symfs = format!("$ROOT/target/workloads/{abi}");
    let perf = guest.sh(&format!("perf report --stdio --symfs {symfs} -F sample,sym")).out;
    let rows = perf
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter_map(|(count, name)| Some((count.parse::<u64>().ok()?, name)));
    assert_eq!(rows.clone().map(|row| row.0).sum::<u64>(), samples, "{perf}");
    assert_eq!(rows.filter(|row| row.1.trim() == "[.] fib").map(|row| row.0).sum::<u64>(), report.of("fib"), "{perf}");

    let function = guest.annotate("fib");
    let instructions = function["instructions"].as_array().unwrap();
    let addresses: Vec<_> = instructions.iter().map(|it| it["address"].as_u64().unwrap()).collect();
    assert_eq!(addresses, objdump(&guest, &format!("{symfs}/data/local/tmp/fib"), "fib"));
    let sum = |field: &str| instructions.iter().map(|it| it[field].as_f64().unwrap()).sum::<f64>().round() as u64;
    assert_eq!((sum("samples"), sum("blamed")), (report.of("fib"), report.of("fib")));
    assert!(instructions.iter().any(|it| it["target"] == addresses[0] && it["file"] == "fib.c" && it["line"] == 9));

    guest.sh("rm -r cache");
    assert_eq!(guest.report("").of("fib"), report.of("fib"), "the file itself holds the names");
    guest.assert_clean();
}

#[test]
fn round_trip_on_arm64() {
    round_trip("arm64-v8a");
}

#[test]
fn round_trip_on_armv7() {
    round_trip("armeabi-v7a");
}

#[test]
fn round_trip_on_x86_64() {
    round_trip("x86_64");
}

#[test]
fn round_trip_on_x86() {
    round_trip("x86");
}

#[test]
fn device_binaries_are_static_and_load_on_16_kib_pages() {
    for abi in crate::support::ABIS {
        let headers =
            Desk::new().sh(&format!("readelf -lW $ROOT/target/device/{abi}/droidperf")).lacks("INTERP").says("LOAD");
        assert!(headers.out.lines().filter(|it| it.contains("LOAD")).all(|it| it.ends_with(" 0x4000")), "{headers}");
    }
}

#[test]
fn the_default_event_is_cycles_at_its_true_precision_or_else_the_clock() {
    let arm = Guest::arm64();
    arm.run("record -F 500 true").says("Sampling cycles at 500 Hz");
    arm.run("record -e cycles:pp -F 500 true").says("ignores the precision");
    drop(arm);
    Guest::x86_64().run("record true").says("Sampling cpu-clock at 4000 Hz (no cycle counter");
}

#[test]
fn a_second_run_pushes_and_pulls_nothing_and_keeps_the_first_file() {
    let guest = Guest::x86_64();
    guest.there("echo junk >>/data/local/tmp/droidperf");
    guest.record("/data/local/tmp/fib 30").says("Deployed the x86_64 binary").lacks(" 0 pulled");
    let first = guest.read("perf.data");
    guest.run("record -e cpu-clock:u -p 1 --duration 0.1").lacks("Deployed");
    assert_eq!(guest.read("perf.data.old"), first);
    guest.there("droidperf record -e cpu-clock -o 'my data' fib 30");
    guest.run("pull '/tmp/test/my data' -o one").says("Saved one");
    guest.run("pull '/tmp/test/my data' -o two").says("Libraries: 0 pulled");
    guest.report("-i two").names("fib");
}

#[test]
fn arguments_output_and_status_pass_unchanged() {
    let guest = Guest::arm64();
    let line = r#"droidperf record -F99 sh -c 'printf "[%s]" "$@"; echo oops >&2; exit 7' - 'a b' "it's" '$(id)' '' '-a' '"*'"#;
    assert_eq!(guest.attempt(line).exits(7).says("oops").out, r#"[a b][it's][$(id)][][-a]["*]"#);
    guest.attempt("droidperf stat -- sh -c 'kill -TERM $$'").exits(143);
}

#[test]
fn running_tasks_threads_cpus_and_several_events() {
    let guest = Guest::arm64();
    let pid = guest.daemon("workd");
    for target in [format!("-p {pid}"), format!("-t {pid}"), "-p workd".into(), "--service workd".into(), "-a".into()] {
        guest.record(&format!("{target} --duration 0.7"));
        guest.report("").has(&[("comm", "workd"), ("dso", "/system/lib/libwork.so"), ("symbol", "checksum")]);
    }
    guest.record("-C 1 sleep 0.5");
    assert_eq!(guest.report("--sort cpu").rows().iter().map(|row| row["cpu"].as_u64()).collect::<Vec<_>>(), [Some(1)]);
    guest.run("record -e cpu-clock,page-faults -c 1000000 -m 16 /data/local/tmp/threads 3 100 0");
    let report = guest.report("--sort tid,symbol --symbols worker");
    assert_eq!((report.rows().len(), &report.0["events"][1]["name"]), (3, &"page-faults".into()));
    assert_eq!(report.0["events"][0]["period"], report.total() * 1_000_000);
}

#[test]
fn top_prints_tables_on_the_device_and_on_the_host() {
    let guest = Guest::arm64();
    guest.daemon("workd");
    let flags = "top -b -n 2 -d 1 -e cpu-clock -F 500";
    for output in [guest.there(&format!("droidperf {flags}")), guest.run(flags)] {
        let output = output.says("[.] checksum").says("[k] ").says("2 CPUs").lacks("\x1b");
        assert_eq!(output.out.matches("samples/sec").count(), 2, "{output}");
    }
    guest.assert_clean();
}

#[test]
fn local_needs_no_adb() {
    let desk = Desk::new();
    desk.sh(
        "cc -O2 -g $ROOT/tests/workloads/fib.c -o fib && droidperf --local record -g -e cpu-clock:u ./fib 36 && rm fib",
    );
    assert_eq!(desk.annotate("fib")["samples"], desk.report("").names("fib").of("fib"));
    desk.run("--local stat -e task-clock -o counts true");
    desk.sh("cat counts").says("task-clock");
}
