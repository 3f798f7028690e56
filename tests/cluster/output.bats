#!/usr/bin/env bats
# exec, and what becomes of the hosts' output on pipes and terminals.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

# Runs the controller, and notes its peak memory without what the sanitizer would hold back.
measure_memory() {
    ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=1 \
        /usr/bin/time --quiet --format %M --output kilobytes "$CONTROLLER" test.ini "$@" 3>&- 4>&-
}

assert_little_memory() {
    (($(<kilobytes) < 120000)) || fail_with "the controller took $(<kilobytes) KB"
}

@test "exec folds equal output, keeps each host's status, and installs no key" {
    cluster_start 3
    command='if [ $(hostname) = node2 ]; then printf odd; echo why >&2; exit 4; fi; cat; echo same'
    run --separate-stderr orchestrate exec -- "$command"
    assert_status 1
    assert_equal "$(grep -v '^---' <<<"$output")" $'node[1,3] (2)\nsame\nnode2\nodd'
    assert_equal "$(grep -vE '^(new host key|FAIL) ' <<<"$stderr")" \
        $'node2: why\nerror: node2: the command exited with status 4 [command-failed]'
    [[ ! -e $(host_home node1)/.ssh ]]

    host_sshd node3 'Port 2222'
    run_json exec -- "$command"
    assert_status 3
    assert_json '.hosts[] | [.name, .status, .exit, .stdout, .stderr]' '["node1","ok",0,"same\n",""]
["node2","failed",4,"odd","why\n"]
["node3","unreachable",null,"",""]'
}

@test "--stream prints whole lines while the command still runs" {
    cluster_start 2
    start_controller stream exec --stream -- \
        'echo early; printf "two "; until [ -e go ]; do sleep 0.2; done; printf parts'
    wait_until 60 grep -q 'node1: early' stream.out
    wait_until 60 grep -q 'node2: early' stream.out
    touch "$(host_home node1)/go" "$(host_home node2)/go"
    await_controller stream "$controller_pid"
    assert_status 0
    assert_equal "$(sort <<<"$output")" "$(printf 'node%s\n' {1,2}': '{early,'two parts'})"
}

@test "a flood is cut or slowed down, in bounded memory" {
    cluster_start 1
    run --separate-stderr measure_memory --json exec -- 'head -c 150M /dev/zero | tr "\0" x'
    assert_status 0
    assert_little_memory
    output=$(jq '.hosts[0].stdout |= length' <<<"$output")
    assert_json '[.findings[].id, .hosts[0].stdout + .hosts[0].dropped_bytes]' \
        "[\"output-cut\",$((150 << 20))]"

    # The reader's pause outlasts the timeout, and must not pass for a silent host.
    set_ssh timeout 6s
    assert_equal "$(measure_memory launch -- head -c 150M /dev/zero | { sleep 8 && tr -d '\n' | wc -c; })" \
        $((150 << 20))
    assert_little_memory
}

@test "past its cap, a log or a capture keeps its start, and the crash at its end" {
    cluster_start 1
    crash='RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB'
    flood="echo first; seq -f %01023.0f 110000; echo '$crash'; exit 1"
    run_json launch -- sh -c "$flood"
    assert_status 1
    assert_json '.hosts[0] | [.stdout[:6], .stdout_cut_at, (.stdout | split("\n")[-2])]' \
        "[\"first\\n\",$((4 << 20)),\"$crash\"]"

    log=$(echo "$STATE"/logs/*/rank0.node1.log)
    (($(stat -c %s "$log") <= 64 << 20))
    assert_equal "$(head -n 1 "$log") $(tail -n 1 "$log")" "first $crash"
    # The numbers run on but for one gap, whose size the notice gives.
    assert_equal "$(awk '/^0/ { if (length != 1023) print "torn"; if ($0 != last + 1)
        printf "%d", ($0 - last - 1) * 1024; last = $0 + 0 }' "$log")" \
        "$(sed -n 's/^\[nccl-orchestrate: \([0-9]*\) bytes are left out.*/\1/p' "$log")"
    run "$CONTROLLER" explain "${log%/*}"
    assert_status 1
    assert_contains "$output" "out of memory"

    orchestrate exec -- "$flood" >shown 2>said || true
    assert_equal "$(grep -v '^0\|^---\|^[0-9]*$' shown)" $'node1\nfirst\n[...]\n'"$crash"
    assert_contains "$(<said)" output-cut
}

@test "a stdout that is closed, full or never read ends the command and what it started" {
    cluster_start 2
    run bash -c '"$0" test.ini exec --stream -- yes | head -n 1; exit "${PIPESTATUS[0]}"' "$CONTROLLER"
    assert_status 141
    assert_nothing_left node1 node2

    for words in 'exec -- hostname' '--json show' --help; do
        run sh -c "'$CONTROLLER' test.ini $words >/dev/full"
        assert_status 1
        assert_contains "$output" "cannot write the output"
    done

    mkfifo blocked.out
    exec {never_read}<>blocked.out
    start_controller blocked exec --limit node2 --stream -- 'head -c 1M /dev/zero; touch sent; yes'
    wait_until 60 test -e "$(host_home node2)/sent"
    kill -TERM "$controller_pid"
    wait_until 40 process_is_gone "$controller_pid"
    exec {never_read}<&-
    assert_nothing_left node1 node2
}

@test "a terminal gets progress and colour, but no control character of a host's" {
    cluster_start 1
    cat >"$(host_home node1)/noisy" <<'END'
noise='a\033]0;title\007b\033[2Jc\302\233d\rline\377\n'
printf "$noise"; printf "$noise" >&2; sleep 0.5; exit 1
END
    for words in exec 'exec --stream' launch '--json exec'; do
        run in_terminal '' "$CONTROLLER test.ini $words -- sh noisy"
        assert_status 1
        assert_contains "$output" title
        for control in $'\e]' $'\a' $'\e[2J' $'\302\233' $'\rline' $'\377'; do
            LC_ALL=C refute_contains "$output" "$control"
        done
        assert_contains "$output" $'\e[31merror:'
        assert_contains "$output" $' s)\e[K'
    done
    run in_terminal '' "NO_COLOR=1 $CONTROLLER test.ini exec -- sh noisy"
    [[ $output == *error:* && ! $output =~ $'\e'\[[0-9]+m ]]

    run --separate-stderr orchestrate exec -- sh noisy
    assert_contains "$output" $'\e[2J'
}
