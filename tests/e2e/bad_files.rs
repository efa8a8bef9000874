use crate::support::Desk;

const COMMANDS: [&str; 4] = ["report", "annotate", "script", "export --format html -o -"];

/// The stored recording, with its binaries in `binaries/`.
fn unpacked() -> (Desk, Vec<u8>) {
    let desk = Desk::new();
    desk.sh("tar --zstd -xf $ROOT/tests/data/format-1.tar.zst");
    let bytes = desk.read("perf.data");
    (desk, bytes)
}

fn data_section(file: &[u8]) -> std::ops::Range<usize> {
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
    word(40)..word(40) + word(48)
}

/// Under a cap on memory and time, a command gives a result or one error.
#[track_caller]
fn survives(desk: &Desk, command: &str, case: &str) -> crate::support::Output {
    let output = desk.attempt(&format!("ulimit -d 500000; RAYON_NUM_THREADS=2 timeout 60 droidperf {command}"));
    assert!(output.status == 0 || output.status == 1 && output.err.contains("error: "), "{case}: {output}");
    output
}

#[test]
fn the_stored_formats_open_whole() {
    let (desk, _) = unpacked();
    let report = desk.report("").names("checksum");
    assert_eq!(desk.sh("perf script -G -F event").out.matches("cpu-clock").count() as u64, report.total());
    assert_eq!(Desk::with_recording().report("").of("checksum"), report.of("checksum"));
    desk.sh("mkdir -p cache/binaries && for file in binaries/*; do mv $file cache/${file%.debug}; done");
    assert_eq!(desk.annotate("checksum")["samples"], report.of("checksum"));
}

/// Version 0.1 recorded tests/libbinder's service with `--wall --binder -z -p`, while a client ran `cheap 3`, `get 2` and
/// `hang 1 0 200`. It said that it had 172 samples.
#[test]
fn an_older_binder_recording_opens_whole_and_has_its_methods_apart() {
    let desk = Desk::new();
    desk.sh("cp $ROOT/tests/data/binder-0.1.data perf.data");
    let latency = desk.run("latency").says("binder:demo_service:demo.IWork.cheap: 3 calls");
    latency.says("binder:demo_service:demo.IStore.get: 2 calls").says("binder:demo_service:demo.IWork.hang: 1 call");
    let events = desk.report("").0["events"].as_array().unwrap().clone();
    let recorded = events.iter().filter(|event| event["name"] != "wall-clock");
    assert_eq!(recorded.map(|event| event["samples"].as_u64().unwrap()).sum::<u64>(), 172);
}

#[test]
fn a_file_cut_anywhere_gives_what_it_holds() {
    let (desk, bytes) = unpacked();
    let mut most = 0;
    for length in (0..400).step_by(13).chain((400..bytes.len()).step_by(bytes.len() / 150)) {
        desk.write("perf.data", &bytes[..length]);
        let output = survives(&desk, "report --json", &format!("cut at {length}"));
        if output.status == 0 {
            let samples = output.json()["events"][0]["samples"].as_u64().unwrap();
            assert!(samples >= most && output.out.contains("cut short"), "cut at {length}: {output}");
            most = samples;
        }
    }
    desk.write("perf.data", &bytes);
    assert_eq!(most, desk.report("").total());
}

#[test]
fn damaged_recordings_and_binaries_cause_no_panic() {
    let (desk, _) = unpacked();
    let files = desk.sh("ls perf.data perf.data perf.data binaries/*").out;
    let (files, mut random) = (files.lines().collect::<Vec<_>>(), fastrand::Rng::with_seed(7));
    for round in 0..400 {
        let file = files[random.usize(..files.len())];
        let original = desk.read(file);
        let mut bytes = original.clone();
        for _ in 0..random.usize(1..30) {
            // Headers lie at the start, and features and section tables at the end.
            let near = random.usize(..2000.min(bytes.len() - 8));
            let at = [near, bytes.len() - 8 - near, random.usize(..bytes.len() - 8)][random.usize(..3)] & !3;
            let value = [u64::MAX, 0, 1 << 31, i64::MAX as u64, random.u64(..), random.u64(..300)][random.usize(..6)];
            let width = [1, 4, 8][random.usize(..3)];
            bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        desk.write(file, bytes);
        survives(&desk, &format!("{} --symfs binaries", COMMANDS[round % 4]), &format!("round {round}"));
        desk.write(file, original);
    }
}

#[test]
fn a_compressed_recording_is_read_as_it_is_unpacked() {
    let desk = Desk::with_phases();
    for flag in ["-z", "--wall"] {
        desk.run(&format!("--local record {flag} -g -e cpu-clock:u ./phases first=1000"));
        let samples = |line: &str| desk.sh(&format!("{line} -G -F event")).out.matches("cpu-clock").count();
        let all = samples("perf script");
        assert!(all > 1000, "{all}");
        assert_eq!(samples("TMPDIR=$PWD/missing droidperf script"), all);
        assert_eq!(desk.sh("droidperf script | true").err, "");

        // The last frame loses its magic number.
        let mut bytes = desk.read("perf.data");
        let last = bytes[..data_section(&bytes).end].windows(4).rposition(|it| it == b"\x28\xb5\x2f\xfd").unwrap();
        bytes[last] = 0;
        desk.write("perf.data", bytes);
        desk.run("report").says("cut short or damaged");
        assert!((all / 2..=all).contains(&samples("droidperf script")));
    }
}

#[test]
fn compression_bombs_are_refused() {
    let (desk, bytes) = unpacked();
    desk.sh("truncate -s 4G perf.data && tar -c perf.data | zstd -q -o bomb");
    survives(&desk, "report -i bomb", "an archive").exits(1).says("more than the limit");

    // A pipe-mode file whose one compressed record unpacks to 8 KiB records without end.
    let record = [&200u32.to_le_bytes()[..], &[0, 0, 0, 0x20], &[0; 0x2000 - 8]].concat();
    desk.write("records", record.repeat(1024));
    let packed = desk.sh("for _ in $(seq 50); do cat records; done | zstd -q -o packed");
    drop(packed);
    let packed = desk.read("packed");
    let mut file = bytes[..data_section(&bytes).start].to_vec();
    file.extend([&81u32.to_le_bytes()[..], &[0; 2], &(packed.len() as u16 + 8).to_le_bytes(), &packed].concat());
    file[48..56].copy_from_slice(&(packed.len() as u64 + 8).to_le_bytes());
    desk.write("perf.data", file);
    survives(&desk, "report", "compressed records").exits(1).says("more than the limit");
}

#[test]
fn a_closed_pipe_ends_quietly_and_threads_change_nothing() {
    let desk = Desk::with_recording();
    assert_eq!(desk.sh("droidperf script | true").err, "");
    let with_threads = |count: u8| desk.sh(&format!("RAYON_NUM_THREADS={count} droidperf report")).out;
    assert_eq!(with_threads(1), with_threads(7));
}
