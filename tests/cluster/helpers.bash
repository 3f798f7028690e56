# Assertions for bats tests. A failed one also prints the output of the last `run`.
#
#   assert_status STATUS          the last `run` exited with STATUS
#   assert_equal ACTUAL EXPECTED
#   assert_contains TEXT PART     PART is plain text, not a pattern
#   refute_contains TEXT PART
#   wait_until SECONDS CMD...     runs CMD until it succeeds; fails after SECONDS
#   refute_sanitizer_reports      no program has written a report since the last call

fail_with() {
    printf '%s\n' "$@"
    [[ -z ${output-} ]] || printf -- '--- output of the last run\n%s\n' "$output"
    [[ -z ${stderr-} ]] || printf -- '--- its stderr\n%s\n' "$stderr"
    return 1
} >&2

assert_status() {
    [[ ${status-} == "$1" ]] || fail_with "exit status ${status-unset}, expected $1"
}

assert_equal() {
    [[ $1 == "$2" ]] || fail_with "actual:   $1" "expected: $2"
}

assert_contains() {
    [[ $1 == *"$2"* ]] || fail_with "missing: $2" "in:      $1"
}

refute_contains() {
    [[ $1 != *"$2"* ]] || fail_with "unwanted: $2" "in:       $1"
}

wait_until() {
    local limit=$1 deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        if ((SECONDS > deadline)); then
            fail_with "still false after $limit s: $*"
            return 1
        fi
        sleep 0.02
    done
}

refute_sanitizer_reports() {
    local reports=("$SANDBOX"/sanitizer/*)
    [[ -e ${reports[0]} ]] || return 0
    cat "${reports[@]}" >&2
    rm "${reports[@]}"
    fail_with "a sanitizer reported an error"
}
