#!/usr/bin/env bats
# Real libibverbs, Soft-RoCE, ACS and cgroups, on three guests. What perftest's ib_write_bw does on a
# rail is the truth that `check` must agree with.
# shellcheck disable=SC2016,SC2154 # the guests expand what is quoted, and run sets stderr

load soft_roce

setup_file() {
    roce_guests_start 3
}

# perftest_is_ready NAME PID: it listens, or has ended.
perftest_is_ready() {
    process_is_gone "$2" || on_guest "$1" grep -q ':4853 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 ||
        { sleep 0.3 && false; }
}

# ib_write_bw_between FROM TO DEVICE OPTION...
ib_write_bw_between() {
    local words=(timeout 300 ib_write_bw -F -s 8192 -u 17 -d "$3" "${@:4}") server result=0
    on_guest "$2" "${words[@]}" &>server.log &
    server=$!
    wait_until 300 perftest_is_ready "$2" "$server"
    on_guest "$1" "${words[@]}" "$(host_address "$2")" || result=$?
    wait "$server" || true
    return "$result"
}

assert_perftest_passes() {
    ib_write_bw_between "$@" --iters 5
}

# By the clock, since Soft-RoCE sends a lost packet again for ever. No iteration then ends.
assert_perftest_fails() {
    run ib_write_bw_between "$@" --duration 2
    grep -qE 'Failed to modify QP|Incompatibility issue with GID|^ 8192 +0 ' <<<"$output" ||
        fail_with "ib_write_bw did not fail on the path"
}

# assert_perftest_finds_no_device NAME [VARIABLE=VALUE]
assert_perftest_finds_no_device() {
    run ! on_guest "$1" env "${@:2}" timeout 300 ib_write_bw -d rxe0
    assert_contains "$output" "Did not detect devices"
}

assert_errors() {
    assert_json '[.findings[] | select(.severity == "error") | "\(.id) \(.hosts | join(","))"] | sort |
        join("; ")' "$1"
}

@test "healthy rails pass, though they cannot reach each other and a GID table has a hole" {
    on_guest node2 sh -ec 'ip address flush dev eth2 scope global
        ip address add 10.99.0.2/24 dev eth2; ip address add 10.81.0.2/24 dev eth2
        ip address delete 10.99.0.2/24 dev eth2'
    run_json check
    assert_status 0
    assert_contains "$stderr" "6 RDMA connections tried, on 2 rails"
    assert_json '[.findings[] | select(.id | test("rdma|mtu|socket"))]' '[]'
    assert_perftest_passes node1 node3 rxe1
    assert_equal "$(on_each sh -c 'find /tmp /dev/shm -mindepth 1; rdma resource show qp | grep RC || true')" ""
}

@test "a port in the wrong VLAN and a switch port with a small MTU are each laid to their host" {
    ip link set node3-rail1 nomaster
    at_end ip link set node3-rail1 master rail1
    ip link set node2-rail0 mtu 1500
    at_end ip link set node2-rail0 mtu 9000

    run_json check
    assert_errors "mtu-mismatch node2; rdma-timeout node3"
    assert_error rdma-timeout node3 "rxe1:1 cannot reach the same rail on the other hosts, which reach each other"
    assert_error mtu-mismatch node2 "between rxe0:1 and the other hosts are lost: those of 1024 bytes pass, and NCCL sends 4096"
    assert_perftest_fails node1 node3 rxe1
    assert_perftest_fails node1 node2 rxe0
    assert_perftest_passes node1 node2 rxe0 --mtu 1024
}

@test "a rail without an address beside IPv4 peers fails its host" {
    on_guest node2 ip address delete 10.81.0.2/24 dev eth2
    at_end on_guest node2 ip address add 10.81.0.2/24 dev eth2
    run_json check
    assert_errors "rdma-gid node2"
    assert_error rdma-gid node2 "rxe1:1 is left out, since it has no RoCE v2 GID"
    assert_perftest_fails node1 node2 rxe1
}

@test "a missing provider, a missing /etc/libibverbs.d and a shipped copy each have their cause" {
    on_guest node1 sh -c 'mv "$0"/librxe-* /run' "$LIBRARIES"/libibverbs
    at_end on_guest node1 sh -c 'mv /run/librxe-* "$0"' "$LIBRARIES"/libibverbs
    on_guest node2 mount -t tmpfs tmpfs /etc/libibverbs.d
    at_end on_guest node2 umount /etc/libibverbs.d
    # Like another release's library, it looks for providers under other names than the hosts' have.
    mkdir -p tools/lib
    LC_ALL=C sed 's/-rdmav../-rdmav00/g' "$LIBRARIES"/libibverbs.so.1 >tools/lib/libibverbs.so.1
    printf '%s\n' '[artifact tools]' 'source = tools' >>test.ini
    at_end on_each rm -rf /home/tester/nccl-orchestrate

    run_json deploy --no-run
    assert_status 1
    assert_finding socket-fallback error node1 "libibverbs has no provider for rxe0"
    assert_finding socket-fallback error node2 "/etc/libibverbs.d is missing or empty"
    assert_finding socket-fallback error node3 \
        "artifacts/tools/lib/libibverbs.so.1 cannot use the adapter, and hides the host's own"
    assert_perftest_finds_no_device node1
    assert_perftest_finds_no_device node2
    assert_perftest_finds_no_device node3 "LD_LIBRARY_PATH=$PREFIX/artifacts/tools/lib"
}

@test "ACS that the kernel has turned on is found, and cleared by --fix" {
    on_guest node1 sh -ec "$PLAY_GPU" "${GPUS[1]}"
    at_end on_guest node1 umount "/sys/bus/pci/devices/${GPUS[1]}"/{class,vendor}
    describe root@node1 <<'END'
[env]
PRETEND_FAILS = nvmlDeviceGetP2PStatus
PRETEND_CODE = 3
NCCL_IB_DISABLE = 1
END
    set_ssh timeout 300s
    set_ssh identity "$GUESTS_FOLDER/key"
    run_json check
    assert_finding acs-enabled warning node1 "ACS on 2 PCIe switch ports"
    assert_finding iommu-translated warning node1 "iommu=pt"
    run_json check --fix --yes
    assert_json '[.fixes[] | select(.id == "acs-enabled") | .applied]' '[["node1"]]'
    assert_json 'any(.findings[]; .id == "acs-enabled")' false
}

@test "a container gets only the GPUs that the login's cgroup allows" {
    on_guest node1 sh -e <<'END'
mknod -m 666 /dev/nvidiactl c 1 3; mknod -m 666 /dev/nvidia0 c 1 7; mknod -m 666 /dev/nvidia1 c 1 3
mkdir /run/devices; mount -t cgroup -o devices none /run/devices; mkdir /run/devices/job
echo 'c 1:7 rwm' >/run/devices/job/devices.deny
cat /etc/ssh/sshd.pid >/run/devices/job/cgroup.procs
printf '%s\n' '#!/bin/sh' 'echo GPU-bbbb' >/usr/local/bin/nvidia-smi
rm -f /usr/local/bin/docker
printf '%s\n' '#!/bin/sh' 'case $* in *" run "*) echo "$*" >&2; exit 125 ;; esac; echo 1d' \
    >/usr/local/bin/docker
chmod 755 /usr/local/bin/docker /usr/local/bin/nvidia-smi
END
    at_end on_guest node1 sh -c 'rm /dev/nvidia* /usr/local/bin/nvidia-smi
        cat /etc/ssh/sshd.pid >/run/devices/cgroup.procs'
    printf '%s\n' '[container]' 'image = a/b:1' >>test.ini
    run_json check --limit node1
    assert_error container-failed node1 ' --gpus="device=GPU-bbbb" '
}
