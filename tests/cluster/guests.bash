# Test hosts with a kernel of their own, under QEMU. `load guests` also loads controller.bash.
#
# A guest has the names, addresses and `tester` of hosts.bash. It sees this machine's /usr and /etc,
# and keeps its changes in memory. Booting is slow without KVM, so a file boots once, in setup_file.
#
#   need_guests                   skips where no guest can boot
#   guests_prepare N              the network and accounts for node1..nodeN
#   guest_boot NAME [QEMU ARG...] starts one, without waiting
#   guests_await NAME...          until they take logins
#   guest_nic NAME SWITCH         prints QEMU's arguments for one more NIC (eth1, ...) on the bridge
#                                 SWITCH. Its port there is the interface NAME-SWITCH
#   on_guest NAME CMD...          runs CMD there as root
#   guests_stop                   for teardown_file
#
# For another processor, set GUEST_QEMU to the emulator with its machine, GUEST_KERNEL to a folder
# from scripts/unpack-guest-kernel, and GUEST_ROOT to a tree with usr/, etc/ and a static busybox.

# shellcheck source=tests/cluster/controller.bash
source "${BASH_SOURCE[0]%/*}/controller.bash"

: "${GUEST_KERNEL:=/opt/nccl-orchestrate-tests/guest-kernel}" "${GUEST_ROOT:=}"
# Without the hypervisor flag, the guest passes for bare metal.
: "${GUEST_QEMU:=qemu-system-x86_64 -machine q35 -cpu qemu64,-hypervisor}"
GUESTS_FOLDER=$SANDBOX/guests

need_guests() {
    command -v "${GUEST_QEMU%% *}" >/dev/null || skip "${GUEST_QEMU%% *} is not installed"
    [[ -e $GUEST_KERNEL/kernel ]] || skip "there is no kernel in $GUEST_KERNEL"
    [[ -c /dev/net/tun ]] || skip "there is no /dev/net/tun"
}

add_switch() {
    [[ -e /sys/class/net/$1 ]] || ip -batch - <<END
link add $1 group 77 type bridge mcast_snooping 0
link set $1 addrgenmode none
link set $1 up
END
}

make_initramfs() {
    local HOSTS_FOLDER=$GUESTS_FOLDER root=$GUESTS_FOLDER/template busybox=$GUEST_ROOT/bin/busybox
    make_host_template
    # The emulator is slow at the default key exchange, and at RSA.
    write_sshd_config "$root" 'KexAlgorithms curve25519-sha256' \
        'HostKey /etc/ssh/ssh_host_ed25519_key' 'AuthorizedKeysFile .ssh/authorized_keys /keys/%u'
    ssh-keygen -q -t ed25519 -N '' -f "$root/ssh/ssh_host_ed25519_key"
    ssh-keygen -q -t ed25519 -N '' -f "$GUESTS_FOLDER/key"
    install -D -m 644 "$GUESTS_FOLDER/key.pub" "$root/keys/root"
    sed -i 's|^root:.*|root:x:0:0::/:/bin/sh|' "$root/etc/passwd"
    echo 'root:*:19000::::::' >>"$root/etc/shadow"
    mkdir "$root/own"
    mv "$root/ssh" "$root/etc"
    mv "$root/etc" "$root/own"
    [[ -e $busybox ]] || busybox=$GUEST_ROOT/usr/bin/busybox
    cp -r "$busybox" "$GUEST_KERNEL/modules" "$root"
    cp "$HOSTS_SCRIPTS/boot-guest" "$root/init"
    (cd "$root" && find . | cpio --quiet --create --format newc) >"$GUESTS_FOLDER/initramfs"
}

guests_prepare() {
    local name
    {
        printf '127.0.0.1 localhost\n::1 localhost\n10.77.255.254 controller\n'
        for name in $(seq -f 'node%.0f' "$1"); do
            echo "$(host_address "$name") $name"
        done
    } >/etc/hosts
    make_initramfs
    add_switch cluster
    ip link set cluster address 02:77:00:00:00:01
    ip address add 10.77.255.254/16 dev cluster
}

guest_nic() {
    local port=$1-$2 mac
    add_switch "$2"
    ip -batch - <<END
tuntap add $port mode tap
link set $port addrgenmode none
link set $port group 77 mtu 9000 master $2 up
END
    printf -v mac '02:77:00:00:01:%02x' "$(<"/sys/class/net/$port/ifindex")"
    echo "-netdev tap,id=$2,ifname=$port,script=no,downscript=no" \
        "-device virtio-net-pci,netdev=$2,mac=$mac,romfile="
}

guest_boot() {
    local name=$1 folder=$GUESTS_FOLDER/$1 share words
    # Its timers and watchdogs would take a busy machine for a broken one.
    local options="quiet panic=-1 no_timer_check nowatchdog tsc=reliable cryptomgr.notests"
    options+=" mitigations=off init_on_alloc=0 intel_iommu=on"
    options+=" name=$name address=$(host_address "$name")"
    [[ $GUEST_QEMU != *x86* ]] || options+=" console=ttyS0"
    read -ra words <<<"$GUEST_QEMU $(guest_nic "$name" cluster)"
    for share in usr etc; do
        words+=(-virtfs
            "local,path=$GUEST_ROOT/$share,mount_tag=$share,security_model=none,readonly=on,multidevs=remap")
    done
    mkdir "$folder"
    "${words[@]}" -accel tcg -m 768 -nodefaults -no-reboot -display none -daemonize \
        -pidfile "$folder/pid" -serial "file:$folder/console" -kernel "$GUEST_KERNEL/kernel" \
        -initrd "$GUESTS_FOLDER/initramfs" -append "$options" "${@:2}" </dev/null 3>&- 4>&-
}

guest_ssh() {
    ssh -F none -i "$GUESTS_FOLDER/key" -S "$GUESTS_FOLDER/$1/ssh" -o BatchMode=yes \
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error \
        "root@$1" "${@:2}" 3>&- 4>&-
}

# QEMU removes its pid file when it ends.
guest_has_booted_or_died() {
    grep -q 'sshd has started' "$GUESTS_FOLDER/$1/console" || [[ ! -e $GUESTS_FOLDER/$1/pid ]] ||
        { sleep 0.3 && false; }
}

guests_await() {
    local name
    for name in "$@"; do
        if ! wait_until 600 guest_has_booted_or_died "$name" ||
            ! guest_ssh "$name" -o ConnectionAttempts=10 -M -N -f &>"$GUESTS_FOLDER/$name/ssh.log"; then
            cat "$GUESTS_FOLDER/$name"/{console,ssh.log} >&2
            return 1
        fi
    done
}

on_guest() {
    local word line="PATH=$HOSTS_PATH"
    for word in "${@:2}"; do
        line+=" '${word//\'/\'\\\'\'}'"
    done
    guest_ssh "$1" "$line"
}

guests_stop() {
    local socket
    for socket in "$GUESTS_FOLDER"/node*/ssh; do
        [[ ! -S $socket ]] || ssh -F none -q -S "$socket" -O exit guest || true
    done
    end_hosts "$GUESTS_FOLDER"/node*
    rm -rf "$GUESTS_FOLDER"
    hosts_stop
}
