#!/usr/bin/env bats
# compare and the soak test, on real runs.
# shellcheck disable=SC2154 # bats and the helpers set these

load controller

setup() {
    cluster_start 2
}

teardown() {
    cluster_stop
}

has_results() {
    (($(find "$STATE/runs" -name result.json 2>/dev/null | wc -l) >= $1))
}

@test "compare passes an unchanged cluster, fails a slower link, and says what changed" {
    mkdir tools
    echo one >tools/file
    sed -i 's/^min_bytes.*/min_bytes = 256K/; s/^max_bytes.*/max_bytes = 512K\ncheck = no/' test.ini
    printf '[artifact tools]\nsource = tools\n[env run tiny]\nHF_TOKEN = hunter2 x\n' >>test.ini
    orchestrate deploy --no-run
    # So slow that a busy machine's delays are small beside a call.
    host_shape node2 20mbit
    orchestrate run
    run_json compare --set-baseline
    local baseline
    baseline=$(jq -r '.baselines[0]' <<<"$output")
    orchestrate run
    run_json compare
    assert_status 0
    assert_json '.comparisons[0] | [.before, .changes]' "[\"$baseline\",[]]"

    echo two >tools/file
    printf '[env node2]\nPROXY = http://me:hunter2@proxy\n[mpi]\nargs = -x API_KEY=hunter2\n' >>test.ini
    orchestrate deploy --no-run
    host_shape node2 10mbit
    run_json run
    assert_error bandwidth-low "" "slower than $baseline"
    assert_json '.runs[0] | [.verdict, .regressed, .compared_with]' "[\"fail\",true,\"$baseline\"]"
    run_json compare
    assert_status 1
    assert_error bandwidth-low "" "slower than $baseline"
    assert_json '[.comparisons[0].changes[] | [.name, .hosts]] | sort' \
        '[["PROXY",["node2"]],["[mpi] args",[]],["tools",["node1","node2"]]]'
    run grep -r hunter2 "$STATE/runs"
    assert_status 1
    run orchestrate compare "$baseline"
    assert_contains "$output" "PROXY on node2: (not set) -> ***"

    orchestrate compare --clear-baseline
    run_json compare
    assert_json ".comparisons[0].before == \"$baseline\"" false
}

@test "a soak gives percentiles of its repeats, also after Ctrl-C, and report gives the same" {
    run_json run --repeat 0
    assert_status 2
    printf '[env]\nUCX_LARGE = %040000d\n[mpi]\nargs = -np 5\n' 0 >>test.ini
    run_json run --repeat 3 --duration 1h
    assert_status 0
    assert_equal "$(stat -c %h "$STATE"/runs/*/facts.json | xargs)" "3 3 3"
    assert_json '.soak[0] | [.repeats, .failed, (.rows | length)]' '[3,0,3]'
    assert_json '(.soak[0].peak_busbw | [.min, .p50, .max]) == ([.runs[].peak_busbw] | sort)' true

    run_json report
    assert_json '[.stored.findings[] | select(.id == "mpi-slots")] | length' 1 # from before the runs

    start_controller soak run --duration 1h
    wait_until 90 has_results 5
    kill -INT "$controller_pid"
    await_controller soak "$controller_pid"
    assert_status 130
    assert_contains "$output" "repeats passed; median peak busbw"
    refute_contains "$output" "in place"
    assert_contains "$(orchestrate report)" "$(grep "^PASS tiny" <<<"$output")"

    sed -i '/^iterations/a min_busbw = 1000' test.ini
    run_json run --duration 0.001s
    assert_status 1
    assert_json '.soak[0] | [.repeats, .failed]' '[1,1]'

    printf '[run broken]\nprogram = /bin/true\n' >>test.ini
    run_json run broken --duration 1h
    assert_json '[.soak[0].failed, any(.findings[]; .id == "soak-stopped")]' '[5,true]'
}
