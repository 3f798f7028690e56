#!/usr/bin/env bats
# isolate with the real ib_write_bw. Open MPI on four emulated guests takes too long for scripts/test:
#
#   BUILD_DIR=build tests/cluster/run tests/bench/isolate-perftest.bats

load ../cluster/soft_roce

setup_file() {
    roce_guests_start 4
}

@test "isolate quotes ib_write_bw's error on a dead rail, and measures a healthy pair beside it" {
    cat >>test.ini <<'END'
LD_LIBRARY_PATH = /usr/lib/pretend
LD_PRELOAD = libpretend_clock.so
PRETEND_GPUS = 1
OMPI_MCA_mpi_yield_when_idle = 1
[env node3]
PRETEND_SLOW_RAIL = 0
END
    ip link set node3-rail0 nomaster
    run_json isolate
    assert_json '[.suspects[].hosts]' '[["node3"]]'
    jq --raw-output '"# " + .suspects[0].evidence[]' <<<"$output" >&3
    assert_json '.suspects[0].evidence | last |
        test("^ib_write_bw fails on rxe0 [(]Failed to modify QP .*[)], where a healthy pair gets")' true
}
