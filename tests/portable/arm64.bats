#!/usr/bin/env bats
# Two emulated arm64 machines with a bare Debian 11, and on port 2222 a bare glibc 2.28: as hosts,
# and one as the controller.
# shellcheck disable=SC2016,SC2154 # the hosts expand these variables; `run` sets stderr

load systems
export GUEST_QEMU='qemu-system-aarch64 -machine virt -cpu cortex-a57'
export GUEST_KERNEL=$SYSTEMS/arm64-kernel GUEST_ROOT=$SYSTEMS/arm64
load ../cluster/guests
export TINY_MAX_BYTES=1K
OLD_ROOT=/usr/glibc-2.28

setup_file() {
    need_guests
    guests_prepare 2
    # Unpacked here, since the emulator would take minutes.
    mkdir "$BATS_FILE_TMPDIR/archive"
    tar --extract --file "$(archive_for aarch64)" --directory "$BATS_FILE_TMPDIR/archive"
    guest_boot node1 -virtfs "local,path=$BATS_FILE_TMPDIR/archive,mount_tag=archive,security_model=none,readonly=on"
    guest_boot node2 -m 1536
    guests_await node1 node2
    open_old_root node1
    open_old_root node2
    on_guest node1 sh -ec "mkdir $OLD_ROOT/opt
        /tools/mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 archive $OLD_ROOT/opt"
}

open_old_root() {
    on_guest "$1" sh -ec 'PATH=/tools && cd "$0"
        chroot . /bin/busybox --install -s /bin
        sed -i "/^tester:/s|[^:]*\$|/bin/sh|" /etc/passwd
        cp /etc/passwd /etc/group /etc/hosts etc
        for folder in dev proc sys tmp home; do
            mkdir $folder && mount -o rbind /$folder $folder
        done
        /usr/sbin/sshd -p 2222 -o PidFile=none -o ChrootDirectory="$0"' "$OLD_ROOT"
}

# The arm64 archive's controller: on node1's glibc 2.28, which has no ssh, and not as root.
run_archive() {
    on_guest node1 sh -c 'cat >/tmp/test.ini' <test.ini
    run --separate-stderr on_guest node1 chroot --userspec 65534:65534 "$OLD_ROOT" /bin/env -i \
        HOME=/tmp/own PATH=/bin "CLUSTER_PASSWORD=$HOST_PASSWORD" \
        /opt/nccl-orchestrate/bin/nccl-orchestrate /tmp/test.ini --json "$@"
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
    on_guest node1 sh -ec 'mkdir -p /tmp/own/.ssh && cd /tmp/own/.ssh
        ssh-keygen -q -t ed25519 -N "" -f id_ed25519 && chown -R 65534 .. && cat id_ed25519.pub' >keys
    sh -ec "$(lay_root glibc-2.28 /run/x86 /tmp)"
    sed 's|^root:.*|root:x:0:0::/:/bin/sh|' /run/x86/root/etc/passwd >/etc/passwd
    /usr/sbin/sshd -f /dev/null -h "$PWD/host_key" -o PidFile="$PWD/sshd.pid" -o StrictModes=no \
        -o AuthorizedKeysFile="$PWD/keys" -o ChrootDirectory=/run/x86/root -o ListenAddress=10.77.255.254 3>&- 4>&-
}

@test "the arm64 archive deploys an x86-64 host, but not both kinds as one job" {
    start_x86_host
    describe root@controller <<<"name = other-kind"
    run_archive deploy
    assert_measured_on 1
    describe 'tester@node2, root@controller' <<<"name = mixed"
    run_archive deploy
    assert_error cpu-architecture controller "x86_64 here, and aarch64 on 1 other host"
}

@test "the arm64 archive runs the main job on glibc 2.28" {
    describe 'tester@node[1-2]:2222' <<<"name = old"
    run_archive info
    assert_json '[.hosts[].summary.platform] | unique' '["aarch64, glibc 2.28"]'
    run_archive deploy
    assert_measured_on 2
    assert_contains "$stderr" "from the controller's bundle"
}

@test "the arm64 archive's NCCL starts on a GPU host with glibc 2.28, and its benchmark looks for CUDA" {
    describe tester@node2:2222 <<<"name = gpu"
    sed -i '/^backend/d' test.ini
    make_nccl_caller aarch64
    on_guest node2 sh -c 'touch /dev/nvidia0 && cat >/tmp/caller.so' <caller.so
    run_archive deploy --no-run
    assert_equal "$(grep -c "^nccl .* from the controller's bundle: .* has none" <<<"$stderr")" 1
    run_archive exec -- 'cd nccl-orchestrate/gpu/bench && LD_PRELOAD=/tmp/caller.so ./nccl-bench &&
        OMPI_MCA_ess_singleton_isolated=1 ./nccl-bench'
    on_guest node2 rm /dev/nvidia0
    assert_json '.hosts[0].stdout' "NCCL $(bundled_nccl_version archive/*) starts"
    assert_contains "$output" "cannot load the NVIDIA driver's library"
}
