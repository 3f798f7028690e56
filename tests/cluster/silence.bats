#!/usr/bin/env bats
# An attached job and a controller that falls silent. These tests mostly wait.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load jobs

# More lines than all the pipes on the way hold, once the file `go` is there.
FLOOD='echo ready; until [ -e go ]; do sleep 0.3; done; seq -f "$RANK %060.0f" 100000; touch done'

teardown() {
    nft flush ruleset
    cluster_stop
}

start_flood() {
    start_controller "$1" launch --name "$1" --limit "$2" -- sh -c "$FLOOD"
    wait_until 90 has_lines "$1.out" 2
}

has_lines() {
    [[ -e $1 ]] && (($(wc -l <"$1") == $2))
}

assert_whole_flood() {
    await_controller "$1" "$2"
    output=
    assert_status 0
    for rank in 0 1; do
        cmp <(grep "^$rank " "$1.out") <(seq -f "$rank %060.0f" 100000)
    done
}

cut_path() {
    nft -f - <<END
table inet cut {
    chain arriving { type filter hook input priority 0; ip saddr $(host_address "$1") drop; }
    chain leaving { type filter hook output priority 0; ip daddr $(host_address "$1") drop; }
}
END
}

# put_behind JUMP_HOST HOST
put_behind() {
    mkdir -m 700 "$HOME/.ssh"
    ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
    host_authorize "$1" "$HOME/.ssh/id_ed25519.pub"
    printf '[group far]\nhosts = %s\njump = tester@%s\n' "$2" "$1" >>test.ini
}

# As a NAT may: it drops the packets of those that exist, and lets new ones through.
forget_connections() {
    local ports
    ports=$(ss -Htn dport = :22 | awk '{ sub(/.*:/, "", $4); print $4 }' | paste -sd ,)
    nft -f - <<END
table inet cut {
    chain arriving { type filter hook input priority 0; tcp dport { $ports } drop; }
    chain leaving { type filter hook output priority 0; tcp sport { $ports } drop; }
}
END
}

@test "a job goes on while its controller sleeps or a path is down, and loses no output" {
    cluster_start 5
    put_behind node5 node1
    sed -i '/^timeout = /d' test.ini
    start_flood asleep 'node[1-2]'
    asleep=$controller_pid
    start_flood cut 'node[3-4]'
    kill -STOP "$asleep"
    cut_path node4
    touch "$(host_home node1)/go" "$(host_home node3)/go"
    wait_until 90 test -e "$(host_home node1)/done"
    sleep 5
    hang_up node5
    # Past the 15 s after which our own tests end, and a job whose controller was killed asleep.
    sleep 17
    hang_up node2
    touch "$(host_home node2)/go" "$(host_home node4)/go"
    wait_until 90 test -e "$(host_home node2)/done" -a -e "$(host_home node4)/done"
    kill -CONT "$asleep"
    nft delete table inet cut

    assert_whole_flood asleep "$asleep"
    assert_whole_flood cut "$controller_pid"
    assert_contains "$stderr" "no word from node4"
    assert_nothing_left node{1..4}
}

@test "connections that stay open but dead are replaced in time, also through a jump host" {
    cluster_start 3
    put_behind node3 node2
    start_flood moved 'node[1-2]'
    forget_connections
    touch "$(host_home node1)/go" "$(host_home node2)/go"
    assert_whole_flood moved "$controller_pid"
    assert_contains "$stderr" "all hosts answer again"
    nft delete table inet cut
    assert_nothing_left node1 node2
}

@test "a job ends when its sleeping controller is killed, or sleeps for longer than [ssh] timeout" {
    cluster_start 2
    set_ssh timeout 15s
    start_controller late launch --name late --limit node1 -- sleep 4321
    late=$controller_pid
    wait_until 60 has_processes node1 1 'sleep 4321'
    sed -i '/^timeout = /d' test.ini
    start_controller killed launch --name killed --limit node2 -- sleep 4321
    wait_until 60 has_processes node2 1 'sleep 4321'
    kill -STOP "$late" "$controller_pid"
    sleep 5
    kill -KILL "$controller_pid"
    wait_until 60 are_clean node1 node2

    kill -CONT "$late"
    await_controller late "$late"
    assert_status 3
    run_json jobs
    assert_json '[.jobs[] | [.state, .findings[].message]] | .[]' \
        "[\"stopped\",\"the launch's controller was silent for too long\"]
[\"stopped\",\"the launch's controller died, or its connection was closed\"]"
}
