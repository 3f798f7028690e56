#!/usr/bin/env bats
# Jobs: where ranks go, what becomes of their output, and who is blamed when one fails.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

# Starts a run that takes hours, slowly enough to leave the processors alone.
start_benchmark() {
    cat >>test.ini <<'END'
[run endless]
backend = host
min_bytes = 1M
max_bytes = 1M
iterations = 1000000
END
    host_shape node2 10mbit
    start_controller bench --json run endless
    wait_until 60 grep -rqs busbw "$STATE"/runs --include 'rank0.*'
}

@test "ranks fill the slots in order, with exact arguments, no input, whole lines and a log each" {
    cluster_start 2
    describe 'node2, node1' <<<$'[group big]\nhosts = node1\nslots = 2\n[env]\nPATH = /home/tools'
    for name in node1 node2; do
        on_host "$name" install -D -t /home/tools /bin/{sh,cat,sleep,hostname}
    done
    run --separate-stderr orchestrate launch --timeout 60s -- sh -c 'cat
        printf "%s " "$OMPI_COMM_WORLD_RANK"; sleep 0.2; printf "%s " "$(hostname)"; sleep 0.2
        printf "<%s>" "$@"; echo "aside $OMPI_COMM_WORLD_RANK" >&2' sh 'a  b' '' : '$HOME' --json
    assert_status 0
    assert_equal "$(sort <<<"$output")" \
        "$(printf '%s <a  b><><:><$HOME><--json>\n' '0 node2' '1 node1' '2 node1')"
    assert_contains "$stderr" "aside 2"
    assert_equal "$(sort "$STATE"/logs/*-launch/rank2.node1.log)" \
        $'2 node1 <a  b><><:><$HOME><--json>\naside 2'
    [[ ! -e $(host_home node1)/.ssh ]]
}

@test "every rank may open as many files as its host allows" {
    cluster_start 2
    describe 'node[1-2]' </dev/null
    run --separate-stderr orchestrate launch -- sh -c 'ulimit -Sn'
    assert_status 0
    assert_equal "$(sort -u <<<"$output")" "$(on_host node2 sh -c 'ulimit -Hn')"
}

@test "a rank that fails, is killed or is missing is blamed on its own host" {
    cluster_start 3
    # Open MPI 4 otherwise waits 3 s between its signals to the other ranks.
    describe 'node[1-3]' <<<$'[mpi]\nargs = --mca odls_base_sigkill_timeout 0'
    on_rank() { echo "[ \$OMPI_COMM_WORLD_RANK != $1 ] || { $2; }; exec sleep 4321"; }
    run_json launch -- sh -c "$(on_rank 1 'echo cannot start libnccl.so.2 >&2; exit 7')"
    assert_status 1
    assert_error rank-died node2 "rank 1 exited with status 7: cannot start libnccl.so.2"
    assert_statuses ok failed ok
    assert_json '.hosts[1].exit' 7

    run_json launch -- sh -c "$(on_rank 2 'kill -KILL $$')"
    assert_error rank-died node3 "rank 2 was killed by signal 9"

    on_host node1 install /bin/true /home/program
    on_host node3 install /bin/true /home/program
    run_json launch -- /home/program
    assert_error program-missing node2 /home/program
    assert_nothing_left node{1..3}
}

@test "a benchmark's killed rank, wrapper or daemon is blamed, and not the ranks that lose it" {
    cluster_start 3
    for victim in 'bench/nccl-bench' 'nccl-orchestrate-rank' '^[^ ]*(orted|prted) '; do
        describe 'node[1-3]' </dev/null
        rm -rf "$STATE/runs"
        start_benchmark
        as_tester node3 kill -KILL "$(as_tester node3 pgrep --newest --full "$victim")"
        await_controller bench "$controller_pid"
        assert_status 1
        assert_json '[.findings[].hosts]' '[["node3"]]'
        assert_json '.runs[0] | [.complete, .passed]' '[false,false]'
    done
    assert_nothing_left node{1..3}
}

@test "wrong values and a missed min_busbw fail their own run only, and each_host runs apart" {
    cluster_start 2
    for name in corrupt gated apart; do
        printf '[run %s]\nbackend = host\nmin_bytes = 4K\nmax_bytes = 4K\n' "$name"
        [[ $name != gated ]] || echo 'min_busbw = 5000'
    done >>test.ini
    printf 'each_host = yes\n[env run corrupt]\nNCCL_BENCH_CORRUPT_RANK = 1\n' >>test.ini
    run_json run corrupt gated apart
    assert_status 1
    assert_json '[.runs[] | [.name, .hosts, .complete, .passed]] | .[]' \
        '["corrupt",["node1","node2"],true,false]
["gated",["node1","node2"],true,false]
["apart",["node1"],true,true]
["apart",["node2"],true,true]'
    assert_json '.runs[0].rows[0].out_of_place.wrong' 1
    assert_error wrong-results node2
    assert_error bandwidth-low "" "below its min_busbw of 5000"
}

@test "an mpirun that exits 0 without running the ranks is no pass" {
    cluster_start 2
    for name in node1 node2; do
        as_tester "$name" sh -c 'mkdir -p mpi/bin && cat >mpi/bin/mpirun && chmod +x mpi/bin/mpirun' <<'END'
#!/bin/sh
[ "$1" != --version ] || exec /usr/bin/mpirun --version
END
    done
    describe 'node[1-2]' <<<$'[mpi]\nhome = ~/mpi'
    run_json run
    assert_status 1
    assert_json '.runs[0] | [.complete, .peak_busbw]' '[false,null]'
    assert_error launch-failed node1 "mpirun ended without every rank"
}

@test "a job whose ranks all ended well passes though mpirun hangs, and skipping every run fails" {
    cluster_start 2
    printf '%s\n' '[run second]' 'hosts = node2' >>test.ini
    run_json launch --limit node1 -- pkill -STOP 'mpirun|prterun'
    assert_status 0
    assert_nothing_left node1
    run_json run second --limit node1
    assert_status 1
    assert_error run-skipped "" "nothing was measured"
}

@test "a run passes though a rank never returns from MPI_Finalize" {
    cluster_start 2
    cc -shared -fPIC -x c -o "$(host_home node2)/stuck.so" - <<'END'
int PMPI_Finalize(void) __attribute__((weak));
int pause(void);
int MPI_Finalize(void) { PMPI_Finalize(); for (;;) pause(); }
END
    printf '%s\n' '[env node2]' 'LD_PRELOAD = $HOME/stuck.so' >>test.ini
    local began=$SECONDS
    run_json run tiny
    assert_status 0
    assert_json '.runs[0].complete' true
    ((SECONDS - began >= 15))
}
