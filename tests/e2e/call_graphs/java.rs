//! Java frames, recorded from the stand-in runtime in tests/programs/art.

use crate::support::{Desk, Guest, leave_if_quick};

const ROUNDS: usize = 6;

/// Builds the runtime and its app, and returns the app's last arguments: where dexdump finds each method's call.
fn build(desk: &Desk, compiler: &str) -> String {
    let compile = format!("{compiler} -O1 -g -fomit-frame-pointer -fno-optimize-sibling-calls -Wl,--build-id");
    desk.sh(&format!(
        "{compile} -shared -fPIC $ROOT/tests/programs/art/runtime.c -o libart.so
         {compile} $ROOT/tests/programs/art/app.c -L. -lart -Wl,-rpath,'$ORIGIN' -o app
         cp $ROOT/tests/data/methods.dex classes.dex
         (printf 'vdex027%057d' 0; cat classes.dex) >base.vdex
         python3 -c 'import zipfile; zipfile.ZipFile(\"base.apk\", \"w\").write(\"classes.dex\")'"
    ));
    let listing = desk.sh("dexdump -d classes.dex").out;
    let calls = listing.lines().filter(|line| line.contains("invoke-static"));
    let offsets: Vec<_> = calls.map(|line| u32::from_str_radix(&line[..6], 16).unwrap().to_string()).collect();
    assert_eq!(offsets.len(), 3, "{listing}");
    offsets.join(" ")
}

/// Each round's native function must have its round's Java methods for callers, in 99% of its weight.
#[track_caller]
fn assert_chains_are_right(desk: &Desk, flags: &str) {
    let stacks = desk.stacks(flags);
    let mut right = 0.0;
    let mut all = 0.0;
    for round in 0..ROUNDS {
        let native = format!(";native{round}");
        let chain =
            format!(";com.example.Main.compiled{round};bridge;com.example.Main.interpreted{}{native}", round % 3);
        let right_before = right;
        for (stack, weight) in stacks.iter().filter(|(stack, _)| stack.contains(&native)) {
            let is_whole = !stack.contains("[cut") && stack.contains(";main;com.android.Zygote.main;run_app;");
            right += if is_whole && stack.contains(&chain) { *weight } else { 0.0 };
            all += weight;
        }
        assert!(right > right_before, "{chain} is not in {stacks:#?}");
    }
    assert!(right >= 0.99 * all, "{right} of {all} are right in {stacks:#?}");
}

fn java_frames_on(abi: &'static str, descriptor_version: u8, loop_branch: &str) {
    let guest = Guest::new(abi);
    let offsets = build(&guest, &guest.tool("gcc"));
    guest.push("app libart.so base.vdex base.apk classes.dex");
    let workload = format!("cd /tmp/test; exec ./app {descriptor_version} plain {offsets}");
    guest.run(&format!("record -g -e cpu-clock:u -F 500 sh -c '{workload}'"));
    assert_chains_are_right(&guest, "");
    guest.run("annotate com.example.Main.compiled3").says(loop_branch);
}

#[test]
fn java_frames_on_arm64() {
    java_frames_on("arm64-v8a", 2, "b.ne");
}

#[test]
fn java_frames_on_armv7() {
    java_frames_on("armeabi-v7a", 2, "bne");
}

#[test]
fn java_frames_on_x86_64() {
    java_frames_on("x86_64", 1, "jne");
}

#[test]
fn java_frames_on_x86() {
    java_frames_on("x86", 2, "jne");
}

#[test]
fn java_frames_need_no_file_afterwards_and_survive_a_damaged_list_and_another_clock() {
    let desk = Desk::new();
    let offsets = build(&desk, "gcc");
    desk.run(&format!("--local record -g -F 1000 -k realtime ./app 2 damaged {offsets}"));
    desk.sh("perf report --stdio -g none").says("native3");
    desk.sh("rm -r app libart.so base.* classes.dex cache");
    assert_chains_are_right(&desk, "");
    let report = desk.run("report --sort dso").says("[JIT app cache]").says("[JIT zygote cache]");
    report.says("base.vdex").says("base.apk").says("dexfile_in_memory").lacks("simpleperf");
    desk.run("report --sort tier").says("interpreted");
}

#[test]
fn java_frames_are_whole_in_wall_time_too() {
    leave_if_quick();
    let desk = Desk::new();
    let offsets = build(&desk, "gcc");
    desk.run(&format!("--local record --wall -F 1000 ./app 2 plain {offsets}"));
    assert_chains_are_right(&desk, "");
    assert_chains_are_right(&desk, "--state sleeping");
}

#[test]
fn compiled_java_is_named_with_no_flag_and_has_a_tier_and_a_name_from_before_r8() {
    let desk = Desk::new();
    let offsets = build(&desk, "gcc");
    desk.run(&format!("--local record -e cpu-clock:u ./app 1 plain {offsets}"));
    let report = desk.report("--sort symbol,tier");
    for round in 0..ROUNDS {
        let name = format!("com.example.Main.compiled{round}");
        assert!(report.samples(&[("symbol", &name), ("tier", "jit")]) > 0, "{}", report.0);
    }
    assert_eq!(report.of("com.example.Main.neverRuns"), 0);
    let name = "com.example.Main.compiled2";
    assert_eq!(desk.annotate(name)["samples"], report.of(name), "the others at its addresses do not count");
    desk.write("mapping.txt", "org.shop.Cart -> com.example.Main:\r\n    void addUp() -> compiled2\r\n");
    desk.run("report --proguard-mapping-file mapping.txt").says("org.shop.Cart.addUp").lacks("compiled2");
}
