//! Where droidperf cannot go on, it ends with a message whose advice works.

use crate::support::{Desk, Guest};

#[test]
fn a_file_that_is_cut_short_while_it_is_read_is_named() {
    let desk = Desk::with_phases();
    // Reading is up to 16,384 samples ahead of printing, and a file that has been read whole may be cut without harm.
    desk.run("--local record -g -e cpu-clock:u -F 10000 ./phases first=4000");
    // The reader of the output pauses, as a pager does.
    let cut = desk.attempt("droidperf script | (head -c 10; : >perf.data; cat) >/dev/null");
    cut.exits(1).says("perf.data was cut short while it was being read");
}

#[test]
fn recording_in_a_folder_that_is_closed_names_one_that_is_not() {
    let shell = Guest::x86_64().into_shell_user();
    let record = "/data/local/tmp/droidperf record true";
    shell.attempt(&format!("adb shell 'cd /; {record}'")).exits(1).says("run `cd /data/local/tmp` first");
    shell.sh(&format!("adb shell 'cd /data/local/tmp; {record} && rm perf.data'"));
}

#[test]
fn root_is_not_told_to_be_root_when_descriptors_run_out() {
    let guest = Guest::x86_64();
    guest.compile("waits.c", "-pthread -o waits");
    guest.push("waits");
    let pid = guest.daemon("./waits 0 100");
    let limited = |command: &str| {
        let line =
            format!("ulimit -n 200; echo 256 >/proc/sys/fs/nr_open; droidperf {command} --duration 0.1; status=$?");
        guest.start_there(&format!("{line}; echo 1048576 >/proc/sys/fs/nr_open; exit $status")).wait()
    };
    limited(&format!("record --wall -p {pid}")).exits(1).says("use -a").lacks("run as root");
    limited("record --wall -a").exits(0);
}

#[test]
fn a_level_after_z_is_no_workload() {
    let desk = Desk::with_phases();
    desk.run("--local record -e cpu-clock:u -z 3 ./phases first=100");
    desk.report("").names("first");
}

#[test]
fn the_page_holds_source_code_only_on_request() {
    const LINE: &str = "for (volatile int i = 0;";
    let desk = Desk::new();
    desk.write("secret.c", format!("int main() {{\n{LINE} i < 200000000; i++) {{}}\n}}"));
    desk.sh("cc -O1 -g secret.c -o secret; droidperf --local record -e cpu-clock:u ./secret");
    let listing = |flags: &str| {
        desk.run(&format!("export -o page.html {flags}"));
        desk.sh("node $ROOT/tests/browser/page.js code")
    };
    listing("").says("secret.c:2").says("--source").lacks(LINE);
    listing("--source").says(LINE);
    desk.refuses("export --source -o flame.svg", 2, "only the page");
}

#[test]
fn the_advice_of_why_records_this_machine_again_and_no_device() {
    let desk = Desk::with_phases();
    // Three processes share one CPU, and only --why can tell who had it.
    desk.write("crowd", "./phases first=200 & ./phases first=200 & ./phases first=200; wait");
    desk.run("--local record --wall taskset 1 sh crowd");
    let advice = desk.run("why --json --comms phases --time 0%-100%").json()["advice"].take();
    let command = advice.as_str().unwrap().split_once(": ").unwrap().1;
    assert!(command.starts_with("droidperf --local record --why "), "{command}");
    desk.sh(command);
    desk.run("report --header-only").says("record --why");
}
