#!/usr/bin/env bats
# The user's own nccl-tests: run through [run] program, and read by `import`.
# shellcheck disable=SC2154 # bats sets stderr

load controller
load rdma

LOGS=$BATS_TEST_DIRNAME/../fuzz/corpus/nccl_tests

teardown() {
    cluster_stop
}

# add_run NAME LINE...: a run of the stand-in, whose fault is its name.
add_run() {
    printf '%s\n' "[env run $1]" "FAULT = $1" "[run $1]" 'program = tests/all_gather_perf' "${@:2}" \
        >>test.ini
}

start_with_stand_in() {
    cluster_start 2
    install -D "$BATS_TEST_DIRNAME/stand-in-perf" tests/all_gather_perf
    describe 'node[1-2]' <<<$'slots = 2\n[artifact tests]\nsource = tests'
}

import_json() {
    run --separate-stderr "$CONTROLLER" import --json "$@"
}

@test "a program gives a result like nccl-bench's, by GPU, by host and on each host alone" {
    start_with_stand_in
    add_run by-gpu
    add_run by-host 'args = -t 2'
    add_run alone 'each_host = yes' 'gpus_per_rank = 2'
    printf '%s\n' '[run real]' "program = $PREFIX/bench/nccl-bench" \
        'args = --backend host --collective broadcast -b 1K -e 4K -f 2 -n 1 -w 0' >>test.ini
    run_json deploy
    assert_status 0
    assert_json '[.runs[1:][] | [.collective, .backend, .ranks, (.rows | length)] | join(" ")]' \
        '["all_gather nccl 4 2","all_gather nccl 4 2","all_gather nccl 2 2","all_gather nccl 2 2","broadcast host 4 3"]'
    assert_json '.runs[4] | [.hosts, .program, .datatype, .peak_busbw, .avg_busbw]' \
        '[["node2"],"tests/all_gather_perf","half",10,7.5]'
    assert_equal "$(cd "$STATE"/runs/*-by-host && echo rank?.node?.log)" \
        'rank0.node1.log rank1.node2.log'
    assert_equal "$(jq -c '.runs[0].rows' "$STATE"/runs/*-real/result.json)" \
        "$("$CONTROLLER" import --json "$STATE"/runs/*-real/rank0.node1.log | jq -c '.runs[0].rows')"

    run --separate-stderr orchestrate run by-host
    assert_contains "$output" 'by-host: all_gather of half, 4 ranks on 2 hosts'
    assert_contains "$output" 'PASS by-host: peak busbw 10.00 GB/s'
}

@test "a program that exits with 0 having measured nothing, or the wrong thing, fails" {
    start_with_stand_in
    add_run no-mpi
    add_run usage 'args = -Q'
    add_run stop
    add_run wrong
    add_run twice
    add_run slow 'min_busbw = 11'
    add_run then-wrong
    run_json deploy
    assert_status 1
    assert_json '[.runs[1:][] | [.complete, .passed]]' \
        '[[false,false],[false,false],[false,false],[true,false],[true,true],[true,false],[false,false]]'
    assert_json '[.findings[] | select(.severity == "error").id] | join(" ")' \
        'mpi-not-linked program-usage run-incomplete wrong-results bandwidth-low wrong-results'
    assert_json 'any(.findings[]; .id == "tables-left-out")' true
}

@test "import fails a whole NVLink board that gives under half of its rate" {
    cd "$BATS_TEST_TMPDIR"
    while read -r expected busbw gpu; do
        printf "#  Rank %d Group 0 Pid 7 on gpu1 device 0 [0x07] $gpu\n" {0..7} >board.log
        printf '%s\n' '#  size count type redop root time algbw busbw #wrong' \
            "  7000000000 1750000000 float sum -1 $((12250000 / busbw)) $((busbw * 4 / 7)) $busbw 0" \
            '# Out of bounds values : 0 OK' "# Avg bus bandwidth : $busbw" >>board.log
        import_json board.log
        assert_status "$expected"
        assert_json '[.findings[].id] | join(" ")' "$( ((expected == 0)) || echo bandwidth-low)"
    done <<'END'
1 175 NVIDIA H200
0 350 NVIDIA H200
0 35 NVIDIA H200 NVL
END
}

@test "a run fails on sockets beside RDMA ports, unless the cluster file asks for them" {
    start_with_stand_in
    host_add_hca node1 mlx5_0 InfiniBand 200
    host_add_hca node2 mlx5_0 InfiniBand 200
    add_run sockets
    add_run unseen
    run_json deploy --no-run
    run_json run sockets --repeat 2
    assert_status 1
    assert_error socket-fallback "node1 node2" "Using network Socket"
    assert_json '[.runs[] | .transport, .passed]' '["Socket",false,"Socket",false]'

    printf '%s\n' '[env]' 'NCCL_NET = Socket' >>test.ini
    run_json run sockets unseen
    assert_status 0
    assert_finding transport-unknown unknown "" "run unseen"
}

@test "import reads files, archives and standard input, and its status tells how they went" {
    cd "$BATS_TEST_TMPDIR"
    gzip <"$LOGS/ok-2hosts-all-types.log" >types.gz
    import_json types.gz - <"$LOGS/ok-2hosts-all_gather.log"
    assert_status 0
    assert_json '[.runs[] | [.source, .collective, .datatype, .peak_busbw]]' \
        '[["types.gz:1","all_reduce",null,0.23],["standard input:1","all_gather","float",0.71]]'

    import_json --csv rows.csv "$LOGS/fail-rank-killed.log"
    assert_status 1
    assert_json '.runs[0] | [.complete, .rows[4].in_place.busbw]' '[false,null]'
    assert_error rank-died node2
    assert_equal "$(grep -c 16777216 rows.csv)" 1

    import_json "$LOGS/ok-2hosts.json" "$LOGS/fail-no-mpi.log"
    assert_status 1
    assert_json '[.runs[] | [.passed, .peak_busbw]]' '[[true,1.481445],[false,0]]'
    assert_error mpi-not-linked ''

    echo 'no table here' >notes.txt
    import_json notes.txt absent.log types.gz
    assert_status 2
    assert_json '.runs | length' 1
    assert_contains "$stderr" 'notes.txt has no nccl-tests table'
    assert_contains "$stderr" 'cannot read absent.log'
    import_json types.gz absent.log --prometheus out.prom
    assert_contains "$(<out.prom)" 'nccl_orchestrate_ok{cluster=""} 0'
}
