#!/usr/bin/env bats
# The built-in lab, through the controller.
# Variables in quoted commands are for the hosts to expand, and a test's own stay in that test.
# shellcheck disable=SC2016,SC2030,SC2031

bats_require_minimum_version 1.5.0
load helpers

setup() {
    # Unlike BATS_TEST_TMPDIR, an ordinary user can reach this folder.
    folder=$(mktemp -d)
    chmod 755 "$folder"
    cd "$folder" || return
    state="$folder/the state"
    controller=("$BUILD_DIR/bin/nccl-orchestrate")
    printf '[lab]\nhosts = 3\n[run small]\nmax_bytes = 16K\n' >lab.ini
    unset CUDA_VISIBLE_DEVICES NCCL_ORCHESTRATE_LAB
}

teardown() {
    cd / && rm -rf "$folder"
    wait_until 30 nothing_is_left
    refute_sanitizer_reports
}

nothing_is_left() {
    local name
    for name in sshd lab-keeper nccl- mpirun 'orted|prted'; do
        ! pgrep "$name" >/dev/null || return
    done
    sleepers_number 0 && [[ $(ls /sys/class/net) == lo ]]
}

lab() {
    "${controller[@]}" lab.ini --state-dir "$state" "$@" 3>&-
}

# The hosts' outputs for a shell command, in order.
outputs_of() {
    lab --json exec -- "$1" | jq --join-output '.hosts[].stdout'
}

# The account exists only in the private /etc/passwd that tests/cluster/run mounts.
become_ordinary_user() {
    grep -q '^visitor:' /etc/passwd ||
        echo "visitor:x:23999:23999::$TMPDIR/visitor:/bin/bash" >>/etc/passwd
    install -d -o 23999 "$TMPDIR/visitor" "$state"
    cp -r "$BUILD_DIR"/{bin,libexec} .
    as_visitor=(setpriv --reuid 23999 --regid 23999 --clear-groups env "HOME=$TMPDIR/visitor")
    controller=("${as_visitor[@]}" "$folder/bin/nccl-orchestrate")
}

require_user_namespaces() {
    "${as_visitor[@]}" unshare --map-root-user --net ip link set lo up ||
        skip "this machine denies namespaces to ordinary users"
}

assert_separate_machines() {
    run outputs_of 'echo $(hostname) $(ls /sys/class/net) $(getent hosts lab3)'
    assert_equal "$output" "$(printf 'lab%d eth0 lo 10.200.0.3 lab3\n' 1 2 3)"
}

assert_deploys_and_repeats() {
    run --separate-stderr lab --json deploy
    assert_status 0
    assert_equal "$(jq -c '.runs[0] | [.complete, .ranks]' <<<"$output")" '[true,3]'
    run --separate-stderr lab --json deploy --no-run
    assert_equal "$(jq -c '[.hosts[].status]' <<<"$output")" '["ok","ok","ok"]'
}

# Starts a command that outlasts the test, and waits until it runs on every host.
start_long_command() {
    "${controller[@]}" lab.ini --state-dir "$state" exec -- \
        'trap "" TERM HUP; setsid sleep 4321 & sleep 4321' &>/dev/null 3>&- &
    long_command=$!
    wait_until 60 sleepers_number 6
}

sleepers_number() {
    (($(pgrep --count -f '^sleep 4321') == $1))
}

@test "each host has its own name and interface, and resolves the others" {
    assert_separate_machines
    nothing_is_left
}

@test "show gives the lab's port, and marks a value that a later one drops" {
    printf '[env]\nA = 1\nB = 1\n[env lab1]\nA = 2\nB = $B:2\n' >>lab.ini
    run lab show --limit lab1
    assert_contains "$output" "@lab1, port 2222"
    assert_equal "$(grep -o '[^ ]*  (overridden' <<<"$output")" "A=1  (overridden"
}

@test "homes are the lab's own, and last from one command to the next" {
    run outputs_of 'test "$PWD" = "$HOME" && echo "$NCCL_HOSTID" >~/mark &&
        getent passwd root | cut -d: -f6'
    assert_contains "${lines[1]}" "$state"
    assert_contains "${lines[1]}" /lab2/home
    run outputs_of 'cat ~/mark'
    assert_equal "$output" $'lab1\nlab2\nlab3'
}

@test "hosts that a smaller lab leaves out are named, and destroy reaches them" {
    lab deploy --no-run
    sed -i 's/hosts = 3/hosts = 1/' lab.ini
    dropped() {
        lab --json deploy --no-run | jq -r '.findings[] | select(.id == "host-dropped").hosts[]' | xargs
    }
    deployed() {
        find "$state" -name .owner | grep -o '/lab[0-9]/' | tr -d / | sort | xargs
    }
    assert_equal "$(dropped)" 'lab2 lab3'
    lab destroy --limit lab3
    assert_equal "$(deployed)" 'lab1 lab2'
    assert_equal "$(dropped)" lab2
    lab destroy
    assert_equal "$(deployed)" ''
    assert_equal "$(dropped)" ''
}

@test "root deploys, and a second deploy changes nothing" {
    sed -i '/^max_bytes/d' lab.ini
    assert_deploys_and_repeats
}

@test "an ordinary user gets namespaces without privileges, and deploys" {
    become_ordinary_user
    require_user_namespaces
    assert_separate_machines
    run outputs_of 'echo $(id -un) $(grep CapEff /proc/self/status)'
    assert_equal "${lines[0]}" "visitor CapEff: 0000000000000000"
    assert_deploys_and_repeats
}

@test "on loopback an ordinary user deploys, and the real home is not used" {
    become_ordinary_user
    export NCCL_ORCHESTRATE_LAB=loopback
    echo "touch '$TMPDIR/visitor/was-read'" >"$TMPDIR/visitor/.bashrc"
    if [[ $(mpirun --version) == *') 4.'* ]]; then
        assert_deploys_and_repeats
    else
        run lab deploy
        assert_status 1
        assert_contains "$output" 'cannot join hosts over loopback'
    fi
    assert_equal "$(ls -A "$TMPDIR/visitor")" .bashrc
}

@test "where namespaces are denied, the hosts are loopback ports that stay the same" {
    controller=(setpriv --bounding-set -sys_admin "${controller[@]}")
    first=$(outputs_of 'echo "${SSH_CONNECTION#* * }"')
    assert_equal "$(sort -u <<<"$first" | grep -c '^127.0.0.1 ')" 3
    assert_equal "$(outputs_of 'echo "${SSH_CONNECTION#* * }"')" "$first"
}

@test "sshd's folder is provided without changing the machine" {
    rmdir /run/sshd
    assert_separate_machines
    # This fails if the lab has made it.
    mkdir /run/sshd
}

@test "a rate shapes its hosts, and no result exceeds it" {
    cat >lab.ini <<'END'
[lab]
hosts = 3
rate = 200mbit
[group slow]
hosts = lab2
rate = 80mbit
[run sweep]
backend = host
min_bytes = 4K
max_bytes = 256K
factor = 8
END
    run outputs_of 'tc qdisc show dev eth0 | grep -o "rate [^ ]*"'
    assert_equal "$output" $'rate 200Mbit\nrate 80Mbit\nrate 200Mbit'
    run --separate-stderr lab --json deploy
    assert_status 0
    assert_equal "$(jq '.runs[0].peak_busbw | . > 0 and . <= 0.01' <<<"$output")" true
}

@test "hosts take turns at the visible GPUs, and get the controller's paths but not its secrets" {
    export CUDA_VISIBLE_DEVICES=5,3 SECRET=hidden CUDA_HOME='/a "b" \c %d'
    run outputs_of 'printf "%s\n" "$CUDA_VISIBLE_DEVICES$SECRET $CUDA_HOME"'
    assert_equal "$output" "5 $CUDA_HOME"$'\n'"3 $CUDA_HOME"$'\n'"5 $CUDA_HOME"
}

@test "--limit starts only those hosts, at their usual addresses" {
    run --separate-stderr lab --limit lab3 --ask-pass exec -- 'echo "$SSH_CONNECTION"'
    assert_contains "${stderr-}" "--ask-pass has no effect with [lab]"
    assert_contains "$output" " 10.200.0.3 "
    assert_equal "$(find "$state" -name sshd.log | wc -l)" 1
}

@test "two commands use one lab at once, and kill -9 leaves nothing" {
    start_long_command
    assert_separate_machines
    sleepers_number 6
    kill -KILL "$long_command"
    wait_until 30 nothing_is_left
}

@test "on loopback a second command is told to wait, and kill -9 frees the lab" {
    export NCCL_ORCHESTRATE_LAB=loopback
    start_long_command
    run lab exec -- true
    assert_contains "$output" "another command is using its loopback ports"
    kill -KILL "$long_command"
    wait_until 30 nothing_is_left
    run lab exec -- true
    assert_status 0
}

@test "Ctrl-C on a terminal reaches only the controller, which then cleans up" {
    run expect -f - <<END
set timeout 60
spawn env --default-signal=INT {${controller[0]}} lab.ini --state-dir {$state} --limit lab1 exec --stream -- {echo up; sleep 4321}
expect "lab1: up"
send "\003"
expect eof
exit [lindex [wait] 3]
END
    assert_status 130
    assert_contains "$output" "interrupted: ending"
    refute_contains "$output" error
}

@test "a missing or failing sshd is explained" {
    sshd=$(realpath "$(command -v sshd)")
    cover=(unshare --mount sh -c 'mount --bind "$0" "$1" && shift && exec "$@"' "$folder/sshd" "$sshd")
    controller=("${cover[@]}" "${controller[@]}")
    printf '#!/bin/sh\necho "out of order" >&2\n' >sshd
    run lab exec -- true
    assert_contains "$output" "install the package openssh-server"
    chmod +x sshd
    run lab exec -- true
    assert_contains "$output" "lab1: sshd stopped: out of order"
}
