use crate::support::Guest;

fn assert_works(guest: &Guest, program: &str) {
    guest.there("rm /data/local/tmp/droidperf");
    guest.sh(&format!("{program} record -F 500 /data/local/tmp/fib 33")).says("Deployed");
    guest.sh(&format!("{program} report")).says("[.] fib");
    guest.sh(&format!("{program} annotate fib")).says("fib.c:");
}

#[test]
fn the_release_archive_works_outside_the_checkout() {
    let guest = Guest::arm64();
    guest.sh("tar -xf $ROOT/target/dist/droidperf-*.tar.gz --strip-components 1");
    assert_works(&guest, "bin/droidperf");
    let completing =
        "source completions/droidperf.bash; COMP_WORDS=(droidperf record --call); COMP_CWORD=2; _droidperf";
    guest.sh(&format!("set +eu; {completing}; echo \"${{COMPREPLY[@]}}\"")).says("--call-graph");
    let wrong = guest.attempt("bin/droidperf --device-binary device/x86/droidperf deploy");
    wrong.exits(1).says("does not run");
    guest.assert_clean();
}

/// It installs the last commit, not the working tree.
#[test]
fn cargo_install_from_git_works_outside_the_checkout() {
    crate::support::leave_if_quick();
    let desk = crate::support::Desk::new();
    // Cargo takes a git checkout for unchanging, so only the other crates' builds may be kept from an earlier commit.
    desk.sh("mkdir -p $ROOT/target/install; find $ROOT/target/install -regex '.*/.fingerprint/\\(dp-\\|droidperf\\).*' -delete");
    // The other tests run the device binaries as they are shipped. Optimising them again here would take minutes.
    desk.sh("env -u DROIDPERF_DEVICE_DIR CARGO_PROFILE_DEVICE_LTO=off CARGO_PROFILE_DEVICE_OPT_LEVEL=0 cargo install -q --locked --profile unoptimised --git file://$ROOT droidperf --root . --target-dir $ROOT/target/install");
    let program = desk.path("bin/droidperf").display().to_string();
    let built_in = desk.sh(&format!("{program} --version")).out;
    for abi in ["arm64-v8a", "armeabi-v7a"] {
        let guest = Guest::new(abi);
        if built_in.contains(abi) {
            assert_works(&guest, &program);
        } else {
            guest.attempt(&format!("{program} deploy")).exits(1).says("rustup target add");
            assert_works(&guest, &format!("{program} --device-binary $ROOT/target/device/{abi}/droidperf"));
        }
    }
}
