#!/usr/bin/env bats
# Deploys that are killed, repeated, raced and undone.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

add_artifact() {
    mkdir -p tool/bin
    head -c 200K /dev/urandom >tool/bin/data
    printf '[artifact tool]\nsource = tool\n' >>test.ini
}

# kill_when_present PATH: kills a deploy as soon as node2 has that, without the delay of polling.
kill_when_present() {
    local path deadline=$((SECONDS + 60))
    path=$(on_disk node2 "$1")
    start_controller killed deploy --no-run
    until [[ -e $path ]]; do
        ((SECONDS < deadline)) || fail_with "no $1 appeared" "$(<killed.err)" || return
        read -rt 0.002 <>never || true
    done
    kill -KILL "$controller_pid" 2>/dev/null || true
    wait "$controller_pid" || true
}

@test "a deploy killed at each of its steps is finished by the next, and can be undone" {
    cluster_start 2
    add_artifact
    mkfifo never
    before=$(snapshot node2)
    for step in /home/tester/{nccl-orchestrate,.ssh} "$PREFIX/artifacts"; do
        kill_when_present "$step"
        assert_nothing_left node1 node2
        orchestrate destroy
        assert_equal "$(snapshot node2)" "$before"
    done
    for step in "$PREFIX"/{,bin,hosts} /home/tester/.ssh "$PREFIX"/{artifacts,artifacts/tool,bench} \
        "$PREFIX"/hosts/node2/env.sh; do
        kill_when_present "$step"
        data=$(on_disk node2 "$PREFIX/artifacts/tool")
        [[ ! -e $data ]] || diff -r tool "$data/"
    done
    run_json deploy
    assert_status 0
    run_json deploy --no-run
    assert_statuses ok ok
    assert_nothing_left node1 node2
    orchestrate destroy
    assert_equal "$(snapshot node2)" "$before"
}

@test "damage is shown by a dry run, and repaired on the hosts that have it" {
    cluster_start 3
    orchestrate deploy --no-run
    whole=$(snapshot node1)
    as_tester node1 sh -ec "cd $PREFIX
        for agent in bin/*; do printf X | dd of=\$agent bs=1 seek=20000 conv=notrunc status=none; done
        echo 'export STRAY=1' >>hosts/node1/env.sh
        rm env.sh && mkdir env.sh
        chmod 644 hosts/node1/peer_key
        chmod 755 .
        sed -i /peers/d ~/.ssh/authorized_keys"
    as_tester node2 rm "$PREFIX"/{.nccl-orchestrate,bench/nccl-bench,hosts/.by-hostname/node2}
    run orchestrate deploy --dry-run
    assert_status 0
    assert_contains "$output" "~ environment on node1"
    refute_contains "$output" node3

    run_json deploy --no-run
    assert_status 0
    assert_statuses changed changed ok
    assert_equal "$(snapshot node1 | grep -v /lock)" "$(grep -v /lock <<<"$whole")"
    as_tester node2 sh -c ". $PREFIX/env.sh"
    orchestrate destroy
    assert_equal "$(ls -A "$(host_home node2)")" ""
}

@test "a second deploy is kept out, also from another state folder, until the first one dies" {
    cluster_start 2
    cp test.ini quick.ini
    sed -i 's/^iterations.*/iterations = 1000000/' test.ini
    host_shape node2 20mbit
    start_controller first deploy
    wait_until 90 grep -q '^tiny: ' first.out
    cp quick.ini test.ini

    run_json destroy
    assert_status 3
    assert_error locked "" "a deploy by root on controller (process $controller_pid)"
    run_json deploy --state-dir elsewhere
    assert_status 3
    assert_error locked node1 "process $controller_pid"
    run_json destroy --state-dir elsewhere
    assert_status 3
    refute_contains "$stderr" "gone from"
    assert_equal "$(grep -c controller "$(host_home node2)/.ssh/authorized_keys")" 1

    kill -KILL "$controller_pid"
    run_json deploy --no-run
    assert_status 0
}

@test "a dry run prints a plan, and leaves no trace on the hosts or the controller" {
    cluster_start 2
    add_artifact
    before=$(snapshot node1)
    run --separate-stderr orchestrate deploy --dry-run
    assert_status 0
    assert_contains "$output" "+ controller's key in authorized_keys on node[1-2]"
    assert_contains "$output" "+ private key for the peers on node1"
    [[ ${lines[-2]} =~ ^Plan:\ [0-9]+\ to\ add,\ 0\ to\ change,\ 0\ to\ remove\.$ ]]
    assert_equal "$(snapshot node1)" "$before"
    assert_equal "$(find "$XDG_STATE_HOME" "$HOME" -mindepth 1)" ""

    orchestrate deploy --no-run
    run orchestrate -q deploy --dry-run
    assert_equal "$output" $'No changes on 2 hosts.\nPASS deploy --dry-run on 2 hosts: no fault found'
    touch before
    echo more >tool/more
    run orchestrate deploy --dry-run
    assert_contains "$output" "tool"
    run orchestrate destroy --dry-run
    assert_contains "$output" "- prefix on node[1-2]"
    assert_equal "$(find "$HOSTS_FOLDER"/node*/home "$XDG_STATE_HOME" -cnewer before)" ""
}

@test "destroy restores what was there, spares another cluster, and visits hosts that left the file" {
    cluster_start 3
    as_tester node1 mkdir -p -m 751 nccl-orchestrate/test .ssh
    before=$(snapshot node1 && snapshot node2 && snapshot node3)
    sed 's/^hosts = .*/hosts = node2/' test.ini >neighbour.ini
    orchestrate deploy
    "$CONTROLLER" neighbour.ini deploy --no-run 3>&-
    describe 'node[1-2]' </dev/null
    unset CLUSTER_PASSWORD

    run_json destroy
    assert_status 0
    assert_json '[.hosts[] | .name + " " + .status]' '["node1 changed","node2 changed","node3 changed"]'
    run "$CONTROLLER" neighbour.ini -q deploy --no-run
    assert_equal "$output" $'ok: node2\nPASS deploy --no-run on 1 host: no fault found; hosts were not compared'
    "$CONTROLLER" neighbour.ini destroy 3>&-
    assert_equal "$(snapshot node1 && snapshot node2 && snapshot node3)" "$before"
    compgen -G "$STATE/runs/*/result.json"

    CLUSTER_PASSWORD=$HOST_PASSWORD run_json destroy
    assert_statuses ok ok
}

@test "a destroy that missed a host is finished without a password" {
    cluster_start 2
    before=$(snapshot node2)
    orchestrate deploy --no-run
    unset CLUSTER_PASSWORD
    host_sshd node2 'Port 2222'
    run_json destroy
    assert_statuses changed unreachable
    assert_contains "$stderr" "gone from 1 host;"
    assert_equal "$(jq -c .hosts.node1 "$STATE/cluster.json")" '{"destroyed":"yes"}'
    host_sshd node2
    run_json destroy
    assert_status 0
    assert_statuses ok changed
    assert_json '[.findings[] | [.id, .hosts]]' '[["already-destroyed",["node1"]]]'
    assert_equal "$(snapshot node2)" "$before"
    run_json destroy
    assert_error ssh-auth "node1 node2"
}

@test "a host on which destroy has left something is not excused for refusing the login" {
    cluster_start 3
    host_add_user node2 other
    describe other@node2 </dev/null
    orchestrate exec -- true
    describe 'node[1-3]' </dev/null
    orchestrate exec -- true
    as_tester node1 touch "$PREFIX/mine"
    run_json destroy --exclude node3
    assert_contains "$stderr" "gone from 1 host;"
    CLUSTER_PASSWORD='' run_json destroy
    assert_json '[.findings[] | [.id, .hosts[]]] | flatten | unique' '["node1","node2","node3","ssh-auth"]'
    assert_statuses unreachable unreachable unreachable unreachable
}

@test "destroy spares the user's own files in the prefix, and finishes once they are gone" {
    cluster_start 1
    add_artifact
    before=$(snapshot node1)
    orchestrate deploy --no-run
    as_tester node1 touch "$PREFIX"/{results.txt,bin/mine,artifacts/notes}
    run_json destroy
    assert_status 0
    assert_json '[.findings[] | [.id, .severity, .hosts]]' '[["prefix-kept","warning",["node1"]]]'
    assert_equal "$(as_tester node1 find "$PREFIX" ! -type d -printf '%P\n' | sort | xargs)" \
        '.nccl-orchestrate artifacts/notes bin/mine results.txt'
    as_tester node1 rm "$PREFIX"/{results.txt,bin/mine,artifacts/notes}
    orchestrate destroy
    assert_equal "$(snapshot node1)" "$before"

    orchestrate exec -- true
    as_tester node1 rm "$PREFIX/.nccl-orchestrate"
    orchestrate destroy
    assert_equal "$(snapshot node1)" "$before"
}

@test "the launch test is repeated for an artifact's libraries, and not for its data" {
    cluster_start 1
    add_artifact
    orchestrate deploy --no-run
    date >tool/notes
    run_json deploy --no-run
    assert_statuses changed
    refute_contains "$stderr" 'launch test'
    mkdir -p tool/lib
    date >tool/lib/libnew.so
    run_json deploy --no-run
    assert_contains "$stderr" 'launch test'
    rm -r tool/lib
    run_json deploy --no-run
    assert_contains "$stderr" 'launch test'
}

@test "a deploy killed after a change voids the launch test, and a dead host's turn is taken over" {
    cluster_start 1
    add_artifact
    orchestrate deploy --no-run
    # As a host that shares the prefix leaves it when its power fails.
    as_tester node1 touch "$PREFIX/store/tool/lock"
    start_controller waiting deploy --no-run
    wait_until 60 grep -q '^network' waiting.err
    kill -KILL "$controller_pid"
    run --separate-stderr orchestrate deploy --no-run
    assert_status 0
    assert_contains "$stderr" 'launch test'
    as_tester node1 test ! -e "$PREFIX/store/tool/lock"
}
