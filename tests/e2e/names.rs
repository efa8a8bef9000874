use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Desk, Guest};

const LIBRARY: (&str, &str) = ("dso", "/tmp/test/libone.so");

/// Builds `libone.so`, with a copy in `unstripped/`, and `caller`.
fn build(guest: &Guest, flags: &str) {
    guest.compile("library.c", &format!("-shared -fPIC {flags} -o libone.so"));
    guest.compile("caller.c", "-L. -lone -Wl,-rpath,/tmp/test -o caller");
    guest.sh("mkdir -p unstripped && cp libone.so unstripped/");
}

fn record_stripped(guest: &Guest) {
    guest.sh(&format!("{} libone.so", guest.tool("strip")));
    guest.push("libone.so caller");
    guest.record("-g /tmp/test/caller");
}

#[test]
fn every_linker_and_layout_gives_the_same_names() {
    let guest = Guest::arm64();
    guest.sh("mkdir lld && ln -s \"$(command -v ld.lld)\" lld/ld");
    for linker in ["-Wl,-z,separate-code", "-Blld"] {
        for (kind, page) in [("-pie", 4096), ("-pie", 16384), ("-no-pie", 4096), ("-no-pie", 16384)] {
            let flags = format!("{linker} {kind} -Wl,-z,max-page-size={page} -DBALLAST");
            guest.compile("caller.c", &format!("$ROOT/tests/programs/library.c {flags} -o program"));
            guest.push("program");
            guest.run("record -g -e cpu-clock:u -F 1000 /tmp/test/program");
            let report = guest.report("--dsos program").names("exported").names("hidden");
            // A stray sample may fall in the head of the PLT or in start-up code, which have no symbol.
            let is_stray = |row: &serde_json::Value| row["samples"].as_u64() <= Some(report.total() / 20);
            assert!(report.rows().iter().all(|row| !row["symbol"].is_null() || is_stray(row)), "{flags}");
            assert!(guest.stacks("").iter().any(|(stack, _)| stack.ends_with(";main;exported;hidden")), "{flags}");
            let probed = guest.run("stat --json -e uprobe:/tmp/test/program:main /tmp/test/program");
            assert_eq!(probed.count("uprobe:/tmp/test/program:main"), 1.0, "{flags}");
        }
    }
}

#[test]
fn an_address_in_no_symbol_is_unknown_and_the_verdict_has_the_remedy() {
    let guest = Guest::x86_64();
    build(&guest, "");
    record_stripped(&guest);
    let (stripped, whole) = (guest.report("").names("exported"), guest.report("--symfs unstripped").names("hidden"));
    assert_eq!((stripped.of("hidden"), stripped.of("exported")), (0, whole.of("exported")));
    // A stray sample may fall in the library's start-up code, which is nameless too once stripped.
    let regained = stripped.quality("unnamed") - whole.quality("unnamed");
    assert!((whole.of("hidden")..=whole.samples(&[LIBRARY]) - whole.of("exported")).contains(&regained));
    let id = guest.sh("readelf -n libone.so | sed -n 's/.*Build ID: //p'").out;
    guest.run("report").says("% unnamed in libone.so: stripped; pass --symfs").says(id.trim());
}

#[test]
fn gnu_debugdata_gives_names_and_unwind_rules() {
    let guest = Guest::arm64();
    build(&guest, "-fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables");
    let objcopy = guest.tool("objcopy");
    guest.sh(&format!(
        "{objcopy} --only-keep-debug libone.so debug && {objcopy} -S -K hidden --keep-section=.debug_frame debug mini
         xz mini && {objcopy} -S --add-section .gnu_debugdata=mini.xz libone.so"
    ));
    guest.push("libone.so caller");
    guest.record("-g /tmp/test/caller");
    guest.report("").names("exported").names("hidden");
    assert!(guest.stacks("").iter().any(|(stack, _)| stack.ends_with(";main;exported;hidden")));
    guest.run("probe -x /tmp/test/libone.so -F").says("hidden");
}

#[test]
fn plt_entries_have_names() {
    for abi in crate::support::ABIS {
        let guest = Guest::new(abi);
        build(&guest, "");
        guest.push("libone.so caller");
        guest.record("/tmp/test/caller plt");
        guest.report("").names("nothing@plt");
    }
}

#[test]
fn debug_files_are_found_in_every_usual_place() {
    let guest = Guest::arm64();
    build(&guest, "");
    let objcopy = guest.tool("objcopy");
    guest.sh(&format!(
        "{objcopy} --only-keep-debug libone.so other.dbg && {objcopy} --add-gnu-debuglink=other.dbg libone.so"
    ));
    record_stripped(&guest);
    let id = guest.sh("readelf -n libone.so | sed -n 's/.*Build ID: //p'").out.trim().to_owned();
    for (file, place, flags) in [
        ("unstripped/libone.so", "here/tmp/test/libone.so".to_owned(), "--symfs here"),
        ("other.dbg", "here/deep/other.dbg".to_owned(), "--symfs here"),
        ("other.dbg", format!("here/.build-id/{}/{}.debug", &id[..2], &id[2..]), "--symfs here"),
        ("unstripped/libone.so", "product/symbols/system/lib64/libone.so".to_owned(), ""),
        ("unstripped/libone.so", format!("binary_cache/{id}/libone.so"), ""),
    ] {
        guest.sh(&format!("rm -rf here product binary_cache && install -D {file} {place}"));
        let annotation = guest.sh(&format!("ANDROID_PRODUCT_OUT=product droidperf annotate {flags} hidden"));
        annotation.says("library.c:").says("eor");
    }
}

#[test]
fn a_namesake_with_another_build_id_and_junk_are_refused() {
    let guest = Guest::x86_64();
    build(&guest, "");
    record_stripped(&guest);
    guest.sh("mkdir wrong junk && echo junk >junk/libone.so && head -c 900 caller >junk/caller");
    guest.compile("library.c", "-shared -fPIC -Dhidden=impostor -O1 -o wrong/libone.so");
    guest.run("report --symfs wrong").says("not using wrong/libone.so: its build id is").lacks("impostor");
    guest.report("--symfs junk --symfs wrong --symfs unstripped").names("hidden");
    guest.run("report -v --symfs junk --symfs unstripped").says("junk/libone.so").says("unstripped/libone.so");
}

#[test]
fn a_library_inside_an_apk() {
    let guest = Guest::arm64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.compile("lifecycle.c", "-shared -fPIC -Dspin=packed -o libone.so");
    guest.sh("python3 -c \"
import zipfile
entry = zipfile.ZipInfo('lib/arm64-v8a/libone.so')
entry.extra = bytes(16384 - 30 - len(entry.filename))
with zipfile.ZipFile('base.apk', 'w') as apk: apk.writestr(entry, open('libone.so', 'rb').read())\"");
    guest.push("lifecycle base.apk");
    let offset = guest.sh("readelf -sW libone.so | awk '$8 == \"packed\" && !seen++ { print $2 }'").out;
    guest.record(&format!("/tmp/test/lifecycle apk /tmp/test/base.apk 16384 {offset}"));
    guest.report("").has(&[("dso", "/tmp/test/base.apk!/lib/arm64-v8a/libone.so"), ("symbol", "packed")]);
    guest.run("annotate packed").says("lifecycle.c:");
}

#[test]
fn a_deleted_library_is_not_mistaken_for_its_replacement() {
    let guest = Guest::x86_64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.compile("library.c", "-shared -fPIC -o libone.so");
    guest.compile("library.c", "-shared -fPIC -DNAME=impostor -o libnew.so");
    guest.push("lifecycle libone.so libnew.so");
    let pid = guest.daemon("./lifecycle deleted /tmp/test/libone.so");
    guest.there("mv libnew.so libone.so");
    guest.record(&format!("-p {pid} --duration 0.5"));
    assert_eq!(guest.report("").names("exported").of("impostor"), 0);
}

#[test]
fn a_library_loaded_where_another_was() {
    let guest = Guest::x86_64();
    guest.compile("lifecycle.c", "-o lifecycle");
    guest.compile("library.c", "-shared -fPIC -DNAME=one -o libone.so");
    guest.compile("library.c", "-shared -fPIC -DNAME=two -o libtwo.so");
    guest.push("lifecycle libone.so libtwo.so");
    let addresses = guest.record("/tmp/test/lifecycle swap").out;
    assert_eq!(addresses.lines().next(), addresses.lines().nth(1));
    guest.report("").has(&[LIBRARY, ("symbol", "one")]).has(&[("dso", "/tmp/test/libtwo.so"), ("symbol", "two")]);
}

/// A copy of /proc/kallsyms is the oracle.
#[test]
fn kernel_addresses_get_the_names_that_kallsyms_has() {
    for abi in ["arm64-v8a", "armeabi-v7a", "x86_64", "x86"] {
        let guest = Guest::new(abi);
        guest.there(
            "echo 1 >/proc/sys/kernel/kptr_restrict; cat /proc/kallsyms >kallsyms; echo 2 >/proc/sys/kernel/kptr_restrict",
        );
        guest.run("record -g -e cpu-clock:k dd if=/dev/zero of=/dev/null count=30000");
        guest.sh("adb pull /tmp/test/kallsyms");

        let kallsyms = String::from_utf8(guest.read("kallsyms")).unwrap();
        let mut names = BTreeMap::<u64, Vec<&str>>::new();
        for words in kallsyms.lines().map(|line| Vec::from_iter(line.split_whitespace())) {
            names.entry(u64::from_str_radix(words[0], 16).unwrap()).or_default().push(words[2]);
        }
        let address_of = |name| *names.iter().find(|(_, aliases)| aliases.contains(&name)).unwrap().0;
        let script = guest.run("script -F ip,sym,symoff,dso").out;
        let frames: BTreeSet<_> = script.lines().filter(|line| line.ends_with("([kernel.kallsyms])")).collect();
        assert!(frames.len() > 20, "{script}");
        for frame in frames {
            let [address, place, _] = Vec::from_iter(frame.split_whitespace())[..] else { panic!("{frame}") };
            let address = u64::from_str_radix(address, 16).unwrap();
            // The 32-bit ARM kernel's own chains hold words that are no code.
            if place == "[unknown]" && !(address_of("_stext")..address_of("_etext")).contains(&address) {
                continue;
            }
            let (start, aliases) = names.range(..=address).next_back().unwrap();
            assert!(
                aliases.iter().any(|name| place == format!("{name}+{:#x}", address - start)),
                "{frame}: {aliases:?}"
            );
        }
    }
}

#[test]
fn kernel_names_are_the_recorded_boots_and_kptr_restrict_is_restored() {
    let guest = Guest::arm64();
    guest.there("head -c 3000000 /dev/urandom >noise");
    guest.run("record -e kprobe:vfs_read,kprobe:virtqueue_add_outbuf -a cat /tmp/test/noise >/dev/null");
    assert_eq!(guest.there("cat /proc/sys/kernel/kptr_restrict").out, "2\n");
    let report = guest.report("--sort dso,symbol").has(&[("dso", "[kernel.kallsyms]"), ("symbol", "vfs_read")]);
    let in_module = &report.0["events"][1]["rows"][0];
    assert_eq!((&in_module["dso"], &in_module["symbol"]), (&"[virtio_ring]".into(), &"virtqueue_add_outbuf".into()));
}

/// `script` names frames as it goes, and a full pipe holds it up.
#[test]
fn script_keeps_its_names_when_the_binary_is_overwritten_meanwhile() {
    let desk = Desk::with_phases();
    desk.sh("perf record -q -N -e cpu-clock:u -F 10000 ./phases first=1500 second=100");
    let overwrite = "tr a-z A-Z <phases >other; dd status=none conv=notrunc if=other of=phases";
    desk.sh(&format!("droidperf script | (head -n 1000 >start; {overwrite}; tail -n 200)")).says(" second");
}
