#!/usr/bin/env bats
# Which Open MPI the hosts get, and that it works where it is put.
# shellcheck disable=SC2016,SC2154 # the hosts expand these variables; `run` sets stderr

load bare
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

assert_works_by_hand() {
    local line
    line=$(orchestrate launch --print "$@" -- "$PREFIX/bench/nccl-bench" --backend host -b 1K -e 1K)
    run as_tester node1 timeout 60 sh -c "$line" </dev/null
    assert_status 0
    assert_contains "$output" "Rank  1"
}

@test "hosts with no Open MPI, Python, rsync, ssh client or compiler end in an all_reduce table" {
    cluster_start 2
    host_strip node1
    host_strip node2
    run as_tester node1 bash -c 'type mpirun orted python3 rsync ssh cc gcc 2>/dev/null'
    assert_equal "$output" ""
    local before
    before=$(snapshot node2)

    run orchestrate deploy --dry-run
    assert_status 0
    assert_contains "$output" "+ the controller's Open MPI"
    assert_equal "$(snapshot node2)" "$before"

    run orchestrate deploy
    assert_status 0
    assert_contains "$output" "from the controller: node1 has none"
    assert_contains "$output" "busbw"
    assert_unchanged
    run_json run
    assert_json '.runs[0] | [.collective, .ranks, .complete]' '["all_reduce",2,true]'
    run orchestrate exec -- 'mpirun --allow-run-as-root -n 1 echo through exec'
    assert_contains "$output" "through exec"
    run as_tester node2 sh -c ". $PREFIX/env.sh && mpirun -n 1 $PREFIX/bench/nccl-bench --backend host -e 1K -b 1K"
    assert_status 0

    rm "$(on_disk node2 "$PREFIX")/mpi/bin/mpirun"
    run_json run
    assert_error mpi-missing node2 "deploy"
    run_json deploy --no-run
    assert_statuses ok changed

    orchestrate destroy
    assert_equal "$(snapshot node2)" "$before"
}

@test "info says which Open MPI is there, and apart from that what a deploy would bring" {
    cluster_start 2
    host_strip node2 mpi
    local version offer
    version=$(mpirun --version | sed -n '1s/.* //p')
    offer="\na deploy would bring $version from the controller"
    run_json info
    assert_json '[.hosts[].summary.open_mpi]' "[\"$version, /usr/bin/mpirun.openmpi$offer\",\"none$offer\"]"
    assert_json '.hosts[1].facts.details.mpi' null
    assert_json '.hosts[1].summary.platform' "$(uname -m), $(getconf GNU_LIBC_VERSION)"

    orchestrate deploy --no-run
    rm "$(on_disk node2 "$PREFIX")/mpi/bin/mpirun"
    run_json info
    assert_json '[.hosts[].summary.open_mpi]' "[\"$version, from a deploy, in PREFIX/mpi/bin/mpirun\",\"none$offer\"]"
}

@test "one bare host gives all the controller's, --limit keeps that, and it goes when not needed" {
    cluster_start 3
    host_strip node3 mpi
    host_add_user node2 other
    describe 'node1, other@node2, node3' </dev/null
    run_json deploy
    assert_status 0
    assert_contains "$stderr" "from the controller: node3 has none"
    # Only the host that lacks them gets the libraries under Open MPI.
    run orchestrate exec --stream -- 'ldd "$(command -v orted)" | grep -e libhwloc -e libopen-rte'
    assert_contains "$output" "node2: "$'\t'"libopen-rte.so.40 => /home/other/nccl-orchestrate/test/mpi/"
    assert_contains "$output" "node1: "$'\t'"libhwloc.so.15 => /lib/"
    assert_contains "$output" "node3: "$'\t'"libhwloc.so.15 => $PREFIX/lib-"
    assert_unchanged --limit node1

    assert_works_by_hand --limit node1,node3

    describe 'node1, other@node2' </dev/null
    run_json deploy --no-run
    assert_statuses changed changed
    assert_contains "$stderr" "from the hosts: all have the same"
    run ls -A "$(on_disk node1 "$PREFIX")"/{,store}
    refute_contains "$output" mpi
    refute_contains "$(as_tester node1 cat "$PREFIX/hosts/node1/env.sh")" OPAL_

    # A deploy that is interrupted before the new choice has arrived leaves the old one in force.
    describe 'node1, other@node2, node3' </dev/null
    as_tester node1 install -D /dev/null "$PREFIX/store/.mpi/lock"
    start_controller held deploy --no-run
    wait_until 60 grep -q 'from the controller' held.err
    kill -INT "$controller_pid"
    await_controller held "$controller_pid"
    orchestrate launch --limit node1 -- true
}

@test "an artifact's Open MPI is relocated, and a login that loads env.sh does not pass for having one" {
    cluster_start 2
    hosts_share_home node1 node2
    host_strip node1 mpi
    host_strip node2 mpi
    orchestrate deploy --no-run
    echo ". $PREFIX/env.sh" | as_tester node1 tee .bashrc
    assert_unchanged
    as_tester node1 rm .bashrc

    cp -a "$(on_disk node1 "$PREFIX")/mpi/." own-build
    describe 'node[1-2]' <<<$'[artifact own]\nsource = own-build\n[mpi]\nhome = own'
    run_json deploy --dry-run
    assert_status 0
    run_json deploy
    assert_status 0
    assert_contains "$stderr" "from artifact own"
    [[ ! -e $(on_disk node1 "$PREFIX")/store/.mpi ]]

    rm own-build/bin/mpirun
    run_json deploy --dry-run
    assert_error mpi-missing "node1 node2" "own has no working bin/mpirun"
}

@test "Open MPI 5 is sent from the controller, to homes that differ" {
    need_open_mpi_5
    cluster_start 2
    host_strip node2 mpi
    host_add_user node2 other
    # Nothing may be found where the controller has it.
    on_host node1 sh -c '[ ! -d "$0" ] || mount -t tmpfs hidden "$0"' "$OPEN_MPI_5"
    on_host node2 sh -c '[ ! -d "$0" ] || mount -t tmpfs hidden "$0"' "$OPEN_MPI_5"
    # The checks see only IPv4, so ranks must keep to it.
    on_host node2 nft 'add table ip6 wall; add chain ip6 wall in { type filter hook input priority 0; }
        add rule ip6 wall in iifname eth0 meta l4proto tcp reject with tcp reset'
    describe 'node1, other@node2' <<<$'[mpi]\nhome = controller'
    PATH=$OPEN_MPI_5/bin:$PATH run_json deploy
    assert_status 0
    assert_contains "$stderr" "Open MPI 5."
    assert_json '.runs[0] | [.ranks, .complete]' '[2,true]'
    run_json launch -- sh -c 'exit $((3 * OMPI_COMM_WORLD_RANK))'
    assert_status 1
    assert_json '.findings[0].hosts' '["node2"]'
    assert_nothing_left node1

    describe 'node[1-2]' <<<$'[mpi]\nhome = controller'
    PATH=$OPEN_MPI_5/bin:$PATH orchestrate deploy --no-run
    assert_works_by_hand
}

@test "the controller's mpirun may be a script beside the program, and must be version 4 or later" {
    cluster_start 1
    host_strip node1 mpi
    without_bundle
    make_wrapped_mpi wrapped
    PATH=$PWD/wrapped/bin:$PATH run_json deploy --dry-run
    assert_error mpi-missing node1 "wrapped/bin/mpirun is a script"

    cp /usr/bin/orterun wrapped/bin/mpirun.real
    PATH=$PWD/wrapped/bin:$PATH run_json deploy
    assert_status 0
    cmp /usr/bin/orterun "$(on_disk node1 "$PREFIX")/mpi/bin/mpirun"

    make_wrapped_mpi old 3.1.6
    cp /usr/bin/orterun old/bin
    describe node1 <<<$'[mpi]\nhome = controller'
    PATH=$PWD/old/bin:$PATH run_json deploy --dry-run
    assert_error mpi-version-mismatch node1 "Open MPI 3.1.6 is too old"
}
