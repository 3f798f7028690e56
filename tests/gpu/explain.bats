#!/usr/bin/env bats
# Failures of real NCCL explain themselves, on the lab's hosts, which share one GPU.

load lab

setup() {
    lab_start 3 '[env]' "MARK = $BATS_TEST_TMPDIR" \
        '[run small]' 'min_bytes = 1M' 'max_bytes = 1M' 'iterations = 2' \
        '[run endless]' 'min_bytes = 1M' 'max_bytes = 1M' 'iterations = 1000000' 'timeout = 10s'
}

explain_run() {
    run --separate-stderr "$CONTROLLER" explain --json state/lab/runs/* 3>&-
}

# The run's one error, which its folder alone must give too.
assert_blames() {
    local errors='[.findings[] | select(.severity == "error") | [.id, .hosts]]'
    assert_json "$errors" "$1"
    assert_contains "$output" "$2"
    explain_run
    assert_json "$errors" "$1"
}

is_connected() {
    grep -qs 'Connected all' state/lab/runs/*/nccl.rank1.*
}

# signal_second_rank SIGNAL: in the middle of a run of this test's.
signal_second_rank() {
    orchestrate --json run endless >run.json &
    local job=$! pid
    wait_until 60 is_connected
    for pid in $(pgrep --exact nccl-bench); do
        if grep -qzx "MARK=$BATS_TEST_TMPDIR" "/proc/$pid/environ" &&
            grep -qzx OMPI_COMM_WORLD_RANK=1 "/proc/$pid/environ"; then
            kill "-$1" "$pid"
        fi
    done
    wait "$job" || true
    output=$(<run.json)
}

@test "a healthy run names its transport, and keeps NCCL's log apart for each rank" {
    lab_add '[env lab1,lab2]' 'NCCL_DEBUG = WARN' '[env lab2]' 'NCCL_DEBUG_SUBSYS = COLL'
    run_json run small
    assert_status 0
    assert_json '.runs[0].transport' '"Socket"'
    assert_equal "$(grep -l 'Init COMPLETE' state/lab/runs/*/*.log | xargs -n1 basename | xargs)" \
        "nccl.rank0.lab1.log nccl.rank1.lab2.log nccl.rank2.lab3.log"
    explain_run
    assert_json '[.findings - [.findings[] | select(.severity == "note")], .job.ranks, .job.setup.network]' \
        '[[],3,[{"value":"Socket","hosts":["lab1","lab2","lab3"]}]]'
}

@test "a value that NCCL rejects is quoted" {
    lab_add '[env lab2]' 'NCCL_ALGO = Rnig'
    run_json run small --force
    assert_blames '[["env-invalid",["lab2"]]]' "Unrecognized element token"
}

@test "a missing interface is blamed on the host that lacks it" {
    lab_add '[env lab3]' 'NCCL_SOCKET_IFNAME = bond7'
    run_json run small --force
    assert_blames '[["interface-missing",["lab3"]]]' "no socket interface found"
}

@test "a killed rank is blamed, and not those that lose it" {
    signal_second_rank KILL
    assert_blames '[["rank-died",["lab2"]]]' "killed by signal 9"
}

@test "a stopped rank is blamed, and NCCL's status misses it too" {
    signal_second_rank STOP
    assert_blames '[["hang",["lab2"]]]' "rank 1 is stopped by a signal"
    grep -q 'Missing communicator data from 1 job process' state/lab/runs/*/ending.log
}
