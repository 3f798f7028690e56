#!/usr/bin/env bats
# Reaching a host: addresses, ssh_config, jump hosts, and each way of not getting there.

load logins

teardown() {
    logins_stop
}

# listen PORT TEXT: a loopback server that says TEXT to each caller, and hangs up if it is empty.
listen() {
    # shellcheck disable=SC2016
    in_background perl -MIO::Socket::INET -e '
        $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 9, Reuse => 1);
        open(READY, ">listening-$ARGV[0]");
        while ($caller = $server->accept) {
            print $caller $ARGV[1];
            $ARGV[1] ? push(@held, $caller) : close($caller);
        }' "$1" "$2"
    wait_until 10 test -e "listening-$1"
}

@test "IPv6 works, and every address of a name is tried" {
    logins_start 3
    host_cut node2
    host_sshd node3 'Port 2222'
    printf '%s several\n' "$(host_address node2)" "$(host_address node3)" \
        "$(host_address node1)" >>/etc/hosts
    RESOLV_MULTI=on run with_password hostname several "$(host_address6 node1)"
    assert_status 0
    assert_contains "$output" "several: node1"
    assert_contains "$output" "$(host_address6 node1): node1"
}

# bats test_tags=libssh2
@test "unreachable hosts each get their cause, in both transports" {
    logins_start 2
    host_cut node1
    host_sshd node2 'Port 2222'
    listen 8000 $'HTTP/1.1 400 Bad Request\r\n'
    listen 8001 ''
    listen 8002 $'SSH-2.0-stuck\r\n'
    printf 'Host %s\n HostName 127.0.0.1\n Port %s\n' web 8000 rude 8001 stuck 8002 \
        >"$HOME/.ssh/config"
    for _ in libssh2 openssh; do
        run ssh_run hostname node2 nowhere rude
        assert_contains "$output" "node2 unreachable: port 22 refused the connection"
        assert_contains "$output" "nowhere unreachable: the name is unknown"
        assert_contains "$output" "rude unreachable: the host closed the connection before"

        run ssh_run --timeout 2 hostname node1 web stuck
        assert_contains "$output" "node1 unreachable: timed out after 2 s waiting for a connection"
        assert_contains "$output" 'web unreachable: what answers on port 8000 is not an SSH server'
        assert_contains "$output" "stuck unreachable: timed out after 2 s waiting for the SSH"
        printf 'Host *\n BindAddress 0.0.0.0\n' >>"$HOME/.ssh/config"
    done
}

@test "a stuck resolver holds up neither other hosts nor the exit" {
    logins_start 2
    host_cut node2
    printf '%s\n' "nameserver $(host_address node2)" 'options timeout:30 attempts:5' >resolv.conf
    sed 's/^hosts:.*/& dns/' /etc/nsswitch.conf >nsswitch.conf
    # shellcheck disable=SC2016
    SSH_RUN_PASSWORD=$HOST_PASSWORD run timeout 25 unshare --mount sh -ec \
        'for file in *.conf; do mount --bind "$file" "/etc/$file"; done; exec "$@"' - \
        "$SSH_RUN" --timeout 3 hostname stuck{1..8} tester@node1
    assert_status 3
    assert_contains "$output" "node1: node1"
    assert_equal "$(grep -c 'timed out after 3 s waiting for the name to resolve' <<<"$output")" 8
}

@test "ssh_config applies, from \$HOME, in both transports" {
    logins_start 2
    use_home "$PWD/another home"
    make_key "$HOME/.ssh/key-for-tester"
    host_authorize node1 "$HOME/.ssh/key-for-tester.pub"
    host_authorize node2 "$HOME/.ssh/key-for-tester.pub"
    host_sshd node1 'Port 2222'
    host_sshd node2 'Port 2222' "$FOREIGN_ALGORITHMS"
    printf '%s\n' "key-one $(host_key node1)" "key-two $(host_key node2)" >"$HOME/.ssh/trusted"
    printf 'Host %s\n HostName %s\n HostKeyAlias %s\n' one node1 key-one two node2 key-two \
        >"$HOME/.ssh/aliases"
    cat >"$HOME/.ssh/config" <<'END'
Include aliases
Match host node*
    User tester
    Port 2222
    IdentityFile ~/.ssh/key-for-%r
    UserKnownHostsFile ~/.ssh/trusted
END
    run "$SSH_RUN" --strict hostname one two
    assert_status 0
    assert_contains "$output" "one: node1"
    assert_contains "$output" "two: node2"

    run "$SSH_RUN" --describe true one alice@two other
    assert_equal "$output" $'one: tester 2222\nalice@two: alice 2222\nother: root 22'

    echo 'Frobnicate yes' >>"$HOME/.ssh/config"
    run "$SSH_RUN" hostname one
    assert_contains "$output" "one unreachable: ssh rejects its configuration"
}

@test "hosts with the same configuration share one ssh -G" {
    logins_start 3
    mkdir bin
    printf '#!/bin/sh\necho "$*" >>%s/calls\nexec %s "$@"\n' "$PWD" "$(type -P ssh)" >bin/ssh
    chmod +x bin/ssh
    printf 'Host node*\n User tester\n' >"$HOME/.ssh/config"
    SSH_RUN_PASSWORD=$HOST_PASSWORD PATH=$PWD/bin:$PATH run "$SSH_RUN" hostname node{1..3}
    assert_ran_on node{1..3}
    assert_equal "$(wc -l <calls)" 1
}

@test "IdentityAgent and IdentitiesOnly choose among the agent's keys" {
    logins_start 1
    start_agent
    make_key other
    make_key wanted
    ssh-add -q other wanted
    rm wanted
    host_authorize node1 wanted.pub
    printf '%s\n' "IdentityAgent $SSH_AUTH_SOCK" "IdentityFile $PWD/wanted.pub" \
        'IdentitiesOnly yes' >"$HOME/.ssh/config"
    SSH_AUTH_SOCK='' run ssh_run hostname node1
    assert_ran_on node1
    assert_equal "$(count_in_log node1 Failed)" 0
}

@test "a ProxyCommand is used, and forwarding and remote commands in ssh_config are not" {
    logins_start 2
    default_key node1
    start_agent
    cat >"$HOME/.ssh/config" <<'END'
Host node2
    ProxyCommand ssh -o StrictHostKeyChecking=accept-new -W %h:%p tester@node1
    RemoteCommand echo hijacked
    RequestTTY force
    ForwardAgent yes
    RemoteForward 127.0.0.1:7000 127.0.0.1:7000
    SessionType none
    StdinNull yes
    ForkAfterAuthentication yes
END
    # shellcheck disable=SC2016
    run with_password -v 'echo "$SSH_CLIENT agent=$SSH_AUTH_SOCK tty=$SSH_TTY."; ss -Hltn' node2
    assert_status 0
    assert_contains "$output" "using the system's ssh: ssh_config sets ProxyCommand"
    assert_contains "$output" "node2: $(host_address node1) "
    assert_contains "$output" "agent= tty=."
    refute_contains "$output" 127.0.0.1:7000
}

# bats test_tags=libssh2
@test "jump hosts chain, and lead to both transports" {
    logins_start 4
    default_key node1 node2
    needs_system_ssh node4
    printf 'Host node3 node4 nowhere\n ProxyJump tester@node1,tester@node2:22\n' >"$HOME/.ssh/config"
    # shellcheck disable=SC2016
    run with_password 'echo $SSH_CLIENT' node3 node4 nowhere
    assert_contains "$output" "node3: $(host_address node2) "
    assert_contains "$output" "node4: $(host_address node2) "
    assert_contains "$output" "nowhere unreachable: the jump host tester@node1,tester@node2:22 cannot"
    assert_equal "$(count_in_log node1 Accepted\ publickey)" 1
    assert_contains "$(host_sshd_log node2)" "from $(host_address node1) "
}

@test "the hosts' password never goes to a jump host" {
    logins_start 2
    SSH_RUN_PASSWORD=$HOST_PASSWORD run setsid --wait "$SSH_RUN" --jump tester@node1 true node2
    assert_contains "$output" "auth-failed: at the jump host tester@node1, no key was accepted"

    printf 'Host node2\n ProxyCommand ssh -oStrictHostKeyChecking=no -W %%h:%%p tester@node1\n' \
        >"$HOME/.ssh/config"
    SSH_RUN_PASSWORD=$HOST_PASSWORD run setsid --wait "$SSH_RUN" true tester@node2
    assert_contains "$output" "node2 auth-failed: the login asks"
    assert_equal "$(count_in_log node1 password)" 0

    run on_terminal "$HOST_PASSWORD"$'\n' SSH_RUN_PASSWORD="$HOST_PASSWORD" "$SSH_RUN" \
        --jump tester@node1 hostname tester@node2
    assert_ran_on node2
}

@test "64 hosts share one login to a jump host" {
    logins_start 2
    default_key node1
    host_sshd node2 'MaxStartups 100'
    on_host node2 ip route add local 10.77.1.0/24 dev lo
    # shellcheck disable=SC2016
    run with_password --jump tester@node1 'set -- $SSH_CONNECTION; echo $3' 10.77.1.{1..64}
    assert_ran_on 10.77.1.{1..64}
    assert_equal "$(count_in_log node1 'Connection from')" 1
}
