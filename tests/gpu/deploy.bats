#!/usr/bin/env bats
# The lab's deploy on a real GPU, which its hosts share.

load lab

setup() {
    lab_start 2 '[run small]' 'min_bytes = 1M' 'max_bytes = 4M' 'iterations = 2'
}

@test "deploy runs NCCL across the lab's hosts, with every value right" {
    run_json deploy
    assert_status 0
    assert_json '.runs[0] | [.backend, .ranks, .complete, .peak_busbw > 0]' '["nccl",2,true,true]'
    assert_json '[.runs[0].rows[] | .out_of_place.wrong, .in_place.wrong]' '[0,0,0,0,0,0]'
}

@test "NCCL_COMM_BLOCKING=0 fails neither the probe nor the benchmark" {
    lab_add '[env]' 'NCCL_COMM_BLOCKING = 0'
    run_json deploy
    assert_status 0
    assert_json '.runs[0] | [.backend, .complete]' '["nccl",true]'
}

@test "a buffer corrupted on the GPU fails the run, and names its host" {
    lab_add '[env run small]' 'NCCL_BENCH_CORRUPT_RANK = 1'
    run_json deploy
    assert_status 1
    assert_json '[.findings[] | [.id, .hosts]]' '[["wrong-results",["lab2"]]]'
    assert_json '.runs[0].rows[0].out_of_place.wrong' 1
}

@test "a hidden GPU is its host's fault, and no reason to measure host memory" {
    lab_add '[env lab2]' 'CUDA_VISIBLE_DEVICES = 99'
    run_json deploy
    assert_status 1
    assert_json '.findings[0].hosts' '["lab2"]'
    assert_json '[.runs[]? | select(.backend == "host")]' '[]'
}

@test "more ranks than GPUs are refused before the launch" {
    lab_add '[group all]' 'hosts = lab[1-2]' 'slots = 2'
    run_json deploy
    assert_status 1
    assert_json '[.findings[] | [.id, .hosts]]' '[["gpu-count",["lab1","lab2"]]]'
}
