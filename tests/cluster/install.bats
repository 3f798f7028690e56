#!/usr/bin/env bats
# The tree that `cmake --install` makes.

load controller

teardown() {
    cluster_stop
}

@test "an installed tree deploys after a move, through a link, with the build and checkout gone" {
    cluster_start 2
    cmake --install "$BUILD_DIR" --prefix "$PWD/installed"
    mv installed 'moved tree'
    ln -s 'moved tree/bin/nccl-orchestrate' link
    (($(du --summarize --block-size 1M 'moved tree/libexec' | cut -f 1) < 10))

    # shellcheck disable=SC2016
    run unshare --mount sh -c 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" &&
        ./link "moved tree/share/nccl-orchestrate/configs/lab.ini" show && ./link test.ini deploy' \
        "$BUILD_DIR" "$BATS_TEST_DIRNAME/../.." 3>&-
    assert_status 0
    assert_contains "$output" "PASS tiny"

    rm 'moved tree/libexec/nccl-orchestrate/nccl-agent'
    run ./link test.ini exec -- true
    assert_status 2
    assert_contains "$output" "install nccl-orchestrate again"
}
