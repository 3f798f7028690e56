#!/usr/bin/env bats
# The descriptions in tests/machines, through the real controller, agent and probe.
# MACHINES='dgx-*' chooses some.

load gpus

MACHINES_FOLDER=$BATS_TEST_DIRNAME/../machines

teardown() {
    cluster_stop
}

# Every file that tells of its hardware becomes one that tests/machines/hardware.py can write.
host_describable() {
    local folder=$HOSTS_FOLDER/$1
    host_gpus "$1" 1
    host_kernel_thread "$1"
    prepare_rdma "$1"
    mkdir "$folder/module"
    touch "$folder/daemon"
    ln -sfn "$folder/kmsg" "$(rdma_folder "$1")/own-dev/kmsg"
    # shellcheck disable=SC2016 # the host's shell expands these
    on_host "$1" sh -ec '
        umount /sys/class/net
        mount --bind "$1/module" /sys/module
        mount --bind "$1/daemon" /proc/1/comm
        mount -t tmpfs -o mode=755 opt /opt
        mount -t tmpfs -o mode=755 lib /var/lib' sh "$folder"
}

start_machines() {
    probe_has_cuda || skip "nccl-probe was built without CUDA"
    cluster_start 3
    for name in node{1..3}; do
        host_describable "$name"
    done
    export HOSTS_FOLDER LIBRARIES PRETEND_DRIVER
}

@test "no healthy machine is blamed, each fault is named, and published figures are as expected" {
    start_machines
    # shellcheck disable=SC2086 # it is a pattern
    "$MACHINES_FOLDER/judge" "$MACHINES_FOLDER"/${MACHINES:-*}.machine 3>&- 4>&-
}
