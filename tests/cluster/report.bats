#!/usr/bin/env bats
# Stored results and their exports. No host is started, so none can have been contacted.
# shellcheck disable=SC2016,SC2154 # the hostile text is literal, and bats sets stderr

load controller

HOSTILE='=1+1"><img src=x onerror=alert(1)></style></svg><script>alert(2)</script>]]>&amp;\n,{}%s'

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    describe 'node[1-2]' </dev/null
    rm -rf "$STATE"
}

teardown() {
    rm -rf "$STATE"
    refute_sanitizer_reports
}

make_up() {
    "$BATS_TEST_DIRNAME/make-up-results" "$STATE" "$@"
}

read_export() {
    output=$("$BATS_TEST_DIRNAME/read-export" "$1" 3>&- 4>&-)
}

# assert_text FILTER PART: the first element that the filter selects has this in its text.
assert_text() {
    assert_contains "$(jq -r "first(.[] | select($1)).text" <<<"$output")" "$2"
}

@test "a released version's run opens whole, beside damaged and newer ones" {
    mkdir -p "$STATE"
    cp -r "$BATS_TEST_DIRNAME/released/runs" "$STATE"
    local first=("$STATE"/runs/*) name
    for name in again cut newer rowless killed; do
        cp -r "${first[0]}" "$STATE/runs/20990101-000000-$name"
    done
    truncate -s 300 "$STATE"/runs/*-cut/result.json
    sed -i 's/"format": 1/"format": 2/' "$STATE"/runs/*-newer/result.json
    sed -i 's/"busbw": .*/"busbw": "x",/' "$STATE"/runs/*-rowless/result.json
    rm "$STATE"/runs/*-killed/result.json

    run_json history
    assert_status 0
    assert_json '[.runs[].id] | join(" ")' "${first[0]##*/} 20990101-000000-again"
    assert_json '[.findings[] | select(.id == "result-unreadable")] | length' 4
    assert_contains "$stderr" "needs a newer nccl-orchestrate"
    run_json report "${first[0]}" --html old.html
    assert_json '.runs[0] | [.rows, .rank_times, .hosts, .library, .peak_busbw]' \
        "$(jq -c '.runs[0] | [.rows, .rank_times, .hosts, .library, .peak_busbw]' "${first[0]}/result.json")"
    assert_json .stored.hosts "$(jq -c .hosts "${first[0]}/facts.json")"
    assert_contains "$(<old.html)" 'export HF_TOKEN=*** '
    refute_contains "$(<old.html)$output" "fixture value"
    run_json compare
    assert_finding run-skipped unknown "" "left a result that cannot be read"
    assert_json '.comparisons[0] | [.regressed, .changes, (.rows | length)]' '[false,[],4]'

    for name in 2099 20990101-000000-cut nothing; do
        run_json report "$name"
        assert_status 2
    done
    run_json history tinny
    assert_error bad-input "" 'did you mean "tiny"'
}

@test "compare fails a later run that did not pass, shows its new NCCL, and will not mark it" {
    make_up 2
    cp -r "$STATE"/runs/20260301-120000-big "$STATE"/runs/20260302-120000-big
    run_json compare
    assert_error bad-input "" "no other passing result"
    sed -i 's/2\.28\.3/2.29.2/g' "$STATE"/runs/20260302-120000-big/*.json
    run_json compare 20260301-12
    assert_json '.comparisons[0].changes | map([.name, .before, .after, .hosts])' \
        '[["Library in use","NCCL 2.28.3","NCCL 2.29.2",[]],["NCCL","2.28.3","2.29.2",["gpu001","gpu002"]]]'
    assert_status 1
    assert_error run-failed "" 20260302-120000-big
    sed -i 's/"passed": false/"passed": true/; s/"error"/"note"/' "$STATE"/runs/20260301-120000-big/result.json
    run_json compare big
    assert_json '.comparisons | map([.before, .after])' '[["20260301-120000-big","20260302-120000-big"]]'
    run_json compare --set-baseline
    assert_error bad-input "" "cannot be a baseline"
    sed -i 's/"name": "big"/"name": "other"/' "$STATE"/runs/20260302-120000-big/result.json
    run_json compare big
    assert_json '.comparisons | map([.before, .name])' '[["20260301-120000-big","other"]]'
}

@test "with nothing stored, history is empty, the others say so, and no file is left" {
    run_json history
    assert_json '[.ok, .runs]' '[true,[]]'
    run_json compare
    assert_error bad-input "" "no stored run"
    run_json report --html page.html
    assert_status 2
    [[ ! -e $STATE && ! -e page.html ]]
}

@test "CSV, JUnit and Prometheus text are read by real readers, and hostile text stays text" {
    make_up 2 "$HOSTILE"
    ln -s linked.prom out.prom
    echo "# HELP nccl_orchestrate_old" >linked.prom
    exec 5<linked.prom
    run orchestrate report --csv out.csv --junit out.xml --prometheus out.prom
    assert_status 0
    assert_equal "$(cat <&5)" "# HELP nccl_orchestrate_old" # a reader of the earlier file is not disturbed
    [[ -L out.prom ]]
    refute_contains "$(cat out.*)" hunter2
    assert_equal "$(orchestrate report --csv -)" "$(<out.csv)"
    local busbw
    busbw=$(jq '.runs[0].rows[11].out_of_place.busbw * 1000 | round' "$STATE"/runs/*/result.json)

    read_export out.csv
    assert_json '[length, .[11].bytes, (.[11].busbw | tonumber * 1000 | round)]' "[12,\"4294967296\",$busbw]"
    assert_json '.[0].name' "'$HOSTILE"
    read_export out.xml
    assert_json '[.tests, .failures, [.cases[].failures | length]]' '[2,2,[1,1]]'
    assert_json '.cases[0].name' "$HOSTILE"
    read_export out.prom
    assert_json '[.[].type] | unique' '["gauge"]'
    assert_json 'map([.name, .labels]) | length == (unique | length)' true
    assert_json '.[] | select(.name | endswith("run_passed")) | "\(.value) \(.labels.run)"' "0 $HOSTILE"
    assert_json 'map(select(.name == "nccl_orchestrate_busbw_bytes_per_second"))[11].value / 1e6 | round' "$busbw"
}

@test "an export that cannot be written, or would replace an input, is refused" {
    make_up 2
    local flags
    for flags in '--html missing/page' '--html .' '--csv test.ini' '--csv x --junit x' '--csv -'; do
        # shellcheck disable=SC2086 # several words
        run_json report $flags
        assert_status 2
    done
    [[ ! -e x && ! -e - && $(<test.ini) == "[ssh]"* ]]
}

@test "report draws a chart on a terminal only, and history lists an isolation" {
    make_up 2
    run in_terminal '' "$CONTROLLER" test.ini report
    assert_contains "$output" "███"
    assert_contains "$output" "% of what 8 × 200 Gb/s can give"
    assert_contains "$output" "gpu002: it is slow"
    run orchestrate report
    refute_contains "$output" "█"
    assert_contains "$output" " on gpu002, " # the slowest rank
    assert_equal "$(grep '^ *[0-9]* KiB .\{72\}' <<<"$output")" "" # a row fits 80 columns
    sed -i 's/"ok": false/&, "interrupted": true/' "$STATE"/runs/*/result.json
    run orchestrate history
    assert_contains "$output" "20260301-120000-big      UNKNOWN  interrupted"
    assert_contains "$output" "20260301-110000-isolate  FAIL     1 suspect: host gpu002"
    assert_contains "$(orchestrate report isolate)" "gpu002, slow, GPU 3, NIC mlx5_3"
    run_json report isolate
    assert_json '[.suspects[0].hosts, .matrix.hosts]' '[["gpu002"],["gpu001","gpu002"]]'
}

@test "Chromium shows the page of 256 hosts whole, with hostile text as text" {
    command -v chromium >/dev/null || skip "no chromium"
    make_up 256 "$HOSTILE"
    orchestrate report --html run.html
    orchestrate report isolate --html isolation.html
    local page
    for page in isolation.html run.html; do
        (($(stat -c %s "$page") < 200000))
        read_export "$page"
        assert_json 'map(select(.tag == "script" or .tag == "img" or .src or .href or .onerror))' '[]'
        assert_text '.id == "verdict"' FAIL
        assert_text '.id == "findings"' "it is slow$HOSTILE"
        assert_text '.id == "facts"' "Driver570.86.10${HOSTILE}gpu[001,003-255]"
        assert_text '.class == "warning"' "Driver550.54.15gpu002"
        assert_text '.id == "reproduce"' "API_KEY=*** nccl-orchestrate cluster.ini run"
        refute_contains "$output" hunter2
        [[ $page == run.html ]] && break
        assert_text '.id == "suspects"' "host gpu002, GPU 3, NIC mlx5_3"
        # The slow host's line, less its own cell, and one cell in each other line.
        assert_json '.[] | select(.stroke == "#d9482b").d | split("M") | length - 1' 257
    done
    assert_json '[.[] | select(.tag == "figure").class]' '["bandwidth","latency"]'
    assert_json '[("circle", "rect") as $tag | map(select(.tag == $tag)) | length]' '[48,256]'
    assert_text '.class == "bandwidth"' "expected: 192.00 GB/s from 8 × 200 Gb/s$HOSTILE"
    assert_text '.class == "host-times"' "Against the median"$'\n'gpu002
}
