#!/usr/bin/env bats
# A stock DDP script on real NCCL, on the lab's hosts, which share one GPU.
# shellcheck disable=SC2016 # the hosts expand quoted variables

load lab

setup() {
    lab_start 2
    PYTHON=$(command -v python3)
    "$PYTHON" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || skip "no PyTorch"
    SCRIPT=$(realpath "$BATS_TEST_DIRNAME/../cluster/train.py")
}

teardown() {
    [[ -z ${job-} ]] || kill "$job" 2>/dev/null || true
    [[ -z ${job-} ]] || wait "$job" || true
}

have_stepped() {
    (($(grep -c 'of 2 on nccl: first step' job.log) == 2))
}

assert_equal_weights() {
    assert_equal "$(grep -o 'weights [-0-9.]*' job.log | uniq -c | awk '{print $1}')" 2 ||
        fail_with "$(<job.log)"
}

have_dumped() {
    (($(find state/lab/lab -name 'flight-recorder.rank*' -size +0 | wc -l) == 2))
}

@test "it trains unchanged, dumps its flight recorder when asked, and saves a checkpoint on stop" {
    "$CONTROLLER" lab.ini --state-dir state launch --name fit -x STEP_PAUSE=0.05 -- \
        sh -c 'echo "$TORCH_NCCL_DEBUG_INFO_PIPE_FILE$RANK.pipe" >pipe; exec "$@"' \
        sh "$PYTHON" "$SCRIPT" 100000 last.pt &>job.log 3>&- &
    job=$!
    wait_until 60 have_stepped || fail_with "$(<job.log)"
    orchestrate exec -- 'test -p "$(cat pipe)" && echo dump >"$(cat pipe)"'
    wait_until 20 have_dumped || fail_with "$(<job.log)"

    run_json stop fit
    assert_status 0
    assert_json '.jobs[].state' '"stopped"'
    wait "$job" || true
    assert_equal_weights
    grep -q 'nccl:all_reduce' state/lab/logs/*-launch/flight-recorder/lab2/flight-recorder.rank1
    orchestrate collect last.pt fetched
    [[ -s fetched/lab1/last.pt ]]
}

@test "--each-host needs no flag for torchrun" {
    orchestrate launch --each-host --timeout 90s -- "$PYTHON" -m torch.distributed.run "$SCRIPT" \
        &>job.log || fail_with "$(<job.log)"
    have_stepped
    assert_equal_weights
}
