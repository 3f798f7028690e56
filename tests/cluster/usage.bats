#!/usr/bin/env bats
# The command line, show, and which cluster file owns a state folder.
# shellcheck disable=SC2016,SC2154 # variables stay unexpanded, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

# assert_refused TEXT ARG...
assert_refused() {
    run_json "${@:2}"
    assert_status 2
    assert_error bad-input "" "$1"
    assert_contains "$stderr" "$1"
}

@test "bad usage and bad input exit 2 with one error and an object, and touch no host" {
    cluster_start 1
    assert_refused 'a command must follow'
    assert_refused 'did you mean "deploy"' depoly
    assert_refused 'did you mean --dry-run' deploy --dryrun
    assert_refused 'run has no --dry-run' run --dry-run
    assert_refused '--limit needs a value' deploy --limit
    assert_refused 'node9' deploy --limit node9
    assert_refused 'exec needs something to start' exec --
    assert_refused 'did you mean "tiny"' run tiney
    assert_refused '--timeout takes a time' exec --timeout soon -- true
    assert_refused '--stream' exec --stream -- true
    assert_refused '--state-dir' deploy --state-dir test.ini
    describe node1 <<<$'[artifact gone]\nsource = nowhere'
    assert_refused 'test.ini:14: ' deploy
    describe node1 <<<'slot = 2'
    assert_refused 'test.ini:13: ' deploy
    rm test.ini
    assert_refused 'test.ini' deploy
    refute_contains "$(host_sshd_log node1)" "Connection from"

    run "$CONTROLLER" deploy
    assert_status 2
    run "$CONTROLLER" exec --help
    assert_status 0
    assert_contains "$output" --stream
    refute_contains "$output" --dry-run
    run "$CONTROLLER" --version
    [[ $status == 0 && $output =~ ^nccl-orchestrate\ [0-9.]+$ ]]
    run "$CONTROLLER" --version --json
    assert_json '[.format, .ok, (.version | type)]' '[1,true,"string"]'
}

@test "show lists each host as understood, and contacts nobody" {
    cluster_start 1
    describe 'node1, alice@node1:2222' <<<$'[env]\nPLACE = $HOME/x\n[run big]\ncollective = alltoall\nop = max\ncheck = no\n[env run big]\nA = 1'
    run_json show
    assert_json '[.access.peer_keys, .mpi.home, .planned_runs[-1].env, .findings[].id]' '["first","auto",{"A":"1"},"option-unused"]'
    assert_json '.hosts[] | [.user, .port, .env]' '["tester",22,{"PLACE":"$HOME/x"}]
["alice",2222,{"PLACE":"$HOME/x"}]'
    run orchestrate show --exclude node1:2222
    assert_contains "$output" "tester@node1, port 22"
    assert_contains "$output" "run big: alltoall of float, backend auto, values not checked"
    refute_contains "$output" alice
    run_json history --exclude node1:2222
    assert_status 0
    assert_json '[.findings[].id]' '["option-unused","option-unused"]'
    refute_contains "$(host_sshd_log node1)" "Connection from"
    assert_equal "$(ls -A "$XDG_STATE_HOME")" ""
}

@test "a name belongs to one cluster, whose file may be edited or moved" {
    cluster_start 2
    describe node1 </dev/null
    orchestrate exec -- true
    mkdir other moved
    cd other
    describe node2 </dev/null
    assert_refused 'name = ' destroy
    refute_contains "$(host_sshd_log node2)" "Connection from"
    describe node2 <<<'name = second'
    orchestrate exec -- true

    cd ../moved
    rm ../test.ini
    describe 'node[1-2]' </dev/null
    orchestrate exec -- true
    run --separate-stderr flock "$STATE" "$CONTROLLER" test.ini --json exec -- true 3>&-
    assert_status 0
    assert_finding state-unwritable warning "" "another command is stopped"
    echo '{' >"$STATE/cluster.json"
    assert_refused 'cluster.json is damaged' exec -- true
}
