#!/usr/bin/env bats
# tune with real NCCL, on two lab hosts that share a GPU.

load lab

setup() {
    lab_start 2 '[run big]' 'min_bytes = 4M' 'max_bytes = 64M' 'factor = 4' 'iterations = 5' \
        'warmup = 1'
}

peak() {
    orchestrate run --json 2>/dev/null | jq --exit-status '.runs[0].peak_busbw'
}

@test "from Tree and LL, tune wins back the default's speed" {
    default=$(peak)
    lab_add '[env]' 'NCCL_ALGO = Tree' 'NCCL_PROTO = LL ; from a forum'
    before=$(peak)
    run -0 orchestrate tune --write --budget 2m
    after=$(peak)
    printf '%s\n' "$output" "GB/s: default $default, before $before, after $after" | sed 's/^/# /' >&3
    assert_contains "$output" '[tune-setting-hurts]'
    assert_contains "$(<lab.ini)" $'\nNCCL_PROTO = LL ; from a forum\n'
    jq --null-input --exit-status "$before < 0.5 * $default and $after > 0.8 * $default"
}

@test "from the defaults, tune claims only what a rerun bears out" {
    run -0 --separate-stderr orchestrate tune --write --budget 90s --json
    tuned=$(jq --compact-output '.tune | del(.trials, .untried)' <<<"$output")
    # shellcheck disable=SC2154 # `run` sets stderr
    printf '%s\n' "$stderr" "$tuned" | sed 's/^/# /' >&3
    if [[ $(jq --raw-output .verdict <<<"$tuned") != improved ]]; then
        assert_equal "$(jq --compact-output '[.verdict, .written]' <<<"$tuned")" '["defaults-best",false]'
        return
    fi
    rerun=$(orchestrate run --json | jq --compact-output '[.runs[0].rows[].out_of_place.time_us]')
    echo "# rerun: $rerun" >&3
    jq --exit-status "([.rows[].before.time_us | log] | add) > ($rerun | map(log) | add)" <<<"$tuned"
}
