#!/usr/bin/env bats
# info --record and check --replay. machines.bats replays a recording of each machine.

load gpus

teardown() {
    cluster_stop
}

replay() {
    run --separate-stderr "$CONTROLLER" --json check --replay "$@"
}

@test "a recording has no secret, is checked with the hosts gone, and lets a fix be tried" {
    cluster_start 3
    sed -i '/^backend = host/d' test.ini
    for name in node{1..3}; do
        host_gpus "$name" 2
        host_gpu_hca "$name" 1
        host_gpu_hca "$name" 2
        echo '1: DOWN' >"$(hca_folder "$name" mlx5_2)/ports/1/state"
    done
    printf '%s\n' '[env]' 'HF_TOKEN = hunter2-a' 'NCCL_PLUGIN_API_KEY = hunter2-b' \
        '[env run tiny]' 'NCCL_BUFFSIZE = 4M' 'WANDB_API_KEY = hunter2-c' \
        '[mpi]' 'args = -x MY_PASSWORD=hunter2-d' >>test.ini
    echo 'NCCL_PLUGIN_SECRET=hunter2-e' >"$(host_home node1)/.nccl.conf"
    echo 'NCCL_IB_PKEY_VALUE=0x8600' >>"$(host_home node1)/.nccl.conf"
    keys=$(hca_folder node1 mlx5_1)/ports/1/pkeys
    mkdir "$keys"
    echo 0xffff >"$keys/0"
    echo 0x0600 >"$keys/1"
    host_kill node3

    echo precious >notes.txt
    run_json info --record notes.txt
    assert_status 2
    assert_equal "$(<notes.txt)" precious
    run_json info --record hosts.json --exclude node3
    assert_status 0
    refute_contains "$(<hosts.json)" hunter2
    refute_contains "$(<hosts.json)" "$HOST_PASSWORD"
    refute_contains "$(<hosts.json)" '"serial"'
    jq -e '.hosts[0].facts.details.nccl | has("variables")' hosts.json
    jq -e '.hosts[0].facts.details.rdma.mlx5_1.port."1".partition == {"600": "1"}' hosts.json
    host_kill node1
    host_kill node2

    replay hosts.json
    assert_status 1
    assert_error rdma-port-down "node1 node2" "the rail mlx5_2 of GPU 1 is DOWN"
    assert_finding env-invalid warning "node1 node2" "NCCL_BUFFSIZE=4M in [env run tiny]"
    assert_finding replayed unknown "" "no test of the networks"
    assert_json '[.hosts[] | [.name, .verdict, .hcas]]' \
        '[["node1","fail","=mlx5_1:1"],["node2","fail","=mlx5_1:1"]]'
    replay hosts.json --limit node2
    assert_json '[.hosts[].name]' '["node2"]'

    printf '[env]\nNCCL_IB_HCA = =mlx5_1\n' >>test.ini
    run_json check --replay hosts.json
    assert_status 3
    assert_error ssh-unreachable node3 "the recording has no facts of it"
    assert_json '[.findings[] | select(.id == "rdma-port-down")]' '[]'
}

# refused TEXT: hosts.json is bad input.
refused() {
    replay hosts.json
    assert_status 2
    assert_error bad-input "" "$1"
}

@test "a file that is no recording, or a stranger's that has been tampered with, is refused" {
    cluster_start 1
    refused "No such file"
    orchestrate info --record good.json
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' good.json; } >hosts.json
    replay hosts.json
    assert_status 0
    replay hosts.json --fix
    assert_status 2

    cp test.ini hosts.json
    refused "is no recording"
    head -c 900 good.json >hosts.json
    refused "cut short"
    jq '.format = 2' good.json >hosts.json
    refused "needs a newer"
    jq '.cluster = ["[cluster]", "hosts = @test.ini"]' good.json >hosts.json
    refused "line 2 of its cluster"

    jq '.hosts[0].facts |= (.gpus = 1e99 | .addresses = [7] | .details.system.os = "\u001b[2J")' \
        good.json >hosts.json
    run "$CONTROLLER" check --replay hosts.json
    assert_contains "$output" "check: 1 check not made"
    refute_contains "$output" $'\e'
}
