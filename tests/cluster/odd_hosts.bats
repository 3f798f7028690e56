#!/usr/bin/env bats
# Hosts that are not as one expects: each works, or gets a message that names the cause.
# shellcheck disable=SC2016,SC2154 # the hosts expand quoted variables, and bats sets stderr

load controller

teardown() {
    cluster_stop
}

# remount HOST PATH OPTIONS
remount() {
    on_host "$1" mount -o "remount,bind,$3" "$2"
}

# slow_down HOST CALL MILLISECONDS PATH: as a busy file server would.
slow_down() {
    local strace="strace -f -o /dev/null -P $4 -e inject=$2:delay_enter=$3ms"
    host_sshd "$1" "ForceCommand exec $strace sh -c \"\$SSH_ORIGINAL_COMMAND\""
}

@test "a chatty .bashrc, tcsh, fish, another user and a prefix with a space join one job" {
    cluster_start 3
    as_tester node1 sh -c 'echo "printf \"Welcome\\0\"; echo to node1 >&2" >.bashrc'
    host_shell node2 /usr/bin/tcsh
    host_add_user node3 guest
    on_host node3 sed -i '/^guest:/s|/bin/bash|/usr/bin/fish|' /etc/passwd
    describe 'node1, node2, guest@node3' <<<"prefix = ~/it's my place"
    run_json deploy
    assert_status 0
    assert_json '.runs[0].ranks' 3
    run_json exec -- '. ~/it*/env.sh && echo "$PWD"'
    assert_json '[.hosts[] | .stdout + .stderr]' '["/home/tester\n","/home/tester\n","/home/guest\n"]'
    run as_tester node1 ssh -F "/home/tester/it's my place/hosts/node1/ssh_config" node3 whoami
    assert_equal "$output" guest
}

@test "hosts that share one home keep their own environments, and give the home back as it was" {
    cluster_start 3
    hosts_share_home node{1..3}
    before=$(snapshot node1)
    describe 'node[1-3]' <<<$'profile = yes\n[env node2]\nROLE = two\n[env node3]\nROLE = three'
    run_json deploy --no-run
    assert_status 0
    assert_equal "$(grep -c ssh-ed25519 "$(host_home node1)/.ssh/authorized_keys")" 2
    for name in node{1..3}; do
        as_tester "$name" bash -lc 'echo "${ROLE-none}"'
    done >roles
    assert_equal "$(xargs <roles)" "none two three"
    run_json deploy --no-run
    assert_statuses ok ok ok
    # node2 sees the prefix, which is gone by the time that it opens it.
    prefix=/home/tester/nccl-orchestrate/test
    slow_down node1 unlink 200 "$prefix/env.sh"
    slow_down node3 unlink 200 "$prefix/env.sh"
    slow_down node2 openat 600 "$prefix"
    run_json destroy
    assert_status 0
    assert_equal "$(snapshot node1)" "$before"
}

@test "a noexec home, a read-only one and another processor are named, and exec still works" {
    cluster_start 3
    remount node1 /home noexec
    remount node1 /tmp noexec
    remount node2 /home ro
    as_tester node3 sh -c 'mkdir bin && echo "echo Linux riscv64" >bin/uname && chmod +x bin/uname &&
        echo "PATH=~/bin:\$PATH" >.bashrc'
    run_json deploy
    assert_status 1
    assert_statuses failed failed failed
    assert_json '.findings[] | select(.message | test("mounted noexec")) | .hosts' '["node1"]'
    assert_json '.findings[] | select(.message | test("mounted read-only")) | .hosts' '["node2"]'
    assert_error cpu-architecture node3 riscv64
    run_json exec --exclude node3 -- hostname
    assert_status 0
    assert_nothing_left node{1..3}
}

@test "an authorized_keys that is read-only, or that sshd ignores, is named, and need not stop a deploy" {
    cluster_start 1
    on_host node1 install -D -m 444 /dev/null /home/tester/.ssh/authorized_keys
    run_json deploy --no-run
    assert_error setup-failed node1 "authorized_keys: Permission denied; make that file writable; or try"
    run_json deploy --no-run --force
    assert_status 0
    assert_json '[.findings[] | select(.id == "setup-failed") | .severity]' '["warning"]'
    assert_statuses ok

    on_host node1 chown -R tester /home/tester/.ssh
    as_tester node1 chmod 600 .ssh/authorized_keys
    host_sshd node1 'AuthorizedKeysFile none'
    orchestrate deploy --no-run
    run_json deploy --no-run
    assert_status 0
    assert_json '[.findings[] | select(.id == "key-refused") | .severity]' '["warning"]'
}

@test "a prefix that holds someone's files, or is a home, is neither used nor destroyed" {
    cluster_start 2
    as_tester node1 sh -c 'mkdir -p work/bin work/hosts && echo precious >work/thesis'
    as_tester node2 ln -s . work
    before=$(snapshot node1 && snapshot node2)
    describe 'node[1-2]' <<<'prefix = ~/work'
    run_json deploy
    assert_status 1
    assert_statuses failed failed
    assert_contains "$output" "holds files that are not ours"
    orchestrate exec -- true
    run_json destroy
    assert_statuses ok ok
    assert_equal "$(snapshot node1 && snapshot node2)" "$before"
}

@test "a full disk fails its host only, and does not keep destroy out" {
    cluster_start 2
    on_host node2 mount -t tmpfs -o size=16m,uid=23000,mode=755 tmpfs /home/tester
    fill() { as_tester node2 sh -c '! cat /dev/zero >filler 2>/dev/null'; }
    as_tester node2 sh -c 'echo "umask 022" >.profile'
    before=$(snapshot node2)
    describe 'node[1-2]' <<<'profile = yes'
    fill
    run_json deploy
    assert_status 1
    assert_statuses changed failed
    assert_error disk-full node2 "No space left"
    assert_contains "$output" "--exclude node2"

    as_tester node2 rm filler
    orchestrate deploy --no-run
    fill
    orchestrate destroy
    as_tester node2 rm filler
    assert_equal "$(snapshot node2)" "$before"
}
