#!/usr/bin/env bats
# A running job is left alone, be it a launch of ours or a stranger's on the GPUs.
# shellcheck disable=SC2154 # start_controller sets controller_pid

load gpus

teardown() {
    cluster_stop
}

# start_job HOSTS: a launch that runs until the file `go` is in the home. Sets job and job_pid.
start_job() {
    start_controller job --limit "$1" launch -- \
        sh -c 'echo began; until [ -e go ]; do sleep 0.3; done' sh --token=hunter2hunter2
    job_pid=$controller_pid
    wait_until 60 grep -q began job.out
    job=$(basename "$STATE"/logs/*-launch)
}

@test "destroy and measurements refuse beside a launch, and name it; the rest goes on" {
    local command
    cluster_start 2
    orchestrate deploy --no-run
    start_job node2

    for command in destroy 'destroy --dry-run' deploy run 'run --repeat 2' isolate; do
        # shellcheck disable=SC2086
        run_json $command
        assert_status 3
        assert_error job-running node2 "job $job is running: a launch by"
        assert_json '.runs | length' 0
        refute_contains "$output" hunter2
    done
    [[ -e $(on_disk node1 "$PREFIX/env.sh") && ! -e $STATE/runs && ! -e $STATE/isolations ]]

    printf '[env]\nCHANGED = 1\n' >>test.ini
    run_json deploy --no-run
    assert_status 0
    assert_finding launch-untested unknown node2 "$job"
    run_json check
    assert_status 0
    run_json run --exclude node2
    assert_status 0
    run_json run --force
    assert_status 0
    assert_finding job-running warning node2 "$job"

    # Its logs are the oldest of more than twenty, and are kept while it runs and after.
    mkdir "$STATE"/logs/29990101-0000{10..39}-launch
    orchestrate --limit node1 launch -- true
    assert_equal "$(find "$STATE/logs" -mindepth 1 -maxdepth 1 | wc -l)" 21
    touch "$(host_home node2)/go"
    await_controller job "$job_pid"
    assert_status 0
    orchestrate --limit node1 launch -- true
    assert_equal "$(<"$STATE/logs/$job/rank0.node2.log")" began

    start_controller watch --limit node1 exec -- 'until [ -e go ]; do sleep 0.3; done'
    wait_until 60 grep -rqs 'an exec by' "$(on_disk node1 "$PREFIX/running")"
    run_json destroy
    assert_error job-running node1 "an exec by"
    run_json run
    assert_status 0
    touch "$(host_home node1)/go"
    await_controller watch "$controller_pid"

    run_json destroy
    assert_status 0
    [[ ! -e $(on_disk node2 "$PREFIX") ]]
}

@test "a job whose agents were all killed holds nothing up, and --force destroys under a live one" {
    cluster_start 1
    orchestrate deploy --no-run
    start_job node1
    # Stopped first, so that none cleans up after another.
    mapfile -t pids < <(host_processes node1 | cut -d ' ' -f 1)
    as_tester node1 kill -STOP "${pids[@]}" || true
    as_tester node1 kill -KILL "${pids[@]}" || true
    await_controller job "$job_pid"
    [[ $(ls "$(on_disk node1 "$PREFIX/running")") == "$job"* ]]
    run_json run
    assert_status 0

    rm -r "$STATE/logs/$job" job.out
    start_job node1
    run_json destroy --force
    assert_status 0
    assert_json '[.findings[] | [.id, .severity]]' '[["job-running","warning"]]'
    [[ ! -e $(on_disk node1 "$PREFIX") ]]
}

@test "measurements refuse the GPUs that someone else is using, and only those" {
    local command
    cluster_start 2
    host_gpus node1 2
    host_gpus node2 2
    sed -i 's/^backend = host/backend = nccl/' test.ini
    printf '%s\n' '[env node2]' 'PRETEND_BUSY = 1' '[run network]' 'backend = host' \
        'max_bytes = 1K' '[run first]' '[env run first]' 'CUDA_VISIBLE_DEVICES = 0' >>test.ini

    for command in 'run tiny' isolate tune; do
        # shellcheck disable=SC2086
        run_json $command
        assert_status 1
        assert_error gpu-busy node2 "GPU 1: in use"
    done
    [[ ! -e $STATE/runs && ! -e $STATE/logs ]]

    run_json run network
    assert_status 0
    # The pretend driver cannot measure, so these only have to start.
    run_json run first
    assert_json '[(.runs | length), [.findings[] | select(.id == "gpu-busy")]]' '[1,[]]'
    run_json run tiny --force
    assert_finding gpu-busy warning node2 "GPU 1: in use"
    assert_json '.runs | length' 1
}
