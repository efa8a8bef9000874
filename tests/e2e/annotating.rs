use crate::support::{Desk, Guest};

#[test]
fn a_kernel_function_is_annotated_from_the_devices_memory() {
    let guest = Guest::arm64();
    guest.record("dd if=/dev/urandom of=/dev/null bs=64k count=300");
    let report = guest.report("--sort symbol --dsos '[kernel.kallsyms]'");
    let function = guest.annotate(report.rows()[0]["symbol"].as_str().unwrap());
    assert_eq!(function["samples"], report.rows()[0]["samples"]);
    let instructions = function["instructions"].as_array().unwrap();
    assert!(instructions.iter().any(|it| it["text"] == "ret") && instructions.iter().all(|it| it["data"].is_null()));
}

#[test]
fn an_archive_annotates_with_no_device_and_an_empty_cache() {
    let guest = Guest::arm64();
    guest.record("-g /data/local/tmp/32/fib 32");
    guest.run("archive -o packed");
    let elsewhere = Desk::new();
    elsewhere.write("packed", guest.read("packed"));
    assert_eq!(elsewhere.annotate("-i packed fib"), guest.annotate("fib"));
    assert_eq!(elsewhere.stacks("-i packed"), guest.stacks(""));
}

#[test]
fn overloads_syntaxes_and_moved_sources() {
    let guest = Guest::x86_64();
    guest.sh("mkdir old && cp $ROOT/tests/programs/overloads.cpp old/ && x86_64-linux-gnu-g++ -O2 -g $PWD/old/overloads.cpp -o overloads");
    guest.push("overloads");
    guest.record("/tmp/test/overloads");
    guest
        .run("annotate shapes::area")
        .says("shapes::area(int)")
        .says("shapes::area(long)")
        .says("%rax")
        .says("sink = side * i");
    guest.run("annotate -M intel --no-source").says("qword ptr").lacks("%rax").lacks("sink = side");
    guest.report("--no-demangle").names("_ZN6shapes4areaEi");
    guest.sh("mv old new && droidperf annotate").says("overloads.cpp:").lacks("sink = side");
    guest.run("annotate --source-dir new").says("sink = side");
    guest.run("annotate --prefix-map $PWD/old=new").says("sink = side");
}

#[test]
fn only_clocks_are_shown_as_time() {
    let guest = Guest::arm64();
    guest.run("record -e cycles -F 500 /data/local/tmp/fib 34");
    guest.run("annotate --show-total-period fib").says("events").lacks(" ms");
    guest.record("/data/local/tmp/fib 32");
    guest.run("annotate fib").says(" ms").says("Blamed");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_pointer_chase_is_blamed_on_its_load() {
    let desk = Desk::new();
    desk.sh(
        "cc -O2 -g $ROOT/tests/programs/stalls.c -o stalls && droidperf --local record -e cpu-clock:u ./stalls chase",
    );
    let function = desk.annotate("chase");
    let load = function["instructions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["text"].as_str().unwrap().contains("(%rdi), %rdi"))
        .unwrap();
    let share = |field: &str| load[field].as_f64().unwrap() / function["samples"].as_f64().unwrap();
    assert!(share("blamed") >= 0.9 && share("samples") < 0.5, "{function}");
    desk.run("annotate chase").says("estimate");
}
