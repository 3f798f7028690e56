#!/usr/bin/env bats
# Choosing the network that the hosts share, and naming what blocks it.
# shellcheck disable=SC2154 # bats sets stderr

load controller
load bare

teardown() {
    cluster_stop
}

# firewall HOST VERDICT: what becomes of new connections to it, other than ssh.
firewall() {
    on_host "$1" nft -f - <<END
flush ruleset
table ip firewall {
    chain only {
        type filter hook input priority 0
        iifname eth0 tcp dport != 22 tcp flags == syn $2
    }
}
END
}

@test "links of 200 Mbit/s are never reported as more, and an address that all hosts have is passed over" {
    cluster_start 2
    for name in node1 node2; do
        host_shape "$name" 200mbit
        # Named like a real interface too, so that only connecting can tell.
        on_host "$name" ip -batch - <<'END'
link add docker0 type veth peer name bond0
address add 172.17.0.1/16 dev docker0
address add 10.1.0.1/16 dev bond0
link set docker0 up
link set bond0 up
END
    done
    sed -i 's/^max_bytes.*/max_bytes = 4M\nfactor = 8/' test.ini
    run_json run
    assert_status 0
    assert_contains "$stderr" "eth0, 10.77.0.0/16"
    assert_json '[.runs[0].rows[] | .out_of_place, .in_place | .busbw] | max | . > 0 and . <= 0.025' true

    describe 'node[1-2]' <<<'interface = bond0'
    run_json run
    assert_status 1
    assert_json '[.findings[] | select(.severity == "error") | .id] | unique' '["address-duplicate"]'
}

@test "hosts in routed subnets run one job" {
    cluster_start 3
    for number in 1 2; do
        on_host "node$number" ip -batch - <<END
address flush dev eth0
address add 10.$number.0.2/24 dev eth0
route add default via 10.$number.0.1
END
        on_host node3 ip address add "10.$number.0.1/24" dev eth0
    done
    on_host node3 sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.{all,eth0}.send_redirects=0
    ip route add 10.0.0.0/14 via "$(host_address node3)"
    describe '10.1.0.2, 10.2.0.2' </dev/null
    run_json run
    assert_status 0
    assert_contains "$stderr" "routed between subnets"
}

@test "a firewall or a missing interface is named, with its host, before mpirun can hang" {
    cluster_start 3
    firewall node1 drop
    run_json launch -- true
    assert_status 1
    assert_error network-blocked node1 "takes no connections on eth0"

    firewall node1 accept
    firewall node3 reject
    run_json launch -- true
    assert_error network-blocked node3 "node1 cannot connect to it on eth0"
    assert_contains "$output" "--exclude node3"

    firewall node3 accept
    describe 'node[1-3]' <<<$'[group odd]\nhosts = node2\ninterface = ib0'
    run_json launch -- true
    assert_error interface-missing node2 "matches ib0 (it has: lo, eth0)"
    assert_statuses ok failed ok
}

# awkward_networks_deploy [MPI_HOME]: the three ways in which Open MPI, left to a subnet, hangs or refuses to start.
awkward_networks_deploy() {
    local number
    cluster_start 3
    [[ -z ${1-} ]] || printf '[mpi]\nhome = %s\n' "$1" >>test.ini
    for number in 1 2 3; do
        # As on Google Cloud, the address is a /32. The other NICs lead nowhere.
        on_host "node$number" ip -batch - <<END
address flush dev eth0
address add 10.77.0.$number/32 dev eth0
route add 10.77.0.0/16 dev eth0
link add eth1 type veth peer name docker0
address add 192.168.$number.1/24 dev eth1
address add 172.17.0.1/16 dev docker0
link set eth1 up
link set docker0 up
END
    done
    for number in 1 2; do
        as_tester "node$number" sh -c 'mkdir .openmpi && cat >.openmpi/mca-params.conf' <<'END'
# from the image
btl_tcp_if_exclude = lo,docker0
oob_tcp_if_exclude=lo,docker0
END
    done
    run_json deploy
    assert_status 0
    assert_json '.runs[0].rows | length > 0' true

    for number in 1 2 3; do
        on_host "node$number" ip -batch - <<END
address add 10.77.0.$number/16 dev eth0
address delete 10.77.0.$number/32 dev eth0
address flush dev eth1
address add 10.77.9.$number/16 dev eth1 metric 500
END
        on_host "node$number" sysctl -qw net.ipv4.conf.all.arp_ignore=1
    done
    run_json deploy
    assert_status 0
    assert_contains "$stderr" "eth0, 10.77.0.0/16"
    assert_json '.runs[0].rows | length > 0' true
}

@test "/32 addresses, a dead NIC in the subnet and an image's if_exclude deploy untouched" {
    awkward_networks_deploy
}

@test "the same networks deploy on Open MPI 5" {
    need_open_mpi_5
    awkward_networks_deploy "$OPEN_MPI_5"
}

@test "an interface's first address is tested too, since NCCL and Open MPI take that one" {
    cluster_start 2
    on_host node1 ip address add 10.88.0.1/24 dev eth0
    on_host node2 ip address add 10.88.0.2/24 dev eth0
    on_host node1 nft -f - <<END
table inet firewall {
    chain arriving {
        type filter hook input priority 0
        ip saddr $(host_address node2) meta l4proto tcp reject with tcp reset
    }
}
END
    run_json check
    assert_status 1
    assert_finding network-blocked error node1 "takes no connections on eth0"
}

@test "an Open MPI 5 whose PRRTE has a prefix of its own starts its daemons there" {
    need_open_mpi_5
    cluster_start 2
    for name in node1 node2; do
        as_tester "$name" sh -c "mkdir -p mpi/bin && ln -s $OPEN_MPI_5/bin/mpirun mpi/bin && ln -s $OPEN_MPI_5/lib mpi"
    done
    describe 'node[1-2]' <<<$'[mpi]\nhome = /home/tester/mpi'
    run_json launch -- true
    assert_status 0
}

@test "a user's program keeps the transports of the hosts' own Open MPI" {
    cluster_start 2
    # shellcheck disable=SC2016 # for the ranks to expand
    run orchestrate launch -- sh -c 'echo "pml=${OMPI_MCA_pml-} btl=${OMPI_MCA_btl-}."'
    assert_status 0
    assert_contains "$output" "pml= btl=."
    refute_contains "$output" ob1
}
