mod art;
mod java;
mod unwinding;

use crate::support::Guest;

/// Of the weight that ends in `leaf`, 99% must be in whole stacks that pass through `path` in order.
#[track_caller]
fn assert_reaches(guest: &Guest, path: &[&str]) {
    let (leaf, mut stacks) = (format!(";{}", path[path.len() - 1]), guest.stacks(""));
    stacks.retain(|(stack, _)| stack.ends_with(&leaf));
    let is_right = |stack: &str| {
        let mut frames = stack.split(';');
        path.iter().all(|wanted| frames.any(|frame| frame == *wanted)) && !stack.contains("[cut")
    };
    let right: f64 = stacks.iter().filter(|(stack, _)| is_right(stack)).map(|it| it.1).sum();
    assert!(right > 0.0 && right >= 0.99 * stacks.iter().map(|it| it.1).sum::<f64>(), "{path:?} is not in {stacks:#?}");
}

fn whole_stacks(abi: &'static str, program: &str) {
    let guest = Guest::new(abi);
    for method in ["-g", "-g --no-unwind"] {
        for (mode, path) in [
            ("chain", ["main", "outer", "inner", "hot"]),
            ("qsort", ["main", "sorter", "compare", "hot"]),
            ("signal", ["main", "raiser", "handler", "hot"]),
        ] {
            guest.record(&format!("{method} /data/local/tmp/{program} {mode} 600"));
            assert_reaches(&guest, &path);
        }
    }
}

#[test]
fn whole_stacks_on_arm64() {
    whole_stacks("arm64-v8a", "stacks");
}

#[test]
fn whole_stacks_of_a_32_bit_process_on_arm64() {
    whole_stacks("arm64-v8a", "32/stacks");
}

#[test]
fn whole_stacks_on_armv7() {
    whole_stacks("armeabi-v7a", "stacks");
}

#[test]
fn whole_stacks_on_x86_64() {
    whole_stacks("x86_64", "stacks");
}

#[test]
fn whole_stacks_on_x86() {
    whole_stacks("x86", "stacks");
}

#[test]
fn stacks_lead_out_of_the_vdso() {
    let guest = Guest::x86_64();
    guest.run("record -g -e cpu-clock:u -F 1000 /data/local/tmp/stacks vdso 1000");
    let report = guest.report("--sort dso --no-children").has(&[("dso", "[vdso]")]);
    assert!(report.quality("cut_stacks") * 20 < report.samples(&[("dso", "[vdso]")]), "{}", report.0);
}

#[test]
fn frame_pointers_debug_frame_and_signed_return_addresses() {
    let guest = Guest::arm64();
    let no_eh_frame = "-fno-asynchronous-unwind-tables -fno-unwind-tables";
    let frame_pointers = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
    for (flags, method) in [
        (frame_pointers.to_owned(), "fp"),
        (format!("{frame_pointers} {no_eh_frame} -g0"), "dwarf"),
        (format!("-fomit-frame-pointer {no_eh_frame}"), "dwarf"),
        ("-fomit-frame-pointer -mbranch-protection=pac-ret".to_owned(), "dwarf"),
    ] {
        guest.compile("../workloads/stacks.c", &format!("{flags} -o program"));
        guest.push("program");
        guest.record(&format!("--call-graph {method} /tmp/test/program chain 600"));
        assert_reaches(&guest, &["main", "outer", "inner", "hot"]);
    }
}

#[test]
fn a_sample_fifteen_deep_takes_under_500_bytes() {
    let guest = Guest::arm64();
    let (samples, _) = guest.run("record -g -e cpu-clock:u -F 1000 /data/local/tmp/stacks fifteen 1000").recorded();
    assert!(guest.stacks("").iter().any(|(stack, _)| stack.split(';').count() > 15));
    assert!((guest.read("perf.data").len() as u64) < 500 * samples);
}

#[test]
fn a_cut_stack_is_shown_as_cut() {
    let guest = Guest::x86_64();
    guest.record("-g --no-callchain-joiner /data/local/tmp/stacks deep 600");
    let report = guest.report("").names("hot");
    assert!(report.quality("cut_stacks") >= report.of("hot"));
    let stacks = guest.stacks("");
    assert!(
        stacks
            .iter()
            .filter(|it| it.0.ends_with(";hot"))
            .all(|it| it.0.starts_with("stacks;[cut: stack copy ended];descend"))
    );
    guest.run("report").says("dwarf,65528");
}

#[test]
fn recursion_folds_and_counts_once_and_inlined_calls_show() {
    let guest = Guest::x86_64();
    guest.record("-g /data/local/tmp/fib 34");
    let report = guest.report("--sort symbol");
    let children =
        |name: &str| report.rows().iter().find(|row| row["symbol"] == name).unwrap()["children_samples"].as_u64();
    assert!(Some(report.of("fib")) <= children("fib") && children("fib") <= children("main"));
    assert!(children("main") <= Some(report.total()));
    guest.run("report").says("fib (recursive, ").says("Children");
    guest.run("report --no-children -g none").lacks("Children").lacks("recursive");
    guest.run("report --no-children -g folded,0,caller").says(";main;fib");
    guest.run("report --no-children -g folded,0,callee").says(";main;").lacks(";main;fib");
    // A sample may fall in `_start` itself, but no other may count for it.
    for row in guest.report("--max-stack 1 --no-inline --sort symbol").rows() {
        assert_eq!(row["children_samples"], row["samples"], "{row}");
    }

    guest.record("-g /data/local/tmp/stacks inline 600");
    assert_reaches(&guest, &["main", "inliner", "inlined", "hot"]);
    guest.run("export --format folded --no-inline").says("main;inliner;hot ");
}
