#!/usr/bin/env bats
# `diagnose` with stand-ins for NVML, NCCL's ranks and an HCA. tests/gpu/diagnose.bats has real ones.

load gpus
load faults

DUMPS=$BATS_TEST_DIRNAME/../fuzz/corpus/flight_dump

setup() {
    [[ -x $PYTORCH/bin/python ]] || skip "no Python in $PYTORCH"
    cluster_start 4
    faults_begin
    cp "$BATS_TEST_DIRNAME/pretend_nccl_rank.py" "$FAULTS"
    install -m 666 /dev/null "$FAULTS/asked"
    local rank
    for rank in 0 1 2 3; do
        host_driver "node$((rank + 1))" 550.54.15
        own_usr "node$((rank + 1))"
        cp "$BUILD_DIR/tests/unit/live/libpretend_gpu_use.so" "$(on_disk "node$((rank + 1))" "$LIBRARIES")/libnvidia-ml.so.1"
        start_rank "node$((rank + 1))" "$rank" 29500
    done
    for rank in 0 1 2 3; do
        wait_until 60 test -s "$FAULTS/pid.$rank"
    done
}

teardown() {
    cluster_stop
}

start_rank() {
    as_tester "$1" setsid --fork env RANK="$2" WORLD_SIZE=4 MASTER_PORT="$3" \
        TORCH_NCCL_DEBUG_INFO_PIPE_FILE=/tmp/pipe TORCH_FR_DUMP_TEMP_FILE=/tmp/trace_ \
        "$PYTORCH/bin/python" "$FAULTS/pretend_nccl_rank.py" "$FAULTS" </dev/null &>/dev/null
}

# set_gpus USE...: for each rank "PERCENT MEMORY_PERCENT WATTS".
set_gpus() {
    local rank=0 use
    for use in "$@"; do
        echo "$(rank_pid "$rank") $use" >"$(on_disk "node$((rank + 1))" /tmp/gpu)"
        rank=$((rank + 1))
    done
    : >"$FAULTS/asked"
}

asked() {
    sort -u "$FAULTS/asked" | xargs
}

@test "a job at work is left alone, and NCCL is asked only when nothing else tells" {
    local waits='100 0 120' works='100 45 650'
    set_gpus "$works" "$works" "$works" "$works"
    run_json diagnose --duration 2m
    assert_status 0
    assert_json .job.summary "making progress: 4 GPUs at work"
    assert_equal "$(asked)" ""

    set_gpus "$waits" "$waits" "$waits" '0 0 70'
    run_json diagnose --duration 4s
    assert_error hang node4 "its GPU idle (GPU 0, 0% at 70 of 700 W)"
    assert_equal "$(asked)" dump

    set_gpus "$waits" "$waits" "$waits" "$waits"
    cat >"$FAULTS/ras" <<END
NCCL version 2.28.9 compiled with CUDA 13.0

Job summary

#0-0 (e7181d759b20f8d2) MISMATCH
  Communicator ranks have different AllReduce operation counts
  3 ranks have launched up to operation 31
  Rank 1 has launched up to operation 30 -- GPU 0 managed by process $(rank_pid 1) on node $(host_address node2)
END
    run_json diagnose --duration 4s
    assert_error hang node2 "rank 1 never joined"
    assert_equal "$(asked)" "dump ras"
}

@test "with idle GPUs and no stacks, a sleeping rank is blamed if the others poll, and not if they compute" {
    local rank
    set_gpus '0 0 70' '0 0 70' '0 0 70' '0 0 70'
    for rank in 0 1 2 3; do
        on_host "node$((rank + 1))" mount --bind /dev/null "$PYTORCH/bin/py-spy"
    done
    for rank in 0 1 3; do
        on_host "node$((rank + 1))" kill -USR1 "$(rank_pid "$rank")"
    done
    run_json diagnose --duration 4s
    assert_status 3
    assert_json '[.findings[].id]' '["progress-unknown"]'

    for rank in 0 1 3; do
        on_host "node$((rank + 1))" kill -USR2 "$(rank_pid "$rank")"
    done
    run_json diagnose --duration 4s
    assert_error hang node3 "rank 2 is asleep"
}

@test "dumps name the rank that is behind, an earlier job's stays, and so does a bystander's port" {
    local rank waits='100 0 120' earlier
    set_gpus "$waits" "$waits" "$waits" "$waits"
    cp "$DUMPS/trace_0" "$FAULTS/dump.0"
    cp "$DUMPS/trace_0" "$FAULTS/dump.1"
    cp "$DUMPS/trace_2" "$FAULTS/dump.2"
    cp "$DUMPS/trace_0" "$FAULTS/dump.3"
    earlier=$(on_disk node4 /tmp/trace_3)
    as_tester node4 sh -c 'echo precious >/tmp/trace_3; touch -d yesterday /tmp/trace_3'
    run_json diagnose --duration 4s
    assert_error hang node3 "rank 2 never joined operation 36"
    assert_equal "$(asked) $(<"$earlier")" "dump precious"
    cmp "$DUMPS/trace_2" "$STATE"/logs/*-diagnose/flight-recorder.rank2

    # Now only the kernel's log and the ports' counters tell, and another job shares RAS's port.
    rm "$FAULTS"/dump.*
    for rank in 0 1 2 3; do
        on_host "node$((rank + 1))" setsid --fork "$PYTORCH/bin/python" -c 'import socket, time
listener = socket.socket()
listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
listener.bind(("127.0.0.2", 28028))
listener.listen()
open("/tmp/listens", "w")
time.sleep(600)' </dev/null &>/dev/null
        wait_until 60 test -e "$(on_disk "node$((rank + 1))" /tmp/listens)"
    done
    host_add_hca node2 mlx5_0 InfiniBand 200 DOWN
    echo 99999999999 >"$(hca_folder node2 mlx5_0)/ports/1/counters/port_xmit_data"
    run_json diagnose --duration 4s
    assert_error hang node2 "mlx5_0:1 is down, and was in use before"
    assert_equal "$(asked)" dump

    host_add_hca node1 mlx5_0 InfiniBand 200
    echo "4,9,$(cut -d. -f1 /proc/uptime)000000,-;NVRM: Xid (PCI:0000:23:00): 79, pid=1, GPU has fallen off the bus." \
        >"$HOSTS_FOLDER/node1/kmsg"
    ln -sfn "$HOSTS_FOLDER/node1/kmsg" "$(rdma_folder node1)/own-dev/kmsg"
    run_json diagnose --duration 4s
    assert_error hang node1 "the GPU 0000:23:00.0 logged Xid 79"
}
