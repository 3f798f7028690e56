#!/usr/bin/env bats
# A current sshd counts every connection that ends without a login against its source.

load controller
load logins

setup() {
    export SSHD=/opt/nccl-orchestrate-tests/openssh/bin/sshd
    [[ -x $SSHD ]] || skip "OpenSSH 9.8 or later is not installed as $SSHD"
}

teardown() {
    logins_stop
}

start_hosts() {
    local name
    cluster_start "$1"
    mkdir -m 700 "$HOME/.ssh"
    for name in $(seq -f 'node%.0f' "$1"); do
        on_host "$name" sh -c 'mount -t tmpfs -o mode=755 tmpfs /var && mkdir -m 755 /var/empty /var/tmp'
        strict_sshd "$name"
    done
}

# sshd logs each penalty, however small, at this level.
strict_sshd() {
    host_sshd "$1" 'LogLevel DEBUG1' "${@:2}"
}

without_password() {
    sed -i '/^password_env/d' test.ini
}

forget_logins() {
    rm "$STATE/logins"
}

has_reaped_its_children() {
    ! on_host "$1" pgrep sshd- >/dev/null
}

penalties_on() {
    local name count=0
    for name in "$@"; do
        wait_until 30 has_reaped_its_children "$name" || return
        ((count += $(count_in_log "$name" 'preauth child.* exited'))) || true
    done
    echo $count
}

# assert_penalties COUNT: on node1, after a first command and a second, which both succeed.
assert_penalties() {
    for _ in first second; do
        run orchestrate exec -- true
        assert_status 0 || return
    done
    assert_equal "$(penalties_on node1)" "$1"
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
    start_hosts 1
    without_password
    default_key
    make_key "$HOME/.ssh/id_rsa" -t rsa -b 2048
    host_authorize node1 "$HOME/.ssh/id_rsa.pub"
    assert_penalties 0
}

# bats test_tags=libssh2
@test "a password behind many keys earns none, and nor does a whole deploy" {
    start_hosts 1
    keys_in_agent 9
    assert_penalties 0
    forget_logins
    echo "BindAddress 10.77.255.254" >"$HOME/.ssh/config"
    assert_penalties 0
    orchestrate deploy
    assert_penalties 0
}

# bats test_tags=libssh2
@test "any key that ssh would reach earns none" {
    start_hosts 1
    without_password
    keys_in_agent 8
    host_authorize node1 key6.pub
    assert_penalties 0
    forget_logins
    without_system_ssh orchestrate exec -- true
    assert_equal "$(penalties_on node1)" 0

    on_host node1 sh -c 'cat >~tester/.ssh/authorized_keys' <key8.pub
    forget_logins
    echo "IdentityFile $PWD/key8" >"$HOME/.ssh/config"
    assert_penalties 0
    forget_logins
    rm "$HOME/.ssh/config"
    strict_sshd node1 'MaxAuthTries 8'
    assert_penalties 0
}

@test "a key beyond MaxAuthTries, which costs ssh a penalty too, is searched for on one host, once" {
    start_hosts 3
    without_password
    keys_in_agent 7
    local name
    for name in node1 node2 node3; do
        host_authorize $name key7.pub
    done
    orchestrate exec --limit 'node[1-2]' -- true
    orchestrate exec -- true
    assert_equal "$(penalties_on node1 node2 node3)" 1

    run -255 ssh -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null tester@node3 true
    assert_equal "$(penalties_on node1 node2 node3)" 2
}

@test "a host that needs the system's ssh earns none, and nor does one behind a jump host" {
    start_hosts 2
    strict_sshd node1 "$FOREIGN_ALGORITHMS"
    strict_sshd node2 'KexAlgorithms mlkem768x25519-sha256,sntrup761x25519-sha512@openssh.com'
    default_key node1 node2
    printf 'Host node2\nProxyJump tester@node1\n' >"$HOME/.ssh/config"
    assert_penalties 0
    assert_equal "$(penalties_on node2)" 0
}

# bats test_tags=libssh2
@test "an ordinary host gets ssh once, or not at all if ssh cannot take the connection" {
    start_hosts 1
    run -0 orchestrate exec -v -- true
    assert_contains "$output" "logged in as tester (the system's ssh)"
    run -0 orchestrate exec -v -- true
    assert_contains "$output" "with the password (libssh2"
    forget_logins
    SHELL=/usr/sbin/nologin run -0 orchestrate exec -v -- true
    assert_contains "$output" "with the password (libssh2"
    assert_equal "$(penalties_on node1)" 0
}

# bats test_tags=libssh2
@test "a host that is known only by its RSA key earns none" {
    start_hosts 1
    make_key rsa -t rsa -b 2048
    on_host node1 sh -c 'umask 077 && cat >/etc/ssh/rsa' <rsa
    strict_sshd node1 'HostKey /etc/ssh/rsa'
    echo "node1 $(cut -d ' ' -f 1,2 rsa.pub)" >"$HOME/.ssh/known_hosts"
    assert_penalties 0
}

@test "a second factor earns none" {
    start_hosts 1
    strict_sshd node1 'AuthenticationMethods password,publickey'
    default_key node1
    assert_penalties 0
}
