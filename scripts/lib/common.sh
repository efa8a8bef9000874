# Shared by every script: where things live, and what each ABI means to each tool.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# Downloads outlive a checkout, so that a second clone sets nothing up again.
lab=${DROIDPERF_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/droidperf-lab}
all_abis=(arm64-v8a armeabi-v7a x86_64 x86)
all_guests=("${all_abis[@]}" phone)

say() { printf '== %s\n' "$*" >&2; }
# Prints each argument as a line of a box that nobody can miss.
shout() {
    local rule
    rule=$(printf '!%.0s' {1..100})
    printf '%s\n' "$rule" "${@/#/!! }" "$rule" >&2
}
die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Sets rust_target, debian_arch, gnu_triple, size_budget and guest_arch for an ABI.
describe_abi() {
    local arm_budget=$((1536 * 1024)) x86_budget=$((1792 * 1024))
    case $1 in
    arm64-v8a) set -- aarch64-unknown-linux-musl arm64 aarch64-linux-gnu $arm_budget arm64 ;;
    armeabi-v7a) set -- armv7-unknown-linux-musleabihf armhf arm-linux-gnueabihf $arm_budget armhf ;;
    x86_64) set -- x86_64-unknown-linux-musl amd64 x86_64-linux-gnu $x86_budget amd64 ;;
    x86) set -- i686-unknown-linux-musl i386 i686-linux-gnu $x86_budget amd64 ;;
    *) die "unknown ABI '$1': choose one of ${all_abis[*]}" ;;
    esac
    rust_target=$1 debian_arch=$2 gnu_triple=$3 size_budget=$4 guest_arch=$5
}

# A setting of the whole machine is the user's to change.
require_perf_events() {
    [[ $EUID == 0 ]] || (($(cat /proc/sys/kernel/perf_event_paranoid) <= 2)) ||
        die "this profiles programs on this machine; allow that with: sudo sysctl kernel.perf_event_paranoid=1"
}
