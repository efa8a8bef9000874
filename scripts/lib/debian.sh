# Debian packages: installed on this machine, or unpacked for another architecture.
# shellcheck shell=bash disable=SC2154

as_root() {
    if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

debian_mirror() {
    # shellcheck disable=SC2016  # apt expands these
    apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
        awk -v release="$(debian_release)" '$1 == release && $2 == "main" && !seen++ { print $3 }'
}

# Sets apt_options to a private apt state for one architecture, with backports beside the release.
use_private_apt() {
    local arch=$1 state=$lab/apt/$1 mirror
    apt_options=(-qq "-oAPT::Architecture=$arch" "-oAPT::Architectures=$arch" -oAPT::Sandbox::User="$(id -un)"
        "-oDir::State::Lists=$state/lists" "-oDir::Cache=$state/cache"
        "-oDir::Etc::SourceList=$state/sources.list" -oDir::Etc::SourceParts=/nonexistent)
    [[ -n $(find "$state/updated" -mmin -120 2>/dev/null) ]] && return
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || die "apt names no Debian mirror; see 'Other systems' in README.md"
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    : >"$state/status"
    printf 'deb %s %s main\n' "$mirror" "$(debian_release)" "$mirror" "$(debian_release)-backports" >"$state/sources.list"
    apt-get "${apt_options[@]}" update
    touch "$state/updated"
}

install_packages() {
    local package missing=() install=(env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends)
    command -v dpkg-query >/dev/null || die "this needs $*; see 'Other systems' in README.md"
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing Debian packages: ${missing[*]}"
    as_root apt-get update -qq
    if as_root "${install[@]}" --simulate "${missing[@]}" &>/dev/null; then
        as_root "${install[@]}" "${missing[@]}" >/dev/null
    else
        # With part of QEMU already from backports, the release's would remove it.
        use_private_apt "$(dpkg --print-architecture)"
        as_root "${install[@]}" "${apt_options[@]}" -t "$(debian_release)-backports" "${missing[@]}" >/dev/null
    fi
}

# ensure_c_compiler GNU_TRIPLE
ensure_c_compiler() {
    command -v "$1-gcc" >/dev/null && return
    install_packages "gcc-${1/_/-}" "libc6-dev-$(dpkg-architecture -t "$1" -qDEB_HOST_ARCH 2>/dev/null)-cross"
}

# unpack_packages ARCH FOLDER alone|with-dependencies PACKAGE...
unpack_packages() {
    local arch=$1 folder=$2 mode=$3 debs deb
    shift 3
    use_private_apt "$arch"
    apt_options+=("-oDir::State::status=$lab/apt/$arch/status")
    debs=$(mktemp -d)
    mkdir -p "$folder" "$debs/partial"
    if [[ $mode == alone ]]; then
        (cd "$debs" && apt-get "${apt_options[@]}" download "$@")
    else
        apt-get "${apt_options[@]}" -oDebug::NoLocking=1 "-oDir::Cache::Archives=$debs" \
            install --download-only --no-install-recommends "$@" >/dev/null
    fi
    for deb in "$debs"/*.deb; do dpkg -x "$deb" "$folder"; done
    rm -rf "$debs"
}

# The package that a metapackage stands for today.
first_dependency() {
    use_private_apt "$1"
    apt-cache "${apt_options[@]:1}" "-oDir::State::status=$lab/apt/$1/status" depends "$2" |
        awk '$1 == "Depends:" && !seen++ { print $2 }'
}
