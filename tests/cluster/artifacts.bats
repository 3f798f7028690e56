#!/usr/bin/env bats
# Artifacts: what arrives, what is sent, and what is refused.
# shellcheck disable=SC2154,SC2016 # bats and controller.bash set these; perl expands its own

load artifacts

teardown() {
    cluster_stop
}

make_awkward_tree() {
    mkdir -p data/{bin,'a folder'/empty,locked}
    printf '#!/bin/sh\necho from the artifact\n' >data/bin/greet
    echo same >data/one
    echo same >'data/a folder/two'
    : >data/nothing
    echo odd >data/$'-new\nline \xff'
    echo inside >data/locked/file
    ln -s bin/greet data/relative
    ln -s /no/such/place data/dangling
    chmod 755 data/bin/greet
    chmod 600 data/one
    chmod 555 data/locked
}

assert_due() {
    assert_json '[.findings[] | select(.id == "deploy-due") | .message] | join("; ")' "$1"
}

@test "a folder arrives exactly, follows its source, and is repaired and removed" {
    cluster_start 2
    make_awkward_tree
    random_file data/large 8M
    with_artifact 'node[1-2]' data
    run_json launch --limit node1 -- greet
    assert_due 'artifact data has not been deployed'
    assert_error program-missing node1 '; run deploy'
    run_json deploy --no-run
    assert_status 0
    assert_has_tree data node1 node2
    run_json exec -- greet
    assert_json '.hosts[1].stdout' 'from the artifact'

    local before
    before=$(bytes_to node2)
    echo changed >data/one
    chmod 700 data/bin/greet
    mv data/large 'data/a folder/moved'
    rm data/nothing
    run_json check
    assert_due 'the deployed artifact data does not match its source'
    run_json deploy --no-run
    assert_statuses changed changed
    assert_has_tree data node1 node2
    assert_between $(($(bytes_to node2) - before)) 0 $((2 * MIB))
    assert_equal "$(find "$(store_on node2)" -maxdepth 1 -name 'version-*' | wc -l)" 1

    # Same size and modification time, so that only the change time tells.
    printf X | dd of="$(artifact_on node2)/one" conv=notrunc status=none
    touch -r "$(artifact_on node2)/bin/greet" "$(artifact_on node2)/one"
    rm "$(artifact_on node2)/relative"
    as_tester node2 touch "$PREFIX/artifacts/data/stray"
    run_json deploy --no-run
    assert_statuses ok changed
    rm "$(artifact_on node2)/stray"
    assert_has_tree data node2
    touch data/one
    run_json launch --limit node1 --state-dir elsewhere -- greet
    assert_due ''

    describe 'node[1-2]' </dev/null
    run_json deploy --no-run
    assert_json '.hosts[0].changes[0]' '- artifact data'
    [[ ! -e $(store_on node1) && ! -L $(artifact_on node1) ]]
}

@test "--verify finds damage that the remembered hashes hide" {
    cluster_start 1
    random_file data/file 1K
    with_artifact node1 data
    orchestrate deploy --no-run
    # As when a disk rots: the contents change, and the cache has the file's present times.
    local hashes good
    hashes=$(store_on node1)/hashes
    good=$(sha256sum <data/file | cut -c 1-64)
    cp data/file original
    random_file data/file 1K
    orchestrate deploy --no-run
    FROM=$(sha256sum <data/file | cut -c 1-64) TO=$good perl -0777 -pi -e \
        'my $from = pack "H*", $ENV{FROM}; s/\Q$from\E/pack "H*", $ENV{TO}/e' "$hashes"
    cp original data/file
    run_json deploy --no-run
    assert_statuses ok
    run_json deploy --no-run --verify
    assert_statuses changed
    assert_has_tree data node1
}

@test "a file and an archive arrive as they are, and a changed archive is unpacked again" {
    cluster_start 1
    make_awkward_tree
    ln data/bin/greet data/hard-link
    tar -C data -czf 'the data.tar.gz' .
    with_artifact node1 'the data.tar.gz'
    printf '[artifact single]\nsource = data/bin/greet\n' >>test.ini
    run_json deploy --no-run
    assert_status 0
    assert_has_tree data node1
    assert_equal "$(as_tester node1 "$PREFIX/artifacts/single/greet")" 'from the artifact'
    run_json deploy --no-run
    assert_statuses ok
    touch 'the data.tar.gz' data/bin/greet
    run_json launch --print -- true
    assert_due ''

    rm data/one
    tar -C data -czf 'the data.tar.gz' .
    run_json launch --print -- true
    assert_due 'the deployed artifact data does not match its source'
    run_json deploy --no-run
    assert_statuses changed
    assert_has_tree data node1
}

@test "a missing, special or escaping source is refused with one error, before any host is touched" {
    cluster_start 1
    mkdir -p outside work/real pipes
    echo escaped >work/real/file
    mkfifo pipes/pipe
    ln -s "$PWD/outside" work/link
    tar -C work -cf up.tar --absolute-names --transform 's|^real|../../../../outside|' real/file
    tar -C work -cf absolute.tar --absolute-names --transform "s|^real|$PWD/outside|" real/file
    tar -C work -cf through-link.tar --transform 's|^real|link|' link real/file
    tar -C pipes -cf pipe.tar .
    random_file work/large 1M
    tar -C work -czf - large | head -c 500K >cut.tgz

    local source
    for source in absent pipes up.tar absolute.tar through-link.tar pipe.tar cut.tgz; do
        with_artifact node1 "$source"
        run --separate-stderr orchestrate deploy
        assert_status 2
        assert_equal "${stderr_lines[*]:1}" "UNKNOWN deploy, bad input: 1 error"
        assert_contains "$stderr" "test.ini:14: artifact data: "
        assert_contains "$stderr" "$source"
    done
    assert_equal "$(find outside "$XDG_STATE_HOME" -name file)" ''
    refute_contains "$(host_sshd_log node1)" Accepted
}

@test "an interrupted transfer keeps the old version whole, and resumes, also from a damaged start" {
    cluster_start 1
    random_file data/file 1K
    with_artifact node1 data
    orchestrate deploy --no-run
    cp -r data old

    local round before received
    for round in intact damaged; do
        random_file data/file 8M
        host_shape node1 24mbit
        start_controller killed deploy --no-run
        wait_until 60 has_received node1 $((4 * MIB))
        kill -KILL "$controller_pid"
        assert_nothing_left node1
        assert_has_tree old node1
        received=$(cat "$(store_on node1)"/incoming/* | wc -c)
        [[ $round == intact ]] ||
            printf damage | dd of="$(echo "$(store_on node1)"/incoming/*)" conv=notrunc status=none

        host_shape node1 10gbit
        before=$(bytes_to node1)
        run_json deploy --no-run
        assert_status 0
        assert_has_tree data node1
        [[ $round == damaged ]] ||
            assert_between $(($(bytes_to node1) - before)) 0 $((9 * MIB - received))
        cp data/file old/
    done
}

@test "a source that changes while it is sent is never switched in" {
    cluster_start 1
    random_file data/file 8M
    with_artifact node1 data
    host_shape node1 24mbit
    start_controller first deploy --no-run --json
    wait_until 60 has_received node1 1
    printf changed | dd of=data/file bs=1M seek=7 conv=notrunc status=none
    await_controller first "$controller_pid"
    assert_status 1
    assert_error setup-failed node1 'data/file changed on the controller'
    [[ ! -e $(artifact_on node1) ]]
}

@test "a signal while the artifacts are being hashed still gives one JSON object" {
    cluster_start 1
    truncate --size 1T endless
    with_artifact node1 endless
    start_controller hashing deploy --json
    wait_until 60 test -d "$STATE/cache/data"
    kill -TERM "$controller_pid"
    await_controller hashing "$controller_pid"
    assert_status 143
    assert_json '[.ok, .command, .findings[0].id]' '[false,"deploy","interrupted"]'
}
