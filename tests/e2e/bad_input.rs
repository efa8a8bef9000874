use crate::support::{Desk, Guest};

#[test]
fn wrong_calls_exit_with_2() {
    let desk = Desk::new();
    desk.refuses("reprot", 2, "report");
    desk.refuses("report --srot comm", 2, "--srot");
    desk.refuses("report --sort colour", 2, "colour");
    desk.refuses("record -F 0 true", 2, "samples a second");
    desk.refuses("stat -p ''", 2, "empty value");
}

#[test]
fn every_command_has_help_with_examples() {
    let desk = Desk::new();
    for command in
        "stat record top probe list doctor deploy pull report annotate script diff export archive completions"
            .split(' ')
    {
        desk.run(&format!("{command} --help")).says("Examples:").says(&format!("Usage: droidperf {command}"));
    }
    desk.run("--version").says("arm64-v8a, armeabi-v7a, x86_64, x86");
}

#[test]
fn missing_empty_and_foreign_files() {
    let desk = Desk::new();
    desk.refuses("report", 1, "no such file");
    for (content, message) in [
        (&b""[..], "empty"),
        (b"hello, this is not a recording", "not a"),
        (b"2ELIFREP\0\0\0\0\0\0\0\x68", "big-endian"),
    ] {
        desk.write("perf.data", content);
        for command in ["report", "annotate", "script", "export --format folded", "archive"] {
            desk.refuses(command, 1, message);
        }
    }
    Desk::with_recording().refuses("annotate cheksum", 1, "checksum");
}

#[test]
fn no_adb_no_device_and_several() {
    let desk = Desk::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let own_server = format!("export ANDROID_ADB_SERVER_PORT={port} ANDROID_SERIAL=;");
    desk.attempt(&format!("{own_server} PATH=$ROOT/target/release droidperf list"))
        .exits(1)
        .says("adb is not on the PATH");
    desk.attempt(&format!("{own_server} trap 'adb kill-server' EXIT; droidperf list"))
        .exits(1)
        .says("no device is attached");
    drop(Guest::arm64());
    let guest = Guest::x86_64();
    guest.attempt("ANDROID_SERIAL= droidperf list").exits(1).says("several devices");
    guest.refuses("-s absent list", 1, "no device has the serial absent");
}

#[test]
fn unknown_events_pids_and_programs() {
    let guest = Guest::x86_64();
    guest.refuses("record -e cpu-clok true", 2, "cpu-clock");
    guest.refuses("record -p 31999", 1, "no process 31999");
    guest.refuses("stat /no/such/program", 1, "/no/such/program");
    guest.refuses("record /etc/passwd", 1, "ermission denied");
    guest.refuses("record -o /no/folder/data true", 1, "/no/folder/data");
    guest.run("stat -e ' Task-Clock , CS ' true").says("msec");
    guest.assert_clean();
}

#[test]
fn slips_of_the_hand_lose_nothing_and_get_a_hint() {
    let desk = Desk::with_recording();
    desk.refuses("export --format folded -o ./perf.data", 2, "the recording itself");
    desk.refuses("report perf.data", 2, "with -i");
    desk.refuses("record -s serial true", 2, "before the command");
    desk.refuses("annotate mian", 1, "did you mean main");
    desk.refuses("annotate '[ld-linux-aarch64.so.1]'", 1, "stripped");
    desk.refuses("diff perf.data perf.data -S nothing --fail-above 1", 1, "passes the filters");
    desk.run("report --dsos nothing").says("No sample passes the filters");
    desk.run("script --max-stack 1").says("[cut: too deep]");
}
