#!/usr/bin/env bats
# What users and their jobs write inside an artifact is never lost, and what is private is not sent.
# shellcheck disable=SC2154,SC2016 # bats and controller.bash set these; the hosts expand their own

load artifacts

DATA=/home/tester/nccl-orchestrate/test/artifacts/data

teardown() {
    cluster_stop
}

# in_artifact HOST SCRIPT
in_artifact() {
    as_tester "$1" sh -ec "cd $DATA; $2"
}

# contents HOST FOLDER: "path=contents" of every file, on one line.
contents() {
    as_tester "$1" sh -ec "cd $2; grep -r . | tr : = | LC_ALL=C sort | xargs"
}

assert_changes() {
    assert_json '[.hosts[0].changes[] | select(contains("artifact data:"))] | join("\n")' \
        "$(printf '%s\n' "$@")"
}

@test "files written on the host outlast new versions, the artifact's removal and destroy" {
    cluster_start 1
    mkdir -p data/{old,logs}
    echo 1 | tee data/{code,edited,dropped,dropped-edited,old/a,old/b,logs/readme} >/dev/null
    with_artifact node1 data
    orchestrate deploy --no-run
    in_artifact node1 'mkdir out; echo mine | tee out/ckpt.pt logs/run old/notes'
    run_json deploy --no-run
    assert_statuses ok

    in_artifact node1 'echo mine | tee edited dropped-edited taken same; ln -s out latest'
    rm -r data/{dropped,dropped-edited,old}
    echo 2 | tee data/{code,taken} >/dev/null
    echo mine >data/same
    chmod 555 data/logs
    run_json deploy --dry-run
    assert_changes '- artifact data: dropped' '- artifact data: the 2 files that we wrote in old/' \
        "~ artifact data: "{edited,taken}" (the host's own copy goes to kept/)"
    run_json deploy --no-run
    assert_status 0
    assert_finding file-kept warning node1 "are in $PREFIX/kept"
    local mine='dropped-edited=mine logs/run=mine old/notes=mine out/ckpt.pt=mine'
    assert_equal "$(contents node1 "$DATA")" "code=2 dropped-edited=mine edited=1 logs/readme=1 $(
    )logs/run=mine old/notes=mine out/ckpt.pt=mine same=mine taken=2"
    assert_equal "$(contents node1 "$PREFIX/kept")" 'data/edited=mine data/taken=mine'
    assert_equal "$(in_artifact node1 'cat latest/ckpt.pt; stat -c %a logs' | xargs)" 'mine 555'
    run_json deploy --no-run
    assert_statuses ok

    describe node1 </dev/null
    run_json deploy --no-run
    assert_finding file-kept warning node1 "stays: $DATA/"
    assert_equal "$(contents node1 "$DATA")" "$mine"
    with_artifact node1 data
    orchestrate deploy --no-run
    assert_equal "$(in_artifact node1 'cat code out/ckpt.pt' | xargs)" '2 mine'

    in_artifact node1 'echo mine | tee ../beside'
    run_json destroy
    assert_finding prefix-kept warning node1 artifacts/data
    assert_equal "$(contents node1 "$DATA")" "$mine"
    assert_equal "$(as_tester node1 cat "$PREFIX/store/data/beside")" mine
}

@test "a running job keeps its version, and what it writes joins the new one" {
    cluster_start 1
    mkdir data
    echo 1 >data/code
    echo 1 >data/dropped
    with_artifact node1 data
    orchestrate deploy --no-run
    start_controller job launch -- sh -ec "cd $DATA; mkdir out; echo 1 >out/first
        until [ -e ~/go ]; do sleep 0.1; done
        cat code dropped out/first; echo 2 >out/second; echo 2 >late"
    local job=$controller_pid
    wait_until 60 test -e "$(artifact_on node1)/out/first"

    rm data/dropped
    for version in 2 3; do
        echo "$version" >data/code
        run_json deploy --no-run
        assert_status 0
        assert_finding files-in-use note node1 'the old version stays while job'
    done
    assert_equal "$(contents node1 "$DATA")" 'code=3 out/first=1'
    describe node1 </dev/null
    run_json deploy --no-run
    assert_finding files-in-use note node1 'not removed while job'

    as_tester node1 touch /home/tester/go
    await_controller job "$job"
    assert_status 0
    assert_equal "$(xargs <<<"$output")" '1 1 1'
    assert_equal "$(contents node1 "$DATA")" 'code=3 late=2 out/first=1 out/second=2'
    with_artifact node1 data
    run_json deploy --no-run
    assert_changes '- artifact data: what we wrote in its old versions'
    assert_equal "$(contents node1 "$DATA")" 'code=3 late=2 out/first=1 out/second=2'
    assert_equal "$(find "$(store_on node1)" -maxdepth 1 -name 'version-*' | wc -l)" 1
}

@test "a running job goes on finding its own version's programs" {
    cluster_start 1
    mkdir -p data/bin
    printf '%s\n' '#!/bin/sh -e' 'touch ~/started; until [ -e ~/go ]; do sleep 0.1; done' \
        'helper; "${0%/*}/bin/helper"' >data/train
    printf '#!/bin/sh\necho old\n' >data/bin/helper
    chmod +x data/train data/bin/helper
    with_artifact node1 data
    orchestrate deploy --no-run
    start_controller job launch -- "$DATA/train"
    local job=$controller_pid
    wait_until 60 test -e "$(host_home node1)/started"
    sed -i s/old/new/ data/bin/helper
    orchestrate deploy --no-run
    run --separate-stderr orchestrate launch -- helper
    assert_equal "$output" new
    as_tester node1 touch /home/tester/go
    await_controller job "$job"
    assert_equal "$status $(xargs <<<"$output")" '0 old old'
}

@test "on a shared home, a built artifact keeps the files of a job on another host" {
    cluster_start 3
    hosts_share_home node{1..3}
    mkdir data
    echo 1 >data/code
    with_artifact 'node[1-3]' data
    printf '%s\n' 'build = cp code "$OUT"' '[run own]' 'program = data/code' >>test.ini
    chmod +x data/code
    orchestrate deploy --no-run
    start_controller job launch --limit node3 -- sh -ec "cd $DATA; mkdir out; echo 1 >out/first
        until [ -e ~/go ]; do sleep 0.1; done; cat code; echo 2 >late"
    local job=$controller_pid
    wait_until 60 test -e "$(artifact_on node1)/out/first"
    echo 2 >data/code
    run_json deploy --no-run --limit 'node[1-2]'
    assert_finding files-in-use note 'node1 node2' 'the old version stays while job'
    as_tester node1 touch /home/tester/go
    await_controller job "$job"
    assert_equal "$status $output" '0 1'

    sed -i 's/cp code/cp -p code/' test.ini
    run_json run own
    assert_error deploy-due 'node1 node2 node3' 'outdated code'
    run_json destroy
    assert_status 0
    assert_equal "$(as_tester node2 find "$PREFIX" -type f -not -name '.*' -printf '%P\n' | sort | xargs)" \
        'artifacts/data/late artifacts/data/out/first'
}

@test "a store without records, and a switch that was cut short, lose nothing" {
    cluster_start 1
    mkdir data
    echo 1 | tee data/{code,dropped} >/dev/null
    with_artifact node1 data
    orchestrate deploy --no-run
    # Version 0.1.0 left the same, but for the record.
    rm "$(store_on node1)"/written-in-* data/dropped
    in_artifact node1 'echo mine >ckpt'
    orchestrate deploy --no-run
    assert_equal "$(contents node1 "$DATA")" 'ckpt=mine code=1'

    # The link has moved, and the user's files have not.
    as_tester node1 sh -ec "cd $PREFIX/store/data; old=\$(basename \$(readlink $DATA))
        cp -a \$old version-newest; cp written-in-\$old written-in-version-newest;
        rm version-newest/ckpt
        ln -sfn ../store/data/version-newest $DATA"
    orchestrate deploy --no-run
    assert_equal "$(contents node1 "$DATA")" 'ckpt=mine code=1'
    rm "$(store_on node1)"/written-in-*
    orchestrate destroy
    assert_equal "$(contents node1 "$PREFIX/artifacts")" data/ckpt=mine
}

@test "private and excluded files stay behind, and an emptied source is refused" {
    cluster_start 1
    mkdir -p data/{.git,.ssh,.aws,sub/raw,raw,sub/__pycache__}
    echo 1 >data/sub/__pycache__/code.cpython-312.pyc
    echo 1 | tee data/{.envrc,.netrc,.git-credentials,.ssh/id_rsa,.aws/credentials} >/dev/null
    echo 1 | tee data/{code,.git/config,.env,sub/.env.local,sub/raw/a,raw/a,a.ckpt} >/dev/null
    with_artifact node1 data
    orchestrate deploy --no-run --state-dir data/state
    assert_equal "$(contents node1 "$DATA")" 'a.ckpt=1 code=1 raw/a=1 sub/raw/a=1'
    echo 'exclude = *.ckpt /raw !.env' >>test.ini
    orchestrate deploy --no-run --state-dir data/state
    assert_equal "$(contents node1 "$DATA")" '.env=1 code=1 sub/raw/a=1'
    sed 's/ckpt /ckpt,/' test.ini >commas.ini
    run "$CONTROLLER" commas.ini show
    assert_contains "$output" 'commas.ini:15: exclude cannot hold'

    mv data mounted
    mkdir -p data/folder
    touch data/folder/.gitkeep
    run --separate-stderr orchestrate deploy --state-dir mounted/state
    assert_status 2
    assert_contains "$stderr" 'data has no file to send'
    assert_equal "$(contents node1 "$DATA")" '.env=1 code=1 sub/raw/a=1'
}

@test "run refuses an outdated program, and can be interrupted while it hashes" {
    cluster_start 1
    mkdir data
    printf '#!/bin/sh\nexit 9\n' >data/perf
    chmod +x data/perf
    with_artifact node1 data
    printf '[run own]\nprogram = data/perf\n' >>test.ini
    orchestrate deploy --no-run
    cp -p data/perf first
    echo '# changed' >>data/perf
    run_json run own
    assert_error deploy-due node1 'run own would measure an outdated perf'
    run_json run tiny
    assert_status 0
    cp -p first data/perf
    in_artifact node1 'echo "# changed" >>perf'
    run_json run own
    assert_error deploy-due node1 'run own would measure an outdated perf'

    truncate --size 1T data/endless
    start_controller hashing launch -- true
    wait_until 60 sh -c "ls -l /proc/$controller_pid/fd | grep -q endless"
    kill -INT "$controller_pid"
    await_controller hashing "$controller_pid"
    assert_status 130
}
