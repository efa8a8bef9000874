fn main() {
    println!("cargo::rerun-if-changed=discard.ld");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "musl") {
        println!("cargo::rustc-link-arg-bins=-T{}/discard.ld", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-arg-bins=--no-eh-frame-hdr");
        // For src/no_backtrace.rs.
        println!("cargo::rustc-link-arg-bins=--allow-multiple-definition");
    }
}
