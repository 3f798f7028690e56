#!/usr/bin/env bats
# What version 0.1.0 stored on a lab: a deploy that was marked as the baseline, an isolate
# --all-pairs, and a run that failed before it measured. Only paths and the kernel's name are edited.
# shellcheck disable=SC2154 # bats and the helpers set these

load controller

RELEASED=$BATS_TEST_DIRNAME/released/lab
RUN=20261231-055224-small
ISOLATION=20261231-055229-isolate
EXPORTS=(--html out.html --csv out.csv --junit out.xml --prometheus out.prom)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    describe 'node[1-2]' </dev/null
    rm -rf "$STATE"
    mkdir -p "$STATE"
    cp -r "$RELEASED"/. "$STATE"
}

teardown() {
    rm -rf "$STATE"
    refute_sanitizer_reports
}

read_export() {
    output=$("$BATS_TEST_DIRNAME/read-export" "$1" 3>&- 4>&-)
}

# assert_kept FILTER FILE STORED: each member of that part of the file is in that of the output.
assert_kept() {
    assert_json "($1) as \$shown | $(jq -c "$3" "$2") | with_entries(select(.value != \$shown[.key]))" '{}'
}

@test "the released run, its baseline mark and its isolation open whole in every export" {
    run_json history
    assert_json '[.findings, (.runs[] | .id, .verdict, .baseline), (.isolations[] | .id, .verdict)]' \
        "[[],\"$RUN\",\"pass\",true,\"$ISOLATION\",\"unknown\"]"

    run_json report small "${EXPORTS[@]}"
    assert_json '[.findings, .stored.verdict]' '[[],"pass"]'
    assert_kept '.runs[0]' "$RELEASED/runs/$RUN/result.json" '.runs[0]'
    assert_kept .stored.hosts.lab3 "$RELEASED/runs/$RUN/facts.json" .hosts.lab3
    assert_contains "$(<out.html)" "peak busbw 122."
    assert_contains "$(<out.html)" "nccl-host3:1 --allow-run-as-root"
    read_export out.csv
    assert_json 'map(.busbw | tonumber)' \
        "$(jq -c '[.runs[0].rows[].out_of_place.busbw]' "$RELEASED/runs/$RUN/result.json")"
    read_export out.xml
    assert_json '[.tests, .failures, .errors]' '[1,0,0]'
    read_export out.prom
    assert_json 'map(select(.name == "nccl_orchestrate_busbw_bytes_per_second")) | length' 3

    # Its `ok` is true, though it was inconclusive.
    run_json report isolate "${EXPORTS[@]}"
    assert_json '[.findings, .stored.verdict]' '[[],"unknown"]'
    assert_kept '.stored + {suspects, rounds, matrix}' "$RELEASED/isolations/$ISOLATION/isolation.json" \
        'del(.ok)'
    assert_contains "$(<out.html)" '<figure id="matrix">'
    assert_contains "$(<out.csv)" lab2,lab1,host,0.286197
    assert_contains "$(<out.xml)" '<error type="inconclusive"'
    assert_contains "$(<out.prom)" 'verdict="unknown"} 1'
    assert_contains "$(orchestrate report isolate)" "a healthy pair gets 209 MB/s"
    diff -r "$RELEASED" "$STATE"
}

@test "the released record of a run that measured nothing stands until a later result" {
    run_json report "${EXPORTS[@]}"
    assert_json '.stored | [.verdict, .findings[].id]' '["fail","mpi-missing","run-skipped"]'
    assert_contains "$(<out.xml)" '<failure type="mpi-missing"'
    assert_contains "$(<out.prom)" 'verdict="fail"} 1'
    run in_terminal '' "$CONTROLLER" test.ini report
    assert_contains "$output" $'[mpi-missing]\r\n  fix: correct [mpi] home\r\n'

    mkdir "$STATE/runs/later"
    cp "$STATE/runs/$RUN/facts.json" "$STATE/runs/later"
    jq '.time = "2027-01-01T00:00:00.000Z" | .batch = "later"' "$STATE/runs/$RUN/result.json" \
        >"$STATE/runs/later/result.json"
    run_json compare
    assert_status 0
    assert_json '.comparisons[0] | [.before, .after]' "[\"$RUN\",\"later\"]"
}
