#!/usr/bin/env bats
# isolate on real hosts: over shaped links, and on made-up GPUs whose NCCL runs on a pretend clock.
# shellcheck disable=SC2154 # run sets stderr

load gpus
load fabric
load paths

teardown() {
    cluster_stop
}

assert_suspects() {
    assert_json '[.suspects[] | "\(.kind) \(.hosts | join(",")) \(.cause)"] | join("; ")' "$1"
}

stored() {
    jq --compact-output --raw-output "$1" "$STATE"/isolations/*/isolation.json
}

@test "a host that is slow one way is named, with the healthy hosts and an --exclude" {
    cluster_start 4
    hosts_shape 50mbit node{1..4}
    on_host node2 tc qdisc replace dev eth0 root tbf rate 25mbit burst 32kb latency 50ms

    run --separate-stderr orchestrate isolate
    assert_status 1
    assert_contains "$output" $'healthy hosts: node[1,3-4]\nto go on without the fault: --exclude node2'
    assert_contains "$stderr" "error: node2: with healthy partners it gets"
    [[ $output == *"suspect host: node2, slow, at "[3-6]?"% of the others"* ]] || fail_with "no share"
    assert_equal "$(stored '[.ok, .launches, .rounds <= 4, [.suspects[].hosts]]')" '[false,1,true,[["node2"]]]'
    # The accusation stands on fresh figures, each with a control that leaves the host out.
    assert_equal "$(stored '[.measurements[] | select(.stage == "retest")]
        | group_by(.control) | map([length >= 6, any(.[].hosts[]; . == "node2")])')" '[[true,true],[true,false]]'
    # Its id has only its start, and a command that it locked out came before its end.
    assert_equal "$(stored '(.time | gsub("[-:]"; "") | sub("T"; "-"))[:15] >= .id[:15]')" true
    [[ $(stored '.suspects[0].evidence[0]') == "it sends at "[23][.\ ]*"MB/s and receives at "[4-6][.\ ]*"MB/s" ]]
    assert_nothing_left node{1..4}

    run_json isolate --limit node1
    assert_status 3
    assert_json .verdict unknown
    assert_json '[.suspects, .conclusive, .good_hosts, .exclude]' '[[],false,[],[]]'
    assert_json '.findings[] | select(.id == "inconclusive") | .severity' unknown
}

@test "all pairs show one slow path, in a heat map too" {
    cluster_start 4
    hosts_shape 50mbit node{1..4}
    host_shape_to node1 50mbit 20mbit node3

    run --separate-stderr orchestrate isolate --all-pairs --html map.html
    assert_status 1
    assert_equal "$(stored '[.rounds, [.suspects[] | .kind, .hosts]]')" '[3,["link",["node1","node3"]]]'
    assert_equal "$(stored '.matrix.busbw | [.[0][0], .[0][2] < .[2][0] * 0.6]')" '[null,true]'
    [[ $(grep '^node1 ' <<<"$output") == 'node1    1  \ '?' '[x#]' '? ]] || fail_with "no mark"
    assert_contains "$(<map.html)" node3
}

@test "a slow path between two switches is their uplink's fault, and no host's" {
    start_fabric 4 1 <<'END'
[group a]
hosts = node[1,3]
switch = leaf1
[group b]
hosts = node[2,4]
switch = leaf2
[env b]
PRETEND_SWITCH = 2
END
    run_json isolate
    assert_status 1
    assert_suspects "link node1,node3,node2,node4 slow-uplink"
    assert_error slow-uplink "node1 node2 node3 node4" "between the switches leaf1, leaf2"
    assert_json '[.good_hosts, .exclude]' '[["node1","node3"],["node2","node4"]]'
}

@test "a slow rail is narrowed to its GPU and NIC, with what explains it" {
    local meeting=$SANDBOX/meeting counter=ports/1/counters/symbol_error name
    start_fabric 4 2 <<END
PRETEND_MEETING = $meeting
[env node3]
PRETEND_SLOW_RAIL = 1
PRETEND_COUNTER = /sys/class/infiniband/mlx5_2/$counter
PRETEND_GIGABITS = 98.1
[mpi]
args = --map-by ppr:1:node
END
    install -d -m 777 "$meeting"
    # One process drives both GPUs in the run, and the search must still reach the second.
    sed -i 's/^slots = 2/slots = 1/; /^\[run tiny\]/a gpus_per_rank = 2' test.ini
    for name in node{1..4}; do
        host_gpu_hca "$name" 1
        host_gpu_hca "$name" 2
        install "$BATS_TEST_DIRNAME/stand-in-ib-write-bw" "$(on_disk "$name" /usr/bin/ib_write_bw)"
    done
    pci_set node3 0000:24:00.0 current_link_width=8
    echo '100 Gb/sec (4X EDR)' >"$(hca_folder node3 mlx5_2)/ports/1/rate"
    chmod 666 "$(hca_folder node3 mlx5_2)/$counter"

    run_json isolate
    assert_status 1
    assert_suspects "nic node3 slow"
    assert_json '[.rounds, .launches, .suspects[0].gpus, .suspects[0].nics]' '[4,1,[1],["mlx5_2"]]'
    assert_json '.suspects[0].evidence[]' "mlx5_2 links at 100 Gb/s where a healthy host has 200
mlx5_2 is on PCIe x8 where x16 is possible (0000:24:00.0)
mlx5_2's symbol_error rose by 42 during the search
ib_write_bw on mlx5_2 sends 98.1 Gb/s and receives 196.3, where a healthy pair gets 196.3 Gb/s, so the NIC or the fabric is slow without NCCL too"
    assert_contains "$(<"$meeting/calls")" "--ib-dev=mlx5_2 --ib-port=1 $(host_address node1)"
    assert_json '.findings[] | select(.id == "bandwidth-low") | [.severity, .hosts]' '["error",[]]'
    assert_nothing_left node{1..4}
}

@test "ib_write_bw tests several suspects at once" {
    local meeting=$SANDBOX/crowd name
    start_fabric 5 1 <<END
PRETEND_MEETING = $meeting
[group slow]
hosts = node[4-5]
[env slow]
PRETEND_SLOW_RAIL = 0
PRETEND_COMPANY = 2
END
    install -d -m 777 "$meeting"
    for name in node{1..5}; do
        host_gpu_hca "$name" 1
        install "$BATS_TEST_DIRNAME/stand-in-ib-write-bw" "$(on_disk "$name" /usr/bin/ib_write_bw)"
    done
    run_json isolate
    assert_status 1
    assert_json '[.suspects[] | .hosts[], any(.evidence[]; test("sends 196.3 .* healthy pair gets 196.3"))]' \
        '["node4",true,"node5",true]'
}

@test "hosts that crash, freeze, fail or are wrong are suspects, and the search goes on" {
    start_fabric 9 1 <<'END'
[env node1]
PRETEND_FAULT = crash
[env node4]
PRETEND_FAULT = freeze
[env node5]
PRETEND_FAULT = error
PRETEND_LAST_ERROR = the plug-in refuses NET_TOKEN=hunter2
[env node8]
PRETEND_FAULT = wrong
[env node9]
PRETEND_FAULT = full
END
    run_json isolate
    assert_status 1
    assert_suspects "host node1 failed; host node4 failed; host node5 failed; host node8 wrong-values; host node9 failed"
    assert_error rank-died node1
    assert_error gpu-memory node9 "no room for two buffers"
    assert_error hang node4
    assert_error collective-failed node5 "cannot connect the ranks"
    assert_contains "$(stored '.findings[] | select(.id == "collective-failed").message')" 'NET_TOKEN=***'
    refute_contains "$(stored .)" hunter2
    assert_error wrong-results node8
    assert_json '[.conclusive, .good_hosts]' '[true,["node2","node3","node6","node7"]]'
    assert_nothing_left node{1..9}
}
