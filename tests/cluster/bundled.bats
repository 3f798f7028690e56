#!/usr/bin/env bats
# What a plain build has for hosts that are unlike this machine. tests/portable runs it on them.
# shellcheck disable=SC2154 # `run` sets stderr

load bare
export TINY_MAX_BYTES=1K
PROGRAMS=$BUILD_DIR/libexec/nccl-orchestrate

teardown() {
    cluster_stop
}

@test "no program for the hosts needs more than glibc 2.28" {
    local program needs
    for program in "$PROGRAMS"/{,*64/}{nccl-*,bench/*}; do
        [[ -e $program ]] || continue
        needs=$(readelf --version-info "$program" | grep -o 'GLIBC_[0-9.]*' || true)
        assert_equal "$program $(sort -V <<<"$needs"$'\nGLIBC_2.28' | tail -n 1)" "$program GLIBC_2.28"
    done
}

@test "every program for the hosts is also built for arm64" {
    [[ -e $BATS_TEST_DIRNAME/../../build-packages/aarch64/sysroot ]] || skip "its libraries were not fetched"
    cd "$PROGRAMS"
    local program
    for program in nccl-* bench/*; do
        assert_contains "$(readelf --file-header "aarch64/$program")" AArch64
    done
}

@test "a controller whose Open MPI cannot be sent sends the bundled one, to homes that differ" {
    [[ -e $PROGRAMS/bundled ]] || skip "no Open MPI was fetched"
    cluster_start 2
    host_strip node1
    host_add_user node2 other
    describe 'node1, other@node2' </dev/null
    make_wrapped_mpi wrapped
    PATH=$PWD/wrapped/bin:$PATH run_json deploy
    assert_status 0
    assert_contains "$stderr" "from the controller's bundle: node1 has none"
    assert_json '.runs[0] | [.ranks, .complete]' '[2,true]'
}

@test "macOS is told at once that the controller must be Linux" {
    cd "$BATS_TEST_TMPDIR"
    printf 'set(CMAKE_HOST_SYSTEM_NAME Darwin)\ninclude("%s")\n' "$BATS_TEST_DIRNAME/../../CMakeLists.txt" >mac.cmake
    run -1 cmake -P mac.cmake
    assert_contains "$output" "The controller must be Linux"
    printf '#!/bin/sh\necho Darwin\n' | install -D -m 755 /dev/stdin bin/uname
    PATH=$PWD/bin:$PATH run -1 "$BATS_TEST_DIRNAME/../../scripts/demo"
    assert_contains "$output" "The controller must be Linux"
}
