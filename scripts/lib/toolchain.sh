# Rust's standard library for other targets: from rustup, or else built here once.
# shellcheck shell=bash disable=SC2154

ensure_rust() {
    [[ -d $HOME/.cargo/bin ]] && PATH=$PATH:$HOME/.cargo/bin
    command -v cc >/dev/null || install_packages build-essential
    if ! command -v cargo >/dev/null; then
        say "installing Rust with rustup"
        install_packages curl ca-certificates
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
        PATH=$PATH:$HOME/.cargo/bin
    fi
    rust_version=$(rustc --version | cut -d' ' -f2)
    built_sysroot=$lab/sysroot-$rust_version
}

rust_source() {
    local own prefix=$lab/rust-src-$rust_version
    own=$(rustc --print sysroot)/lib/rustlib/src/rust/library
    if [[ -d $own ]]; then
        echo "$own"
        return
    fi
    if [[ ! -d $prefix/lib/rustlib/src/rust/library ]]; then
        command -v micromamba >/dev/null ||
            die "rustup cannot add $rust_target, and there is no micromamba to fetch Rust's source instead"
        say "fetching Rust's source from conda-forge"
        micromamba create -q -y --no-deps -p "$prefix" -c conda-forge "rust-src=$rust_version" >&2
    fi
    echo "$prefix/lib/rustlib/src/rust/library"
}

# musl's own objects, for a static program that is linked with no C compiler.
add_musl_objects() {
    local folder=$1 debs name unwinder=libunwind-14-dev
    debs=$(mktemp -d)
    [[ $(debian_release) == bookworm ]] || unwinder=$(first_dependency "$debian_arch" libc++-dev | sed 's/libc++/libunwind/')
    unpack_packages "$debian_arch" "$debs" alone musl-dev "$unwinder"
    for name in libc.a crt1.o Scrt1.o rcrt1.o crti.o crtn.o libunwind.a; do
        cp "$(find "$debs" -type f -name $name -print -quit)" "$folder/"
    done
    for name in crtbegin.o crtbeginS.o crtend.o crtendS.o libdl.a libpthread.a; do
        printf '!<arch>\n' >"$folder/$name"
    done
    rm -rf "$debs"
}

# Rust's own first and last object of a MinGW program. They hold code only on 32-bit x86.
add_mingw_objects() {
    local folder=$1 name
    for name in rsbegin rsend; do
        x86_64-w64-mingw32-gcc -c -x c /dev/null -o "$folder/$name.o"
    done
}

# A device gets one that is small. For macOS it is only type-checked, which is all that can be done without Apple's SDK.
build_standard_library() {
    local source work libraries action=build panic=unwind level=1
    source=$(rust_source)
    say "building Rust's standard library for $rust_target"
    work=$(mktemp -d)
    libraries=$work/lib
    mkdir -p "$libraries/self-contained" "$work/empty/src"
    case $rust_target in
    *-musl*)
        add_musl_objects "$libraries/self-contained"
        panic=abort level='"s"'
        ;;
    *-windows-gnu) add_mingw_objects "$libraries" ;;
    *-darwin) action=check ;;
    esac
    : >"$work/empty/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2021"\n[profile.release]\npanic = "%s"\nopt-level = %s\n' \
        $panic "$level" >"$work/empty/Cargo.toml"
    (cd "$work/empty" && RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source \
        RUSTFLAGS="-Cembed-bitcode=yes -Zforce-unstable-if-unmarked -L $libraries/self-contained" CARGO_TARGET_DIR=$work/target \
        cargo $action -q --release -Zbuild-std=std,panic_$panic --target "$rust_target")
    find "$work/target/$rust_target" \( -name '*.rlib' -o -name '*.rmeta' \) ! -name 'libempty*' -exec cp -t "$libraries" {} +
    mkdir -p "$built_sysroot/lib/rustlib/$rust_target"
    mv "$libraries" "$built_sysroot/lib/rustlib/$rust_target/lib"
    rm -rf "$work"
}

# After this, plain `cargo --target $rust_target` works.
ensure_target() {
    rust_target=$1
    [[ -d $(rustc --print target-libdir --target "$rust_target") ]] && return
    if [[ ! -d $built_sysroot/lib/rustlib/$rust_target/lib ]]; then
        say "adding the Rust target $rust_target"
        timeout 300 rustup target add "$rust_target" 2>/dev/null && return
        build_standard_library
    fi
    local variable=${rust_target//-/_}
    export "CARGO_TARGET_${variable^^}_RUSTFLAGS=--sysroot=$built_sysroot"
}

# ensure_device_target ABI
ensure_device_target() {
    describe_abi "$1"
    ensure_target "$rust_target"
}
