#!/usr/bin/env bats
# tune on real hosts and mpirun, with a NCCL whose speed follows its variables on a pretend clock.

load bare

setup() {
    cluster_start 2
}

teardown() {
    cluster_stop
}

# describe_tunable RULES: standard input continues the [env] section.
describe_tunable() {
    local name folder
    for name in node1 node2; do
        host_pretend_gpu "$name" 580.65.06 9.0
        folder=$(on_disk "$name" /usr/lib/pretend)
        install -D -t "$folder" "$BUILD_DIR"/tests/unit/tune/lib{tunable_nccl,pretend_clock}.so
        ln -sf libtunable_nccl.so "$folder/libnccl.so.2"
        ln -sf libtunable_nccl.so "$folder/libcuda.so.1"
    done
    describe 'node[1-2]' <<END
[env]
LD_LIBRARY_PATH = /usr/lib/pretend
LD_PRELOAD = /usr/lib/pretend/libpretend_clock.so
PRETEND_RULES = $1
$(cat)
END
    sed -i 's/^backend = host/check = no/' test.ini
}

@test "tune undoes what hurts, drops what breaks, and writes what it proved" {
    describe_tunable "NCCL_PROTO=LL:3 NCCL_NTHREADS=64:2 NCCL_MAX_NCHANNELS=2:0.8 \
NCCL_ALGO=Ring:0.5 NCCL_ALGO=Ring:wrong NCCL_ALGO=allreduce:Tree:hang" <<'END'
NCCL_PROTO = LL ; from a forum
END
    echo NCCL_NTHREADS=64 >"$(on_disk node2 /etc/nccl.conf)"
    sed -i 's/^min_bytes = 1K/min_bytes = 1\nfactor = 32/' test.ini # the first row has 0 bytes
    cp test.ini before.ini

    run_json tune --write --budget 1h
    assert_status 0
    assert_json '.tune | [.verdict, .written, .untried]' '["improved",true,[]]'
    assert_json .tune.env '{"NCCL_PROTO":null,"NCCL_MAX_NCHANNELS":"2","NCCL_NTHREADS":""}'
    assert_json '.tune.rows | map([.bytes, (.before.time_us, .after.time_us | round)])[0]' '[32,4500,800]'
    assert_json '[.tune.trials[] | select(.outcome != "measured") | .outcome]' '["wrong","timed-out"]'
    assert_json '[.findings[] | select(.id == "tune-setting-hurts") | .hosts, .message]' \
        '[["node1","node2"],"NCCL_PROTO=LL (in test.ini) costs run tiny 67% of its speed",["node2"],"NCCL_NTHREADS=64 (in /etc/nccl.conf) costs run tiny 33% of its speed"]'
    assert_equal "$(<test.ini)" "$(<before.ini)

; Measured by tune, for this run only.
[env run tiny]
unset NCCL_PROTO
NCCL_MAX_NCHANNELS = 2
; hides the NCCL_NTHREADS that the hosts' login or nccl.conf sets
NCCL_NTHREADS ="

    run_json run
    assert_json '.runs[0].rows[0].out_of_place.time_us | round' 800
    run --separate-stderr orchestrate exec -- printenv NCCL_PROTO
    assert_contains "$output" LL
    assert_nothing_left node1 node2
}

@test "tune says why it has nothing to offer" {
    run_json tune --budget soon
    assert_status 2
    sed -i '/^backend = host/d' test.ini
    run_json tune --write
    assert_status 0
    assert_json '[.tune.verdict, .findings[-1].id]' '["nothing-to-tune","tune-nothing"]'

    describe_tunable NCCL_ALGO=Tree:wrong <<END
NCCL_ALGO = Tree
[run own]
program = $PREFIX/bench/nccl-bench
args = --backend nccl -b 1K -e 1K -n 1 -c 0
END
    run_json tune own
    assert_status 1
    assert_json '[.tune.trials[].outcome]' '["wrong","measured"]'
    assert_error tune-start-failed '' 'passes without NCCL_ALGO=Tree (in test.ini)'
}
