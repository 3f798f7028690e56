#!/usr/bin/env bats
# Files from host to host, checked by what each link carried.
# shellcheck disable=SC2154,SC2016 # bats and controller.bash set these; perl expands its own

load artifacts

setup() {
    cluster_start 4
    orchestrate deploy --no-run &>/dev/null
    with_artifact 'node[1-4]' data
    random_file data/file 8M
}

teardown() {
    cluster_stop
}

shape_all() {
    local name
    for name in node{1..4}; do
        host_shape "$name" "$1"
    done
}

is_installed() {
    cmp --quiet data/file "$(artifact_on "$1")/file"
}

# first_with_child LOG: a host that another is fetching from.
first_with_child() {
    sed -n 's/^node.: gets artifact data from \(node.\)$/\1/p' "$1" | head -n 1
}

@test "the controller sends one copy, and a stranger on the relay's port gets nothing" {
    yes 'a marker in the clear' | head -c 1M >data/text
    shape_all 60mbit
    local before port
    before=$(bytes_from_controller)
    # Counts the packets that hold the marker's first eight bytes at any of its 22 phases.
    on_host node2 nft -f - <<END
table inet watch {
    chain arriving {
        type filter hook input priority 0
        $(for at in {200..221}; do echo "meta l4proto tcp @th,$((at * 8)),64 0x61206d61726b6572 counter"; done)
    }
}
END
    start_controller relay deploy --no-run
    wait_until 60 has_received node1 1
    port=$(on_host node1 ss -Hltn "src $(host_address node1)" | sed -n 's/.*[0-9]:\([0-9]*\) .*/\1/p')
    exec 5<>"/dev/tcp/node1/$port"
    printf '\0\0\0\x0c\0\0\0\0\0\0\0\0\0\0\0\0' >&5
    assert_between "$(timeout 30 cat <&5 2>/dev/null | wc -c)" 0 16
    await_controller relay "$controller_pid"
    assert_status 0
    assert_has_tree data node{1..4}
    assert_between $(($(bytes_from_controller) - before)) $((9 * MIB)) $((15 * MIB))
    assert_equal "$(on_host node2 nft list table inet watch | grep -c 'packets 0 ')" 22
    # The same watch does see the text in the clear.
    on_host node2 perl -MIO::Socket -e 'my $peer = IO::Socket::INET->new(Listen => 1, LocalPort => 9)
        ->accept; 1 while <$peer>' 3>&- &
    wait_until 20 bash -c 'cat data/text >/dev/tcp/node2/9' 2>/dev/null
    assert_between "$(on_host node2 nft list table inet watch | grep -c 'packets 0 ')" 0 21
}

@test "hosts that cannot reach each other are sent their files straight" {
    local name
    for name in node{1..4}; do
        on_host "$name" nft add table inet wall \; \
            add chain inet wall in '{ type filter hook input priority 0; }' \; \
            add rule inet wall in iifname eth0 tcp flags syn tcp dport != 22 reject
    done
    run_json deploy --no-run
    assert_status 1
    assert_has_tree data node{1..4}
    assert_json '[.findings[].id] | unique - ["hosts-failed"]' '["network-blocked","transfer-straight"]'
}

@test "a controller on the hosts' network serves a large file itself, and uses ssh behind a firewall" {
    random_file data/file 17M
    run_json deploy --no-run -v
    assert_status 0
    assert_has_tree data node{1..4}
    # On a busy machine the chain may change later, and ssh carry the rest.
    assert_contains "$(grep -m 1 'gets artifact data from the controller' <<<"$stderr")" 'over TLS'
    [[ $stderr =~ sent\ (1[6-9]|2[0-9])[.0-9]*\ MiB ]]
    assert_equal "$(pgrep --count --full 'nccl-agent serve-files')" 0

    random_file data/file 17M
    nft add table inet wall \; add chain inet wall in '{ type filter hook input priority 0; }' \; \
        add rule inet wall in tcp flags == syn drop
    run_json deploy --no-run -v
    nft delete table inet wall
    assert_status 0
    assert_has_tree data node{1..4}
    assert_contains "$stderr" ': no answer'
    assert_contains "$stderr" $'gets artifact data from the controller\n'
    assert_json '[.findings[] | select(.id != "transfer-slow")]' '[]'
}

@test "a host that dies or is full does not fail those behind it" {
    mkdir "$(store_on node4)"
    on_host node4 mount -t tmpfs -o size=1m,uid=23000 tmpfs "$PREFIX/store/data"
    set_ssh timeout 8s
    shape_all 30mbit
    start_controller relay deploy --no-run --json -v
    wait_until 60 grep -q 'gets artifact data from node' relay.err
    local victim name
    victim=$(first_with_child relay.err)
    host_kill "$victim"
    await_controller relay "$controller_pid"
    assert_status 3
    assert_error ssh-unreachable "$victim"
    assert_error disk-full node4 '8 MiB is needed'
    for name in node{1..3}; do
        [[ $name == "$victim" ]] || assert_has_tree data "$name"
    done
}

@test "a slow host is named, and the others finish without waiting for it" {
    random_file data/file 12M
    shape_all 16mbit
    host_shape node2 2mbit
    start_controller relay deploy --no-run --json
    local name
    for name in node1 node3 node4; do
        wait_until 80 is_installed "$name"
    done
    run has_received node2 $((10 * MIB))
    assert_status 1
    has_received node2 1
    # Faster now, to end the test, but still far below the others.
    host_shape node2 7mbit
    await_controller relay "$controller_pid"
    assert_status 0
    assert_json '[.findings[] | select(.id == "transfer-slow") | .hosts[]] | index("node2") != null' true
    assert_has_tree data node2
}

@test "hosts that share a home are written once" {
    hosts_share_home node{1..4}
    local name before=0 after=0
    for name in node{1..4}; do
        before=$((before + $(bytes_to "$name")))
    done
    run_json deploy --no-run
    assert_status 0
    assert_has_tree data node1
    for name in node{1..4}; do
        after=$((after + $(bytes_to "$name")))
    done
    assert_between $((after - before)) $((8 * MIB)) $((14 * MIB))
}
