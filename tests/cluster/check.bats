#!/usr/bin/env bats
# `check`, and its place in a deploy, with faults planted on real hosts.
# shellcheck disable=SC2154 # bats sets stderr

load bare

teardown() {
    cluster_stop
}

# Prints "SEVERITY ID HOST..." for each finding of the last run_json, in their order.
findings() {
    jq -r '.findings[] | [.severity, .id] + .hosts | join(" ")' <<<"$output"
}

# drop HOST HOOK MATCH: a firewall rule there.
drop() {
    on_host "$1" nft -f - <<END
table ip firewall {
    chain $2 {
        type filter hook $2 priority 0
        $3
    }
}
END
}

# library PATH TEXT...: a shared library that holds these constants.
library() {
    local text number=0
    for text in "${@:2}"; do
        echo "const char text$((number += 1))[] = \"$text\";"
    done | make_library "$1"
}

@test "a healthy cluster passes before any deploy, gets no key, and keeps no choice" {
    cluster_start 3
    on_host node3 ip -batch - <<'END'
link set eth0 down
link set eth0 name ens5
link set ens5 up
END
    for name in node{1..3}; do
        on_host "$name" ip -batch - <<'END'
link add docker0 type veth peer name inside
address add 172.17.0.1/16 dev docker0
link set docker0 up
link set inside up
END
    done
    host_strip node2 mpi
    wait_until 20 links_are_up
    run --separate-stderr orchestrate check
    assert_status 0
    assert_contains "$output" "node[1-2]: eth0, MTU 1500"
    assert_contains "$stderr" "from the controller: node2 has none"
    assert_contains "$output" "9 TCP connections"
    assert_contains "$output" "PASS check on 3 hosts: no fault found"
    refute_contains "$(snapshot node1)" authorized_keys
    refute_contains "$(<"$STATE/cluster.json")" subnet

    host_sshd node1 'Port 2222'
    run_json check
    assert_status 3
    assert_equal "$(findings)" "error ssh-unreachable node1"
    assert_json '[.hosts[].interface]' '[null,"eth0","ens5"]'

    make_wrapped_mpi "$(host_home node3)/mpi" 3.1.6
    describe 'node[2-3]' <<<$'[mpi]\nhome = ~/mpi'
    run_json check
    assert_equal "$(findings)" $'error mpi-missing node2\nerror mpi-version-mismatch node3'
}

@test "each fault of a system is put on its own host, the gravest first" {
    cluster_start 4
    on_host node1 ip link set eth0 mtu 1400
    on_host node2 mount -o remount,size=64m /dev/shm
    on_host node3 mount -t tmpfs -o size=256k,uid=23000,mode=755 tmpfs /home/tester
    on_host node4 sh -c 'printf "export NCCL_DEBUG=INFO\nNCCL_SOCKET_IFNAME=ib\n" >/etc/nccl.conf'
    on_host node1 sh -c 'echo "export NCCL_IB_TC=160" >>/etc/profile'
    for name in node{1..4}; do
        library "$(on_disk "$name" /tmp/libnccl.so.2)" NCCL_DEBUG NCCL_SOCKET_IFNAME NCCL_BUFFSIZE \
            NCCL_OF_THIS_BUILD "NCCL version 2.2$([[ $name == node1 ]] && echo 1 || echo 7).5+cuda12.4"
    done
    library "$(on_disk node2 /tmp/libnccl-net.so)"
    describe 'node[1-4]' <<'END'
[env]
LD_LIBRARY_PATH = /tmp
NCCL_OF_THIS_BUILD = 1
[env node2]
NCCL_DEBUGG = INFO
[env run tiny]
NCCL_BUFFSIZE = 4M
END
    run_json check
    assert_status 1
    assert_equal "$(findings)" "error disk-full node3
warning interface-missing node4
warning mtu-mismatch node1
warning nccl-version-mismatch node1
warning plugin-mismatch node2
warning shm-small node2
warning env-invalid node4
warning env-invalid node1 node2 node3 node4
warning env-unknown node2
warning env-unreached node1
warning drift node4"
    assert_contains "$output" "sudo ip link set dev eth0 mtu 1500"
    assert_contains "$output" "did you mean NCCL_DEBUG?"
    assert_statuses ok ok failed ok
}

@test "a firewall is blamed on its host, also the first, and a switch port's MTU is found" {
    cluster_start 5
    drop node1 input 'tcp dport != 22 tcp flags == syn reject with tcp reset'
    drop node3 output "ip daddr $(host_address node4) tcp flags == syn reject with tcp reset"
    ip link set node5 mtu 1300
    run_json check
    assert_status 1
    assert_equal "$(findings)" "error network-blocked node1
error network-blocked node3 node4
error mtu-mismatch node5"
    assert_contains "$output" "node3 cannot connect to node4 on eth0"
}

@test "the network that NCCL is told to use is tested too, and a guide's [mpi] args still launch" {
    cluster_start 3
    for number in 1 2 3; do
        on_host "node$number" ip -batch - <<END
link add link eth0 name fast0 type macvlan
address add 10.9.0.$number/24 dev fast0
link set fast0 up
END
    done
    drop node2 input 'ip daddr 10.9.0.2 tcp flags == syn reject with tcp reset'
    describe 'node[1-3]' <<'END'
interface = eth0
[mpi]
args = -np 2 -H a:4,b:4 -mca plm_rsh_args "-o StrictHostKeyChecking=no" -x NCCL_SOCKET_IFNAME=fast
END
    run_json check
    assert_equal "$(findings)" "warning ssh-host-key
warning network-blocked node2
warning mpi-slots
warning mpi-slots"
    assert_contains "$output" "which NCCL_SOCKET_IFNAME selects"
    run --separate-stderr orchestrate launch -- printenv NCCL_SOCKET_IFNAME
    assert_equal "$output" $'fast\nfast\nfast'
}

@test "a run's program and the prefix are looked at where they will be" {
    cluster_start 2
    mkdir tools
    library ./libhelper.so
    echo 'int main(void) { return 0; }' >main.c
    gcc -o own main.c -Wl,--no-as-needed -L. -lhelper
    echo 'const char text[] = "# nThread stepbytes";' >>main.c
    gcc -o tools/all_reduce_perf main.c
    cp own "$(on_disk node1 /tmp)"
    describe 'node[1-2]' <<'END'
[artifact tools]
source = tools
[run alone]
program = tools/all_reduce_perf
[run typo]
program = tools/allreduce_perf
hosts = node1
[run own]
program = /tmp/own
[run beside]
program = /home/tester/nccl-orchestrate/test2/own
hosts = node2
END
    run_json check
    assert_equal "$(findings)" "error program-missing node1
error program-missing node2
error program-missing node2
error library-missing node1
error mpi-not-linked node1 node2"
    assert_error library-missing node1 "cannot load libhelper.so"
    assert_finding program-missing error node2 test2/own

    as_tester node2 sh -c 'mkdir work && touch work/thesis'
    describe 'node[1-2]' <<<'prefix = ~/work'
    run_json check
    assert_error setup-failed node2 "holds files that are not ours"
}

@test "a deploy stops at a failed check, goes on with --force, and tests nothing twice" {
    cluster_start 3
    drop node3 input "ip saddr $(host_address node2) tcp flags == syn reject with tcp reset"
    on_host node2 mount -o remount,size=64m /dev/shm
    before=$(snapshot node1)
    run_json deploy --dry-run
    assert_error network-blocked "node2 node3"
    assert_equal "$(snapshot node1)" "$before"

    run_json deploy
    assert_status 1
    assert_equal "$(findings)" "error network-blocked node2 node3
warning shm-small node2
note hosts-failed"
    assert_contains "$output" "--exclude 'node[2-3]'"
    assert_json .runs null

    on_host node3 nft flush chain firewall input
    describe 'node[1-3]' <<<$'[run own]\nprogram = /absent\nhosts = node2'
    run_json deploy --no-run --force
    assert_status 0
    assert_equal "$(findings)" $'warning program-missing node2\nwarning shm-small node2'

    # Only a deploy that changes something connects the hosts again.
    describe 'node[1-3]' </dev/null
    drop node3 input "ip saddr $(host_address node2) tcp flags == syn reject with tcp reset"
    run_json deploy --no-run
    assert_status 0
    describe 'node[1-3]' <<<$'[env]\nNCCL_DEBUG = WARN'
    run_json deploy --no-run
    assert_error network-blocked "node2 node3"
}
