//! Names and listings for code that no plain path leads to.

use crate::support::{Desk, Guest, wait_until};

const BUILD: &str = "-O1 -g -w -pthread $ROOT/tests/programs/hiding.c -o hiding";
const BUILD_LIBRARY: &str = "-O1 -g -shared -fPIC $ROOT/tests/programs/lifecycle.c -o libx.so";
/// The recorder reads such code through /proc, so the process must outlive it, however slow the machine is.
const RECORD: &str = "droidperf --local record -e cpu-clock:u --duration 1";

fn built(library_flags: &str) -> Desk {
    let desk = Desk::new();
    desk.sh(&format!("cc {BUILD} && cc {BUILD_LIBRARY} {library_flags}"));
    desk
}

#[track_caller]
fn assert_named_and_listed(desk: &Desk, dso: &str) {
    desk.report("").has(&[("dso", dso), ("symbol", "spin")]);
    let line =
        include_str!("../programs/lifecycle.c").lines().position(|it| it.contains("volatile int i")).unwrap() + 1;
    desk.run("annotate spin").says(&format!("lifecycle.c:{line}")).says("volatile int i");
}

fn address_of_spin(desk: &Desk) -> String {
    desk.sh("readelf -sW libx.so | awk '$8 == \"spin\" && !seen++ { print $2 }'").out.trim().to_owned()
}

#[test]
fn a_library_in_a_memfd() {
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let desk = built(flags);
        desk.sh(&format!("{RECORD} ./hiding memfd libx.so && rm libx.so")).lacks("cannot pull");
        assert_named_and_listed(&desk, "/memfd:libx.so (deleted)");
    }
}

#[test]
fn a_library_that_is_deleted_as_soon_as_it_is_loaded() {
    let desk = built("");
    desk.sh(&format!("{RECORD} ./hiding deleted ./libx.so")).lacks("cannot pull");
    assert_named_and_listed(&desk, &desk.path("libx.so").to_string_lossy());
}

#[test]
fn a_path_that_is_not_utf_8() {
    let desk = built("");
    desk.sh(&format!(
        "mkdir $'\\xff' && mv libx.so $'\\xff'/ && ln -s $'\\xff'/libx.so link && touch enough
         {RECORD} ./hiding plain ./link && rm -r $'\\xff'"
    ))
    .lacks("cannot pull");
    assert_named_and_listed(&desk, &desk.path("\u{fffd}/libx.so").to_string_lossy());
}

#[test]
fn a_process_whose_main_thread_has_exited() {
    let desk = built("");
    let _running = desk.start("echo $$ >pid; exec ./hiding orphan ./libx.so");
    let is_zombie = || desk.attempt("grep -q '^State:.Z' /proc/$(cat pid)/status").status == 0;
    wait_until("its main thread has exited", is_zombie);
    desk.sh(&format!("{RECORD} -p $(cat pid)"));
    assert_named_and_listed(&desk, &desk.path("libx.so").to_string_lossy());
}

#[test]
fn a_library_that_an_app_has_copied_into_anonymous_memory() {
    let desk = built("");
    let address = address_of_spin(&desk);
    desk.sh(&format!(
        "mkdir -p app/lib/x86_64 && mv libx.so app/lib/x86_64/ && cp hiding app/lib/x86_64/libother.so && echo >app/base.apk
         {RECORD} ./hiding copied app/lib/x86_64/libx.so {address} app/base.apk"
    ));
    assert_named_and_listed(&desk, &desk.path("app/lib/x86_64/libx.so").to_string_lossy());
}

#[test]
fn a_program_under_another_root() {
    let guest = Guest::x86_64();
    guest.sh(&format!("{} -static -O1 -g -Dmain=unused -c $ROOT/tests/programs/lifecycle.c", guest.tool("gcc")));
    guest.write("forever.c", "void spin(void); int main() { for (;;) spin(); }");
    guest.sh(&format!("{} -static forever.c lifecycle.o -o inner 2>/dev/null", guest.tool("gcc")));
    guest.push("inner");
    guest.record("--duration 2 chroot /tmp/test /inner").lacks("cannot pull");
    guest.sh("rm inner");
    assert_named_and_listed(&guest, "/inner");
}

#[test]
fn a_library_inside_an_apk_is_probed_by_its_name() {
    let guest = Guest::x86_64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.compile("lifecycle.c", "-shared -fPIC -Wl,-z,noseparate-code -o libx.so");
    guest.sh("python3 -c \"
import zipfile
with zipfile.ZipFile('base.apk', 'w') as apk:
    for name in ['libx.so', 'liby.so']:
        entry = zipfile.ZipInfo('lib/x86_64/' + name)
        entry.extra = bytes(-(apk.fp.tell() + 30 + len(entry.filename)) % 4096)
        apk.writestr(entry, open('libx.so', 'rb').read())\"");
    guest.push("lifecycle base.apk");
    let pid = guest.daemon(&format!("./lifecycle apk /tmp/test/base.apk 4096 {} 600000", address_of_spin(&guest)));
    guest.wait_for_work(&pid);
    let event = "uprobe:libx.so:spin";
    assert!(guest.run(&format!("stat --json -e {event} -p {pid} --duration 1")).count(event) > 0.0);

    guest.run("probe -x libx.so -a mine=spin");
    guest.run("probe -x '/tmp/test/base.apk!/lib/x86_64/liby.so' -a theirs=spin");
    guest.run("probe -x libx.so -l").says("mine").lacks("theirs");
    guest.run("probe -x '/tmp/test/base.apk!/lib/x86_64/liby.so' -d '*'");
    guest.run("probe -l").says("mine").lacks("theirs");
}

#[test]
fn the_functions_that_kernel_code_calls_are_named_without_being_sampled() {
    for abi in ["arm64-v8a", "x86_64"] {
        let guest = Guest::new(abi);
        guest.run("record -e kprobe:vfs_read dd if=/dev/zero of=/dev/null count=10");
        assert_eq!(guest.report("").of("rw_verify_area"), 0);
        guest.run("annotate vfs_read").says("<rw_verify_area>");
    }
}
