#!/usr/bin/env bats
# Fetching files from the hosts.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

has_part() {
    [[ -n $(find got/node1/.nccl-orchestrate-partial -type f -size +1M 2>/dev/null) ]]
}

@test "a tree arrives whole under its host's name, and only what differs comes a second time" {
    cluster_start 2
    for name in node1 node2; do
        as_tester "$name" sh -e <<'END'
mkdir -p out/step-1/empty out/many && cd out
hostname >step-1/model && : >step-1/nothing && echo odd >"$(printf 'a b\n$(c)\377')"
(cd many && seq 600 | xargs touch)
ln -s step-1 latest && ln -s /etc/passwd absolute && ln -s ../../.. up
chmod 4755 step-1/model
END
    done
    run_json collect out/ got
    assert_status 0
    assert_json '[.hosts[] | [.files, .bytes, .fetched_bytes]]' '[[603,10,10],[603,10,10]]'
    assert_finding not-collected warning "node1 node2" "out/absolute: this link is left out"
    assert_finding not-collected warning "node1 node2" "out/up: this link is left out"
    diff -r --no-dereference --exclude absolute --exclude up "$(host_home node2)/out" got/node2/out
    assert_equal "$(ls -A got/node1) $(stat -c %a got/node1/out/latest/model)" "out 755"

    echo NODE1 >got/node1/out/step-1/model
    as_tester node2 chmod 0 out/step-1/nothing
    run_json collect out got
    assert_status 1
    assert_json '[.hosts[].fetched_bytes]' '[6,0]'
    assert_equal "$(<got/node1/out/step-1/model)" node1
    assert_error not-collected node2 "nothing: Permission denied"

    # A link that is here already is not followed either.
    mkdir outside
    rm -r got/node1/out/many
    ln -s "$PWD/outside" got/node1/out/many
    run_json collect --limit node1 out got
    assert_error not-collected node1 "is in the way"
    assert_equal "$(ls -A outside)" ""
    run_json collect absent got
    assert_error not-collected "node1 node2" "absent does not exist there"
}

@test "a copy that was cut short goes on where it stopped, unless the file has changed" {
    cluster_start 1
    model=$(host_home node1)/model
    head -c 40M /dev/urandom >"$model"
    orchestrate exec -- true
    host_shape node1 8mbit
    start_controller first collect model got
    wait_until 60 has_part
    kill -KILL "$controller_pid"
    await_controller first "$controller_pid"
    [[ ! -e got/node1/model ]]
    cp -a got changed
    host_shape node1 10gbit

    run_json collect model got
    assert_json '.hosts[0] | .bytes - .fetched_bytes > 1000000' true
    cmp "$model" got/node1/model
    echo different | dd of="$model" conv=notrunc status=none
    run_json collect model changed
    assert_json '.hosts[0].fetched_bytes' $((40 << 20))
    cmp "$model" changed/node1/model
}

@test "a file that grows meanwhile is taken only if nothing but its end is new" {
    cluster_start 1
    out=$(host_home node1)/out
    mkdir -p "$out" got/node1/out
    head -c 40M /dev/urandom >"$out/a-torn"
    echo new | tee "$out/b-begun" >"$out/c-half"
    printf 'one\ntwo\n' >"$out/d-log"
    echo 'old and whole' >got/node1/out/b-begun
    echo old >got/node1/out/c-half
    echo one >got/node1/out/d-log
    orchestrate exec -- true
    host_shape node1 8mbit
    start_controller slow --json collect out got
    wait_until 60 has_part
    echo different | dd of="$out/a-torn" conv=notrunc status=none
    echo more | tee -a "$out"/* >/dev/null
    host_shape node1 10gbit
    await_controller slow "$controller_pid"
    assert_status 1
    assert_finding not-collected error node1 "a-torn: it was rewritten"
    assert_finding not-collected error node1 "c-half: it is being rewritten"
    assert_finding not-collected warning node1 "d-log: it is still being written"
    assert_equal "$(cat got/node1/out/*)" $'old and whole\nold\none\ntwo'
}
