#!/usr/bin/env bats
# explain on recorded logs, and jobs on real hosts that explain themselves.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

LOGS=$BATS_TEST_DIRNAME/../fuzz/corpus/job_log
JOBS=$BATS_TEST_DIRNAME/job-logs
BLAMED='[.findings[] | select(.severity == "error") | .id + ":" + (.hosts | join(","))] | join(" ")'

teardown() {
    cluster_stop
}

explain() {
    run --separate-stderr "$CONTROLLER" explain "$@"
}

@test "recorded failures give explain and import their cause and hosts, from a file or a pipe" {
    while read -r name expected; do
        explain --json "$LOGS/fail-$name.log"
        assert_status 1
        assert_json "$BLAMED" "$expected"
        run --separate-stderr "$CONTROLLER" import --json <(cat "$LOGS/fail-$name.log")
        assert_status 1
        assert_json "$BLAMED | rtrimstr(\" run-incomplete:\")" "$expected"
    done <<'END'
bad-algo env-invalid:node1,node2
duplicate-gpu gpu-duplicate:node1
no-driver driver-too-old:node2
no-such-interface interface-missing:node1
no-such-interface-quiet cause-unknown:node1
not-enough-slots mpi-slots:
partition-hang hang:
rank-killed rank-died:node2
too-many-gpus gpu-count:
END
    explain - <"$LOGS/fail-no-such-interface-quiet.log"
    assert_contains "$stderr" NCCL_DEBUG=INFO
    explain "$LOGS/fail-rank-killed.log"
    assert_contains "$stderr" "node1 failed as a result"
}

@test "each kind of reported failure, and each fault of a real PyTorch job, names its host" {
    while read -r name outcome expected; do
        explain --json "$JOBS/$name"
        assert_status "$([[ -z $expected ]] && echo 0 || echo 1)"
        assert_json ".job.outcome + \" \" + ($BLAMED)" "$outcome $expected"
    done <<'END'
kinds/container-start.log failed driver-too-old:cedar06
kinds/cumem-host.log failed cumem-host:c0ffee12ab34
kinds/device-assert-index.log failed program-error:
kinds/dump-signal-straggler.log stalled hang:birch2
kinds/efa-unreachable.log failed rdma-timeout:
kinds/gid-change.log failed rdma-gid:elm22
kinds/healthy-called-unknown.log ended-well
kinds/init-error-unwind.log failed topology-unreadable:vm-otter
kinds/launcher-sigbus.log failed rank-died:
kinds/nccl-diag-p2p.log stalled p2p-unavailable:quill
kinds/outside-signal.log failed job-cancelled:
kinds/ras-mismatch.log stalled hang:10.44.7.13
kinds/ray-host-memory.log failed host-memory:10.52.3.18
kinds/ray-placement-wait.log stalled gpu-count:
kinds/slurm-step-launch.log failed launch-failed:aspen14
kinds/survived-warning-blamed.log failed program-error:yew2
kinds/vllm-worker.log failed rank-died:
kinds/watchdog-op-mismatch.log stalled collective-mismatch:ash02
training/healthy ended-well
training/extra-node3 failed collective-mismatch:node3
training/leave-node3 failed rank-died:node3
training/sleep-node3 stalled hang:node3
END
}

@test "the host is still named from one merged log, without NCCL's lines, or with its file empty" {
    cd "$BATS_TEST_TMPDIR"
    local fault log form
    for fault in extra leave sleep; do
        mkdir -p "$fault"/{quiet,empty}
        cat "$JOBS/training/$fault-node3"/node*.log >"$fault/merged.log"
        for log in "$JOBS/training/$fault-node3"/node*.log; do
            grep -v ' NCCL INFO ' "$log" | tee "$fault/empty/${log##*/}" >"$fault/quiet/${log##*/}" || true
        done
        [[ $fault == extra ]] || : >"$fault/empty/node3.log"
        for form in merged.log quiet empty; do
            explain --json "$fault/$form"
            assert_json "\"$fault $form \" + (.findings[0].hosts | join(\",\"))" "$fault $form node3"
        done
    done
}

@test "dumps alone name the rank, and the folder its host; a bad one is refused and runs nothing" {
    cd "$BATS_TEST_TMPDIR"
    for rank in 0 1 2 3; do
        mkdir -p "dumps/ash$rank"
        gzip <"$JOBS/training/sleep-node3/trace_$rank" >"dumps/ash$rank/nccl_trace_rank_$rank.gz"
    done
    explain --json dumps
    assert_error hang ash2 "rank 2 never joined operation 36"
    assert_json .job.dumps 4
    explain dumps/ash0
    assert_status 3

    mkdir json
    echo '{"pg_status":{"0":{"last_enqueued_collective":"3","last_completed_collective":"3"}}}' >json/trace_1.json
    sed 's/"3"/"4"/' json/trace_1.json | tee json/trace_0.json >json/trace_2.json
    echo '{"error": "CUDA out of memory"}' >json/state_3.json
    explain --json json
    assert_error hang "" "rank 1 never joined operation 4"
    assert_json '.job.skipped[]' json/state_3.json

    printf '\200\002cos\nsystem\n(Vtouch ran pg_config\ntR.' >trace_0
    explain trace_0
    assert_status 2
    assert_contains "$stderr" "more than plain data"
    [[ ! -e ran ]]
    cp "$JOBS/training/sleep-node3/trace_0" nameless
    explain nameless
    assert_contains "$stderr" "does not end with its rank"
}

@test "a healthy log is summed up, its table is checked, and bad input is refused" {
    cd "$BATS_TEST_TMPDIR"
    explain "$LOGS/ok-2hosts-tagged.log"
    assert_status 0
    assert_equal "$stderr" ""
    assert_contains "$output" $'2 ranks, 2 hosts seen (node[1-2])\nNCCL           2.28.3'
    assert_contains "$output" "network        Socket"

    sed -E '/ float /s/0$/7/; s/: 0 OK/: 7 FAILED/' "$LOGS/../nccl_tests/ok-2hosts-all_gather.log" >wrong.log
    explain --json wrong.log
    assert_json '[.findings[].id]' '["wrong-results"]'

    sed -E 's/"okay": ?"unchecked"/"okay":false/' "$LOGS/../nccl_tests/ok-2hosts.json" >slow.json
    explain --json slow.json
    assert_json '[.findings[].id]' '["bandwidth-low"]'

    mkdir folder
    echo 'print("CUDA out of memory")' >folder/train.py
    printf '\3757zXZ\0' >old.log.xz
    for input in folder absent.log /dev/null old.log.xz; do
        explain "$input"
        assert_status 2
    done
    assert_contains "$stderr" 'xz -dc'

    mv old.log.xz folder
    echo "gpu2:7:9 [0] a.cc:1 NCCL WARN Cuda failure 'out of memory'" >folder/rank1.stderr.log
    explain --json folder
    assert_json '[.findings[] | [.id, .hosts[]]]' '[["gpu-memory","gpu2"],["log-unknown"]]'
}

@test "no log passes for what follows its table, for what it lacks, or for what was not read" {
    cd "$BATS_TEST_TMPDIR"
    local good=$LOGS/ok-2hosts-tagged.log expected id log command
    cp "$good" crashed.log
    echo 'sh -c "kill -SEGV \$\$"; true' >job.sh
    bash job.sh 2>>crashed.log
    cp "$good" killed.log
    sh -c 'sh -c "kill -KILL \$\$"; true' 2>>killed.log
    run ! mpirun --allow-run-as-root --hostfile absent true
    printf '%s\n' "$output" | cat - "$good" >refused.log
    echo 'srun: error: Unable to create step for job 7: Memory required' | cat "$good" - >srun.log
    echo 'ERROR: the next test did not start' | cat "$good" - >odd.log
    while read -r log expected id; do
        for command in import explain; do
            run --separate-stderr "$CONTROLLER" "$command" --json "$log"
            assert_status "$expected"
            assert_json '[.findings[].id]' "[\"$id\"]"
        done
    done <<'END'
crashed.log 1 rank-died
killed.log 1 rank-died
refused.log 1 launch-failed
srun.log 1 launch-failed
odd.log 3 no-verdict
END

    gzip <"$good" | head -c -4 >cut.gz
    gzip <"$good" | cat - killed.log >appended.gz
    for log in crashed.log cut.gz appended.gz; do
        run --separate-stderr "$CONTROLLER" import --json "$log"
        assert_status 1
        assert_json '.runs[-1].passed' false
    done
    explain cut.gz
    assert_status 3
    assert_contains "$stderr" "cut.gz is cut short"

    mkdir -p job/a/b/c/d/e
    cp "$good" job.sh job
    cp "$CONTROLLER" job/a.out
    ln -s .. job/a/circle
    explain job/a.out
    assert_status 2
    explain job
    assert_status 0
    assert_contains "$output" $'skipped        job/a.out\n               job/job.sh'
    ln -s absent job/node2.log
    explain job
    assert_status 3
    echo '1234 Killed python train.py' >job/a/b/c/d/e/node7
    explain --json job
    assert_error rank-died node7 node7:1
}

@test "import fails on sockets beside RDMA ports, and says where it cannot see the transport" {
    cd "$BATS_TEST_TMPDIR"
    local table=$LOGS/../nccl_tests/ok-2hosts-all_gather.log
    run --separate-stderr "$CONTROLLER" import --json "$table"
    assert_status 0
    assert_finding transport-unknown unknown "" "RDMA or TCP"
    printf 'node1:1:1 [0] NCCL INFO %s\n' 'NET/IB : Using [0]mlx5_0:1/IB ; OOB eth0:10.0.0.1<0>' \
        'Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0' | cat - "$table" >tcp.log
    run --separate-stderr "$CONTROLLER" import --json tcp.log
    assert_error socket-fallback node1
    assert_json '.runs[0].passed' false
    echo 'node1:1:1 [0] NCCL INFO NCCL_NET set by environment to Socket' >>tcp.log
    run --separate-stderr "$CONTROLLER" import tcp.log
    assert_status 0
}

@test "a folder of ours names the rank that held up the job, whatever line it quotes" {
    cd "$BATS_TEST_TMPDIR"
    mkdir run
    cat >run/ending.log <<'END'
nccl-orchestrate: the job was still running after 10 s
nccl-orchestrate: rank 0 on node1 is spinning; its last line: "NCCL WARN Connection closed by remote peer node3"
nccl-orchestrate: rank 1 on node2 holds up the job: it is stopped by a signal; its last line: "NCCL INFO Connected all rings"
END
    explain --json run
    assert_error hang node2 "stopped by a signal"
    assert_json .job.outcome stalled
}

@test "a folder of ours gives the last line of a rank that only exited, and a stored failure" {
    cd "$BATS_TEST_TMPDIR"
    mkdir launch
    echo 'nccl-orchestrate: rank 1 on node2 exited with status 7' >launch/ending.log
    printf 'boom\n\n' >launch/rank1.node2.log
    explain --json launch
    assert_error cause-unknown node2 'last line: "boom"'

    "$BATS_TEST_DIRNAME/make-up-results" state 2
    cp "$LOGS/ok-2hosts-tagged.log" state/runs/*/
    explain --json state/runs/*
    assert_error run-failed "" "it is slow"
}

@test "published healthy logs get no finding" {
    local public=$BATS_TEST_DIRNAME/../../../shared/samples/public log
    [[ -d $public ]] || skip "no published samples"
    for log in "$public"/[0-9]*; do
        explain --json "$log"
        assert_json '[.findings[].id] | join(" ")' "$([[ $log != *failure* ]] || echo cause-unknown)"
    done
}

@test "a hang names the rank that is stopped, and so does its folder" {
    cluster_start 3
    run_json launch --timeout 6s -- sh -c 'echo "step 7 of $OMPI_COMM_WORLD_RANK"
        [ "$OMPI_COMM_WORLD_RANK" != 1 ] || sh -c "kill -STOP \$\$"; exec sleep 4321'
    assert_json "$BLAMED" hang:node2
    assert_error hang node2 "rank 1 is stopped"
    assert_error hang node2 'last line: "step 7 of 1"; 2 other ranks only waited'
    explain --json "$STATE"/logs/*-launch
    assert_json "$BLAMED" hang:node2
    assert_nothing_left node{1..3}
}

# The library stands in for NCCL's logger: it writes to the file that NCCL would.
@test "NCCL's log goes to each rank's own file, unless the user says otherwise" {
    cluster_start 3
    cat >logger.c <<'END'
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
extern char *program_invocation_short_name;
__attribute__((constructor)) static void log_setup(void)
{
    const char *path = getenv("NCCL_DEBUG_FILE"), *level = getenv("NCCL_DEBUG");
    FILE *file = path && !strcmp(program_invocation_short_name, "nccl-bench") ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "h:1:1 [0] NCCL INFO NCCL version %s at %s %s\n", getenv("VERSION"),
            level ? level : "none", getenv("NCCL_DEBUG_SUBSYS") ?: "default");
    fputs("h:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA\n", file);
    fclose(file);
}
END
    cc -shared -fPIC -o logger.so logger.c
    for name in node{1..3}; do
        install -m 755 logger.so "$(host_home "$name")"
    done
    echo NCCL_DEBUG=TRACE >"$(host_home node2)/.nccl.conf"
    printf '%s\n' '[env run tiny]' 'LD_PRELOAD = $HOME/logger.so' '[env]' 'VERSION = 2.28.3' \
        '[env node1]' 'NCCL_DEBUG = WARN' 'NCCL_DEBUG_SUBSYS = ALL' \
        '[env node2]' 'VERSION = 2.19.3' '[env node3]' 'NCCL_DEBUG_FILE = $HOME/own.log' >>test.ini
    run_json run --repeat 2
    assert_status 0
    assert_json '[.runs[].transport]' '["IB","IB"]'
    assert_json '[.findings[] | select(.id == "nccl-version-mismatch") | .severity, .hosts]' '["warning",["node2"]]'
    cd "$STATE/runs/$(jq -r '.runs[0].id' <<<"$output")"
    assert_equal "$(grep -o ' at .*' nccl.*)" \
        $'nccl.rank0.node1.log: at INFO INIT,BOOTSTRAP,ENV\nnccl.rank1.node2.log: at none default'
    assert_equal "$(find .. -name 'nccl.*' | wc -l)" 2 # none of the second repeat
    assert_equal "$(cat rank*.log | grep -c 'NCCL INFO')" 0
    assert_contains "$(<"$(host_home node3)/own.log")" "at none"
    assert_nothing_left node{1..3}
}
