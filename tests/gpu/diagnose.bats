#!/usr/bin/env bats
# Faults planted in real PyTorch on NCCL, on the lab's hosts, which share one GPU.

load lab
load ../cluster/faults

BACKEND=nccl

setup() {
    lab_start 3
    PYTHON=$(command -v python3)
    "$PYTHON" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || skip "no PyTorch"
    faults_begin
    mistakes=0
}

teardown() {
    [[ -z ${job-} ]] || kill "$job" 2>/dev/null || true
    [[ -z ${job-} ]] || wait "$job" || true
}

# start_training VARIABLE=VALUE...: by hand, as far as `diagnose` can tell. A rank's death must
# leave the others waiting.
start_training() {
    "$CONTROLLER" lab.ini --state-dir state exec --stream -- "exec env RANK=\$((\${NCCL_HOSTID#lab} - 1)) \
        WORLD_SIZE=3 MASTER_ADDR=lab1 MASTER_PORT=29500 GLOO_SOCKET_IFNAME=eth0 \
        TORCH_NCCL_ASYNC_ERROR_HANDLING=0 $* $PYTHON $TRAINING $BACKEND $FAULTS" &>job.log 3>&- &
    job=$!
    wait_until 40 have_begun 3 3 || fail_with "$(<job.log)"
}

# expect WHAT FILTER VALUE [OPTION...]: goes on after a mistake, and shows every sample.
expect() {
    run --separate-stderr orchestrate --json --verbose diagnose "${@:4}"
    echo "# $1: $(jq -c '[.job.summary, .findings[].message]' <<<"$output")" >&3
    [[ $(jq -c "$2" <<<"$output") != "$3" ]] || return 0
    mistakes=$((mistakes + 1))
    # shellcheck disable=SC2154 # `run` sets it
    printf '%s\n' "--- $1: expected $3" "$(jq -c . <<<"$output")" "$(grep ' rank ' <<<"$stderr")"
    cat "$(find state -name snapshot.log | sort | tail -n 1)" job.log || true
}

expect_progress() {
    expect "$1" '[.verdict, .job.state]' '["pass","at-work"]'
}

# expect_culprit FAULT RANK STATE
expect_culprit() {
    plant "$1" "$2" 3
    expect "$1" '[[.findings[] | select(.severity == "error").hosts], [.job.groups[] | select(.suspect) | .ranks, .state]]' \
        "[[[\"lab$(($2 + 1))\"]],[[$2],\"$3\"]]" --duration 3s
}

resume() {
    kill "-$1" "$(rank_pid "$2")"
    wait_until 15 have_begun $(($(stat -c %s "$FAULTS/step.$2") + 3)) 3 || fail_with "$(<job.log)"
}

@test "each fault is told from the others without the flight recorder, and the job outlives RAS's queries" {
    start_training
    expect_progress healthy
    expect_culprit sleep 2 asleep
    resume USR1 2
    expect_culprit spin 0 spinning
    resume USR1 0
    expect_culprit stop 1 stopped
    resume CONT 1
    expect_progress resumed
    expect_culprit leave 1 gone
    assert_equal "$mistakes" 0
    grep -rq 'has launched up to operation' state --include snapshot.log
}

@test "the flight recorder's pipe tells which collective a rank never joined" {
    start_training "TORCH_NCCL_DEBUG_INFO_PIPE_FILE=$FAULTS/pipe" TORCH_NCCL_TRACE_BUFFER_SIZE=2000 \
        "TORCH_NCCL_DEBUG_INFO_TEMP_FILE=$FAULTS/trace_"
    expect_culprit lock 1 asleep
    assert_equal "$mistakes" 0
    assert_contains "$output" "rank 1 never joined operation"
    resume USR1 1
}
