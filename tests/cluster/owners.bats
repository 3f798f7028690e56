#!/usr/bin/env bats
# Whose a prefix is, and what destroy takes from whom.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

# project FOLDER HOSTS [LINES]: enters a new folder, with a test.ini and an artifact of that name.
project() {
    mkdir -p "$BATS_TEST_TMPDIR/$1/code"
    cd "$BATS_TEST_TMPDIR/$1" || return
    echo "$1" >code/author
    describe "$2" <<<"${3-}"$'\n'"[artifact $1]"$'\nsource = code'
}

artifacts_on() {
    as_tester "$1" ls "$PREFIX/artifacts" | xargs
}

@test "another's prefix is refused until it is shared, and a project keeps its own" {
    cluster_start 1
    project alice node1
    orchestrate deploy --no-run
    before=$(snapshot node1)

    project bob node1
    for command in deploy destroy run check 'launch -- touch ran' 'exec -- touch ran'; do
        # shellcheck disable=SC2086 # several words
        run_json --state-dir state $command
        assert_status 1
        assert_error prefix-owned node1 "belongs to root@controller, who set it up from"
    done
    assert_contains "$output" 'add \"owner = root@controller\"'
    # People who also share the controller's login share its state folder.
    run_json destroy
    assert_error prefix-owned node1 alice/test.ini
    assert_equal "$(snapshot node1)" "$before"

    cd ..
    mv alice moved
    cd moved
    orchestrate deploy --no-run
    rm -r "$STATE"
    orchestrate deploy --no-run

    # As a CI job: another folder, and no state.
    project ci node1 'owner = team'
    run_json --state-dir state deploy --no-run
    assert_error prefix-owned node1 moved/test.ini
    project moved node1 'owner = team'
    orchestrate deploy --no-run
    cd ../ci
    orchestrate --state-dir fresh deploy --no-run
    assert_equal "$(artifacts_on node1)" ci
    orchestrate --state-dir fresh destroy
    assert_equal "$(ls -A "$(host_home node1)")" ""
}

@test "a prefix that names no owner goes to the controller that deployed it, or to one that asks" {
    cluster_start 1
    project alice node1
    orchestrate deploy --no-run
    # As version 0.1.0 leaves both sides.
    as_tester node1 rm "$PREFIX/.owner"
    jq 'del(.id, .first_file, .hosts[].home_id)' "$STATE/cluster.json" >older.json
    mv older.json "$STATE/cluster.json"
    project bob node1
    for command in deploy destroy; do
        run_json "$command"
        assert_error prefix-owned node1 "names no owner"
    done
    run_json --state-dir state destroy
    assert_error prefix-owned node1 'add "owner = unknown"'
    cd ../alice
    orchestrate deploy --no-run
    as_tester node1 rm "$PREFIX/.owner"
    project bob node1 'owner = unknown'
    orchestrate --state-dir state deploy --no-run
    assert_equal "$(artifacts_on node1)" bob
}

@test "destroy --limit leaves what other hosts share, and the last of them takes it" {
    cluster_start 3
    hosts_share_home node1 node2
    before=$(snapshot node1)
    project code 'node[1-3]' 'profile = yes'
    orchestrate deploy --no-run
    unset CLUSTER_PASSWORD

    run_json destroy --limit node1,node3
    assert_status 0
    assert_finding home-shared warning node1 "keys and profile lines stay for node2"
    assert_contains "$stderr" "gone from 1 host;"
    assert_json '.hosts[0].changes | map(select(test("artifact|prefix|authorized")))' '[]'
    assert_equal "$(ls -A "$(host_home node3)")" ""
    as_tester node1 test ! -e "$PREFIX/hosts/node1"
    run_json exec --limit node2 -- "bash -lc 'cat $PREFIX/artifacts/code/author'"
    assert_json '.hosts[0] | .stdout + .stderr' code
    orchestrate destroy --limit node2
    assert_equal "$(snapshot node1)" "$before"

    # A prefix on each host's own disk, and the keys in the shared home.
    export CLUSTER_PASSWORD=$HOST_PASSWORD
    describe 'node[1-2]' <<<'prefix = /tmp/own'
    orchestrate deploy --no-run
    unset CLUSTER_PASSWORD
    run_json destroy --limit node1
    assert_finding home-shared warning node1 "the keys and profile lines stay for node2"
    as_tester node1 test ! -e /tmp/own
    orchestrate destroy --limit node2
    assert_equal "$(snapshot node1)" "$before"
}

@test "a dropped host is named, its key stops working, and destroy reaches it" {
    cluster_start 3
    before=$(snapshot node1)
    project code 'node[1-3]'
    set_ssh peer_keys all
    orchestrate deploy --no-run
    peer_login() { as_tester node1 ssh -F "$PREFIX/hosts/node1/ssh_config" -o BatchMode=yes node2 true; }
    peer_login
    old_key=$(cut -d ' ' -f 2 "$STATE/peer_key.pub")

    project code node2
    run_json deploy --no-run
    assert_status 0
    assert_finding host-dropped warning "node1 node3" "destroy --limit 'node[1,3]'"
    run -255 peer_login
    refute_contains "$(<"$(host_home node2)/.ssh/authorized_keys")" "$old_key"
    run_json deploy --no-run
    assert_statuses ok

    run_json destroy --limit node1
    assert_status 0
    assert_json '[.hosts[].name]' '["node1"]'
    assert_finding host-dropped warning node3 ""
    assert_equal "$(snapshot node1)" "$before"
    assert_equal "$(artifacts_on node2)" code

    host_sshd node3 'Port 2222'
    run_json destroy --limit node3 --force
    assert_finding host-forgotten note node3 ""
    run -2 orchestrate destroy --limit node3
}

@test "destroy's plan names each removal, and files of the user's stay wherever they are" {
    cluster_start 1
    project code node1
    orchestrate deploy --no-run
    mine=(hosts/node1/notes hosts/list store/data/ckpt store/notes)
    as_tester node1 sh -c 'cd "$0" && mkdir store/data && touch "$@"' "$PREFIX" "${mine[@]}"
    run_json destroy --dry-run
    planned=$(jq -c '.hosts[0].changes' <<<"$output")
    for removal in 'artifact code' 'the benchmark' nccl-agent env.sh 'private key for the peers' \
        'keys in authorized_keys'; do
        assert_contains "$planned" "\"- $removal\""
    done
    refute_contains "$planned" '"- prefix"'
    run_json destroy
    assert_json '.hosts[0].changes' "$planned"
    assert_equal "$(as_tester node1 find "$PREFIX" ! -type d -printf '%P\n' | sort)" \
        "$(printf '%s\n' .nccl-orchestrate "${mine[@]}" | sort)"
}

@test "init names the cluster after the person and the first host" {
    cluster_start 1
    "$CONTROLLER" init tester@node1 >cluster.ini
    run "$CONTROLLER" cluster.ini show
    assert_contains "$output" nccl-orchestrate/root-node1
}
