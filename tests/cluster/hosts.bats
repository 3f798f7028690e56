#!/usr/bin/env bats
# The test hosts themselves, through the system's ssh: the other files rely on all of this.

load hosts

setup() {
    hosts_start 3
    key=$BATS_TEST_TMPDIR/key
    ssh-keygen -q -t ed25519 -N '' -f "$key"
}

teardown() {
    hosts_stop
}

login() {
    ssh -F none -i "$key" -o LogLevel=ERROR -o StrictHostKeyChecking=accept-new -o BatchMode=yes \
        -o ConnectTimeout=20 -o KexAlgorithms=curve25519-sha256 -l tester "$@"
}

login_with_password() {
    printf '#!/bin/sh\nprintenv HOST_PASSWORD\n' >"$BATS_TEST_TMPDIR/askpass"
    chmod +x "$BATS_TEST_TMPDIR/askpass"
    SSH_ASKPASS=$BATS_TEST_TMPDIR/askpass SSH_ASKPASS_REQUIRE=force \
        ssh -F none -o LogLevel=ERROR -o StrictHostKeyChecking=accept-new "$@"
}

has_no_processes() {
    [[ -z $(host_processes "$1") ]]
}

@test "a new host takes the password, and a key once it is authorized" {
    run login node2 true
    assert_status 255
    run login_with_password tester@node2 'hostname; pwd; ls -A'
    assert_equal "$output" $'node2\n/home/tester'

    host_authorize node2 "$key.pub"
    run login "$(host_address6 node2)" hostname
    assert_equal "$output" node2
    assert_contains "$(host_sshd_log node2)" "Accepted publickey for tester"
}

@test "hosts reach each other by name, each with its own keys" {
    run on_host node1 ssh-keyscan -t ed25519,ecdsa node2 node3
    assert_equal "$(awk '!/^#/ { print $3 }' <<<"$output" | sort -u | wc -l)" 4
    assert_contains "$(on_host node1 getent hosts node3)" "$(host_address node3)"
}

@test "hosts share no files, and see neither the build nor other interfaces" {
    as_tester node1 touch mine /tmp/mine /dev/shm/mine
    on_host node1 touch /etc/mine
    [[ -e $(host_home node1)/mine && ! -e /etc/mine ]]
    run on_host node2 find /home /tmp /dev/shm /etc -name mine
    assert_equal "$output" ""
    assert_equal "$(on_host node2 ls -A "$BUILD_DIR" 2>/dev/null)" ""
    assert_equal "$(on_host node2 ls /sys/class/net)" $'eth0\nlo'
}

@test "hosts can share a home" {
    hosts_share_home node1 node2
    host_authorize node1 "$key.pub"
    run login node2 'touch shared; pwd -P'
    assert_equal "$output" /home/tester
    [[ -e $(host_home node1)/shared && -e $(host_home node2)/shared ]]
    [[ ! -e $(host_home node3)/shared ]]
}

@test "sshd restarts with other options" {
    host_sshd node1 'Port 2222' 'UsePAM yes' 'KbdInteractiveAuthentication yes' \
        'PasswordAuthentication no'
    run login_with_password -p 2222 tester@node1 true
    assert_status 0
    assert_contains "$(host_sshd_log node1)" "Accepted keyboard-interactive/pam"
}

@test "a host takes another user and another shell" {
    host_add_user node1 alice
    host_shell node1 /bin/dash
    run login_with_password alice@node1 'touch mine && pwd'
    assert_equal "$output" /home/alice
    run login_with_password tester@node1 'printenv SHELL'
    assert_equal "$output" /bin/dash
}

@test "shaping applies to both ends of the link" {
    host_shape node1 40mbit
    assert_contains "$(tc qdisc show dev node1)" "rate 40Mbit"
    assert_contains "$(on_host node1 tc qdisc show dev eth0)" "rate 40Mbit"
}

@test "a cut host is silent until it is restored" {
    host_authorize node1 "$key.pub"
    host_cut node1
    run ssh -F none -o ConnectTimeout=1 node1 true
    assert_contains "$output" "timed out"
    host_restore node1
    run login node1 true
    assert_status 0
}

@test "a host lists its user's processes, reaps orphans, and loses all when killed" {
    has_no_processes node1
    as_tester node1 setsid --fork true
    as_tester node1 setsid --fork sleep 4321 &>/dev/null
    wait_until 10 pgrep -f '^sleep 4321'
    assert_contains "$(host_processes node1)" "sleep 4321"
    has_no_processes node2
    refute_contains "$(on_host node1 ps -e -o state=)" Z

    host_kill node1
    run pgrep -f '^sleep 4321'
    assert_status 1
}

@test "stopping leaves no process, link or state" {
    touch "$HOME/file" "$XDG_STATE_HOME/file"
    hosts_stop
    run pgrep sshd
    assert_status 1
    assert_equal "$(ls /sys/class/net)" lo
    assert_equal "$(find "$HOME" "$XDG_STATE_HOME" -mindepth 1)" ""
}
