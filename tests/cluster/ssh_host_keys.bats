#!/usr/bin/env bats
# Host keys, in both transports: node2 needs the system's ssh.

load logins

setup() {
    logins_start 2
    needs_system_ssh node2
    USER_FILE=$HOME/.ssh/known_hosts
    make_key stranger
    STRANGER=$(cut -d ' ' -f 1,2 stranger.pub)
}

teardown() {
    logins_stop
}

assert_no_credential_was_sent() {
    assert_equal "$(count_in_log node1 'for tester') $(count_in_log node2 'for tester')" "0 0"
}

@test "a new key is stored in our file alone, unless told not to" {
    run with_password --no-record --host-key hostname node1 node2
    assert_ran_on node1 node2
    assert_contains "$output" "node1 (key): $(host_key node1)"
    assert_contains "$output" "node2 (key): $(host_key node2)"
    [[ ! -e $KNOWN_HOSTS ]]

    run with_password hostname node1 node2 node1 node2
    assert_equal "$(sort "$KNOWN_HOSTS")" "node1 $(host_key node1)"$'\n'"node2 $(host_key node2)"
    assert_equal "$(ls -A "$HOME/.ssh")" ""

    run with_password --strict --host-key hostname node1 node2
    assert_ran_on node1 node2
    assert_contains "$output" "node2 (key): $(host_key node2)"
}

@test "strict checking refuses an unknown key" {
    run with_password --strict hostname node1 node2
    assert_contains "$output" "node1 key-refused: the host's key is unknown"
    assert_contains "$output" "node2 key-refused: the host's key is unknown"
    assert_no_credential_was_sent
}

# bats test_tags=libssh2
@test "hashed names, and a key of a type that is not preferred, are honoured" {
    printf '%s\n' "node1 $(host_key node1 ecdsa)" "node2 $(host_key node2 ecdsa)" >"$USER_FILE"
    ssh-keygen -q -H -f "$USER_FILE"
    run with_password --strict --host-key hostname node1 node2
    assert_ran_on node1 node2
    assert_contains "$output" "node1 (key): $(host_key node1 ecdsa)"
}

# bats test_tags=libssh2
@test "a host known only by its RSA key is not taken for changed" {
    on_host node1 ssh-keygen -q -t rsa -b 1024 -N '' -f /etc/ssh/ssh_host_rsa_key
    host_sshd node1 'HostKey /etc/ssh/ssh_host_'{ed25519,rsa}_key
    echo "node1 $(host_key node1 rsa)" >"$USER_FILE"
    run with_password --strict hostname node1
    assert_ran_on node1
}

@test "a changed key is refused, and the printed command accepts the new one" {
    KNOWN_HOSTS="$PWD/it's ours"
    host_sshd node1 'Port 2222'
    host_sshd node2 'Port 2222' "$FOREIGN_ALGORITHMS"
    printf "[%s]:2222 $STRANGER\n" node1 node2 | tee "$KNOWN_HOSTS" >"$USER_FILE"
    run with_password --port 2222 hostname node1 node2
    assert_contains "$output" "node1 key-refused: the host's key has changed"
    assert_contains "$output" "node2 key-refused: the host's key has changed"
    assert_no_credential_was_sent

    grep -o 'ssh-keygen .*' <<<"$output" | sh
    run with_password --port 2222 hostname node1 node2
    assert_ran_on node1 node2
}

@test "a revoked key is refused even where it is also listed" {
    for name in node1 node2; do
        printf '%s\n' "$name $(host_key "$name")" "@revoked * $(host_key "$name")"
    done >"$USER_FILE"
    run with_password hostname node1 node2
    assert_contains "$output" "node1 key-refused: the host's key is marked @revoked"
    assert_contains "$output" "node2 key-refused: the host's key is marked @revoked"
    assert_no_credential_was_sent
}

@test "a host certificate vouches for its own name only" {
    make_key authority
    host_key node1 >host.pub
    ssh-keygen -q -s authority -h -I node1 -n node1 host.pub
    on_host node1 tee /etc/ssh/host-cert.pub <host-cert.pub >/dev/null
    host_sshd node1 'HostCertificate /etc/ssh/host-cert.pub'
    echo "@cert-authority * $(<authority.pub)" >"$USER_FILE"
    run with_password -v --strict --host-key hostname node1
    assert_ran_on node1
    assert_contains "$output" "using the system's ssh: libssh2 cannot check host certificates"
    assert_contains "$output" "node1 (key): none"

    run with_password --strict hostname "$(host_address node1)"
    assert_contains "$output" key-refused
}

@test "a jump host's changed key is refused" {
    default_key node1 node2
    echo "node1 $STRANGER" >"$USER_FILE"
    run ssh_run --jump tester@node1 hostname node2
    assert_contains "$output" "node2 key-refused: at the jump host tester@node1, the host's key has"
    assert_contains "$output" "ssh-keygen -R node1 -f $USER_FILE"
    assert_no_credential_was_sent
}
