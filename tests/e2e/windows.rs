//! The host tool as it is built for Windows, under Wine, against a guest.

use crate::support::{Guest, Terminal};

/// In these tests `droidperf` is the Windows program, with a cache where Windows would have it.
const UNDER_WINE: &str = r#"export WINEPREFIX=$PWD/wine WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=
unset DROIDPERF_CACHE
droidperf() { wine "$ROOT/target/x86_64-pc-windows-gnu/unoptimised/droidperf.exe" "$@"; }
"#;

#[test]
fn the_main_job_works_on_windows() {
    let guest = Guest::x86_64();
    guest.write("under-wine", UNDER_WINE);
    let attempt = |line: &str| guest.attempt(&format!(". ./under-wine; {line}"));
    let sh = |line: &str| attempt(line).exits(0);
    sh("wine wineboot -i >/dev/null 2>&1; mkdir 'my runs'");
    sh(
        "x86_64-w64-mingw32-gcc -shared $ROOT/tests/windows/bcryptprimitives.c -o wine/drive_c/windows/system32/bcryptprimitives.dll",
    );
    guest.there("rm /data/local/tmp/droidperf");
    sh(r"droidperf record -g -e cpu-clock:u -F 1000 -o 'my runs\a b.data' /data/local/tmp/fib 34").says("Deployed");
    sh("ls wine/drive_c/users/*/AppData/Local/droidperf/binaries/?*");

    // The oracle is the Linux build, on the same file.
    let rows = |report: serde_json::Value| report["events"][0]["rows"].clone();
    let on_linux = rows(guest.run("report --json -i 'my runs/a b.data'").json());
    assert_eq!(rows(sh(r"droidperf report --json -i 'my runs\a b.data'").json()), on_linux);
    assert_eq!(on_linux.as_array().unwrap().iter().max_by_key(|row| row["samples"].as_u64()).unwrap()["symbol"], "fib");
    sh(r#"cp $ROOT/tests/workloads/fib.c 'my runs'; droidperf annotate -i "Z:${PWD//\//\\}\\my runs\\a b.data" --source-dir '.\my runs' fib"#)
        .says("fib(n - 1)");
    sh(r"droidperf export -i 'my runs\a b.data' -o 'my runs\stacks.folded'");
    assert_eq!(
        guest.read("my runs/stacks.folded"),
        guest.run("export --format folded -i 'my runs/a b.data'").out.as_bytes()
    );
    sh(r"droidperf export -i 'my runs\a b.data' -o 'my runs\page.html'; grep -q 'id=.recording' 'my runs/page.html'");
    sh(r"droidperf archive -i 'my runs\a b.data' -o 'my runs\all.tar.zst'; droidperf annotate -i 'my runs\all.tar.zst'").says("fib");
    attempt("droidperf --local stat true").exits(1).says("--local needs Linux");

    guest.there("droidperf record --wall -F 500 -o there.data fib 30");
    sh(r"droidperf pull /tmp/test/there.data -o 'my runs\a b.data'; test -s 'my runs/a b.data.old'");
    sh(r"droidperf why -i 'my runs\a b.data'").says("fib");

    let pid = guest.daemon("workd");
    let terminal = Terminal::open(
        &guest,
        &format!(". ./under-wine; trap : INT; droidperf record -e cpu-clock -F 200 --last 1h -p {pid}"),
    );
    terminal.shows("Sampling");
    guest.wait_for_work(&pid);
    sh("x86_64-w64-mingw32-gcc $ROOT/tests/windows/ctrl-break.c -o ctrl-break.exe; wine ctrl-break.exe");
    terminal.shows("Snapshot 1");
    terminal.press("C-c").shows("status 0");
    drop(terminal);
    for file in ["perf.data.1", "perf.data"] {
        sh(&format!("droidperf report -i {file}")).says("checksum");
    }
    sh("wineserver -w");
    guest.assert_clean();
}
