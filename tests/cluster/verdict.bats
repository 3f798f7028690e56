#!/usr/bin/env bats
# One verdict in the exit status, the terminal, JSON, history and every export. run_json holds the
# exit status and JSON equal in all other files.
# shellcheck disable=SC2154 # bats and the helpers set these

load controller

EXPORTS=(--html out.html --junit out.xml --prometheus out.prom)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    describe 'node[1-2]' </dev/null
    rm -rf "$STATE"
}

teardown() {
    cluster_stop
}

assert_exports() {
    local verdict=$1 faults
    case $verdict in
    pass) faults='[false,false]' ;;
    fail) faults='[true,false]' ;;
    unknown) faults='[false,true]' ;;
    esac
    assert_equal "$("$BATS_TEST_DIRNAME/read-export" out.xml | jq -c '[.failures > 0, .errors > 0]')" "$faults"
    assert_equal "$(grep -oP '^nccl_orchestrate_verdict.*verdict="\K\w+(?="} 1)' out.prom)" "$verdict"
    assert_equal "$(grep -oP '^nccl_orchestrate_ok\S* \K.*' out.prom)" "$([[ $verdict == pass ]] && echo 1 || echo 0)"
    assert_equal "$(grep -oP 'id="verdict".*?<strong>\K[A-Z]+' out.html)" "${verdict^^}"
}

assert_reported() {
    rm -f out.*
    run_json report "${EXPORTS[@]}"
    assert_json .stored.verdict "$1"
    assert_exports "$1"
    run --separate-stderr orchestrate report
    assert_equal "${lines[-1]%% *}" "${1^^}"
}

# assert_everywhere VERDICT STATUS ARG...: the command says so, and so does a report after it.
assert_everywhere() {
    rm -f out.*
    run --separate-stderr orchestrate "${@:3}" "${EXPORTS[@]}"
    assert_status "$2"
    local last=${stderr##*$'\n'}
    (($2 == 2)) || last=${lines[-1]}
    assert_equal "${last%% *}" "${1^^}"
    assert_exports "$1"
    assert_reported "$1"
}

assert_history() {
    run_json history
    assert_json "[.runs[], .isolations[]] | max_by(.time).verdict" "$1"
    run orchestrate history
    assert_equal "$(awk '/^20/ { verdict = $2 } END { print verdict }' <<<"$output")" "${1^^}"
}

has_results() {
    (($(find "$STATE/runs" -name result.json | wc -l) >= $1))
}

# store DAY SPEED [FILTER]: a made-up run of that day, at that share of the first one's bandwidth.
store() {
    [[ -d made-up ]] || "$BATS_TEST_DIRNAME/make-up-results" made-up 2
    local folder=$STATE/runs/202603$1-120000-tiny
    mkdir -p "$STATE/runs"
    cp -r made-up/runs/*-big "$folder"
    jq --argjson speed "$2" '.ok = true | .findings = [] | .runs[0] |= (.name = "tiny" | .passed = true |
        (.rows[] | .in_place, .out_of_place) |= (.busbw *= $speed | .time_us /= $speed) | '"${3-.})" \
        made-up/runs/*-big/result.json >"$folder/result.json"
}

assert_compared() {
    run_json compare
    assert_json '[.verdict, .comparisons[0].before[6:8]] | join(" ")' "$*"
}

@test "deploy, run and isolate show one verdict everywhere, whatever their outcome" {
    TINY_MAX_BYTES=1K cluster_start 2
    assert_everywhere pass 0 deploy
    assert_history pass
    assert_everywhere unknown 3 isolate
    assert_history unknown
    assert_contains "$(<out.prom)" 'peak_busbw_bytes_per_second{cluster="test",run="tiny"'

    sed -i '/^iterations/a min_busbw = 1000' test.ini
    assert_everywhere fail 1 run
    assert_history fail
    sed -i '/^min_busbw/d' test.ini

    orchestrate run --junit killed.xml
    start_controller soak run --duration 1h --junit killed.xml
    wait_until 90 has_results 5
    kill -KILL "$controller_pid"
    await_controller soak "$controller_pid"
    assert_reported unknown
    assert_contains "$stderr" "recorded no end"
    assert_contains "$(<killed.xml)" '<testsuites tests="1" failures="0" errors="1">'
    assert_nothing_left node1 node2

    printf '[artifact gone]\nsource = gone\n' >>test.ini
    assert_everywhere unknown 2 deploy
    describe 'node[1-2]' </dev/null
    run_json launch -- sh -c 'hostname | grep -q node1 && sleep 60'
    assert_json '[.hosts[].verdict]' '["unknown","fail"]'
    describe 'node1, node2:23' </dev/null
    assert_everywhere unknown 3 run
    run_json run
    assert_json '[.hosts[].verdict]' '["unknown","unknown"]'
    run_json exec -- true
    assert_json '[.hosts[].verdict]' '["pass","unknown"]'
    run_json exec --limit node1 -- false
    assert_json '[.hosts[].verdict]' '["fail"]'
}

@test "a run on a full disk, or locked out, leaves no earlier pass to publish" {
    mkdir -p "$STATE"
    mount -t tmpfs -o size=256K state "$STATE"
    store 01 1
    store 02 1
    assert_reported pass
    cat /dev/zero >"$STATE/filler" || true
    run flock "$STATE/lock" "$CONTROLLER" test.ini run
    assert_status 3
    assert_reported unknown
    rm "$STATE/filler"

    run flock "$STATE/lock" "$CONTROLLER" test.ini run
    assert_reported unknown
    assert_contains "$(<out.xml)" '<error type="locked"'
    run_json compare
    assert_status 3
    assert_finding run-skipped unknown "" "report 20260302-120000-tiny"
    run_json report tiny
    assert_json .stored.verdict pass
    mv "$STATE/last-run.json" "$STATE/unmeasured.json" # as version 0.1 named it
    assert_reported unknown
    umount "$STATE"
}

@test "a regression is never the next baseline, and a slow decline shows" {
    store 01 1
    store 02 1
    store 03 0.21
    assert_compared fail 02
    store 04 0.21
    assert_compared fail 02
    store 05 1
    assert_compared pass 02
    store 06 0.96
    store 07 0.92
    assert_compared pass 06
    store 08 0.88
    assert_compared fail 01
    store 09 2
    store 10 1
    assert_compared fail 09
    store 11 0.5 '.ranks = 8'
    run_json compare 20260310 20260311
    assert_finding not-compared unknown "" "had 16 ranks"
    assert_status 3
}

@test "with a marked baseline a regression fails history and every export, until it is accepted" {
    store 01 1
    store 02 0.21
    assert_reported pass
    orchestrate compare --set-baseline 20260301
    assert_reported fail
    assert_contains "$stderr" "slower than 20260301-120000-tiny"
    assert_history fail
    assert_equal "$(orchestrate report --csv - | cut -d, -f9 | sort -u | xargs)" "false passed"
    orchestrate compare --set-baseline
    assert_reported pass
}

# record TIME BATCH FINDINGS: how the last command ended.
record() {
    jq -n --arg time "$1" --arg batch "$2" --argjson findings "$3" \
        '{format: 1, time: $time, batch: $batch, findings: $findings}' >"$STATE/last-run.json"
}

@test "passing results do not hide a failed repeat, a run that did not start, or a killed command" {
    store 01 1
    store 02 1 '.passed = false'
    store 03 1
    sed -i 's/"format": 1,/& "batch": "soak",/' "$STATE"/runs/2026030[23]*/result.json
    run_json compare
    assert_error run-failed "" 20260302-120000-tiny

    store 04 1
    record 2026-03-04T13:00:00.000Z 20260304-120000-tiny '[]'
    assert_compared pass 03
    record 2026-03-04T13:00:00.000Z 20260304-120000-tiny '[{"id": "ssh-unreachable", "severity": "error"}]'
    run_json compare
    assert_finding run-skipped unknown "" "outside its stored runs"

    # A command that was locked out replaced the record of one that was then killed.
    record 2026-03-04T11:00:00.000Z "" '[{"id": "locked", "severity": "error"}]'
    assert_reported unknown
}

@test "Prometheus shows all the repeats of a soak" {
    store 01 1
    store 02 0.5 '.passed = false'
    store 03 2
    sed -i 's/"format": 1,/& "batch": "soak",/' "$STATE"/runs/*/result.json
    assert_reported fail
    output=$("$BATS_TEST_DIRNAME/read-export" out.prom | jq 'map({key: .name[17:], value}) | from_entries')
    assert_json '[.run_passed, .run_repeats, .run_failed_repeats] | map(round)' '[0,3,1]'
    assert_json '.peak_busbw_bytes_per_second / .lowest_peak_busbw_bytes_per_second | round' 2
}

@test "import shows one verdict, and an export replaces only an earlier one of its kind" {
    local logs=$BATS_TEST_DIRNAME/../fuzz/corpus/nccl_tests option
    cp "$logs/ok-2hosts-all_gather.log" a.log
    cp a.log b.log
    run "$CONTROLLER" import a.log "${EXPORTS[@]}"
    assert_status 0
    assert_exports pass
    run "$CONTROLLER" import "$logs/fail-rank-killed.log" "${EXPORTS[@]}"
    assert_status 1
    assert_exports fail
    run "$CONTROLLER" import absent.log "${EXPORTS[@]}"
    assert_status 2
    assert_exports unknown
    for option in html csv junit prometheus; do
        run "$CONTROLLER" import "--$option" ./*.log
        assert_status 2
        assert_contains "$output" "a.log is no earlier export"
    done
    cmp a.log b.log
    run "$CONTROLLER" import a.log --csv out.html
    assert_status 2
}
