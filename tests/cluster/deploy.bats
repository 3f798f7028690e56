#!/usr/bin/env bats
# From hosts with only a password to a table: logins, keys and secrets.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

# peer_ssh FROM TO: prints TO's hostname, through the configuration that deploy gave FROM.
peer_ssh() {
    as_tester "$1" ssh -o BatchMode=yes -F "$PREFIX/hosts/$1/ssh_config" "$2" hostname
}

holders_of_private_keys() {
    grep -rlI 'PRIVATE KEY' "$HOSTS_FOLDER"/node*/home | grep -o 'node[0-9]/home' | cut -d/ -f1 | xargs
}

@test "four hosts with passwords give a table, a stored run, and a second deploy with nothing to do" {
    cluster_start 4
    run --separate-stderr orchestrate deploy
    assert_status 0
    assert_contains "$output" "changed: node[1-4]"
    assert_contains "$output" "4 ranks on 4 hosts (host backend: CPU memory over MPI, not NCCL)"
    assert_equal "$(grep -cE '^ +[124] KiB( +[0-9.]+){8}$' <<<"$output")" 3
    assert_contains "$output" "slowest rank: "
    assert_contains "${lines[-2]}" "PASS tiny: peak busbw "
    assert_contains "${lines[-1]}" "PASS deploy on "
    assert_contains "$stderr" "eth0, 10.77.0.0/16"
    refute_contains "$output$stderr" $'\e'

    stored=("$STATE"/runs/*-tiny)
    assert_equal "$(jq -c '[.format, .ok, (.runs[0] | .ranks, .complete, .backend, [.rows[].bytes])]' \
        "${stored[0]}/result.json")" '[1,true,4,true,"host",[1024,2048,4096]]'
    assert_equal "$(jq '.runs[0] | .peak_busbw == ([.rows[].out_of_place.busbw] | max)' \
        "${stored[0]}/result.json")" true
    assert_equal "$(jq -r .hosts.node4.hostname "${stored[0]}/facts.json")" node4
    assert_contains "$(<"${stored[0]}/command.txt")" "test.ini deploy"
    assert_contains "$(<"${stored[0]}/rank0.node1.log")" busbw
    [[ -e ${stored[0]}/rank3.node4.log ]]
    assert_equal "$(stat -c %a "$STATE" "$STATE/id_ed25519" "$(on_disk node2 "$PREFIX")" | xargs)" \
        "700 600 700"
    assert_nothing_left node{1..4}

    touch before
    unset CLUSTER_PASSWORD
    run_json deploy --no-run
    assert_status 0
    assert_statuses ok ok ok ok
    refute_contains "$stderr" "launch test"
    assert_equal "$(find "$HOSTS_FOLDER"/node*/home -type f ! -name lock -cnewer before)" ""
}

@test "keys are appended, go only where peer_keys says, and work only from there" {
    cluster_start 3
    ssh-keygen -q -t ed25519 -N '' -f own
    printf %s "$(<own.pub)" >unended
    host_authorize node2 unended
    orchestrate deploy --no-run
    assert_equal "$(head -n 1 "$(host_home node2)/.ssh/authorized_keys")" "$(<own.pub)"
    assert_equal "$(holders_of_private_keys)" node1
    assert_equal "$(peer_ssh node1 node2)" node2

    run ssh -i "$STATE/peer_key" -o BatchMode=yes -o "UserKnownHostsFile=$STATE/known_hosts" \
        tester@node2 true
    assert_status 255
    assert_contains "$(host_sshd_log node2)" "not from a permitted host"

    line=$(orchestrate launch --print -- sh -c 'echo "$OMPI_COMM_WORLD_RANK on $(hostname)"')
    assert_equal "$(as_tester node1 sh -c "$line" </dev/null | sort | xargs)" \
        "0 on node1 1 on node2 2 on node3"

    set_ssh peer_keys all
    orchestrate deploy --no-run
    assert_equal "$(holders_of_private_keys)" "node1 node2 node3"
    assert_equal "$(peer_ssh node3 node1)" node1
    ssh-keygen -q -t ed25519 -N '' -f impostor
    host_sshd node1 "HostKey $PWD/impostor"
    run peer_ssh node3 node1
    assert_contains "$output" "Host key verification failed"
    host_sshd node1

    set_ssh peer_keys none
    orchestrate deploy --no-run
    assert_equal "$(holders_of_private_keys)" ""
    assert_equal "$(cat "$HOSTS_FOLDER"/node*/home/tester/.ssh/authorized_keys | grep -c peers)" 0
    run_json launch --print -- true
    assert_json '.findings[].id' peer-key-missing

    orchestrate destroy
    cmp unended "$(host_home node2)/.ssh/authorized_keys"
}

@test "no password and no key of the controller's reaches a host, a log or a command line" {
    cluster_start 2
    mkdir -m 700 "$HOME/.ssh"
    ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
    host_authorize node2 "$HOME/.ssh/id_ed25519.pub"
    orchestrate -v deploy &>said
    start_controller launch -v launch -- sh -c 'env; exec sleep 4321'
    wait_until 60 has_processes node2 1 'sleep 4321'
    cat /proc/[0-9]*/cmdline >arguments 2>/dev/null || true
    for name in node1 node2; do
        as_tester "$name" sh -c 'cat /proc/[0-9]*/environ 2>/dev/null || true' >>environments
    done
    grep -q OMPI_COMM_WORLD_RANK environments

    # A key file's fifth line is the secret half.
    { echo "$HOST_PASSWORD" && sed -s -n 5p "$HOME/.ssh/id_ed25519" "$STATE/id_ed25519"; } >secrets
    run grep -rlFf secrets said launch.{out,err} arguments environments "$STATE" \
        "$(on_disk node1 /)"{home,tmp,dev/shm} "$(on_disk node2 /)"{home,tmp,dev/shm}
    assert_equal "$output" "$STATE/id_ed25519"
}

@test "a wrong password, a dead host and a changed key each give one line, and the others are set up" {
    cluster_start 3
    CLUSTER_PASSWORD=wrong run orchestrate -q deploy
    assert_status 3
    assert_equal "${#lines[@]}" 2
    [[ ${lines[0]} == "error: node[1-3]: "*password*"[ssh-auth]" ]]
    assert_equal "${lines[1]}" "UNKNOWN deploy on 3 hosts: 1 error; hosts were not compared"

    # Only a login that succeeds stores a host's key.
    orchestrate exec --limit node2 -- true
    ssh-keygen -q -t ed25519 -N '' -f reinstalled
    host_sshd node2 "HostKey $PWD/reinstalled"
    host_sshd node3 'Port 2222'
    before=$(snapshot node2)
    run_json deploy
    assert_status 3
    assert_statuses changed unreachable unreachable
    assert_error ssh-host-key node2 "ssh-keygen -R"
    assert_error ssh-unreachable node3 "refused the connection"
    assert_json '.findings[-1].fix' "to go on without them, add --exclude 'node[2-3]'"
    assert_json 'has("runs")' false
    assert_equal "$(snapshot node2)" "$before"

    eval "$(jq -r '.findings[].fix' <<<"$output" | grep -o 'ssh-keygen -R.*')"
    run_json deploy --exclude node3
    assert_status 0
    assert_json '.runs[0].hosts' '["node1","node2"]'
}

@test "an alias, a forwarded port and a jump host serve mpirun and the peers too" {
    cluster_start 3
    on_host node1 nft -f - <<'END'
table ip forward {
    chain arriving {
        type nat hook prerouting priority -100
        ip daddr 192.0.2.1 tcp dport 2201 dnat to 198.51.100.1:22
    }
}
END
    on_host node1 ip address add 198.51.100.1/32 dev lo
    ip route add 192.0.2.1 via "$(host_address node1)"
    on_host node3 nft -f - <<'END'
table ip inside {
    chain arriving {
        type filter hook input priority 0
        ip saddr 10.77.255.254 reject
    }
}
END
    mkdir -m 700 "$HOME/.ssh"
    ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
    host_authorize node2 "$HOME/.ssh/id_ed25519.pub"
    printf 'Host alias\n HostName %s\n' "$(host_address node2)" >"$HOME/.ssh/config"
    describe '192.0.2.1:2201, alias, node3' <<'END'
[group inside]
hosts = node3
jump = tester@alias
END
    set_ssh peer_keys all
    run_json deploy
    assert_status 0
    assert_json '.runs[0] | [.ranks, .hosts]' '[3,["192.0.2.1","alias","node3"]]'
    for target in 192.0.2.1=node1 alias=node2; do
        run as_tester node1 ssh -F "$PREFIX/hosts/192.0.2.1/ssh_config" "${target%=*}" hostname
        assert_equal "$output" "${target#*=}"
    done
    assert_equal "$(peer_ssh node3 192.0.2.1)" node1
    run_json deploy --dry-run --limit 192.0.2.1
    assert_statuses ok
}

@test "--ask-pass asks once on a terminal, and is refused without one" {
    cluster_start 2
    unset CLUSTER_PASSWORD
    run setsid --wait "$CONTROLLER" test.ini --ask-pass exec -- hostname <<<"$HOST_PASSWORD"
    assert_status 2
    assert_contains "$output" terminal
    refute_contains "$(host_sshd_log node1)" "Connection from"

    run expect -f - <<END
set timeout 60
spawn $CONTROLLER test.ini --ask-pass exec -- echo welcome
expect "Password for the hosts: "
send "$HOST_PASSWORD\r"
expect eof
exit [lindex [wait] 3]
END
    assert_status 0
    assert_contains "$output" "node[1-2] (2)"
    refute_contains "$output" "$HOST_PASSWORD"
}
