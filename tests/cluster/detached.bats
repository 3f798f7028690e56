#!/usr/bin/env bats
# A detached job's life, and jobs, logs and stop.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load jobs

AWAIT_GO='until [ -e go ]; do sleep 0.3; done'

teardown() {
    cluster_stop
}

kill_keeper() {
    as_tester "$1" kill -KILL "$(as_tester "$1" pgrep --oldest --exact nccl-keeper)"
}

@test "a detached job needs no controller, and any that owns the cluster can follow it to its end" {
    cluster_start 2
    describe 'node[1-2]' <<<'slots = 2'
    detach fit "echo \"began \$RANK\"; $AWAIT_GO; echo \"ended \$RANK\" >&2 # --token=hunter2hunter2"
    wait_until 60 has_processes node1 2 'sh -c echo'
    wait_until 60 has_processes node2 2 'sh -c echo'
    ip link set cluster down
    wait_until 30 has_processes node2 0 sshd
    ip link set cluster up
    wait_until 20 links_are_up

    run_json jobs --state-dir elsewhere
    assert_status 0
    assert_json '.jobs[] | [.id, .name, .state, .hosts, .command[0], .ended]' \
        "[\"$job\",\"fit\",\"running\",[\"node1\",\"node2\"],\"sh\",null]"
    refute_contains "$output" hunter2
    run_json run
    assert_error job-running "node1 node2" "end it with \`stop $job\`"

    start_controller left logs --follow
    wait_until 60 grep -q 'began 3' left.out
    kill -INT "$controller_pid"
    await_controller left "$controller_pid"
    assert_status 130
    assert_contains "$stderr" "does nothing to the job"
    start_controller resumed logs fit --follow --label
    wait_until 60 grep -q 'began 3' resumed.out
    touch "$(host_home node1)/go" "$(host_home node2)/go"
    await_controller resumed "$controller_pid"
    assert_status 0
    assert_equal "$(grep -c . <<<"$output") $(grep :2 <<<"$output")" \
        $'8 [node2:2] began 2\n[node2:2] ended 2'
    assert_contains "$stderr" "job $job: succeeded"
    run --separate-stderr orchestrate jobs "$job"
    assert_contains "$stderr" "PASS jobs on "
    assert_nothing_left node1 node2

    assert_equal "$(orchestrate logs -q "${job%-launch}" --tail 1)" "$(printf 'ended %s\n' 0 1 2 3)"
    assert_equal "$(orchestrate logs -q --rank 1)" $'began 1\nended 1'
    run orchestrate history
    [[ $output =~ $job\ +fit\ +succeeded\ .*sh\ -c\ \'echo ]]
    for words in 'logs other' 'logs --rank 4' 'stop' 'launch --name 1st -- true'; do
        # shellcheck disable=SC2086
        run_json $words
        assert_status 2
    done
    run_json destroy
    assert_status 0
    [[ ! -e $(on_disk node2 "$PREFIX") ]]
}

@test "a failed rank or a time limit ends it everywhere, and jobs gives a launch's own cause" {
    cluster_start 3
    describe 'node[1-3]' <<<"$QUICK_ABORT"
    script="[ \$RANK = 1 ] || exec sleep 4321; $AWAIT_GO; echo no data >&2; echo bye; exit 7"
    detach bad "$script"
    touch "$(host_home node2)/go"
    assert_nothing_left node{1..3}
    run_json jobs bad
    assert_status 1
    assert_json '.jobs[].state' failed
    assert_error rank-died node2 "rank 1 exited with status 7: no data"
    cause=$(jq -c '.findings[] | del(.fix)' <<<"$output")
    run_json jobs bad --exclude node2 --state-dir elsewhere
    assert_error rank-died node2 "whose logs could not be read"
    run_json launch -- sh -c "$script"
    assert_json '.findings[] | del(.fix)' "$cause"

    run_json launch --detach --limit node1 -- /no/program
    assert_status 1
    assert_error program-missing node1
    detach slow 'exec sleep 4321' --timeout 12s --limit node3
    assert_nothing_left node3
    run orchestrate jobs
    assert_status 0
    assert_contains "$output" "node2: rank 1 exited with status 7: no data"
    assert_contains "$output" "still running after 12 s"
}

@test "stop gives every rank time for a checkpoint, also behind a shell and tee, and then kills" {
    cluster_start 2
    for name in node1 node2; do
        # Rank 0 ends at once, and mpirun must not take that for a reason to kill rank 1.
        cat >"$(host_home "$name")/train" <<'END'
save() { [ "$RANK" = 0 ] || sleep 4; echo "saved $RANK"; exit 143; }
trap save TERM
echo ready
while :; do sleep 0.3; done
END
    done
    detach fit 'sh train | tee train.log'
    detach deaf 'trap "" TERM; echo ready; sleep 4321 & wait'
    wait_until 60 has_logged fit 2 ready
    wait_until 60 has_logged deaf 2 ready
    # One host is enough to reach them all.
    run_json stop fit --limit node2 --timeout 5m
    assert_status 0
    assert_json '[.jobs[].state, .findings[].id]' '["stopped"]'
    has_logged fit 2 saved
    wait_until 60 has_processes node1 1 'sleep 4321'

    run_json stop deaf --timeout 1s
    assert_json '.jobs[].state' stopped
    assert_finding job-cancelled warning "node1 node2" "a rank was killed"
    has_processes node1 0 'sleep 4321'
    run_json stop deaf
    assert_status 0

    start_controller attached --json launch --name shown -- sh train
    wait_until 60 has_logged shown 2 ready
    orchestrate stop shown --timeout 5m
    await_controller attached "$controller_pid"
    assert_status 1
    assert_error job-cancelled "" 'ended by `stop`'
    assert_json '.hosts[1].stdout' $'ready\nsaved 1'
    assert_nothing_left node1 node2

    # An interrupted or a killed controller leaves time for one too.
    for signal in TERM KILL; do
        start_controller attached launch --name "$signal" -- sh train
        wait_until 60 has_logged "$signal" 2 ready
        kill "-$signal" "$controller_pid"
        assert_nothing_left node1 node2
        has_logged "$signal" 2 saved
        is_in_state "$signal" stopped
    done
}

@test "stop and Ctrl-C first name a rank that holds the job up" {
    cluster_start 2
    script='echo ready; [ $RANK = 0 ] || kill -STOP $$; exec sleep 4321'
    detach stuck "$script"
    wait_until 60 has_logged stuck 2 ready
    run_json stop stuck --timeout 5m
    assert_finding hang warning node2 "rank 1 is stopped"

    start_controller attached --json launch --name shown -- sh -c "$script"
    wait_until 60 has_logged shown 2 ready
    kill -INT "$controller_pid"
    await_controller attached "$controller_pid"
    assert_status 130
    assert_finding hang warning node2 "rank 1 is stopped"
    assert_json '.jobs[].state' stopped
    assert_nothing_left node1 node2
}

@test "a killed keeper, a restart and a host that is cut off each end it everywhere" {
    cluster_start 3
    set_ssh timeout 15s
    for victim in node1 node3; do
        detach "$victim" 'exec sleep 4321'
        kill_keeper "$victim"
        assert_nothing_left node{1..3}
        run_json jobs "$victim"
        assert_json '.jobs[].state' lost
        assert_error job-cancelled "$victim" "the job lost this host"
    done

    # With its keeper dead and its agent frozen, nobody ends this one, and stop must say so.
    detach frozen 'exec sleep 4321' --limit node1
    agent=$(as_tester node1 pgrep --oldest --full 'nccl-agent serve-job')
    as_tester node1 kill -STOP "$agent"
    kill_keeper node1
    run_json stop frozen
    assert_error job-running node1 "is still running"
    as_tester node1 kill -KILL "$agent"
    assert_nothing_left node1

    detach cut 'exec sleep 4321'
    host_cut node1
    wait_until 90 are_clean node{1..3}
    host_restore node1
    run_json jobs cut
    assert_error job-cancelled node1 "the job lost this host"

    # As in a power cut, no process there gets to write a last word.
    detach restarted 'exec sleep 4321'
    mapfile -t pids < <(host_processes node2 | cut -d ' ' -f 1)
    as_tester node2 kill -STOP "${pids[@]}" || true
    as_tester node2 kill -KILL "${pids[@]}" || true
    assert_nothing_left node1 node3
    run_json stop restarted
    assert_json '.jobs[] | [.state, .findings[].hosts]' '["lost",["node2"]]'
}

@test "a first host that rejects the others ends the launch, and a typo for mpirun loses no host" {
    cluster_start 3
    orchestrate deploy --no-run
    # Only packets of the size of a keeper's greeting, so that the test of the network passes.
    on_host node1 nft -f - <<END
table inet firewall {
    chain arriving {
        type filter hook input priority 0
        ip saddr $(host_address node3) ip length 120-130 meta l4proto tcp reject with tcp reset
    }
}
END
    run_json launch --detach -- sleep 4321
    assert_status 1
    assert_error job-cancelled node1 "cut off from the others"
    assert_nothing_left node{1..3}

    on_host node1 nft delete table inet firewall
    printf '[mpi]\nargs = --no-such-option\n' >>test.ini
    run_json launch -- true
    assert_status 1
    assert_json '.jobs[].state' failed
    assert_contains "$output" no-such-option
}

@test "a progress bar shows while it runs, and a job under another host name is pointed out" {
    cluster_start 1
    detach bar "printf '\\r10%%\\r20%%\\r30%%'; $AWAIT_GO; printf '\\r\\r\\n'"
    wait_until 60 has_logged bar 1 20%
    assert_equal "$(orchestrate logs -q bar --label)" $'[node1:0] \r[node1:0] 10%\r[node1:0] 20%\r'
    run in_terminal '' "$CONTROLLER" test.ini logs bar
    assert_contains "$output" $'10%\r\e[K20%'

    cp test.ini named.ini
    describe "$(host_address node1)" </dev/null
    run_json jobs
    assert_finding job-running warning "$(host_address node1)" "on a host called node1"
    touch "$(host_home node1)/go"
    assert_nothing_left node1
    mv named.ini test.ini
    run in_terminal '' "$CONTROLLER" test.ini logs bar
    assert_contains "$output" $'30%\r\n'
}

@test "a full disk costs a job only the middle of its log" {
    cluster_start 1
    on_host node1 sh -c 'mkdir /home/small && mount -t tmpfs -o size=32m,mode=1777 small /home/small'
    describe node1 <<<'prefix = /home/small/ours'
    detach full "echo first; seq -f %01023.0f 40000; touch flooded; $AWAIT_GO; echo last >&2; exit 3"
    wait_until 60 test -e "$(host_home node1)/flooded"
    assert_equal "$(job_state full)" running
    touch "$(host_home node1)/go"
    assert_nothing_left node1
    run_json jobs full
    assert_error rank-died node1 "status 3: last"
    orchestrate logs -q >log
    assert_equal "$(head -n 1 log) $(tail -n 2 log | tr -d '0\n')" "first 4last"
    grep -q 'bytes are left out here' log
}

@test "on the lab, where each command has a network of its own, stop still finds a launch" {
    cd "$BATS_TEST_TMPDIR"
    printf '[lab]\nhosts = 2\n' >test.ini
    run_json launch --detach -- true
    assert_error bad-input "" "from a second terminal"
    start_controller attached launch --name fit -- sh -c 'echo ready; exec sleep 4321'
    wait_until 60 grep -q ready attached.out
    wait_until 60 has_logged fit 2 ready
    assert_equal "$(job_state fit)" running
    run_json stop fit
    assert_json '.jobs[].state' stopped
    await_controller attached "$controller_pid"
    assert_status 1
}

@test "under Slurm, --detach is refused through srun, and warns of the allocation's end through ssh" {
    cluster_start 1
    export SLURM_JOB_ID=1 SLURM_JOB_NODELIST=node1
    describe slurm </dev/null
    run_json launch --detach -- true
    assert_status 0
    assert_finding allocation-not-held warning "" "keep the allocation"
    printf '[cluster]\nhosts = slurm\ntransport = slurm\n' >test.ini
    run_json launch --detach -- true
    assert_error bad-input "" sbatch
}

@test "a variable from -x reaches the ranks, and no file on their hosts" {
    cluster_start 2
    API_KEY=hunter2hunter2 detach fit 'echo "has ${#API_KEY}"; exec sleep 4321' -x API_KEY
    wait_until 60 has_logged fit 2 'has 14'
    for name in node1 node2; do
        assert_equal "$(as_tester "$name" grep -rlsF hunter2hunter2 /tmp /var/tmp /home)" ""
    done
}

@test "an ended job does not answer for its namesake on a host that cannot be reached" {
    cluster_start 2
    detach fit true --limit node1
    assert_nothing_left node1
    # Nothing listens there.
    printf '[group gone]\nhosts = node2\nport = 1\n' >>test.ini
    for words in 'stop fit' 'jobs fit' logs; do
        # shellcheck disable=SC2086
        run_json $words
        assert_status 3
        assert_error ssh-unreachable node2
    done
    run_json stop "$job"
    assert_status 0
}

@test "collect finds what a job has written in a version that a deploy has replaced" {
    cluster_start 1
    mkdir src && echo 1 >src/train
    printf '[artifact code]\nsource = src\n' >>test.ini
    orchestrate deploy --no-run
    detach fit 'echo early >model; echo ready; until [ -e ~/go ]; do sleep 0.3; done
        echo late >next; mv next model; mkdir steps; echo 2 >steps/2; echo saved; exec sleep 4321' \
        --cwd code
    wait_until 60 has_logged fit 1 ready
    echo 22 >src/train
    orchestrate deploy --no-run
    touch "$(host_home node1)/go"
    wait_until 60 has_logged fit 1 saved
    orchestrate collect code got
    assert_equal "$(cat got/node1/code/{train,model,steps/2})" $'22\nlate\n2'
}

@test "old jobs' logs are removed, and the user's folders beside them never" {
    cluster_start 1
    orchestrate exec -- true
    as_tester node1 sh -c 'mkdir "$0" && cd "$0" && for id; do mkdir -p "$id/node1"; done' \
        "$PREFIX/jobs" 1-exp 1-launch 20200101-0000{10..30}-abcd-launch
    jobs=$(on_disk node1 "$PREFIX/jobs")
    orchestrate launch -- true
    assert_nothing_left node1
    assert_equal "$(find "$jobs" -name '2020*-abcd-launch' | wc -l)" 19
    orchestrate destroy
    assert_equal "$(cd "$jobs" && echo */*)" "1-exp/node1 1-launch/node1"
}
