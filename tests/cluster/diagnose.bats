#!/usr/bin/env bats
# `diagnose` on jobs that we did not start, with faults planted in real PyTorch on gloo.

load controller
load faults

teardown() {
    cluster_stop
}

needs_pytorch() {
    [[ -x $PYTORCH/bin/torchrun ]] || skip "no PyTorch in $PYTORCH"
    faults_begin
}

# in_background HOST WORD...
in_background() {
    as_tester "$1" setsid --fork env GLOO_SOCKET_IFNAME=eth0 "${@:2}" </dev/null &>>"$1.log"
}

# Healthy jobs answer at once, so this limit only matters on a busy machine.
assert_progress() {
    run_json diagnose --duration 2m "$@"
    assert_status 0
    assert_json '[.job.state, (.job.summary | startswith("making progress"))]' '["at-work",true]'
}

# assert_culprit HOST RANK STATE
assert_culprit() {
    run_json diagnose --duration 4s
    assert_status 1
    assert_error hang "$1" "rank $2 is $3"
    assert_json '[.job.groups[] | select(.suspect) | [.ranks, .hosts, .state]]' "[[[$2],[\"$1\"],\"$3\"]]"
}

resume() {
    on_host "$1" kill "-${3-USR1}" "$(rank_pid "$2")"
    await_steps 3
}

@test "under torchrun, each fault is told from the others, and the job goes on" {
    needs_pytorch
    cluster_start 4
    local rank before
    before=$(snapshot node4)
    for rank in 0 1 2; do
        in_background "node$((rank + 1))" "$PYTORCH/bin/torchrun" --nnodes 3 --node-rank "$rank" \
            --master-addr node1 "$TRAINING" gloo "$FAULTS"
    done
    await_steps 3
    assert_progress
    assert_json '.job | [.id, .launcher, .ranks, .hosts]' '["node1:29500","torchrun",3,["node1","node2","node3"]]'
    echo 4 >"$FAULTS/pause"
    assert_progress node1:29500
    rm "$FAULTS/pause"

    plant stop 1 3
    assert_culprit node2 1 stopped
    assert_error hang node2 "kill -CONT $(rank_pid 1)"
    resume node2 1 CONT

    plant sleep 2 3
    assert_culprit node3 2 asleep
    run --separate-stderr orchestrate diagnose --duration 3s
    assert_contains "$output" "0-1 on node[1-2]: asleep"
    assert_contains "$output" "at all_reduce, called by <module> (train.py:"
    assert_contains "$output" "! rank    2 on node3: asleep"
    run --separate-stderr "$CONTROLLER" explain --json "$(find "$STATE/logs" -mindepth 1 -type d | sort | tail -n 1)"
    assert_error hang node3
    resume node3 2

    plant spin 0 3
    assert_culprit node1 0 spinning
    resume node1 0

    plant lock 1 3
    assert_culprit node2 1 asleep
    resume node2 1

    plant save 0 3
    run_json diagnose --duration 8s
    assert_status 3
    assert_finding progress-unknown unknown node1 "rank 0 is at work while others stand still"
    resume node1 0

    plant vanish 2 3
    assert_culprit node3 2 gone
    assert_equal "$(snapshot node4)" "$before"
}

@test "a rank that never starts, a path that drops packets, and a host that dies" {
    needs_pytorch
    cluster_start 3
    local rank variables=(WORLD_SIZE=3 MASTER_ADDR=node1 MASTER_PORT=29501)
    for rank in 0 2; do
        in_background "node$((rank + 1))" RANK="$rank" "${variables[@]}" "$PYTORCH/bin/python" "$TRAINING" gloo "$FAULTS"
    done
    wait_until 180 test -e "$FAULTS/step.0" -a -e "$FAULTS/step.2"
    assert_culprit node2 1 gone
    in_background node2 RANK=1 "${variables[@]}" "$PYTORCH/bin/python" "$TRAINING" gloo "$FAULTS"
    await_steps 3
    assert_progress --limit node1

    plant sleep 2 3
    on_host node3 nft "add table inet wall; add chain inet wall in { type filter hook input priority 0; };
        add rule inet wall in ip saddr { $(host_address node1), $(host_address node2) } drop"
    on_host node3 kill -USR1 "$(rank_pid 2)"
    run_json diagnose --duration 6s
    assert_error hang node3 "gets no answer"

    set_ssh timeout 15s
    host_kill node3
    run_json diagnose --duration 3s
    assert_status 1
    assert_error hang node3 "rank 2 is on a host that did not answer"
}

@test "several jobs are listed, and another login's are not" {
    cluster_start 2
    run_json diagnose
    assert_status 3
    assert_finding progress-unknown unknown "" "no job is running"

    # shellcheck disable=SC2016
    local talk='touch "$0.$$"; while echo step; do sleep 0.2; done'
    in_background node1 mpirun --oversubscribe -n 2 sh -c "$talk" started
    in_background node1 RANK=0 WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=7 sh -c "$talk" started --token=hunter2
    in_background node2 RANK=1 WORLD_SIZE=2 MASTER_ADDR=node1 MASTER_PORT=7 sh -c 'kill -STOP $$'
    on_host node2 setsid --fork env RANK=0 WORLD_SIZE=9 sleep 600 </dev/null &>/dev/null
    # shellcheck disable=SC2016
    wait_until 60 as_tester node1 sh -c 'set -- started.*; [ $# = 3 ]'
    run_json diagnose
    assert_status 3
    assert_json '[.jobs[] | [.launcher, .ranks, .hosts]] | sort' '[["a script",2,["node1","node2"]],["mpirun",2,["node1"]]]'
    refute_contains "$output" hunter2
    assert_progress "$(jq -r '.jobs[] | select(.launcher == "mpirun").id' <<<"$output")"
    run_json diagnose localhost:7
    assert_error hang node2 "rank 1 is stopped"
    run_json diagnose fit
    assert_finding progress-unknown unknown "" "no job called fit"
    run_json diagnose --duration 1s
    assert_status 2
}

@test "a helper that inherits RANK, and a data loader with a socket, are not taken for the rank" {
    cluster_start 1
    cat >"$(host_home node1)/trainer.py" <<'END'
import os, socket, subprocess, threading, time

threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
os.environ.update(RANK=os.environ["OMPI_COMM_WORLD_RANK"], WORLD_SIZE="2")
subprocess.Popen(["sleep", "600"])
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
if os.fork() == 0:
    held.append(socket.create_server(("127.0.0.1", 0)))
    open(f"started.{os.environ['RANK']}", "w").close()
    time.sleep(600)
while True:
    print("step", flush=True)
    time.sleep(0.2)
END
    in_background node1 mpirun --oversubscribe -n 2 python3 trainer.py
    wait_until 60 as_tester node1 test -e started.0 -a -e started.1
    assert_progress
}
