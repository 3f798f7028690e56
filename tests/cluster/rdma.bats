# RDMA checks and discovery, on real hosts with made-up adapters.

load controller
load rdma

teardown() {
    cluster_stop
}

# give_nccl HOST VERSION: the loader there finds a library that calls itself NCCL.
give_nccl() {
    local folder
    folder=$(host_home "$1")/lib
    mkdir "$folder"
    cc -shared -o "$folder/libnccl.so.2" -x c - <<<"const char v[] = \"NCCL version $2+cuda12.4\";"
}

@test "check names the host with a dead, slow or closed port, and spares a spare one" {
    cluster_start 4
    for host in node{1..4}; do
        host_add_hca "$host" mlx5_0 InfiniBand 400
        host_add_hca "$host" mlx5_1 InfiniBand 400
        host_add_hca "$host" mlx5_2 InfiniBand 10 DOWN
    done
    echo '2: INIT' >"$(hca_folder node2 mlx5_1)/ports/1/state"
    echo '100 Gb/sec (1X NDR)' >"$(hca_folder node3 mlx5_0)/ports/1/rate"
    echo 28.36.1010 | tee "$(hca_folder node3 mlx5_)"{0,1}/fw_ver
    chmod 600 "$(rdma_folder node4)"/dev/*
    # The limit of a login without PAM is sshd's own.
    on_host node1 prlimit --pid "$(<"$HOSTS_FOLDER/node1/ssh/sshd.pid")" --memlock=65536:65536

    run_json check
    assert_finding rdma-port-down warning node2 "mlx5_1:1 is INIT (LinkUp)"
    assert_finding rdma-port-down warning node3 "mlx5_0:1 runs at 100 Gb/s, and its peers at 400"
    assert_json '[.findings[] | select(.id == "rdma-port-down")] | length' 2
    assert_finding rdma-unavailable warning node4 "cannot be opened (Permission denied)"
    assert_finding memlock-low warning node1 "may lock 64 KiB"
    assert_finding drift warning node3 "3 hosts have adapter firmware 28.39.1002; node3 has 28.36.1010"
}

@test "each host's HCAs and GID index reach ranks, exec and env.sh, unless the user has chosen" {
    cluster_start 3
    describe 'node[1-3]' <<'END'
[env]
LD_LIBRARY_PATH = $HOME/lib
END
    for host in node{1..3}; do
        give_nccl "$host" 2.18.5
    done
    host_add_hca node1 mlx5_0 Ethernet 25
    host_add_gids node1 mlx5_0 2 192.168.0.1
    host_add_hca node1 mlx5_1 Ethernet 200
    host_add_gids node1 mlx5_1 2 172.16.0.1
    host_add_hca node2 rocep5s0 Ethernet 200
    host_add_gids node2 rocep5s0 4 172.16.0.2
    host_add_hca node3 mlx5_1 Ethernet 200
    host_add_gids node3 mlx5_1 2 172.16.0.3
    printf 'NCCL_IB_HCA==mlx5_1\nNCCL_IB_GID_INDEX=0\n' >"$(host_home node3)/.nccl.conf"

    run_json deploy --no-run
    assert_status 0
    assert_contains "${stderr-}" "1 × 200 Gb/s RoCE (rocep5s0), GID index 5 on node2"
    run_json check
    assert_finding rdma-gid warning node3 \
        "NCCL_IB_GID_INDEX=0 (in ~/.nccl.conf) is link-local RoCE v1"

    # shellcheck disable=SC2016 # for the hosts' shells
    local show='echo "$(hostname) ${NCCL_IB_HCA-unset} ${NCCL_IB_GID_INDEX-unset}"'
    local expected=$'node1 =mlx5_1:1 3\nnode2 =rocep5s0:1 5\nnode3 unset unset'
    run_json exec -- "$show"
    assert_json '[.hosts[].stdout] | add' "$expected"
    assert_equal "$(orchestrate launch -q -- sh -c "$show" 2>/dev/null | sort)" "$expected"
    assert_equal "$(as_tester node2 sh -c ". $PREFIX/env.sh; $show")" "node2 =rocep5s0:1 5"

    printf '[env node1]\nNCCL_IB_HCA = =mlx5_0\n' >>test.ini
    run_json exec --limit node1 -- "$show"
    assert_json '.hosts[0].stdout' "node1 =mlx5_0 3"
}

@test "the guides' RDMA settings are notes without adapters, and warnings with them" {
    cluster_start 2
    describe 'node[1-2]' <<'END'
[env]
NCCL_IB_DISABLE = 1
NCCL_IB_GID_INDEX = 3
NCCL_IB_HCA = mlx5_1
END
    host_add_hca node2 mlx5_1 Ethernet 200
    host_add_hca node2 mlx5_10 Ethernet 200
    run_json check
    assert_status 0
    assert_finding socket-fallback note node1 "turns RoCE off too"
    assert_finding socket-fallback warning node2 "NCCL_IB_DISABLE=1 turns RDMA off, and that includes RoCE"
    assert_finding rdma-gid note "node1 node2" "NCCL_IB_GID_INDEX=3 does nothing"
    assert_finding env-invalid note node1 "NCCL_IB_HCA = =mlx5_1"
    assert_finding env-invalid warning node2 "also takes mlx5_10"
}

@test "a result is compared with a shaped link's rate, and not with a veth's" {
    cluster_start 2
    run_json deploy
    assert_status 0
    assert_json '.runs[0].expected_busbw' null

    printf '[lab]\nhosts = 2\nrate = 200mbit\n[run shaped]\nbackend = host\n' >test.ini
    printf '%s\n' 'min_bytes = 2M' 'max_bytes = 2M' 'iterations = 2' 'warmup = 1' >>test.ini
    run_json deploy --state-dir lab
    assert_status 0
    assert_json '.runs[0] | [.expected_busbw, .expected_from]' '[0.024,"TCP at 200 Mb/s"]'
    assert_json '[.findings[] | select(.id == "bandwidth-low")]' '[]'
}

@test "every rail of many hosts is tried, and a program that crashes passes none" {
    cluster_start 7
    for host in node{1..7}; do
        host_add_hca "$host" mlx5_0 InfiniBand 400
        host_add_hca "$host" mlx5_1 InfiniBand 400
    done
    printf '%s\n' '[env node4]' 'PRETEND_DEAD_DEVICE = mlx5_1' >>test.ini
    run_json check
    assert_contains "${stderr-}" "42 RDMA connections tried, on 2 rails"
    assert_finding rdma-timeout warning node4 "mlx5_1:1 cannot reach the same rail on the other hosts"
    assert_json '[.findings[] | select(.id == "rdma-timeout")] | length' 1

    printf '%s\n' '[env node2]' 'PRETEND_VERBS_CRASH = ibv_create_qp' \
        '[env node6]' 'PRETEND_VERBS_CRASH = ibv_open_device' >>test.ini
    run_json check
    assert_finding rdma-timeout unknown node2 "no packet was sent over mlx5_0:1: nccl-verbs ended with status 139"
    assert_finding rdma-unavailable warning node6 "libibverbs crashes in ibv_open_device"
    assert_finding rdma-timeout warning node4 "cannot reach"
    assert_nothing_left node{1..7}
}
