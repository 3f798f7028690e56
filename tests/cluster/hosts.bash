# Test hosts with a real sshd, for tests started by tests/cluster/run. `load hosts` also loads
# helpers.bash. Call hosts_start in setup and hosts_stop in teardown.
#
# A host has its own network (eth0), processes, hostname, /etc, /home, /tmp and /dev/shm, and does
# not see BUILD_DIR. It does see /run, which holds BATS_TEST_TMPDIR (for root only). Its user is
# `tester`, with bash, the password in HOST_PASSWORD and no ~/.ssh. The controller is "controller".
#
#   hosts_start N                   node1..nodeN; the names resolve, to IPv4, everywhere
#   hosts_stop                      ends them, empties the controller's HOME and state folder, and
#                                   fails if a sanitizer wrote a report; fine without hosts_start
#   host_address NAME               its IPv4 address, in 10.77.0.0/16
#   host_address6 NAME              its IPv6 address, in fd77::/64
#   host_home NAME                  tester's home, as a path for the test
#   on_host NAME CMD...             runs CMD there as root
#   as_tester NAME CMD...           runs CMD there as tester, in the home
#   host_authorize NAME PUBKEY_FILE appends to tester's authorized_keys
#   host_sshd NAME ['Option value'...]  restarts sshd with these options in place of earlier ones;
#                                   sessions live on. Keyboard-interactive needs 'UsePAM yes' and
#                                   'KbdInteractiveAuthentication yes'. A HostKey replaces the
#                                   host's own, /etc/ssh/ssh_host_{ed25519,ecdsa}_key. SSHD names
#                                   another program
#   host_sshd_log NAME              prints sshd's log
#   host_shell NAME PATH            sets tester's login shell
#   host_add_user NAME USER         another user like tester, at home in /home/USER
#   hosts_share_home NAME...        all of them get the first one's home, as over NFS
#   host_shape NAME RATE            limits both directions, to 100mbit for example
#   host_cut NAME, host_restore NAME   drops all its packets without a sign; undoes that
#   host_kill NAME                  a power cut: its peers are told nothing
#   host_processes NAME             prints "PID COMMAND" for each live process of tester's

: "${SANDBOX:?start cluster tests with tests/cluster/run}"
HOSTS_SCRIPTS=${BASH_SOURCE[0]%/*}
HOSTS_FOLDER=$SANDBOX/hosts
HOSTS_PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export HOST_PASSWORD=tester-secret-7391

# shellcheck source=tests/cluster/helpers.bash
source "$HOSTS_SCRIPTS/helpers.bash"

host_address() {
    local number=${1#node}
    echo "10.77.$((number / 256)).$((number % 256))"
}

host_address6() {
    echo "fd77::${1#node}"
}

# add_account FOLDER USER: adds the user to the host, or template, whose /etc is at FOLDER/etc.
add_account() {
    local etc=$1/etc user=$2 id=23000
    while grep -q ":$id:" "$etc/passwd" "$etc/group"; do
        id=$((id + 1))
    done
    echo "$user:x:$id:$id::/home/$user:/bin/bash" >>"$etc/passwd"
    echo "$user:x:$id:" >>"$etc/group"
    # Few rounds keep a password login cheap.
    echo "$user:$(openssl passwd -6 -salt "rounds=1000\$salt" "$HOST_PASSWORD"):19000::::::" \
        >>"$etc/shadow"
    install -d -o "$id" -g "$id" -m 755 "$1/home/$user"
}

# write_sshd_config FOLDER [OPTION...]. The first value of an option wins, and Include keeps a
# Match block from reaching the lines after it.
write_sshd_config() {
    local ssh=$1/ssh
    shift
    printf '%s\n' "$@" >"$ssh/options"
    {
        echo "Include /etc/ssh/options"
        [[ " $* " == *" HostKey "* ]] ||
            printf 'HostKey /etc/ssh/ssh_host_%s_key\n' ed25519 ecdsa
        echo "PidFile /etc/ssh/sshd.pid"
        echo "KbdInteractiveAuthentication no"
        echo "LogLevel VERBOSE"
        echo "Subsystem sftp internal-sftp"
        # Many ranks share few cores here, so none may spin.
        echo "SetEnv ASAN_OPTIONS=$ASAN_OPTIONS UBSAN_OPTIONS=$UBSAN_OPTIONS" \
            "OMPI_MCA_mpi_yield_when_idle=1"
    } >"$ssh/sshd_config"
}

make_host_template() {
    local template=$HOSTS_FOLDER/template
    mkdir -p "$template"/{etc/pam.d,ssh,home,work}
    cp /etc/{passwd,group,hosts,nsswitch.conf} "$template/etc"
    install -m 600 /dev/null "$template/etc/shadow"
    printf '%s required pam_unix.so\n' auth account session >"$template/etc/pam.d/sshd"
    add_account "$template" tester
    write_sshd_config "$template"
}

hosts_are_listening() {
    local started=("$HOSTS_FOLDER"/node*/ssh/sshd.pid)
    [[ -e ${started[0]} ]] && ((${#started[@]} == $1))
}

hosts_start() {
    local count=$1 name names
    mapfile -t names < <(seq -f 'node%.0f' "$count")
    {
        printf '127.0.0.1 localhost\n::1 localhost\n10.77.255.254 controller\n'
        for name in "${names[@]}"; do
            echo "$(host_address "$name") $name"
        done
    } >/etc/hosts
    make_host_template
    mkdir "${names[@]/#/$HOSTS_FOLDER/}"

    # bats waits for whoever holds its descriptors 3 and 4.
    for name in "${names[@]}"; do
        env -i "PATH=$HOSTS_PATH" "SANDBOX=$SANDBOX" "BUILD_DIR=$BUILD_DIR" \
            setsid --fork unshare --net --mount --uts --ipc --pid --fork "$HOSTS_SCRIPTS/boot-host" \
            "$HOSTS_FOLDER/$name" "$(host_address "$name")" "$(host_address6 "$name")" \
            </dev/null &>"$HOSTS_FOLDER/$name/sshd.log" 3>&- 4>&- 9</proc/self/ns/net
    done
    if ! wait_until $((20 + count)) hosts_are_listening "$count"; then
        tail "$HOSTS_FOLDER"/node*/sshd.log >&2
        return 1
    fi

    # Without a fixed address a bridge takes one of its ports', and loses it when that host dies.
    {
        echo "link add cluster group 77 address 02:77:00:00:00:01 type bridge mcast_snooping 0"
        echo "link set cluster addrgenmode none"
        echo "address add 10.77.255.254/16 dev cluster"
        echo "address add fd77::ffff/64 dev cluster nodad"
        printf 'link set %s addrgenmode none\n' "${names[@]}"
        printf 'link set %s group 77 master cluster up\n' "${names[@]}"
        echo "link set cluster up"
    } | ip -batch -
    wait_until 20 links_are_up
}

# The kernel takes up to a second to notice a carrier, unless it is asked about the link.
links_are_up() {
    local links=(/sys/class/net/cluster/brif/*)
    [[ $(printf 'link show dev %s\n' "${links[@]##*/}" cluster | ip -batch -) != *DOWN* ]]
}

process_is_gone() {
    [[ ! -e /proc/$1 ]]
}

end_hosts() {
    local folder pid pids=()
    for folder in "$@"; do
        [[ ! -e $folder/pid ]] || pids+=("$(<"$folder/pid")")
    done
    ((${#pids[@]} > 0)) || return 0
    kill -KILL "${pids[@]}" 2>/dev/null || true
    for pid in "${pids[@]}"; do
        wait_until 30 process_is_gone "$pid"
    done
    rm -f "${@/%//pid}"
}

hosts_stop() {
    # The links would go with their namespaces, but not in time for the next hosts_start.
    [[ ! -e /sys/class/net/cluster ]] || ip link delete group 77
    end_hosts "$HOSTS_FOLDER"/node*
    rm -rf "$HOSTS_FOLDER"
    find "$SANDBOX/home" "$SANDBOX/state" -mindepth 1 -delete
    refute_sanitizer_reports
}

host_home() {
    realpath "$HOSTS_FOLDER/$1/home/tester"
}

on_host() {
    nsenter --target "$(<"$HOSTS_FOLDER/$1/pid")" --net --mount --uts --ipc --pid \
        env -i "PATH=$HOSTS_PATH" "ASAN_OPTIONS=$ASAN_OPTIONS" "UBSAN_OPTIONS=$UBSAN_OPTIONS" \
        "${@:2}" 3>&- 4>&-
}

as_tester() {
    on_host "$1" setpriv --reuid tester --regid tester --init-groups \
        env --chdir /home/tester HOME=/home/tester USER=tester LOGNAME=tester "${@:2}"
}

host_authorize() {
    as_tester "$1" sh -c 'umask 077 && mkdir -p .ssh && cat >>.ssh/authorized_keys' <"$2"
}

host_sshd() {
    local name=$1 folder=$HOSTS_FOLDER/$1 pid
    shift
    pid=$(<"$folder/ssh/sshd.pid")
    on_host "$name" kill "$pid"
    wait_until 10 on_host "$name" test ! -e "/proc/$pid"
    write_sshd_config "$folder" "$@"
    if ! on_host "$name" "${SSHD:-/usr/sbin/sshd}" -f /etc/ssh/sshd_config -E "$folder/sshd.log" \
        </dev/null ||
        ! wait_until 10 test -s "$folder/ssh/sshd.pid"; then
        host_sshd_log "$name" >&2
        return 1
    fi
}

host_sshd_log() {
    cat "$HOSTS_FOLDER/$1/sshd.log"
}

host_shell() {
    on_host "$1" sed -i "/^tester:/s|[^:]*\$|$2|" /etc/passwd
}

host_add_user() {
    add_account "/proc/$(<"$HOSTS_FOLDER/$1/pid")/root" "$2"
}

hosts_share_home() {
    local home name
    home=$(host_home "$1")
    for name in "${@:2}"; do
        # The link is for the test, and the mount for the host, where the path must stay the same.
        on_host "$name" mount --bind "${home%/*}" /home
        mv "$HOSTS_FOLDER/$name/home"{,.unused}
        ln -s "${home%/*}" "$HOSTS_FOLDER/$name/home"
    done
}

host_shape() {
    local limit=(root tbf rate "$2" burst 32kb latency 50ms)
    tc qdisc replace dev "$1" "${limit[@]}"
    on_host "$1" tc qdisc replace dev eth0 "${limit[@]}"
}

# Address resolution still works, so peers wait in silence and are not told "no route to host".
host_cut() {
    on_host "$1" nft -f - <<'END'
table inet cut {
    chain arriving {
        type filter hook prerouting priority 0
        iifname eth0 meta l4proto != ipv6-icmp drop
    }
    chain leaving {
        type filter hook postrouting priority 0
        oifname eth0 meta l4proto != ipv6-icmp drop
    }
}
END
}

host_restore() {
    on_host "$1" nft delete table inet cut
}

host_kill() {
    ip link delete "$1"
    end_hosts "$HOSTS_FOLDER/$1"
}

# Ends the one open login, as ClientAliveInterval would.
hang_up() {
    as_tester "$1" kill "$(host_processes "$1" | awk '$2 ~ /^sshd/ { print $1 }')"
}

host_processes() {
    on_host "$1" ps -ww -u tester -o state=,pid=,args= | sed -n 's/^[^Z] *//p'
}
