#!/usr/bin/env bats
# The stored plan is the one that each host has applied.

load controller
load rdma

teardown() {
    cluster_stop
}

# assert_hcas HOST LIST: both exec and the host's env.sh give it.
assert_hcas() {
    # shellcheck disable=SC2016 # for the host's shell
    local show='echo "$NCCL_IB_HCA"'
    run_json exec --limit "$1" -- "$show"
    assert_json '.hosts[0].stdout' "$2"
    assert_equal "$(as_tester "$1" sh -c ". $PREFIX/env.sh; $show")" "$2"
}

@test "--limit keeps a port that has come up slow, and a host that fails keeps its whole plan" {
    cluster_start 2
    local name
    for name in node1 node2; do
        host_add_hca "$name" mlx5_0 InfiniBand 400
        host_add_hca "$name" mlx5_1 InfiniBand 400
    done
    orchestrate deploy --no-run

    echo '100 Gb/sec (1X NDR)' >"$(hca_folder node2 mlx5_1)/ports/1/rate"
    orchestrate deploy --no-run --limit node2
    assert_hcas node2 =mlx5_0:1,mlx5_1:1

    for name in node1 node2; do
        host_add_hca "$name" mlx5_2 InfiniBand 400
    done
    as_tester node2 chmod 500 "$PREFIX/hosts/node2"
    run_json deploy --no-run
    assert_error setup-failed node2 "cannot write env.sh"
    assert_hcas node1 =mlx5_0:1,mlx5_1:1,mlx5_2:1
    assert_hcas node2 =mlx5_0:1,mlx5_1:1
}
