# Test hosts with made-up GPUs. `load gpus` also loads bare.bash, pci.bash and rdma.bash.
#
#   host_gpus NAME N     a machine that is no VM, with the GPUs of pci_add_pair 1 to N; a
#                        healthy driver; an empty kernel log; and tests/unit/gpu/ as NVML, CUDA and NCCL
#   host_gpu_hca NAME N  adds the Nth pair's HCA, as the active InfiniBand device mlx5_N
#   host_is_virtual NAME yes|no   whether its processor shows a hypervisor
#   host_kernel_thread NAME       a process named as its folder's file kthreadd says, by which the
#                        agent knows that no daemon is hidden from it

# shellcheck source=tests/cluster/bare.bash
source "${BASH_SOURCE[0]%/*}/bare.bash"
# shellcheck source=tests/cluster/pci.bash
source "${BASH_SOURCE[0]%/*}/pci.bash"
# shellcheck source=tests/cluster/rdma.bash
source "${BASH_SOURCE[0]%/*}/rdma.bash"

PRETEND_DRIVER=$BUILD_DIR/tests/unit/gpu/libpretend_driver.so

host_is_virtual() {
    local file=$HOSTS_FOLDER/$1/cpuinfo flags=fpu
    [[ $2 == no ]] || flags+=" hypervisor"
    printf 'processor\t: 0\nflags\t\t: %s\n' "$flags" >"$file"
    on_host "$1" mount --bind "$file" /proc/cpuinfo
}

host_kernel_thread() {
    local file=$HOSTS_FOLDER/$1/kthreadd
    echo kthreadd >"$file"
    # shellcheck disable=SC2016 # the host's shell expands these
    on_host "$1" sh -ec 'sleep infinity >/dev/null 2>&1 &
        mount --bind "$1" "/proc/$!/comm"' sh "$file"
}

host_gpus() {
    local pair folder
    [[ -e $PRETEND_DRIVER ]] || skip "the build found no nvml.h; see scripts/install-packages"
    pci_start "$1"
    for pair in $(seq "$2"); do
        pci_add "$1" gpu "$(pci_switch "$pair")/0000:${pair}2:00.0/0000:${pair}3:00.0"
    done
    host_driver "$1" 550.54.15
    host_is_virtual "$1" no
    install -m 644 /dev/null "$HOSTS_FOLDER/$1/kmsg"
    [[ ! -e /dev/kmsg ]] || on_host "$1" mount --bind "$HOSTS_FOLDER/$1/kmsg" /dev/kmsg
    host_strip "$1" nccl
    folder=$(on_disk "$1" "$LIBRARIES")
    cp "$PRETEND_DRIVER" "$folder/libnvidia-ml.so.1"
    ln "$folder"/{libnvidia-ml.so.1,libcuda.so.1}
    ln "$folder"/{libnvidia-ml.so.1,libnccl.so.2}
}

host_gpu_hca() {
    pci_add "$1" hca "$(pci_switch "$2")/0000:${2}2:01.0/0000:${2}4:00.0"
    host_add_hca "$1" "mlx5_$2" InfiniBand 200
    ln -sfn "$(pci_device "0000:${2}4:00.0")" "$(hca_folder "$1" "mlx5_$2")/device"
}

# Whether nccl-probe can exercise a GPU.
probe_has_cuda() {
    grep -q libnccl.so "$BUILD_DIR/libexec/nccl-orchestrate/nccl-probe"
}
