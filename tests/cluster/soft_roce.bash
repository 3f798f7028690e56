# Guests with two rails of Soft-RoCE, and a PCIe switch with real ACS bits. Only the GPUs are made
# up: another device plays each, with stand-ins for NVIDIA's libraries. `load soft_roce` also loads
# guests.bash, and defines setup, teardown and teardown_file.
#
#   roce_guests_start N   for setup_file. On nodeK, rail R is the device rxeR on 10.8R.0.K, and its
#                         switch port here is nodeK-railR. No route joins the rails
#   on_each CMD...        on_guest, on all at once
#   at_end CMD...         undoes a fault, so that the next test finds healthy guests

# shellcheck source=tests/cluster/guests.bash
source "${BASH_SOURCE[0]%/*}/guests.bash"

LIBRARIES=/usr/lib/x86_64-linux-gnu
SWITCH='-device pcie-root-port,id=root,chassis=1 -device x3130-upstream,id=switch,bus=root
    -device pcie-root-port,id=port1,bus=switch,chassis=2 -device virtio-rng-pci,bus=port1
    -device pcie-root-port,id=port2,bus=switch,chassis=3 -device virtio-rng-pci,bus=port2'
GPUS=(0000:03:00.0 0000:04:00.0)

on_each() {
    local name pid pids=()
    for name in $ROCE_GUESTS; do
        on_guest "$name" "$@" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || return
    done
}

# shellcheck disable=SC2016 # for the guest to expand
PLAY_GPU='echo 0x030200 >/run/class; echo 0x10de >/run/vendor
    for file in class vendor; do mount --bind /run/$file /sys/bus/pci/devices/$0/$file; done'

roce_guests_start() {
    local name
    need_guests
    ROCE_GUESTS=$(seq -f 'node%.0f' "$1")
    export ROCE_GUESTS
    guests_prepare "$1"
    for name in $ROCE_GUESTS; do
        # shellcheck disable=SC2046,SC2086 # these are lists of words
        guest_boot "$name" -device intel-iommu $(guest_nic "$name" rail0) $(guest_nic "$name" rail1) \
            $SWITCH
    done
    for name in $ROCE_GUESTS; do
        guests_await "$name"
        tar --create --transform 's,.*/,,' --directory "$BUILD_DIR/tests/unit" \
            gpu/libpretend_driver.so isolate/libpretend_fabric.so tune/libpretend_clock.so |
            on_guest "$name" tar --extract --directory $LIBRARIES
    done
    # shellcheck disable=SC2016 # for the guests to expand
    on_each sh -ec "$PLAY_GPU"'
        for rail in 0 1; do
            ip link set eth$((rail + 1)) mtu 9000 up
            ip address add 10.8$rail.0.$(hostname | tr -d a-z)/24 dev eth$((rail + 1))
            rdma link add rxe$rail type rxe netdev eth$((rail + 1))
        done
        mount -t tmpfs tmpfs /proc/driver
        mkdir /proc/driver/nvidia /usr/lib/pretend
        echo "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15" >/proc/driver/nvidia/version
        cd "$1"
        rm -f libibverbs.so libnccl* libcuda.so* libnvidia-ml.so* /usr/local/cuda*/lib/libnccl*
        for name in libnvidia-ml.so.1 libcuda.so.1 libnccl.so.2; do ln libpretend_driver.so $name; done
        for name in libcuda.so.1 libnccl.so.2; do ln libpretend_fabric.so /usr/lib/pretend/$name; done
        ' "${GPUS[0]}" $LIBRARIES
}

teardown_file() {
    guests_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export CLUSTER_PASSWORD=$HOST_PASSWORD
    describe "node[1-${ROCE_GUESTS##*node}]" </dev/null
    set_ssh timeout 300s
    sed -i '/^backend = host/d' test.ini
    printf '%s\n' '[env]' 'NCCL_ORCHESTRATE_PROBE_SECONDS = 600' >>test.ini
    repairs=()
}

teardown() {
    local repair
    for repair in "${repairs[@]}"; do
        eval "$repair"
    done
    rm -rf "$STATE"
    refute_sanitizer_reports
}

at_end() {
    repairs+=("${*@Q}")
}
