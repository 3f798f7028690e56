# Made-up RDMA hardware for the hosts of hosts.bash, in the formats of the kernel's
# Documentation/ABI/stable/sysfs-class-infiniband. The host's libibverbs becomes
# tests/unit/verbs/pretend_verbs.c, which lists it and carries no traffic.
#
#   host_add_hca NAME DEVICE LAYER GBPS [STATE [PCI]]   one port; LAYER is InfiniBand or Ethernet, and
#                              STATE is ACTIVE, INIT or DOWN. A RoCE port starts with two
#                              link-local GIDs. PCI is its address, as in pci.bash
#   host_add_gids NAME DEVICE INDEX IPV4 [NETDEV]   RoCE v1 at INDEX, and v2 at the next
#   hca_folder NAME DEVICE     its folder, as a path for the test
#   rdma_folder NAME           has class/ and dev/, which the host sees as /sys/class and
#                              /dev/infiniband

rdma_folder() {
    echo "$HOSTS_FOLDER/$1/rdma"
}

hca_folder() {
    echo "$(rdma_folder "$1")/class/infiniband/$2"
}

# Nothing can be added to sysfs, and /dev is the machine's, so the host gets stand-ins for both.
prepare_rdma() {
    local folder
    folder=$(rdma_folder "$1")
    mkdir -p "$folder"/{class/{net,infiniband,infiniband_verbs},dev,real-dev,own-dev}
    cp "$BUILD_DIR/tests/unit/verbs/libpretend_verbs.so" "$folder"
    # shellcheck disable=SC2016 # the host's shell expands these
    on_host "$1" sh -ec '
        mount --bind /sys/class/net "$1/class/net"
        mount --rbind "$1/class" /sys/class
        mount --rbind /dev "$1/real-dev"
        ln -s "$1"/real-dev/* "$1/own-dev"
        ln -sfn "$1/dev" "$1/own-dev/infiniband"
        mount --bind "$1/own-dev" /dev
        mount --bind "$1/libpretend_verbs.so" /usr/lib/*-linux-gnu/libibverbs.so.1' sh "$folder"
}

write_gid() {
    echo "$3" >"$1/gids/$2"
    echo "$4" >"$1/gid_attrs/types/$2"
    echo "$5" >"$1/gid_attrs/ndevs/$2"
}

host_add_hca() {
    local folder device port number bus address=fe80:0000:0000:0000:0a88:c2ff:fe00:0001
    local -A states=([DOWN]=1 [INIT]=2 [ACTIVE]=4)
    local state=${5-ACTIVE}
    folder=$(rdma_folder "$1")
    device=$(hca_folder "$1" "$2")
    port=$device/ports/1
    [[ -d $folder ]] || prepare_rdma "$1"
    number=$(find "$folder/dev" -type f | wc -l)
    printf -v bus '0000:%02x:00.0' $((0xa0 + number))
    bus=${6-$bus}
    mkdir -p "$port"/{gids,gid_attrs/{types,ndevs},counters} "$folder/pci/$bus" \
        "$folder/class/infiniband_verbs/uverbs$number"
    ln -s "$folder/pci/$bus" "$device/device"
    echo 28.39.1002 >"$device/fw_ver"
    echo MT4129 >"$device/hca_type"
    echo "$2" >"$folder/class/infiniband_verbs/uverbs$number/ibdev"
    install -m 666 /dev/null "$folder/dev/uverbs$number"
    echo "${states[$state]}: $state" >"$port/state"
    if [[ $state == DOWN ]]; then echo '2: Polling'; else echo '5: LinkUp'; fi >"$port/phys_state"
    echo "$3" >"$port/link_layer"
    echo "$4 Gb/sec (4X NDR)" >"$port/rate"
    echo 0 | tee "$port"/counters/{symbol_error,link_downed,port_rcv_errors} >/dev/null
    echo "$address" >"$port/gids/0"
    if [[ $3 == Ethernet ]]; then
        write_gid "$port" 0 "$address" 'IB/RoCE v1' eth0
        write_gid "$port" 1 "$address" 'RoCE v2' eth0
        echo 0000:0000:0000:0000:0000:0000:0000:0000 >"$port/gids/2"
    fi
}

host_add_gids() {
    local port address bytes
    port=$(hca_folder "$1" "$2")/ports/1
    IFS=. read -ra bytes <<<"$4"
    printf -v address '0000:0000:0000:0000:0000:ffff:%02x%02x:%02x%02x' "${bytes[@]}"
    write_gid "$port" "$3" "$address" 'IB/RoCE v1' "${5-eth0}"
    write_gid "$port" $(($3 + 1)) "$address" 'RoCE v2' "${5-eth0}"
}
