#!/usr/bin/env bats
# Each host's environment, in commands, ranks, env.sh and login shells.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

@test "variables are exact in exec, in every rank and in env.sh, and none strays to another host" {
    cluster_start 2
    mkdir -p tool/bin
    printf '#!/bin/sh\nenv | grep -E "^(OMPI_MCA_)?T_" | LC_ALL=C sort\n' >tool/bin/variables
    chmod +x tool/bin/variables
    describe 'node[1-2]' <<'END'
slots = 2
[artifact tool]
source = tool
[group back]
hosts = node2
[env node2]
T_ORDER = $T_ORDER host
[env back]
T_ORDER = $T_ORDER group
[env]
T_ORDER = all
T_HOSTILE = a'b"c `touch /tmp/ran` $(touch /tmp/ran) \n *;&|<>!{x,y} %s é
T_DOLLAR = $$HOME ${USER}s $T_UNSET.
T_SPACES = "  two  ; # "
T_EMPTY =
PATH = /usr/bin:/bin
[env node1]
T_FIRST = only here
OMPI_MCA_T_FIRST = only here
[env run tiny]
T_RUN = only in the run
END
    cat >common <<'END'
T_DOLLAR=$HOME testers .
T_EMPTY=
T_HOSTILE=a'b"c `touch /tmp/ran` $(touch /tmp/ran) \n *;&|<>!{x,y} %s é
END
    echo 'T_SPACES=  two  ; # ' >>common
    printf '%s\n' T_ORDER=all {,OMPI_MCA_}'T_FIRST=only here' | LC_ALL=C sort - common >node1
    echo 'T_ORDER=all group host' | LC_ALL=C sort - common >node2
    orchestrate deploy --no-run

    run_json exec -- variables
    assert_json '.hosts[0].stdout' "$(<node1)"
    assert_json '.hosts[1].stdout' "$(<node2)"
    run_json launch -- variables
    for index in 0 1; do
        name=node$((index + 1))
        assert_equal "$(jq -j ".hosts[$index].stdout" <<<"$output" | sort)" "$(sort "$name" "$name")"
        for shell in sh bash; do
            assert_equal "$(as_tester "$name" "$shell" -uc ". $PREFIX/env.sh && variables")" "$(<"$name")"
        done
    done
    assert_nothing_left node1 node2
}

@test "profile = yes reaches login shells, and comes out again" {
    cluster_start 2
    as_tester node1 sh -c 'printf "export OWN=kept" >.bash_profile'
    before=$(snapshot node1 && snapshot node2)
    describe 'node[1-2]' <<<$'profile = yes\n[env]\nGREETING = hello'
    orchestrate deploy --no-run
    assert_equal "$(as_tester node1 bash -lc 'echo "$GREETING $OWN"')" "hello kept"
    assert_equal "$(as_tester node2 bash -lc 'echo "$GREETING $NCCL_SOCKET_IFNAME"')" "hello =eth0"
    run_json deploy --no-run
    assert_statuses ok ok

    sed -i 's/^profile = yes/profile = no/' test.ini
    run orchestrate deploy --dry-run
    assert_contains "$output" "- block in ~/.bash_profile on node1"
    orchestrate destroy
    assert_equal "$(snapshot node1 && snapshot node2)" "$before"
}
