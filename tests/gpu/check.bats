#!/usr/bin/env bats
# check on a real GPU, which the lab's hosts share and probe at once.

load lab

setup() {
    lab_start 3
}

teardown() {
    [[ -z ${job-} ]] || kill "$job"
}

assert_gpu_findings() {
    assert_equal "$(jq -r '[.findings[] | select(.severity == "error" or (.id | test("^(gpu|driver)")))
        | [.severity, .id] + .hosts | join(" ")] | join(", ")' <<<"$output")" "$1"
}

@test "a healthy GPU passes its all-reduce on every host, and none finds it busy" {
    run_json check
    assert_status 0
    assert_gpu_findings ""
}

@test "the probe says of the GPU what nvidia-smi says" {
    local name driver capability
    IFS=, read -r name driver capability \
        < <(nvidia-smi --query-gpu=name,driver_version,compute_cap --format=csv,noheader | sed 's/, /,/g')
    run --separate-stderr orchestrate info
    assert_contains "$output" "$name"
    assert_contains "$output" "$driver"
    assert_contains "$output" "sm_${capability/./}"
}

@test "the all-reduce really runs NCCL, in the ranks' environment" {
    lab_add '[env lab2]' 'NCCL_NET = Absent'
    run --separate-stderr orchestrate check
    assert_status 1
    assert_contains "$(grep 'lab2: .*driver' <<<"$output")" "0 passed an all-reduce"
    assert_contains "$output" "1 passed an all-reduce"
}

@test "a GPU that another job is using is reported, and left alone" {
    export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:-0}
    "$BENCH" -b 8G -e 8G -n 1000000000 -c 0 >job.out 3>&- &
    job=$!
    wait_until 60 gpu_holds_gigabytes
    run_json check
    assert_status 0
    assert_gpu_findings "warning gpu-busy lab1 lab2 lab3, unknown gpu-untested lab1 lab2 lab3"
    run_json run
    assert_status 1
    assert_gpu_findings "error gpu-busy lab1 lab2 lab3"
    assert_json 'has("runs")' false
}

gpu_holds_gigabytes() {
    (($(nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits | sort -n | tail -1) > 16000))
}
