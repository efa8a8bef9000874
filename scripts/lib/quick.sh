# The end-to-end tests that need no guest. No list says which those are: each test runs in a process of
# its own, which leaves with NOT_QUICK when it asks for a guest (see tests/e2e/support/mod.rs).
# shellcheck shell=bash disable=SC2154

# run_quick_test PROGRAM NAME: prints its result, and its output on stderr if it failed.
run_quick_test() {
    local not_quick=77 output status=0
    output=$("$1" --exact "$2" 2>&1) || status=$?
    case $status in
    0) echo passed ;;
    "$not_quick") echo "left for the whole suite" ;;
    *)
        echo FAILED
        printf '%s\n' "$output" >&2
        ;;
    esac
}

run_tests_without_guests() {
    local program results scratch
    say "building the host binary and the end-to-end tests"
    cargo build -q --locked -p droidperf
    program=$(cargo test --locked -p dp-tests --test e2e --no-run --message-format json-render-diagnostics -q |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    say "running the end-to-end tests that need no guest"
    # A test that leaves early removes no folder, so they all go into this one.
    scratch=$(mktemp -d)
    chmod 755 "$scratch"
    export -f run_quick_test
    results=$(cd "$root/tests" && "$program" --list "$@" | sed -n 's/: test$//p' |
        TMPDIR=$scratch DROIDPERF_QUICK=1 xargs -r -n 1 -P "$(($(nproc) + 1))" bash -c 'run_quick_test "$@"' _ "$program")
    rm -rf "$scratch"
    sort <<<"$results" | uniq -c >&2
    [[ $results != *FAILED* ]]
}
