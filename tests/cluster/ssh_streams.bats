#!/usr/bin/env bats
# Open streams: their traffic, and how they end. node2 needs the system's ssh.

load logins

setup() {
    logins_start 3
    default_key node1 node2 node3
    needs_system_ssh node2
}

teardown() {
    logins_stop
}

is_sleeping() {
    [[ $(host_processes "$1") == *"sleep 600"* ]]
}

# Of the controller's network namespace, since the hosts' processes are visible here too.
no_helper_is_left() {
    ! pgrep --ns $$ --nslist net --runstates D,R,S,T --full '^[^ ]*ssh |^/bin/sh -c groups='
}

# bats test_tags=libssh2
@test "large traffic in both directions at once arrives whole, across new keys" {
    host_sshd node3 'RekeyLimit 2M'
    head -c 8M /dev/urandom >input
    sum=$(sha256sum <input)
    echo_back='seq 100000 >&2 & head -c 8M; wait'
    ssh_run --input input --digest "$echo_back" node1 node2 node3 >direct
    ssh_run --input input --digest --jump tester@node3 "$echo_back" node1 >jumped
    assert_equal "$(cat direct jumped | grep -c "^node.: ${sum%% *}")" 4
    assert_equal "$(cat direct jumped | grep -c '(stderr): [0-9]*$')" 400000
}

# bats test_tags=libssh2
@test "a slow link, which takes packets in halves, loses nothing" {
    host_shape node1 40mbit
    head -c 4M /dev/urandom >input
    run ssh_run --input input --digest 'head -c 4M' node1
    assert_equal "$output  -" "node1: $(sha256sum <input)"
}

# bats test_tags=libssh2
@test "hardened algorithm lists work" {
    host_sshd node1 'MACs hmac-sha2-512-etm@openssh.com' 'Ciphers aes256-ctr'
    host_sshd node3 'Ciphers chacha20-poly1305@openssh.com,aes256-gcm@openssh.com'
    host_sshd node2 'KexAlgorithms sntrup761x25519-sha512@openssh.com'
    run ssh_run hostname node1 node2 node3
    assert_ran_on node1 node2 node3
}

@test "many logins to one sshd stay under MaxStartups" {
    mapfile -t names < <(yes node1 | head -n 40)
    run ssh_run --close-when-open cat "${names[@]}"
    assert_equal "$output" "40 open"
    assert_equal "$(count_in_log node1 MaxStartups)" 0
}

# bats test_tags=libssh2
@test "a broken connection is not taken for the command's end" {
    # shellcheck disable=SC2016
    run ssh_run 'kill -KILL $PPID' node1 node2
    assert_contains "$output" "node1 lost: the connection was lost"
    assert_contains "$output" "node2 lost: the connection was lost"

    run ssh_run 'exit 255' node1 node2
    assert_status 0
}

# bats test_tags=libssh2
@test "a host that starts no command is named" {
    host_sshd node1 'MaxSessions 0'
    host_sshd node2 'MaxSessions 0' "$FOREIGN_ALGORITHMS"
    run ssh_run true node1 node2
    assert_contains "$output" "node1 unreachable: the host accepted the login but would not start"
    assert_contains "$output" "node2 unreachable: the host accepted the login but would not start"
}

# bats test_tags=libssh2
@test "a stream can be closed at any point of its login" {
    for turns in 1 2 3 4 5 6 7 8 10 12 14 17 20; do
        for route in none tester@node3; do
            run ssh_run --close-after-turns "$turns" --jump "$route" yes node1 node2
            assert_status 0
            assert_equal "$output" ""
        done
    done
    wait_until 10 no_helper_is_left
}

@test "children are out of Ctrl-C's reach, and end with a killed controller" {
    in_background "$SSH_RUN" --jump tester@node3 'sleep 600' tester@node1 tester@node2
    controller=$!
    wait_until 30 is_sleeping node1
    wait_until 30 is_sleeping node2
    [[ -n $(ls -A "$TMPDIR"/nccl-orchestrate-*) ]]
    assert_equal "$(ps -o pid=,sid= --ppid "$controller" | awk '$1 == $2' | wc -l)" 3

    kill -KILL "$controller"
    wait_until 10 no_helper_is_left
    run compgen -G "$TMPDIR/nccl-orchestrate-*"
    assert_equal "$output" ""
}
