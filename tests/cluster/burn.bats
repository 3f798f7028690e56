#!/usr/bin/env bats
# burn-in on made-up GPUs: the real agent and nccl-burn, whose kernels a stand-in runs on the processor.
# shellcheck disable=SC2154 # controller.bash sets controller_pid

load burn

teardown() {
    cluster_stop
}

# Its parent, and a watcher and a loader for each of its GPUs.
is_burning() {
    (($(host_processes "$1" | grep -c nccl-burn) == 1 + 2 * $2))
}

@test "healthy GPUs pass without a deploy, and nothing stays" {
    cluster_start 2
    host_burnable_gpus node1 2 PRETEND_FAULT=grace
    host_burnable_gpus node2 2 CUDA_VISIBLE_DEVICES=1
    run_json burn-in --duration 1s
    assert_status 0
    assert_json '.findings' '[]'
    assert_json '[.gpus[] | [.host, .index, .verdict, .peer_gbps]]' \
        '[["node1",0,"pass",390],["node1",1,"pass",390],["node2",1,"pass",null]]'
    assert_json '.gpus[0] | [.tflops, .memory_gbps, .h2d_gbps, .d2h_gbps, .wrong, .max_celsius, .max_watts]' \
        '[660,3000,50,52,0,65,695]'
    assert_json '.gpus[0] | [.samples.mhz[0], .counters.ecc_uncorrected, .throttled]' \
        '[1500,[0,0],{"power_cap":1}]'
    assert_nothing_left node1 node2
    refute_contains "$(snapshot node1)" burn

    run --separate-stderr orchestrate burn-in --duration 1s
    assert_contains "$output" "3 × Pretend H100"
    assert_contains "$(tr -s ' ' <<<"$output")" "node2:1 660 37.0 20.0 3000 50.0 52.0 - 65 695 0 PASS"
    assert_contains "$output" "PASS burn-in on 2 hosts"
}

@test "one flipped bit is found wherever it is" {
    cluster_start 7
    host_burnable_gpus node1 1 PLANT=repeat
    host_burnable_gpus node2 1 PLANT=reference
    host_burnable_gpus node3 1 PLANT=memory
    host_burnable_gpus node4 1 PLANT=upload
    host_burnable_gpus node5 1 PLANT=download
    host_burnable_gpus node6 2 PRETEND_FAULT=skewed PRETEND_GPU=1
    host_burnable_gpus node7 3 PRETEND_FAULT=link PRETEND_GPU=2
    run_json burn-in --duration 1s
    assert_status 1
    assert_finding gpu-wrong error node1 "repeats of one BF16 product of exact values differ"
    assert_finding gpu-wrong error node2 "is not what the processor computes"
    assert_finding gpu-wrong error node3 "does not keep a pattern (bits 0x1, at byte 0x2690"
    assert_finding gpu-wrong error node4 "a copy from the host differs"
    assert_finding gpu-wrong error node5 "a copy to the host differs"
    assert_finding gpu-wrong error node6 "its FP32 products differ from those"
    assert_finding gpu-wrong error node7 "copies between it and other GPUs differ"
    assert_json '[.gpus[] | select(.verdict == "pass") | "\(.host):\(.index)"]' '["node6:0","node7:0","node7:1"]'
    assert_json '[.gpus[].action] | unique' '[null,"return"]'
}

@test "slow, hot, failing and hung GPUs are named beside their healthy neighbours" {
    cluster_start 4
    host_burnable_gpus node1 1 PLANT=slow
    host_burnable_gpus node2 2 PRETEND_FAULT=hot PRETEND_GPU=1
    host_burnable_gpus node3 2 PRETEND_FAULT=ecc
    host_burnable_gpus node4 2 PRETEND_FAULT=hang NCCL_ORCHESTRATE_PROBE_SECONDS=8
    run_json burn-in --duration 1s
    assert_status 1
    assert_finding gpu-slow error node1 "tensor cores 330 TFLOPS, 50% of its peers' 660"
    assert_finding gpu-hot error node2 "GPU 1 (0000:23:00.0, serial "
    assert_finding gpu-errors error node3 "raised Xid 48 under load"
    assert_finding gpu-errors error node3 "gained uncorrected ECC errors"
    assert_finding gpu-unresponsive error node4 "cuLaunchKernel did not return within 8 s"
    assert_json '[.gpus[].action]' '["reset",null,"cool","return",null,"reset",null]'
    assert_nothing_left node4
}

@test "a GPU in use, a Spark short of memory and a host without GPUs are unknown" {
    cluster_start 3
    run_json burn-in
    assert_status 3
    assert_json '[.gpus, .findings[].id]' '[[],"gpu-not-loaded"]'

    host_burnable_gpus node1 3 PRETEND_FAULT=busy
    host_burnable_gpus node2 1 PRETEND_FAULT=spark
    sed 's/^MemAvailable:.*/MemAvailable: 6000000 kB/' /proc/meminfo >"$HOSTS_FOLDER/node2/meminfo"
    on_host node2 mount --bind "$HOSTS_FOLDER/node2/meminfo" /proc/meminfo
    run_json burn-in --duration 1s
    assert_status 3
    assert_finding gpu-busy unknown node1 "GPU 0 was left alone"
    assert_finding gpu-not-loaded unknown node2 "its memory is the host's"
    assert_finding gpu-not-loaded unknown node3 "the host has none"
    assert_json '[.gpus[] | [.verdict, .tflops]]' '[["unknown",null],["pass",660],["pass",660],["unknown",null]]'

    run --separate-stderr orchestrate burn-in --duration 25h
    assert_status 2
}

@test "a host that dies under load fails" {
    cluster_start 2
    host_burnable_gpus node1 2
    host_burnable_gpus node2 1 PRETEND_FAULT=hang NCCL_ORCHESTRATE_PROBE_SECONDS=600
    set_ssh timeout 15s
    start_controller burn --json burn-in --duration 1s
    wait_until 60 is_burning node2 1
    host_kill node2
    await_controller burn "$controller_pid"
    assert_status 1
    assert_error host-died node2
    assert_json '[.hosts[].verdict, .gpus[].verdict]' '["pass","fail","pass","pass","unknown"]'
}

@test "hosts that are all lost at once are not accused, and a host that has failed is no witness" {
    cluster_start 3
    host_burnable_gpus node1 1
    host_burnable_gpus node2 1
    on_host node3 install -d -m 700 /home/tester/nccl-orchestrate
    set_ssh timeout 10s
    start_controller burn --json burn-in --duration 1h
    wait_until 60 is_burning node1 1
    wait_until 60 is_burning node2 1
    end_hosts "$HOSTS_FOLDER"/node[12]
    await_controller burn "$controller_pid"
    assert_json '[.hosts[].verdict]' '["unknown","unknown","fail"]'
}

@test "a lone host that stays away fails" {
    cluster_start 1
    host_burnable_gpus node1 1
    set_ssh timeout 10s
    start_controller burn --json burn-in --duration 1h
    wait_until 60 is_burning node1 1
    end_hosts "$HOSTS_FOLDER/node1"
    await_controller burn "$controller_pid"
    assert_error host-died node1
}

@test "when all are lost, it waits for them: one that has restarted fails, and the other does not" {
    cluster_start 2
    host_burnable_gpus node1 1
    host_burnable_gpus node2 1
    echo '0.05 0.05' >"$HOSTS_FOLDER/node2/uptime"
    on_host node2 mount --bind "$HOSTS_FOLDER/node2/uptime" /proc/uptime
    start_controller burn --json burn-in --duration 1h
    for host in node1 node2; do
        wait_until 60 is_burning "$host" 1
        host_sshd "$host" 'ListenAddress 127.0.0.1'
    done
    hang_up node1
    hang_up node2
    wait_until 60 grep -q 'for a lost host to answer' burn.err
    kill -STOP "$controller_pid" # so that both are back at once
    host_sshd node1
    host_sshd node2 'DenyUsers tester' # as while it boots
    kill -CONT "$controller_pid"
    wait_until 60 grep -q 'not allowed' "$HOSTS_FOLDER/node2/sshd.log"
    host_sshd node2
    await_controller burn "$controller_pid"
    assert_error host-died node2 'it restarted during the burn-in'
    assert_json '[.hosts[].verdict]' '["unknown","fail"]'
}

@test "a signal ends the load, and accuses only a host that had died before" {
    cluster_start 2
    host_burnable_gpus node1 1
    host_burnable_gpus node2 1
    set_ssh timeout 15s
    start_controller burn --json burn-in --duration 1h
    wait_until 60 is_burning node1 1
    wait_until 60 is_burning node2 1
    host_kill node2
    sleep 30 # node2 must be given up, and node1 heard after that
    kill -TERM "$controller_pid"
    await_controller burn "$controller_pid"
    assert_status 143
    assert_json '[.findings[] | [.id, .hosts[]]] | sort' '[["host-died","node2"],["interrupted"]]'
    assert_json '[.hosts[].verdict, .gpus[].verdict]' '["unknown","fail","unknown","unknown"]'
    assert_nothing_left node1
}

@test "the ptxas of CUDA 12.0, as in driver 525, takes every kernel" {
    local ptxas=/opt/nccl-orchestrate-tests/ptxas-12.0/bin/ptxas kernel
    [[ -x $ptxas ]] || skip "no ptxas of CUDA 12.0"
    for kernel in pattern:75 fp64:75 fp32:75 fp16:75 bf16:80 hopper:90a; do
        run "$ptxas" --verbose --gpu-name "sm_${kernel#*:}" --output-file /dev/null \
            "$BUILD_DIR/remote/burn/${kernel%:*}.ptx"
        assert_status 0
        refute_contains "$output" "Performance Loss"
    done
}
