#!/usr/bin/env bats
# accept, and deploy's comparison of hosts. The links are shaped, which keeps the processors free.
# No verdict depends on the speed of this machine.
# shellcheck disable=SC2154 # run sets stderr

load burn
load fabric
load paths

teardown() {
    cluster_stop
}

start_shaped() {
    cluster_start "$1"
    # shellcheck disable=SC2046 # a word for each host
    hosts_shape 50mbit $(seq -f 'node%.0f' "$1")
}

# host_dmi HOST FILE=TEXT...
host_dmi() {
    local folder setting
    prepare_rdma "$1"
    folder=$(rdma_folder "$1")/class/dmi/id
    mkdir -p "$folder"
    for setting in "${@:2}"; do
        echo "${setting#*=}" >"$folder/${setting%%=*}"
    done
}

assert_advice() {
    assert_json '[.hosts[] | "\(.verdict) \(.advice)"] | join(", ")' "$1"
}

read_export() {
    "$BATS_TEST_DIRNAME/read-export" "$1" | jq --compact-output --raw-output "$2"
}

@test "each host gets its verdict, the others go on, and a later accept remembers" {
    start_shaped 4
    host_dmi node1 'product_serial=<S-4711>' 'chassis_serial=Default string' board_asset_tag=i-0abc123
    on_host node3 install -d -m 700 /home/tester/nccl-orchestrate
    describe 'node[1-4]' <<<$'[env node1]\nNCCL_BENCH_CORRUPT_RANK = 0'

    run --separate-stderr orchestrate accept --duration 1s --html page.html --junit cases.xml \
        --prometheus gauges.prom --csv rows.csv
    assert_status 1
    assert_contains "$output" "keep:      node[2,4]
return:    node1
fix:       node3
to go on with the others: --exclude 'node[1,3]'
FAIL accept on 4 hosts: "
    assert_contains "${lines[-1]}" "; no GPU was tested"
    assert_contains "$stderr" "no host has an NVIDIA GPU, so there was no burn-in"
    assert_nothing_left node{1..4}

    local first page
    first=$(basename "$STATE"/acceptances/*)
    page=$(read_export "$STATE/acceptances/$first/report.html" '.[] | select(.class == "case").text')
    for text in '<S-4711>' 'Instance idi-0abc123' "$(host_address node1) · $(host_address6 node1)" \
        "MAC $(on_host node1 cat /sys/class/net/eth0/address)" wrong-results 'sudo dmesg'; do
        assert_contains "$page" "$text"
    done
    refute_contains "$page" 'Default string'
    assert_contains "$(<page.html)" '&lt;S-4711&gt;'
    assert_equal "$(read_export cases.xml '[.cases[] | select(.name | startswith("host ")).failures | length]')" '[1,0,1,0]'
    assert_contains "$(<gauges.prom)" 'host_ok{cluster="test",host="node1",advice="return"} 0'
    assert_contains "$(<rows.csv)" ',soak,all_reduce,'

    run_json report
    assert_json '.stored | [.verdict, .keep, [.steps[] | "\(.name) \(.verdict)"]]' \
        '["fail",["node2","node4"],["deploy fail","burn-in skipped","alone fail","isolate pass","cluster pass","soak pass"]]'
    assert_json '[.runs[] | "\(.name) \(.hosts | join(","))"] | join("; ")' \
        'alone node1; alone node2; alone node4; tiny node2,node4; soak node2,node4'

    sed -i 's/env node1/env node2/' test.ini
    run_json accept --duration 1s --exclude 'node[3-4]'
    assert_status 1
    assert_advice 'pass keep, fail return'
    assert_json '[.compared_with, .exclude]' "[\"$first\",[\"node2\",\"node3\",\"node4\"]]"
    assert_finding failed-before warning node1 "with wrong-results\`report $first\`"
    assert_finding got-worse warning node2 'it passed then'

    run orchestrate history accept
    assert_contains "$output" "$first  FAIL     keep node[2,4]; return node1; fix node3"
    run orchestrate compare "$first"
    assert_status 2
}

@test "a hot GPU's host is returned with its charts" {
    start_shaped 2
    probe_has_cuda || skip "built without CUDA"
    host_burnable_gpus node1 2 PRETEND_FAULT=hot PRETEND_GPU=1
    host_burnable_gpus node2 2 CUDA_VISIBLE_DEVICES=0
    run_json accept --duration 2s
    assert_status 1
    assert_advice 'fail return, pass keep'
    assert_json '[.machines[].step]' '["burn-in",null]'
    assert_finding gpu-untested unknown node2 'keeps 1 of its 2 GPUs out of every test'
    assert_finding hosts-uncompared unknown node2 'its network was not tested'
    assert_json '.machines[0].reproduce[0].command' 'CUDA_VISIBLE_DEVICES=GPU-node1-1 gpu_burn -tc 300 &'
    local page
    page=$(<"$(jq --raw-output .page <<<"$output")")
    assert_contains "$page" '<tr class="fail"><td>GPU 1: highest temperature'
    assert_contains "$page" '<title>node1 GPU 1</title>'
}

@test "a GPU that needs a reset twice is returned, and a busy one leaves its host undecided" {
    start_shaped 2
    probe_has_cuda || skip "built without CUDA"
    host_burnable_gpus node1 1 PLANT=slow
    host_burnable_gpus node2 1
    run_json accept --duration 1s
    assert_advice 'fail fix, pass keep'
    run_json accept --duration 1s
    assert_advice 'fail return, pass keep'
    assert_json '[.return, .fix]' '[["node1"],[]]'

    echo 'PRETEND_BUSY = 0' >>test.ini
    run_json accept --duration 1s --limit node2
    assert_status 3
    assert_advice 'unknown undecided'
    assert_finding gpu-busy unknown node2 'in use by another job'
}

soak_has_begun() {
    compgen -G "$STATE/acceptances/*/soak-*/rank*.log" >/dev/null
}

@test "a host that dies under load fails, and one that was never reached is undecided" {
    start_shaped 2
    start_controller accept --json accept --duration 1h
    wait_until 200 soak_has_begun
    end_hosts "$HOSTS_FOLDER/node1"
    await_controller accept "$controller_pid"
    assert_status 1
    assert_error host-died node1 'in the step soak'
    assert_advice 'fail return, pass keep'

    ip neighbour flush all
    run_json accept
    assert_status 3
    assert_advice 'unknown undecided, pass keep'
    assert_json '[.return, .exclude]' '[[],["node1"]]'
    assert_finding failed-before warning node1 host-died

    run_json accept --exclude node1
    assert_status 0
    assert_advice 'pass keep'
}

@test "what fails on every host returns none, and Ctrl-C keeps none" {
    start_shaped 2
    start_controller accept --json accept --duration 1h
    wait_until 200 soak_has_begun
    kill -INT "$controller_pid"
    await_controller accept "$controller_pid"
    assert_status 130
    assert_advice 'unknown undecided, unknown undecided'
    assert_json .exclude '[]'
    assert_nothing_left node{1,2}

    describe 'node[1-2]' <<<$'[env]\nNCCL_BENCH_CORRUPT_RANK = 0'
    run_json accept
    assert_status 1
    assert_advice 'fail fix, fail fix'

    # A run that only node1 takes has no host that passed it.
    describe 'node[1-2]' <<'END'
[run one]
hosts = node1
backend = host
max_bytes = 1K
[env run one]
NCCL_BENCH_CORRUPT_RANK = 0
END
    sed -i '/^\[run tiny\]/a min_busbw = 1000' test.ini
    run_json accept
    assert_status 1
    assert_advice 'fail fix, unknown undecided'

    run_json accept --duration 25h
    assert_status 2
}

@test "without a [run], a deploy of three hosts fails on the slow one, and accept returns it" {
    start_fabric 3 1 <<<$'[env node2]\nPRETEND_SLOW_RAIL = 0'
    sed -i '/^\[run/,/^warmup/d' test.ini
    run --separate-stderr orchestrate deploy
    assert_status 1
    assert_contains "$stderr" "error: node2: with healthy partners it gets"
    assert_contains "$output" "--exclude node2"
    assert_contains "${lines[-1]}" "; hosts were compared in pairs"
    run_json history
    assert_json '[[.runs[].verdict], .isolations]' '[["fail"],[]]'

    # Every step through NCCL, with the GPUs burned in.
    for name in node{1..3}; do
        cp "$BUILD_DIR/tests/unit/burn/libpretend_burn.so" "$(on_disk "$name" /usr/lib/pretend)"
    done
    sed -i '/^LD_PRELOAD/s|$|:/usr/lib/pretend/libpretend_burn.so|' test.ini
    run_json accept --duration 1s
    assert_status 1
    assert_advice 'pass keep, fail return, pass keep'
    assert_json '[.steps[].verdict]' '["pass","pass","pass","fail","pass","pass"]'
    assert_json '.runs[-1] | [.name, .backend, .ranks]' '["soak","nccl",2]'
    assert_contains "$(<"$(jq --raw-output .page <<<"$output")")" 'NCCL_ALGO=Ring all_reduce_perf'
}
