#!/usr/bin/env bats
# Each kind of login. Where a test has two hosts, the second needs the system's ssh.

load logins

setup() {
    logins_start 2
    needs_system_ssh node2
}

teardown() {
    logins_stop
}

host_has_hung_up() {
    [[ -n $(ss -Htn state close-wait) ]]
}

type_after_hang_up() {
    wait_until 30 host_has_hung_up
    echo secret
}

authorize() {
    host_authorize node1 "$1"
    host_authorize node2 "$1"
}

# bats test_tags=libssh2
@test "a default key logs in, and the log names the transport" {
    default_key node1 node2
    run ssh_run -v 'hostname; echo oops >&2' node1 node2
    assert_ran_on node1 node2
    assert_contains "$output" "node1 (log): logged in as tester with $HOME/.ssh/id_ed25519 (libssh2"
    assert_contains "$output" "(libssh2 ${EXPECTED_LIBSSH2-}"
    assert_contains "$output" "node2 (log): using the system's ssh: libssh2 has no algorithm"
    assert_contains "$output" "node1 (stderr): oops"
    assert_contains "$output" "node2 (stderr): oops"
}

# bats test_tags=libssh2
@test "ECDSA and RSA keys log in, as OpenSSH and PEM files that others can read" {
    make_key ecdsa -t ecdsa -b 521
    make_key "ecdsa 100%.pem" -t ecdsa -m PEM
    make_key rsa -t rsa -b 1024
    make_key rsa.pem -t rsa -b 1024 -m PEM
    chmod 644 rsa.pem
    for key in ecdsa "ecdsa 100%.pem" rsa rsa.pem; do
        authorize "$key.pub"
        rm "$key.pub"
        run ssh_run --identity "$PWD/$key" hostname node1 node2
        assert_ran_on node1 node2
    done
}

# bats test_tags=libssh2
@test "the agent's last key is reached under any MaxAuthTries, and so is the password" {
    start_agent
    for i in 1 2 3 4 5 6 7; do
        make_key "key$i"
    done
    ssh-add -q key?
    run with_password hostname node1 node2
    assert_ran_on node1 node2
    assert_equal "$(count_in_log node1 'maximum authentication')" 0
    assert_equal "$(count_in_log node2 'maximum authentication')" 0

    host_sshd node1 'MaxAuthTries 2'
    host_sshd node2 'MaxAuthTries 2' "$FOREIGN_ALGORITHMS"
    authorize key7.pub
    run ssh_run hostname node1 node2
    assert_ran_on node1 node2
}

# bats test_tags=libssh2
@test "an RSA key in the agent logs in" {
    start_agent
    make_key rsa -t rsa -b 1024
    ssh-add -q rsa
    authorize rsa.pub
    run ssh_run hostname node1 node2
    assert_ran_on node1 node2
}

@test "the cluster's key goes first where it is installed, and its refusal is noticed" {
    start_agent
    make_key other
    ssh-add -q other
    make_key cluster
    authorize cluster.pub
    run ssh_run --cluster-key "$PWD/cluster" --has-cluster-key hostname node1 node2
    assert_ran_on node1 node2
    assert_equal "$(count_in_log node1 Failed) $(count_in_log node2 Failed)" "0 0"
    refute_contains "$output" refused

    run ssh_run --cluster-key "$PWD/cluster" hostname node1 node2
    assert_ran_on node1 node2
    assert_equal "$(count_in_log node1 Failed) $(count_in_log node2 Failed)" "1 1"

    SSH_AUTH_SOCK='' run ssh_run --cluster-key "$PWD/other" --has-cluster-key true node1 node2
    assert_equal "$(grep -c 'not even the one that a deploy installed' <<<"$output")" 2
    run ssh_run --cluster-key "$PWD/other" --has-cluster-key --identity "$PWD/cluster" true node1 node2
    assert_equal "$(grep -c "refused the cluster's key" <<<"$output")" 2

    # ssh puts a configured key that the agent holds first, and so never gets to the cluster's.
    echo "IdentityFile $PWD/other" >"$HOME/.ssh/config"
    host_sshd node2 "$FOREIGN_ALGORITHMS" 'MaxAuthTries 1'
    run ssh_run --cluster-key "$PWD/cluster" --has-cluster-key true node2
    refute_contains "$output" "a deploy installed"
}

# bats test_tags=libssh2
@test "user certificates log in" {
    make_key authority
    options=('TrustedUserCAKeys /etc/ssh/authority.pub')
    for name in node1 node2; do
        on_host "$name" tee /etc/ssh/authority.pub <authority.pub >/dev/null
        host_sshd "$name" "${options[@]}"
        options+=("$FOREIGN_ALGORITHMS")
    done
    for type in ed25519 rsa; do
        make_key "$type" -t "$type" -b 1024
        ssh-keygen -q -s authority -I test -n tester "$type.pub"
        run ssh_run --identity "$PWD/$type" hostname node1 node2
        assert_ran_on node1 node2
    done

    start_agent
    ssh-add -q -k ed25519
    rm ed25519
    run ssh_run --identity "$PWD/ed25519" hostname node1 node2
    assert_ran_on node1 node2
}

@test "SendEnv cannot send the variable that holds the password" {
    host_sshd node2 'AcceptEnv *' "$FOREIGN_ALGORITHMS"
    echo 'SendEnv SSH_RUN_* HARMLESS' >"$HOME/.ssh/config"
    HARMLESS=sent run with_password env node2
    assert_contains "$output" "node2: HARMLESS=sent"
    refute_contains "$output" "$HOST_PASSWORD"
}

# bats test_tags=libssh2
@test "a password logs in, and a wrong one is sent once" {
    run with_password hostname node1 node2
    assert_ran_on node1 node2

    run with_wrong_password hostname node1 node2
    assert_status 3
    for name in node1 node2; do
        assert_contains "$output" "$name auth-failed: the password for tester was refused => "
        assert_equal "$(count_in_log "$name" 'Failed password')" 1
    done
    assert_contains "$output" "[ssh] password_env"
}

# bats test_tags=libssh2
@test "keyboard-interactive takes the password, also as a second factor" {
    options=('UsePAM yes' 'KbdInteractiveAuthentication yes' 'PasswordAuthentication no')
    host_sshd node1 "${options[@]}"
    host_sshd node2 "${options[@]}" "$FOREIGN_ALGORITHMS"
    run with_password hostname node1 node2
    assert_ran_on node1 node2

    default_key node1 node2
    options+=('AuthenticationMethods publickey,keyboard-interactive')
    host_sshd node1 "${options[@]}"
    host_sshd node2 "${options[@]}" "$FOREIGN_ALGORITHMS"
    run with_password hostname node1 node2
    assert_ran_on node1 node2
}

@test "with no usable credential the cause names what is missing" {
    run ssh_run hostname node1 node2
    assert_status 3
    assert_contains "$output" "node1 auth-failed: no key was accepted for tester, and no password"
    assert_contains "$output" "node2 auth-failed: no key was accepted for tester, and no password"

    run ssh_run --identity /missing hostname node1
    assert_contains "$output" "auth-failed: cannot read /missing"

    printf '[cluster]\nhosts = tester@node1\n[ssh]\npassword_env = ABSENT\n' >test.ini
    run "$BUILD_DIR/bin/nccl-orchestrate" test.ini deploy --dry-run --json
    assert_contains "$output" "the variable that [ssh] password_env names is not set"
    assert_contains "$output" '"dry_run": true'

    host_sshd node1 'PasswordAuthentication no'
    run with_password hostname node1
    assert_contains "$output" "the host takes no passwords"
}

@test "an encrypted key is asked for once, on a terminal, when a host wants it" {
    make_key "$HOME/.ssh/id_ed25519" -N 'open sesame' -a 1
    command=("$SSH_RUN" --user tester hostname)
    run on_terminal '' SSH_RUN_PASSWORD="$HOST_PASSWORD" "${command[@]}" node1 node2
    assert_ran_on node1 node2
    refute_contains "$output" assphrase

    authorize "$HOME/.ssh/id_ed25519.pub"
    run on_terminal $'open sesame\n' "${command[@]}" node1 node1 node2 node2
    assert_ran_on node1 node2
    assert_equal "$(grep -c assphrase <<<"$output")" 1

    run on_terminal $'wrong\nopen sesame\n' "${command[@]}" node2
    assert_ran_on node2

    run setsid --wait "${command[@]}" node1 node2
    assert_status 3
    assert_equal "$(grep -c 'needs a passphrase, and there is no terminal' <<<"$output")" 2
}

@test "a passphrase may take longer than the host's login timeout, and than ours" {
    host_sshd node1 'LoginGraceTime 3'
    make_key locked -N secret -a 1
    host_authorize node1 locked.pub
    run script --quiet --return /dev/null \
        --command "$SSH_RUN --timeout 2 --identity locked hostname tester@node1" \
        < <(type_after_hang_up)
    assert_ran_on node1
}

# bats test_tags=libssh2
@test "without the system's ssh, keys and passwords still work" {
    run without_system_ssh with_password hostname node1 node2
    assert_contains "$output" "node1: node1"
    assert_contains "$output" "no algorithm in common with the host => install OpenSSH"

    make_key locked -N secret -a 1
    authorize locked.pub
    run on_terminal $'secret\n' PATH=/nonexistent "$SSH_RUN" --identity locked hostname tester@node1
    assert_ran_on node1
}

@test "the lab's mode ignores the user's keys and configuration" {
    default_key node1 node2
    echo 'Port 9' >"$HOME/.ssh/config"
    run ssh_run --ignore-user-setup hostname node1 node2
    assert_contains "$output" "node1 auth-failed"
    assert_contains "$output" "node2 auth-failed"
}
