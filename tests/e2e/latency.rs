//! `--latency`, against programs that know their own calls.

mod awkward;
mod decoding;

use serde_json::Value;

use crate::support::{ABIS, Guest};

fn with_timed_program(guest: Guest) -> Guest {
    // The kernel cannot probe Thumb code. The C library, which calls some of these functions, still is that.
    let mode = if guest.tool("").starts_with("arm-") { "-marm" } else { "" };
    guest.compile("timed.c", &format!("-pthread {mode} -o timed"));
    guest.push("timed");
    guest
}

fn flags(file: &str, functions: &[&str]) -> String {
    functions.iter().map(|function| format!("--latency {file}:{function} ")).collect()
}

#[track_caller]
fn calls_of<'a>(output: &'a Value, name: &str) -> &'a Value {
    let found = output["calls"].as_array().unwrap().iter().find(|calls| calls["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {output}"))
}

fn number(calls: &Value, field: &str) -> u64 {
    calls[field].as_u64().unwrap_or_else(|| panic!("no {field} in {calls}"))
}

#[track_caller]
fn assert_counts(output: &Value, name: &str, count: u64, unpaired: u64) {
    let calls = calls_of(output, name);
    assert_eq!((number(calls, "count"), number(calls, "unpaired")), (count, unpaired), "{calls}");
}

/// Each call took at least what it measured from inside, and at most what its caller measured.
#[track_caller]
fn assert_lengths(output: &Value, workloads_lines: &str) {
    let column = |index: usize| {
        let lines = workloads_lines.lines().map(|line| line.split(' ').nth(index).unwrap().parse::<u64>().unwrap());
        let mut lengths: Vec<_> = lines.collect();
        lengths.sort_unstable();
        lengths
    };
    let inside = column(0);
    let outside = column(1);
    assert_counts(output, "handle", 1000, 0);
    let calls = calls_of(output, "handle");
    for (field, rank) in [("min_ns", 0), ("p50_ns", 499), ("p90_ns", 899), ("p99_ns", 989), ("max_ns", 999)] {
        let bounds = inside[rank] - inside[rank] / 200..=outside[rank] + outside[rank] / 200;
        assert!(bounds.contains(&number(calls, field)), "{field} is not in {bounds:?}: {calls}");
    }
    // On a loaded machine, only the quickest call is sure not to have been interrupted.
    let allowed = inside[0] + inside[0] / 20 + 2 * number(calls, "probe_cost_ns");
    assert!(number(calls, "min_ns") <= allowed, "{} inside: {calls}", inside[0]);
    assert_eq!(calls["slowest"][0]["duration_ns"], calls["max_ns"]);
    assert_eq!(calls["slowest"][0]["comm"], "timed");
}

#[test]
fn a_thousand_calls_of_known_lengths() {
    let guest = with_timed_program(Guest::x86_64());
    let lines = guest.record("-g --latency timed:handle /tmp/test/timed lengths 1000").out;
    assert_lengths(&guest.run("latency --json").json(), &lines);
    guest.run("latency").says("handle: 1,000 calls").says("20.0 ms -  50.0 ms").says("report --slower-than");
    guest.sh("perf script >/dev/null");
    let in_spin: Vec<_> = guest.stacks("").into_iter().filter(|(stack, _)| stack.ends_with(";spin")).collect();
    assert!(
        !in_spin.is_empty() && in_spin.iter().all(|(stack, _)| stack.ends_with(";main;handle;spin")),
        "{in_spin:?}"
    );

    let slow = guest.run("latency --json --slower-than 19ms").json();
    assert!((20..1000).contains(&number(calls_of(&slow, "handle"), "count")), "{slow}");
    guest.refuses("latency handel", 1, "handle");

    let on_device = guest.there("droidperf stat --json --latency ./timed:handle ./timed lengths 1000; ls >files");
    assert_lengths(&serde_json::from_str(&on_device.err).unwrap(), &on_device.out);
    guest.there("cat files").lacks("perf.data");
    guest.assert_clean();
}

#[test]
fn calls_are_paired_however_they_end() {
    for abi in ABIS.into_iter().chain(["phone"]) {
        let guest = with_timed_program(Guest::new(abi));
        // Elsewhere, such jumps lead to Thumb code or go through the caller's register for the GOT.
        let jumps_far = matches!(abi, "arm64-v8a" | "x86_64" | "phone");
        let mut functions = vec!["recurse", "tail", "choose", "jumpy", "dying"];
        if jumps_far {
            functions.extend(["tail_into_libc", "tail_into_ifunc", "tail_by_pointer"]);
        }
        guest.record(&format!("{} /tmp/test/timed ways 20", flags("timed", &functions)));
        let output = guest.run("latency --json").json();
        for name in functions {
            match name {
                "recurse" => assert_counts(&output, name, 60, 0),
                "jumpy" => assert_counts(&output, name, 15, 5),
                "dying" => assert_counts(&output, name, 16, 4),
                _ => assert_counts(&output, name, 20, 0),
            }
            if matches!(name, "tail" | "tail_into_libc" | "tail_by_pointer") {
                assert!(number(calls_of(&output, name), "min_ns") >= 1_000_000, "{abi}: {output}");
            }
        }
        assert!(number(calls_of(&output, "tail"), "probe_cost_ns") > 0, "{abi}: {output}");
        guest.assert_clean();
    }
}

#[test]
fn an_exception_through_a_timed_function_is_still_caught() {
    let guest = Guest::x86_64();
    guest.sh("x86_64-linux-gnu-g++ -O2 $ROOT/tests/programs/throwing.cpp -o throwing");
    guest.push("throwing");
    let functions = flags("throwing", &["app::passes", "app::catches", "app::jumps"]);
    guest.record(&format!("{functions} /tmp/test/throwing")).says("caught 5");
    let output = guest.run("latency --json").json();
    assert_counts(&output, "app::passes", 15, 5);
    assert_counts(&output, "app::catches", 20, 0);
    assert_counts(&output, "app::jumps", 15, 0);
    guest
        .run("latency app::passes")
        .says("5 unpaired and not timed: they were left without a return, as by an exception");
    guest.refuses("record --latency app::passes /tmp/test/throwing", 1, "write FILE:app::passes");
    guest.refuses("record --stop-above 1s /tmp/test/throwing", 2, "needs --latency");
    guest.refuses("stat --latency throwing:main -e cycles /tmp/test/throwing", 2, "counts no events");
    guest.assert_clean();
}

#[test]
fn a_kernel_function_is_timed_through_its_sleep() {
    let guest = with_timed_program(Guest::x86_64());
    let timed = guest.run("stat --json --latency hrtimer_nanosleep /tmp/test/timed ways 20");
    let output = timed.counts().remove(0);
    assert_counts(&output, "hrtimer_nanosleep", 40, 0);
    assert!(number(calls_of(&output, "hrtimer_nanosleep"), "p90_ns") >= 990_000, "{output}");
}

#[test]
fn stop_above_ends_the_recording_with_the_slow_call() {
    let guest = with_timed_program(Guest::x86_64());
    guest.record("--latency timed:handle --stop-above 1s /tmp/test/timed hitch 30").says("Stopping: a call of handle");
    let output = guest.run("latency --json").json();
    let calls = calls_of(&output, "handle");
    assert!(number(calls, "max_ns") > 1_000_000_000 && number(calls, "count") <= 31, "{calls}");
    guest.report("--slower-than 1s").names("spin");

    // The call is longer than the window, and then also larger than its memory.
    let record = "--latency timed:handle --stop-above 1s --last 200ms";
    guest.record(&format!("{record} /tmp/test/timed hitch 30"));
    assert!(number(calls_of(&guest.run("latency --json").json(), "handle"), "max_ns") >= 1_500_000_000);
    guest.report("--slower-than 1s --time 0%-30%").names("spin");
    guest.record(&format!("{record} --size-limit 2K /tmp/test/timed hitch 30"));
    assert!(number(calls_of(&guest.run("latency --json").json(), "handle"), "max_ns") >= 1_500_000_000);
}

#[test]
fn a_sample_in_the_middle_of_a_probe_keeps_its_callers() {
    for guest in [Guest::x86_64, Guest::arm64] {
        let guest = with_timed_program(guest());
        guest.record("-g --latency timed:recurse /tmp/test/timed churn 4000");
        let stacks = guest.stacks("--no-inline");
        let weight = |is_it: &dyn Fn(&str) -> bool| stacks.iter().filter(|it| is_it(&it.0)).map(|it| it.1).sum::<f64>();
        let is_right = |stack: &str| stack.contains(";main;recurse") && !stack.contains("[cut");
        assert!(weight(&|stack| stack.contains("[uprobes]") || stack.contains("[cut: probe")) == 0.0, "{stacks:#?}");
        assert!(weight(&is_right) > 0.99 * weight(&|stack| stack.contains("recurse")), "{stacks:#?}");
    }
}

/// CPU 0 loses a return and the next entry, and says nothing until long after that call has returned on CPU 1.
#[test]
fn two_calls_do_not_become_one_through_a_loss_that_is_reported_late() {
    let guest = with_timed_program(Guest::x86_64());
    let flags = "-m 1 --latency ./timed:stay --latency ./timed:recurse --stop-above 1s";
    guest.there(&format!("droidperf record -e dummy {flags} ./timed overflow")).lacks("Stopping").says("were lost");
    guest.run("pull /tmp/test/perf.data");
    let output = guest.run("latency --json").json();
    assert_eq!(number(calls_of(&output, "stay"), "count"), 0, "{output}");
    guest.run("latency stay").says("while records were lost");
}

#[test]
fn the_lock_that_one_call_in_a_hundred_waits_for_leads_the_slow_calls() {
    let guest = Guest::x86_64();
    // Longer than a loaded machine delays any other call.
    guest.compile("timed.c", "-pthread -DHOLD_MICROSECONDS=1000000 -o timed");
    guest.push("timed");
    guest.record("--wall --latency timed:request /tmp/test/timed lock 300");
    assert_counts(&guest.run("latency --json").json(), "request", 300, 0);
    let stacks = guest.stacks("--slower-than 900ms");
    let (heaviest, _) = stacks.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    assert!(heaviest.contains(";request;take_lock;"), "{stacks:?}");
    assert!(stacks.iter().all(|(stack, _)| !stack.contains(";hold;")), "{stacks:?}");
}

#[test]
fn a_call_that_hangs_is_listed_with_its_lower_bound_and_selected() {
    let guest = Guest::x86_64();
    guest.compile("hung.c", "-pthread -o hung");
    guest.push("hung");
    guest.attempt("droidperf record --wall --latency /tmp/test/hung:request --duration 3 /tmp/test/hung");
    let output = guest.run("latency --json").json();
    let calls = calls_of(&output, "request");
    assert_eq!([number(calls, "count"), number(calls, "open")], [20, 1]);
    assert!(
        calls["slowest"][0]["open"] == true && number(&calls["slowest"][0], "duration_ns") > 1_000_000_000,
        "{calls}"
    );
    guest.run("report --slower-than 1s").says("await_signal < request < main");
}
