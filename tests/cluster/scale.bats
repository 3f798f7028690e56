#!/usr/bin/env bats
# Many hosts: the open-file limit, and the agent's first journey. tests/bench/ has the large runs.

load controller

# node1 answers on 10.77.1.1 to 10.77.1.40, by the names many1 to many40.
setup() {
    cluster_start 2
    host_sshd node1 'MaxStartups 100'
    on_host node1 ip route add local 10.77.1.0/24 dev lo
    for number in {1..40}; do
        echo "10.77.1.$number many$number"
    done >>/etc/hosts
}

teardown() {
    cluster_stop
}

# exec_under ULIMIT_OPTION...: `run`s a command on the hosts, for a JSON report.
exec_under() {
    # shellcheck disable=SC2016
    run --separate-stderr bash -c 'ulimit $0 && exec "$@"' "$*" \
        "$CONTROLLER" test.ini --json exec -- true 3>&- 4>&-
}

bytes_sent_to() {
    cat "/sys/class/net/$1/statistics/tx_bytes"
}

@test "a low soft limit is raised, and a low hard limit gives a number that is enough" {
    describe 'many[1-40]' </dev/null
    exec_under -n 40
    assert_status 2
    assert_contains "$output" "open files, and the hard limit is 40; raise it"
    refute_contains "$(host_sshd_log node1)" "Connection from"

    exec_under -n "$(grep -om 1 'need [0-9]*' <<<"$output" | tr -dc 0-9)"
    assert_status 0

    exec_under -Sn 30
    assert_status 0
}

@test "where the system's ssh runs out of open files, each host left over says so" {
    mkdir -p "$HOME/.ssh"
    printf '%s\n' 'BindAddress 0.0.0.0' 'KexAlgorithms curve25519-sha256' >"$HOME/.ssh/config"
    describe 'many[1-12]' </dev/null
    exec_under -n 70
    assert_status 3
    assert_json '[.hosts[].status] | unique | join(" ")' 'ok unreachable'
    assert_json '.findings | length' 1
    assert_contains "$output" "the controller's limit of 70 is used up"
    assert_contains "$output" "ulimit"

    exec_under -n $((32 + 12 * 10))
    assert_status 0
}

keep_only_tools() {
    # shellcheck disable=SC2016
    as_tester "$1" sh -c 'mkdir bin && for tool in chmod head rm uname "$@"; do
        ln -s "$(command -v $tool)" bin; done && echo "PATH=$HOME/bin" >.bashrc' sh "${@:2}"
}

@test "the agent is sent as zstd or gzip, and plain to a host with neither" {
    cluster_stop
    cluster_start 3
    keep_only_tools node1 zstd
    keep_only_tools node2 gzip
    as_tester node2 ln -s /bin/false bin/zstd # as beside another version's library
    keep_only_tools node3
    run_json exec -- true
    assert_statuses ok ok ok
    size=$(stat --format %s "$BUILD_DIR/libexec/nccl-orchestrate/nccl-agent")
    (($(bytes_sent_to node1) < size * 2 / 3))
    (($(bytes_sent_to node2) < size * 4 / 3))
    (($(bytes_sent_to node3) > size))
}

@test "a kept agent is sent again only if it is damaged, though it still runs" {
    run_json deploy --no-run
    assert_status 0
    kept=$(echo "$(host_home node2)"/nccl-orchestrate/test/bin/nccl-agent-*)
    size=$(stat --format %s "$kept")
    printf X | dd of="$kept" bs=1 seek=$((size - 1)) conv=notrunc status=none
    before=("$(bytes_sent_to node1)" "$(bytes_sent_to node2)")
    run_json exec -- true
    assert_statuses ok ok
    (($(bytes_sent_to node1) - before[0] < size / 10))
    (($(bytes_sent_to node2) - before[1] > size / 10))
}

@test "an agent that finds /tmp full goes to the next folder" {
    on_host node1 mount -t tmpfs -o size=100k,mode=1777 tmpfs /tmp
    run_json exec -- true
    assert_statuses ok ok
    assert_equal "$(on_host node1 ls -A /tmp)" ''
}
