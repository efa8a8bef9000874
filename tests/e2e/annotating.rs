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

/// Debian's own vmlinux is a download of most of a gigabyte, so this one is linked from the guest's boot image.
#[test]
fn with_no_kcore_the_kernels_code_comes_from_vmlinux_and_a_modules_from_its_file() {
    let guest = Guest::arm64();
    guest.there("mount --bind /dev/null /proc/kcore; echo 1 >/proc/sys/kernel/kptr_restrict");
    guest.run("record -e kprobe:vfs_read,kprobe:virtqueue_add_outbuf -a cat /proc/kallsyms >kallsyms");
    guest.sh("adb shell cat /sys/kernel/notes >notes; mkdir modules; adb pull /modules/virtio_ring.ko modules/");
    guest.there("umount /proc/kcore");
    guest.refuses("annotate vfs_read", 1, "pass --vmlinux");

    let kallsyms = String::from_utf8(guest.read("kallsyms")).unwrap();
    let address = |name: &str| {
        let line = kallsyms.lines().find(|line| line.split(' ').nth(2) == Some(name)).unwrap();
        u64::from_str_radix(&line[..16], 16).unwrap()
    };
    // The image starts with a header of 64 KiB, and `_stext` follows it.
    let (offset, image) = (address("vfs_read") - address("_stext"), "${DROIDPERF_LAB:-$HOME/.cache/droidperf-lab}");
    guest.write(
        "kernel.s",
        format!(
            ".globl _stext, vfs_read; .type vfs_read, %function; .size vfs_read, 256; .set vfs_read, _stext + {offset}
             _stext: .incbin \"Image\", 0x10000, {offset} + 256
             .section .notes, \"a\", %note; .incbin \"notes\"\n"
        ),
    );
    guest.sh(&format!(
        "ln -s {image}/guest-arm64/kernel Image && aarch64-linux-gnu-as kernel.s -o kernel.o
         aarch64-linux-gnu-ld -e _stext -Ttext 0xffff800000010000 kernel.o -o vmlinux"
    ));
    for (flags, name, first) in [
        ("--vmlinux vmlinux", "vfs_read", Some(0xffff_8000_0001_0000 + offset)),
        ("--symfs modules", "virtqueue_add_outbuf", None),
    ] {
        let function = guest.annotate(&format!("{flags} {name}"));
        let instructions = function["instructions"].as_array().unwrap();
        assert!(instructions.iter().any(|it| it["text"].as_str().unwrap().starts_with("stp x29, x30")), "{function}");
        assert!(
            function["samples"].as_u64() > Some(0) && instructions[0]["samples"] == function["samples"],
            "{function}"
        );
        assert!(first.is_none_or(|first| instructions[0]["address"] == first), "{function}");
    }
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
fn an_archive_keeps_names_that_no_build_id_leads_to() {
    let desk = Desk::new();
    desk.sh("cc -O2 -g -Wl,--build-id=none $ROOT/tests/workloads/fib.c -o fib && perf record -q -B -e cpu-clock ./fib 38
         droidperf archive -o by-path
         mkdir symbols && objcopy --only-keep-debug fib symbols/fib.dbg && objcopy -S --add-gnu-debuglink=symbols/fib.dbg fib
         droidperf --local record -o linked.data ./fib 38 && droidperf archive -i linked.data --symfs symbols -o by-link
         perf record -q -e cpu-clock -o kernel.data dd if=/dev/zero of=/dev/null bs=1 count=500000
         sed 's/ [tT] /&renamed_/; s/renamed__\\(s\\?text\\)$/_\\1/' /proc/kallsyms >kallsyms
         droidperf archive -i kernel.data --kallsyms kallsyms -o by-list
         rm -r fib symbols cache");
    desk.report("-i by-path").names("fib");
    desk.report("-i by-link").names("fib");
    assert_eq!(desk.report("-i by-list").0, desk.report("-i kernel.data --kallsyms kallsyms").0);
    desk.run("report -i by-list").says("[k] renamed_");
    desk.refuses("report -i kernel.data --kallsyms by-list", 1, "is not a list");
}

#[test]
fn the_cache_gives_way_to_a_richer_or_a_rebuilt_file() {
    let desk = Desk::new();
    let first_line_after = |build: &str| {
        desk.sh(&format!("{build} && droidperf --local record -e cpu-clock ./fib 33 && rm fib"));
        desk.annotate("fib")["instructions"][0]["line"].as_u64()
    };
    desk.sh("cp $ROOT/tests/workloads/fib.c . && cc -O2 -g fib.c -o whole");
    assert_eq!(first_line_after("strip -g whole -o fib"), None);
    let line = first_line_after("cp whole fib").unwrap();
    let with_no_id = "cc -O2 -g -Wl,--build-id=none fib.c -o fib";
    assert_eq!(first_line_after(with_no_id), Some(line));
    assert_eq!(first_line_after(&format!("sed -i '1i\\\\' fib.c && {with_no_id}")), Some(line + 1));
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
