#!/usr/bin/env bats
# A current sshd counts every connection that ends without a login against its source.

load controller
load logins

setup() {
    export SSHD=/opt/nccl-orchestrate-tests/openssh/bin/sshd
    [[ -x $SSHD ]] || skip "OpenSSH 9.8 or later is not installed as $SSHD"
    cluster_start 1
    mkdir -m 700 "$HOME/.ssh"
    on_host node1 sh -c 'mount -t tmpfs -o mode=755 tmpfs /var && mkdir -m 755 /var/empty /var/tmp'
    strict_sshd
}

teardown() {
    logins_stop
}

# sshd logs each penalty, however small, at this level.
strict_sshd() {
    host_sshd node1 'LogLevel DEBUG1' "$@"
}

without_password() {
    sed -i '/^password_env/d' test.ini
}

has_reaped_its_children() {
    ! on_host node1 pgrep sshd- >/dev/null
}

# assert_penalties COUNT: after five commands, each of which succeeds.
assert_penalties() {
    for _ in 1 2 3 4 5; do
        run orchestrate exec -- true
        assert_status 0 || return
    done
    wait_until 30 has_reaped_its_children
    assert_equal "$(count_in_log node1 'preauth child.* exited')" "$1"
}

keys_in_agent() {
    local number
    start_agent
    for number in $(seq "$1"); do
        make_key "key$number"
        ssh-add -q "key$number"
    done
}

# bats test_tags=libssh2
@test "an RSA key behind one that is refused earns no penalty" {
    without_password
    default_key
    make_key "$HOME/.ssh/id_rsa" -t rsa -b 2048
    host_authorize node1 "$HOME/.ssh/id_rsa.pub"
    assert_penalties 0
}

# bats test_tags=libssh2
@test "a password behind many keys earns none, and nor does a whole deploy" {
    keys_in_agent 9
    assert_penalties 0
    echo "BindAddress 10.77.255.254" >"$HOME/.ssh/config"
    assert_penalties 0
    orchestrate deploy
    assert_penalties 0
}

# bats test_tags=libssh2
@test "a key beyond MaxAuthTries is searched for once" {
    without_password
    keys_in_agent 7
    host_authorize node1 key7.pub
    assert_penalties 1
}

@test "a host that needs the system's ssh is found out once" {
    strict_sshd "$FOREIGN_ALGORITHMS"
    assert_penalties 1
}
