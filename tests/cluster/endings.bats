#!/usr/bin/env bats
# However a command ends, all that it started on the hosts ends too, and nothing else does.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

STUBBORN='trap "" TERM HUP INT; (setsid env -i sleep 4321 &); sleep 4321'

teardown() {
    cluster_stop
}

# start_bystanders HOST...: a process of the same user's, named like one of Open MPI's.
start_bystanders() {
    local name
    for name in "$@"; do
        as_tester "$name" setsid --fork bash -c 'exec -a "orted bystander" sleep 4321' \
            </dev/null &>/dev/null
    done
}

assert_only_bystanders_left() {
    local name
    assert_nothing_left "$@" || return
    for name in "$@"; do
        has_processes "$name" 1 'orted bystander' || fail_with "$name lost its bystander" || return
    done
}

# await_stubborn COPIES HOST...
await_stubborn() {
    local name
    for name in "${@:2}"; do
        wait_until 60 has_processes "$name" $(($1 * 2)) 'sleep 4321' || return
    done
}

# A run whose first rows come at once, and whose last would take minutes.
add_slow_run() {
    printf '[run slow]\nbackend = host\nmin_bytes = 1K\nmax_bytes = 64M\nfactor = 16\nwarmup = 0\n' >>test.ini
    host_shape node2 10mbit
}

has_rows() {
    grep -rqsE '^ +16384 ' "$STATE/runs" --include 'rank0.*'
}

@test "a task that waits for another's lock on authorized_keys ends, even if its agent is killed" {
    cluster_start 1
    local keys holder
    keys=$(host_home node1)/.ssh/authorized_keys
    as_tester node1 sh -c 'mkdir -p -m 700 .ssh && touch .ssh/authorized_keys'
    flock --no-fork "$keys" sleep 600 3>&- &
    holder=$!
    wait_until 60 grep -q "FLOCK .*:$(stat --format %i "$keys") " /proc/locks
    start_controller deploy deploy --no-run
    wait_until 60 grep -q -- "-> FLOCK .*:$(stat --format %i "$keys") " /proc/locks
    on_host node1 pkill -KILL --oldest --full 'nccl-agent.* serve'
    await_controller deploy "$controller_pid"
    assert_nothing_left node1
    kill "$holder"
    refute_contains "$(<"$keys")" nccl-orchestrate
}

@test "Ctrl-C, SIGTERM, a hang-up and kill -9 end even processes that resist" {
    cluster_start 2
    start_bystanders node1 node2
    declare -A pids
    for name in node1 node2; do
        echo "$STUBBORN" >"$(host_home "$name")/resist"
    done
    for ending in INT:launch TERM:exec HUP:exec KILL:launch; do
        start_controller "${ending%:*}" --json "${ending#*:}" -- sh resist
        pids[${ending%:*}]=$controller_pid
    done
    await_stubborn 4 node1 node2
    for signal in "${!pids[@]}"; do
        kill "-$signal" "${pids[$signal]}"
    done
    for signal in INT TERM HUP; do
        await_controller "$signal" "${pids[$signal]}"
        assert_status $((128 + $(kill -l "$signal")))
        assert_json '[.ok, .findings[].id]' '[false,"interrupted"]'
    done
    assert_only_bystanders_left node1 node2
    assert_equal "$(find "$TMPDIR" -maxdepth 1 -name 'nccl*')" ""
}

@test "a timeout, a command's own end and a killed agent leave nothing either" {
    cluster_start 2
    start_bystanders node1 node2
    run_json exec --timeout 1s -- "$STUBBORN"
    assert_status 1
    assert_error hang "node1 node2" "after 1 s"
    run_json exec -- 'setsid sleep 4321 &'
    assert_status 0
    assert_finding background-killed warning "node1 node2" "killed: sleep"
    run_json exec -- 'nohup sleep 4321 >/dev/null 2>&1 &'
    assert_status 1
    assert_error background-killed "node1 node2" "killed: sleep"
    run_json launch -- sh -c 'nohup sleep 4321 >/dev/null 2>&1 &'
    assert_finding background-killed warning "node1 node2" "when the job ends: sleep"
    run_json exec -- 'nohup true & wait'
    assert_json .findings '[]'
    assert_only_bystanders_left node1 node2

    start_controller job --json launch -- sh -c "$STUBBORN"
    await_stubborn 1 node1 node2
    as_tester node2 kill -KILL "$(as_tester node2 pgrep --oldest --full 'nccl-agent.* serve')"
    await_controller job "$controller_pid"
    assert_status 3
    assert_statuses ok unreachable
    assert_only_bystanders_left node1 node2
}

@test "a run that times out or is interrupted does not pass, and keeps its rows" {
    cluster_start 2
    add_slow_run
    start_controller interrupted run slow
    wait_until 60 has_rows
    kill -INT "$controller_pid"
    await_controller interrupted "$controller_pid"
    assert_status 130
    assert_contains "$output" "UNKNOWN slow: did not finish; peak busbw"
    assert_equal "$(jq -c '[.ok, .runs[0].rows[0].bytes]' "$STATE"/runs/*/result.json)" '[false,1024]'

    echo 'timeout = 4s' >>test.ini
    run_json run slow
    assert_status 1
    assert_json '[.runs[0].complete, .findings[].id]' '[false,"time-limit"]'
    assert_nothing_left node1 node2
}

@test "a dead host and a partitioned one are named, and the partitioned one cleans up alone" {
    cluster_start 4
    start_bystanders node1 node3 node4
    add_slow_run
    set_ssh timeout 8s
    start_controller death --json --limit 'node[1-2]' run slow
    death=$controller_pid
    start_controller partition --json --limit 'node[3-4]' launch -- sh -c "$STUBBORN"
    await_stubborn 1 node3 node4
    wait_until 60 has_rows
    host_cut node3
    host_kill node2

    await_controller death "$death"
    assert_status 3
    assert_error ssh-unreachable node2 "silent for 8 s"
    assert_json '.runs[0] | [.complete, .rows[0].bytes]' '[false,1024]'
    assert_equal "$(jq -c '.findings[0].hosts' "$STATE"/runs/*/result.json)" '["node2"]'
    await_controller partition "$controller_pid"
    assert_status 3
    assert_statuses unreachable ok
    assert_only_bystanders_left node1 node3 node4
}

@test "where a stopped task does not end, a host that answers is stuck and a silent one is lost" {
    cluster_start 2
    # shellcheck disable=SC2016 # the host stops its own supervisor
    start_controller late --json exec --timeout 10s -- \
        '[ "$(hostname)" = node2 ] || kill -STOP $PPID; exec sleep 600'
    wait_until 60 has_processes node2 1 'sleep 600'
    host_cut node2
    await_controller late "$controller_pid"
    assert_status 3
    assert_error host-stuck node1 "the host answers"
    assert_error ssh-unreachable node2 "silent for"
}
