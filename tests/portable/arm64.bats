#!/usr/bin/env bats
# Two emulated arm64 machines with a bare Debian 11: as hosts, and one as the controller.
# shellcheck disable=SC2016,SC2154 # the hosts expand these variables; `run` sets stderr

load systems
export GUEST_QEMU='qemu-system-aarch64 -machine virt -cpu cortex-a57'
export GUEST_KERNEL=$SYSTEMS/arm64-kernel GUEST_ROOT=$SYSTEMS/arm64
load ../cluster/guests
export TINY_MAX_BYTES=1K

setup_file() {
    need_guests
    guests_prepare 2
    guest_boot node1
    guest_boot node2
    guests_await node1 node2
}

teardown_file() {
    guests_stop
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
    export CLUSTER_PASSWORD=$HOST_PASSWORD
    describe 'node[1-2]' </dev/null
}

@test "an x86-64 controller deploys them, measures, and refuses a program for its own processor" {
    run_json deploy
    assert_measured_on 2
    assert_contains "$stderr" "from the controller's bundle"
    run_json run
    assert_measured_on 2
    run_json exec -- uname -m
    assert_json '[.hosts[].stdout]' '["aarch64\n","aarch64\n"]'

    install -D /usr/bin/true tools/bin/true
    describe 'node[1-2]' <<<$'[artifact tools]\nsource = tools'
    run_json deploy
    assert_error cpu-architecture "node1 node2" "bin/true of artifact tools is built for x86_64, and the host is aarch64"
}

@test "without an Open MPI or NCCL for them it says what to bring, and takes an artifact's" {
    mkdir installed
    cp -a "$BUILD_DIR"/{bin,libexec} installed
    mv installed/libexec/nccl-orchestrate/aarch64/bundled .
    export CONTROLLER=$PWD/installed/bin/nccl-orchestrate
    on_guest node1 touch /dev/nvidia0
    sed -i '/^backend/d' test.ini
    run_json deploy --dry-run --limit node1
    on_guest node1 rm /dev/nvidia0
    assert_error mpi-missing node1 "an artifact with Open MPI 4 or later for aarch64"
    assert_finding library-missing error node1 "holds a libnccl.so.2 for aarch64"

    [[ ! -d bundled/libraries ]] || cp bundled/libraries/* bundled/open-mpi/lib
    describe 'node[1-2]' <<<$'[artifact own]\nsource = bundled/open-mpi'
    run_json deploy
    assert_measured_on 2
    assert_contains "$stderr" "from artifact own"

    rm -r installed/libexec/nccl-orchestrate/aarch64
    run_json exec -- true
    assert_error cpu-architecture "node1 node2" "scripts/install-packages"
}

# An x86-64 host with nothing but glibc 2.28: this machine's sshd, on the guests' network.
start_x86_host() {
    ssh-keygen -q -t ed25519 -N '' -f host_key
    on_guest node1 sh -c 'ssh-keygen -q -t ed25519 -N "" -f /.ssh/id_ed25519 && cat /.ssh/id_ed25519.pub' >keys
    sh -ec "$(lay_root glibc-2.28 /run/x86 /tmp)"
    sed 's|^root:.*|root:x:0:0::/:/bin/sh|' /run/x86/root/etc/passwd >/etc/passwd
    /usr/sbin/sshd -f /dev/null -h "$PWD/host_key" -o PidFile="$PWD/sshd.pid" -o StrictModes=no \
        -o AuthorizedKeysFile="$PWD/keys" -o ChrootDirectory=/run/x86/root -o ListenAddress=10.77.255.254 3>&- 4>&-
}

@test "the arm64 archive deploys an arm64 host, and an x86-64 host, but not the two as one job" {
    on_guest node1 sh -c 'mkdir -p /.ssh && cd /tmp && /tools/tar x' < <(gzip -dc "$(archive_for aarch64)")
    start_x86_host
    local hosts
    for hosts in root@controller tester@node2 'tester@node2, root@controller'; do
        describe "$hosts" <<<"name = from-arm-${#hosts}"
        on_guest node1 sh -c 'cat >/tmp/test.ini' <test.ini
        run --separate-stderr on_guest node1 env "CLUSTER_PASSWORD=$HOST_PASSWORD" \
            /tmp/nccl-orchestrate/bin/nccl-orchestrate /tmp/test.ini --json --state-dir /tmp/state deploy
        [[ $hosts == *,* ]] || assert_measured_on 1
    done
    assert_error cpu-architecture controller "x86_64 here, and aarch64 on 1 other host"
}
