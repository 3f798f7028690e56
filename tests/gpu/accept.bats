#!/usr/bin/env bats
# accept from untouched hosts, on a lab that shares the GPU.

load lab

@test "accept burns the GPU in, returns the host with wrong values, and goes on with the others" {
    lab_start 4 'rate = 300mbit' '[run small]' 'min_bytes = 1M' 'max_bytes = 4M' 'iterations = 2' \
        '[env lab2]' 'NCCL_BENCH_CORRUPT_RANK = 0'
    run_json accept --duration 6s
    assert_status 1
    assert_json '[.keep, .return, .exclude]' '[["lab1","lab3","lab4"],["lab2"],["lab2"]]'
    assert_json '[.steps[].verdict]' '["pass","pass","fail","pass","pass","pass"]'
    assert_json '[.gpus[] | .verdict, .tflops > 0]' '["pass",true]'
    assert_json '.runs[-1] | [.name, .backend, .ranks]' '["soak","nccl",3]'
    local page
    page=$(<"$(jq --raw-output .page <<<"$output")")
    assert_contains "$page" "$(jq --raw-output '.gpus[0].uuid' <<<"$output")"
    assert_contains "$page" 'Clock under load'
}
