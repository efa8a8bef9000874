/// Each Android ABI, and the Rust target of its device binary.
pub const ABIS: [(&str, &str); 4] = [
    ("arm64-v8a", "aarch64-unknown-linux-musl"),
    ("armeabi-v7a", "armv7-unknown-linux-musleabihf"),
    ("x86_64", "x86_64-unknown-linux-musl"),
    ("x86", "i686-unknown-linux-musl"),
];
