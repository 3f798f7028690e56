#!/usr/bin/env bats
# The snapshot of our own jobs at their time limit, and on Ctrl-C.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and helpers set others

load jobs
load faults

teardown() {
    cluster_stop
}

have_ended() {
    ! is_in_state "$1" running
}

@test "Ctrl-C names the rank that gloo's sleeping ranks wait for, under torchrun too" {
    [[ -x $PYTORCH/bin/torchrun ]] || skip "no PyTorch in $PYTORCH"
    cluster_start 2
    faults_begin
    start_controller job --json launch --name fit --each-host -- "$PYTORCH/bin/torchrun" "$TRAINING" gloo "$FAULTS"
    await_steps 2
    run_json diagnose fit --duration 2m
    assert_json '[.verdict, .job.launcher, .job.ranks]' '["pass","launch",2]'
    plant spin 1 2
    kill -INT "$controller_pid"
    await_controller job "$controller_pid"
    assert_status 130
    assert_finding hang warning node2 "rank 1 is spinning"
    assert_contains "$(cat "$STATE"/logs/*-launch/ending.log)" "rank 1 on node2 holds up the job"
}

@test "a job that is at work at its time limit has not hung, attached or not, and one that stands still has" {
    cluster_start 2
    local works='while echo step; do sleep 0.2; done'
    detach works "$works" --timeout 26s
    detach stuck '[ $RANK = 0 ] || kill -STOP $$; exec sleep 4321' --timeout 26s
    run_json launch --timeout 15s -- sh -c "$works"
    assert_status 1
    assert_json '[.findings[] | [.id, .hosts]]' '[["time-limit",[]]]'

    wait_until 90 have_ended works
    wait_until 90 have_ended stuck
    run_json jobs works
    assert_error time-limit "" "making progress"
    run_json jobs stuck
    assert_error hang node2 "rank 1 is stopped"
    assert_nothing_left node1 node2
}

@test "Ctrl-C names the rank that holds up a run" {
    cluster_start 2
    printf '%s\n' '[run endless]' 'backend = host' 'max_bytes = 1K' 'iterations = 100000000' >>test.ini
    start_controller job --json run endless
    wait_until 90 has_processes node2 1 '.*nccl-bench .*100000000'
    as_tester node2 kill -STOP "$(as_tester node2 pgrep --exact nccl-bench)"
    wait_until 90 has_processes node1 1 '.*nccl-bench .*100000000'
    kill -INT "$controller_pid"
    await_controller job "$controller_pid"
    assert_status 130
    assert_finding hang warning node2 "rank 1 is stopped"
    assert_nothing_left node1 node2
}
