//! Gathers the device binaries for embedding: from `DROIDPERF_DEVICE_DIR`, which `scripts/build`
//! fills, or else, as under `cargo install`, by building one for each Rust target that is installed.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

include!("src/abis.rs");

fn is_installed(target: &str) -> bool {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let answer = Command::new(rustc).args(["--print", "target-libdir", "--target", target]).output();
    answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir())
}

fn build(target: &str, out: &Path) -> PathBuf {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--locked", "-p", "droidperf-device", "--profile", "device", "--target", target]);
    // From the root, so that .cargo/config.toml applies; the host's own flags would override it.
    cargo.current_dir("../..").arg("--target-dir").arg(out.join("device"));
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(variable);
    }
    assert!(cargo.status().is_ok_and(|status| status.success()), "the device binary for {target} does not build");
    out.join("device").join(target).join("device/droidperf-device")
}

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let prebuilt = env::var_os("DROIDPERF_DEVICE_DIR").map(PathBuf::from);
    println!("cargo::rerun-if-env-changed=DROIDPERF_DEVICE_DIR");
    println!("cargo::rerun-if-changed={}", prebuilt.as_deref().unwrap_or(Path::new("../../device")).display());
    for (abi, target) in ABIS {
        let binary = match &prebuilt {
            Some(folder) => Some(folder.join(abi).join("droidperf")).filter(|path| path.is_file()),
            None => is_installed(target).then(|| build(target, &out)),
        };
        fs::write(out.join(abi), binary.map(fs::read).transpose()?.unwrap_or_default())?;
    }
    Ok(())
}
