#!/usr/bin/env bats
# What a launch gives a training job, with real PyTorch on gloo.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load jobs
load gpus

PYTORCH=/opt/nccl-orchestrate-tests/pytorch

teardown() {
    cluster_stop
}

# Hosts whose own name leads to 127.0.1.1, as on Debian, and that have the script.
start_trainers() {
    [[ -x $PYTORCH/bin/python ]] || skip "PyTorch is not in $PYTORCH"
    local name
    cluster_start 2
    for name in node1 node2; do
        on_host "$name" sed -i "s/^[0-9.]* $name\$/127.0.1.1 $name/" /etc/hosts
        cp "$BATS_TEST_DIRNAME/train.py" "$(host_home "$name")"
    done
    printf '[env]\nPATH = %s/bin:$PATH\nTMPDIR = $HOME\n' "$PYTORCH" >>test.ini
}

assert_trained_together() {
    assert_equal "$(grep -c "of $1 on gloo: first step" <<<"$output")" "$1"
    assert_equal "$(grep -o 'weights [-0-9.]*' <<<"$output" | uniq -c | awk '{print $1}')" "$1"
}

have_stepped() {
    (($(grep -c 'first step' follow.out) == 2)) && return
    sleep 0.5
    return 1
}

@test "each rank has torchrun's variables, the user's own win, and [env] can refer to them" {
    cluster_start 3
    mkdir code
    describe 'node[1-3]' <<'END'
[group big]
hosts = node3
slots = 2
[env]
CACHE = /tmp/$OMPI_COMM_WORLD_RANK-$LOCAL_RANK
ROLE_NAME = mine
unset TORCH_NCCL_ASYNC_ERROR_HANDLING
[artifact code]
source = code
END
    touch code/file
    orchestrate deploy --no-run
    FROM_HERE='a $b' run --separate-stderr orchestrate launch --exclude node1 --label --cwd code \
        -x FROM_HERE -x PYTHONUNBUFFERED=0 -- sh -c 'echo $RANK/$WORLD_SIZE \
        $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR $GLOO_SOCKET_IFNAME $CACHE \
        $ROLE_NAME ${OMP_NUM_THREADS--} $PYTHONUNBUFFERED ${TORCH_NCCL_ASYNC_ERROR_HANDLING--} \
        ${TORCH_NCCL_TRACE_BUFFER_SIZE--} "$FROM_HERE" * $(OMP_NUM_THREADS= nproc)
        [ "$PWD" = "$NCCL_ORCHESTRATE_ARTIFACTS/code" ]'
    assert_status 0
    cores=$(on_host node1 nproc)
    rest="0 - - a \$b file $cores"
    assert_equal "$(sort <<<"$output")" "[node2:0] 0/3 0/1 0 10.77.0.2 eth0 /tmp/0-0 mine - $rest
[node3:1] 1/3 0/2 1 10.77.0.2 eth0 /tmp/1-0 mine 1 $rest
[node3:2] 2/3 1/2 1 10.77.0.2 eth0 /tmp/2-1 mine 1 $rest"

    run_json launch --each-host -- true
    assert_status 2
    assert_contains "$output" "CACHE in [env] refers to the local rank"
    sed -i /^CACHE/d test.ini
    printf '[mpi]\nargs = --bind-to core -x MASTER_PORT=1234\n' >>test.ini
    run_json launch --each-host --limit 'node[2-3]' -- sh -c 'echo $PET_NNODES \
        $PET_NODE_RANK $PET_NPROC_PER_NODE $PET_MASTER_ADDR:$PET_MASTER_PORT ${LOCAL_RANK--} \
        ${JAX_COORDINATOR_ADDRESS%:*} $(nproc)'
    assert_json '[.hosts[].stdout] | add' "2 0 1 10.77.0.2:1234 - 10.77.0.2 $cores
2 1 2 10.77.0.2:1234 - 10.77.0.2 $cores"

    run_json launch --limit node1 --cwd nowhere -- true
    assert_error rank-died node1 "cannot enter the folder /home/tester/nowhere"
    assert_finding cpu-binding warning "" "data loader"
    for words in '-x UNSET_HERE' '-x 1=2' '-x CLUSTER_PASSWORD' '--print --detach'; do
        # shellcheck disable=SC2086
        run_json launch $words -- true
        assert_status 2
    done
}

@test "under Open MPI 5, ranks have the variables by which JAX knows Open MPI 4" {
    local home=/opt/nccl-orchestrate-tests/open-mpi-5
    [[ -x $home/bin/prted ]] || skip "Open MPI 5 is not in $home"
    cluster_start 1
    printf '[mpi]\nhome = %s\n' "$home" >>test.ini
    run --separate-stderr orchestrate launch -- sh -c 'echo $PRTE_LAUNCHED $OMPI_MCA_orte_hnp_uri \
        ${OMPI_VERSION--} $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE'
    assert_equal "$output" "1 0.0;tcp://10.77.0.1:0 - 0/1"
}

@test "a stock DDP script trains detached, saves its checkpoint on stop, and collect fetches that" {
    start_trainers
    orchestrate launch --detach --name fit -x STEP_PAUSE=0.2 -- python train.py 100000 last.pt
    start_controller follow logs --follow
    # Without unbuffered output, these lines would not come before the end.
    wait_until 240 have_stepped
    run_json stop fit --timeout 4m
    assert_json '.jobs[].state' stopped
    await_controller follow "$controller_pid"
    assert_trained_together 2
    assert_contains "$output" "saved step"

    run_json collect last.pt fetched
    assert_status 0
    assert_finding not-collected warning node2 "does not exist there"
    cmp fetched/node1/last.pt "$(host_home node1)/last.pt"
    assert_nothing_left node1 node2
}

@test "--each-host needs no flag for torchrun, which starts a worker for each slot" {
    start_trainers
    printf '[group big]\nhosts = node2\nslots = 2\n' >>test.ini
    run --separate-stderr orchestrate launch --each-host --timeout 5m -- torchrun train.py
    assert_status 0
    assert_trained_together 3
}

@test "a failed job's flight-recorder dumps are kept with its logs" {
    cluster_start 2
    host_gpus node1 1
    host_gpus node2 1
    run_json launch -- sh -c 'echo "$TORCH_NCCL_TRACE_BUFFER_SIZE" >"$TORCH_NCCL_DEBUG_INFO_TEMP_FILE$RANK"
        mkfifo "$TORCH_NCCL_DEBUG_INFO_PIPE_FILE$RANK.pipe" && exit "$RANK"'
    assert_status 1
    id=$(jq -r '.jobs[].id' <<<"$output")
    assert_equal "$(<"$STATE/logs/$id/flight-recorder/node2/flight-recorder.rank1")" 2000
    orchestrate collect "$(jq -r '.jobs[].logs' <<<"$output")" fetched
    assert_equal "$(<"fetched/node2/$id/node2/flight-recorder.rank1")" 2000
}
