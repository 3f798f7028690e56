#!/usr/bin/env bats
# burn-in on a real GPU, with faults that tests/unit/burn/planted_fault.c plants.
# HEALTHY_RUNS=10 repeats the healthy run.

load lab

setup() {
    lab_start 2
    lab_add '[env]' "CUDA_VISIBLE_DEVICES = $(smi uuid)"
    mebibytes=$(smi memory.total)
}

teardown() {
    [[ -z ${job-} ]] || kill "$job" 2>/dev/null || true
}

smi() {
    nvidia-smi --id=0 --query-gpu="$1" --format=csv,noheader,nounits
}

is_loaded() {
    (($(smi memory.used) > mebibytes / 2))
}

is_computing() {
    is_loaded && (($(smi utilization.gpu) > 50))
}

is_idle() {
    (($(smi memory.used) < mebibytes / 20))
}

burn_with() {
    sed -i '/^PLANT\|^LD_PRELOAD/d' lab.ini
    lab_add "PLANT = $1" "LD_PRELOAD = $BUILD_DIR/tests/unit/burn/libplanted_fault.so"
    run_json burn-in --duration 1s
}

# assert_alarm ID TEXT: it is the only one.
assert_alarm() {
    assert_status 1
    assert_json '[.findings[] | select(.severity == "error") | [.id] + .hosts]' "[[\"$1\",\"lab1\",\"lab2\"]]"
    assert_contains "$output" "$2"
}

assert_no_alarm() {
    assert_status 0
    assert_json '[.findings[] | select(.severity != "unknown")]' '[]'
    assert_json '[.gpus[] | [.verdict, .wrong, .shared_with]]' '[["pass",0,["lab2"]]]'
}

@test "a healthy GPU passes, is loaded once for both hosts, and keeps its settings" {
    local settings=power.limit,compute_mode,persistence_mode,clocks.applications.graphics before
    before=$(smi $settings)
    for _ in $(seq "${HEALTHY_RUNS:-1}"); do
        run_json burn-in --duration 5s
        assert_no_alarm
    done
    assert_json '.gpus[0].uuid' "\"$(smi uuid)\""
    assert_json ".gpus[0].memory_tested > 0.85 * $mebibytes * 1048576" true
    assert_json '.gpus[0] | [.samples.mhz, .samples.watts] | map(length > 10 and max > 0)' '[true,true]'
    assert_equal "$(smi $settings)" "$before"
}

@test "one flipped bit is found: in one repeat, in all repeats, and in memory" {
    burn_with repeat
    assert_alarm gpu-wrong "repeats of one"
    burn_with reference
    assert_alarm gpu-wrong "is not what the processor computes"
    burn_with memory
    assert_alarm gpu-wrong "gave 1 wrong value: its memory does not keep a pattern (bits 0x1, at byte 0x2690"
}

@test "a GPU at half its speed fails against its published figure" {
    [[ $(smi name) =~ ^NVIDIA\ (H100\ 80GB\ HBM3|H200)$ ]] || skip "no figure is published for this GPU"
    burn_with slow
    assert_alarm gpu-slow "of the published 730"
}

@test "the portable kernels are right too" {
    [[ $(smi compute_cap) == 9.0 ]] || skip "this GPU uses them anyway"
    burn_with sm_80
    assert_no_alarm
}

@test "a GPU in use is left alone" {
    "$BUILD_DIR/libexec/nccl-orchestrate/nccl-burn" 120 "$(smi uuid)" >job.out 3>&- &
    job=$!
    wait_until 60 is_loaded
    run_json burn-in
    assert_status 3
    assert_json '[.findings[] | select(.id == "gpu-busy") | .severity]' '["unknown"]'
    refute_contains "$(<job.out)" shared
}

# SIGTERM, since a shell starts its background jobs deaf to SIGINT. The controller treats both alike.
@test "a signal ends the command and frees the GPU within 2 s" {
    wait_until 60 is_idle
    "$CONTROLLER" lab.ini --state-dir state burn-in --duration 5m >job.out 2>&1 3>&- &
    job=$!
    wait_until 60 is_computing
    local began=${EPOCHREALTIME/./}
    kill -TERM "$job"
    wait "$job" || true
    wait_until 60 is_idle
    local milliseconds=$(((${EPOCHREALTIME/./} - began) / 1000))
    echo "# stopped in $milliseconds ms" >&3
    ((milliseconds < 2000))
}
