#!/usr/bin/env bats
# What must not get out: values into results, keys past a login's safeguards, passwords to strangers.

load controller

teardown() {
    cluster_stop
}

# No libssh2 has this MAC, so such a host needs the system's ssh.
FOREIGN=$'KexAlgorithms curve25519-sha256\nCiphers aes128-ctr\nMACs umac-64-etm@openssh.com'

# sshd_on_both OPTION...: node1 is left to libssh2, and node2 to the system's ssh.
sshd_on_both() {
    host_sshd node1 "$@"
    host_sshd node2 "$@" "$FOREIGN"
}

# our_lines HOST: the options and the role of each of our keys.
our_lines() {
    { grep -s nccl-orchestrate: "$(host_home "$1")/.ssh/authorized_keys" || true; } |
        sed -E 's/from="[^"]*"/from/; s/ ?ssh-ed25519 \S+ (\S+).*/ \1/' | sort | paste -sd ';'
}

fingerprint() {
    on_host "$1" ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d ' ' -f 2
}

own_key() {
    ssh-keygen -q -t ed25519 -N '' -f own
    set_ssh identity "$PWD/own"
}

@test "results and exports keep only harmless values, also those of results stored with all" {
    cluster_start 1
    cat >>test.ini <<'END'
[env]
HF_TOKEN = secret1
STORAGE = AccountName=a;AccountKey=secret2
ALERTS = https://hooks.example.com/services/secret3
DOCKER_CREDS = me:secret4
PLAIN = private1
UCX_TLS = tcp
[env run tiny]
OF_RUN = private2 && private3
[mpi]
args = -x "GIVEN=private4 -private5" -x REPO=https://secret5@example.com/a
END
    run orchestrate show
    assert_contains "$output" PLAIN=private1
    refute_contains "$output$(orchestrate show --json)" secret

    orchestrate deploy
    orchestrate report --html new.html
    run grep -rE '(secret|private)[0-9]' "$STATE/runs" new.html
    assert_status 1
    run_json report
    assert_json '.stored.hosts.node1.env | [.PLAIN, .OF_RUN, .UCX_TLS]' '["***","***","tcp"]'

    local stored=("$STATE"/runs/*)
    cp -r "${stored[0]}" "$STATE/runs/20200101-000000-tiny"
    sed -i 's/\*\*\*/private6/g' "$STATE"/runs/2020*/{facts.json,command.txt}
    run_json report 20200101-000000-tiny --html old.html
    assert_contains "$(<old.html)" 'export OF_RUN=***'
    refute_contains "$output$(<old.html)" private6
    run_json compare 20200101-000000-tiny "${stored[0]##*/}"
    assert_json '.comparisons[0].changes' '[]'
}

@test "no key is installed after a certificate or a second factor, unless the file asks" {
    cluster_start 2
    own_key
    ssh-keygen -q -t ed25519 -N '' -f authority
    ssh-keygen -q -s authority -I test -n tester -V -5m:+1h own.pub
    sshd_on_both "TrustedUserCAKeys $PWD/authority.pub"
    run_json deploy --no-run
    assert_status 0
    assert_finding key-withheld note "node1 node2" "took a certificate"
    assert_equal "$(our_lines node1)$(our_lines node2)" ""

    host_authorize node1 own.pub
    host_authorize node2 own.pub
    sshd_on_both 'AuthenticationMethods publickey,password'
    rm own-cert.pub
    run_json deploy --no-run
    assert_finding key-withheld note "node1 node2" "took a second factor"
    assert_equal "$(our_lines node1)$(our_lines node2)" ""

    set_ssh install_keys yes
    orchestrate deploy --no-run
    assert_equal "$(our_lines node2)" "from,restrict,pty peers;restrict controller"

    set_ssh install_keys no
    orchestrate deploy --no-run
    cmp own.pub "$(host_home node2)/.ssh/authorized_keys"
}

@test "our keys forward nothing, unless through a jump host; lines without options are replaced" {
    cluster_start 2
    orchestrate deploy --no-run
    local tunnel=(ssh -i "$STATE/id_ed25519" -o BatchMode=yes
        -o "UserKnownHostsFile=$STATE/known_hosts" -W node2:22 tester@node1)
    as_tester node1 sed -i -E 's/^restrict //; s/,restrict,pty//' .ssh/authorized_keys
    assert_contains "$("${tunnel[@]}" </dev/null)" SSH-2.0

    unset CLUSTER_PASSWORD
    orchestrate deploy --no-run
    assert_equal "$(our_lines node1)" "from,restrict,pty peers;restrict controller"
    run "${tunnel[@]}" </dev/null
    assert_contains "$output" "administratively prohibited"
    assert_contains "$(as_tester node1 ssh -tt -F "$PREFIX/hosts/node1/ssh_config" node2 tty </dev/null)" /dev/pts

    printf '[group inner]\nhosts = node2\njump = tester@node1\n' >>test.ini
    in_terminal "$HOST_PASSWORD"$'\n' "$CONTROLLER" test.ini deploy --no-run
    assert_equal "$(our_lines node1)" "from,restrict,pty peers;restrict,port-forwarding controller"
    setsid --wait "$CONTROLLER" test.ini exec --limit node2 -- true 3>&- 4>&-
}

@test "a new host's fingerprint is shown before its password is asked for or sent" {
    cluster_start 2
    sshd_on_both
    cat >refuse.exp <<END
set timeout 60
spawn $CONTROLLER test.ini --ask-pass exec --limit [lindex \$argv 0] -- true
expect "Password for the hosts: "
send "\003"
expect eof
END
    local name
    for name in node1 node2; do
        run expect refuse.exp "$name"
        assert_contains "${output%%Password for*}" "$name is ssh-ed25519 $(fingerprint "$name")"
        assert_equal "$(host_sshd_log "$name" | grep -c 'password for')" 0
    done

    run --separate-stderr orchestrate exec -- true
    assert_contains "${stderr-}" "node1 is ssh-ed25519 $(fingerprint node1)"
    assert_contains "${stderr-}" "node2 is ssh-ed25519 $(fingerprint node2)"
    run orchestrate exec -- true
    refute_contains "$output" SHA256

    rm "$STATE/known_hosts"
    printf '[group inner]\nhosts = node2\njump = tester@node1\n' >>test.ini
    run in_terminal "$HOST_PASSWORD"$'\n' "$CONTROLLER" test.ini exec --limit node2 -- true
    assert_status 0
    assert_contains "${output%%\'s password*}" "node1 is ssh-ed25519 $(fingerprint node1)"
    assert_contains "$output" "node2 is ssh-ed25519 $(fingerprint node2)"
}

@test "a code that follows a key is asked for on the terminal, and counts as a second factor" {
    cluster_start 1
    own_key
    unset CLUSTER_PASSWORD
    host_authorize node1 own.pub
    # pam_ftp stands in for a one-time code: its question is not the usual one for a password.
    printf '%s\n' 'auth optional pam_ftp.so' {auth,account,session}' required pam_permit.so' |
        on_host node1 tee /etc/pam.d/sshd >/dev/null
    host_sshd node1 'UsePAM yes' 'KbdInteractiveAuthentication yes' \
        'AuthenticationMethods publickey,keyboard-interactive'
    run in_terminal $'123456\n' "$CONTROLLER" test.ini deploy --no-run
    assert_status 0
    assert_contains "${output%%Password required*}" "$(fingerprint node1)"
    assert_contains "$output" "took a second factor"
    assert_equal "$(our_lines node1)" ""
}
