#!/usr/bin/env bats
# check --fix, with the real sudo and PAM. Each host's /etc, /usr and PCI bus are its own, and its
# modprobe and systemctl only leave a trace.

load gpus

LIMITS=/etc/security/limits.d/99-nccl-memlock.conf

setup() {
    command -v sudo >/dev/null || skip "sudo is not installed"
    cluster_start 2
    sed -i '/^backend = host/d' test.ini
    local name
    for name in node1 node2; do
        host_gpus "$name" 1
        host_kernel_thread "$name"
        host_gpu_hca "$name" 1
        pci_acs "$name" 0000:10:01.0 0x001d
        pci_acs "$name" 0000:12:00.0 0x001d
        stand_in "$name" /usr/sbin/modprobe
        stand_in "$name" /usr/bin/systemctl
    done
    echo 'tester ALL=(ALL) NOPASSWD: ALL' >"$(on_disk node1 /etc/sudoers.d/tester)"
}

teardown() {
    cluster_stop
}

stand_in() {
    rm -f "$(on_disk "$1" "$2")"
    # shellcheck disable=SC2016 # for the host to expand
    printf '#!/bin/sh\necho "$(id -un) ${0##*/} $*" >>/var/log/ran\n' |
        install -m 755 /dev/stdin "$(on_disk "$1" "$2")"
}

acs_of() {
    od -An -tx2 -j "$PCI_ACS_CONTROL" -N 2 "$(pci_folder "$1" "$2")/config" | tr -d ' '
}

hosts_with() {
    jq -r "[.findings[] | select(.id == \"$1\") | .hosts[]] | unique | join(\" \")" <<<"$output"
}

@test "fixes run as root where sudo allows, the others get the command, and the check is new" {
    printf '%s\n' '[env]' PRETEND_FAILS=cuInit PRETEND_CODE=802 >>test.ini
    probe_has_cuda || skip "nccl-probe was built without CUDA"
    # Only root can read this one.
    chmod 600 "$(pci_folder node1 0000:12:00.0)/config"
    cp "$(pci_folder node1 0000:12:00.0)/config" before

    run_json check --fix --yes
    assert_status 1
    assert_equal "$(on_host node1 cat /var/log/ran)" \
        $'root systemctl start nvidia-fabricmanager\nroot modprobe nvidia_peermem'
    assert_equal "$(cmp -l before "$(pci_folder node1 0000:12:00.0)/config" | xargs)" "327 35 0"
    assert_equal "$(acs_of node1 0000:10:01.0) $(acs_of node2 0000:12:00.0)" "001d 001d"
    assert_equal "$(hosts_with acs-enabled)" node2
    assert_equal "$(hosts_with fix-needs-root)" node2
    assert_equal "$(hosts_with fix-temporary)" node1
    assert_json '.fixes[] | select(.id == "acs-enabled") | [.hosts, .applied, .survives_reboot]' \
        '[["node1","node2"],["node1"],false]'
    on_host node2 test ! -e /var/log/ran

    local paste
    paste=$(jq -r '.findings[] | select(.id == "fix-needs-root" and (.message | test("ACS"))) | .fix' <<<"$output")
    echo 'root:*:19000::::::' >>"$(on_disk node2 /etc/shadow)"
    paste=${paste#have root run: \`}
    on_host node2 sh -c "${paste%\`}"
    assert_equal "$(acs_of node2 0000:12:00.0)" 0000
}

@test "nothing changes without a yes, and ACS never changes in a VM" {
    run_json check --fix <<<y
    assert_contains "${stderr-}" "node[1-2]: clear ACS"
    assert_json '[.fixes[].applied[]]' '[]'
    assert_json '.findings[] | select(.id == "fix-skipped") | .fix' "add --yes"
    run in_terminal $'n\n' "$CONTROLLER" test.ini check --fix
    assert_contains "$output" "Run these? [y/N]"
    on_host node1 test ! -e /var/log/ran

    # Root needs no sudo, which would refuse it here.
    host_is_virtual node1 yes
    on_host node2 sed -i 'p; s/^tester:/root:/' /etc/shadow
    on_host node2 sh -c ': >/etc/sudoers'
    host_sshd node2 'PermitRootLogin yes'
    describe 'node1, root@node2' </dev/null
    run in_terminal $'y\n' "$CONTROLLER" test.ini check --fix
    assert_equal "$(on_host node1 cat /var/log/ran)" "root modprobe nvidia_peermem"
    assert_equal "$(acs_of node1 0000:12:00.0) $(acs_of node2 0000:12:00.0)" "001d 0000"
}

@test "memlock is raised for the next login, but not where PAM would then refuse it" {
    echo 'session required pam_limits.so' >>"$(on_disk node1 /etc/pam.d/sshd)"
    echo '* soft memlock 64' >"$(on_disk node1 /etc/security/limits.d/10-low.conf)"
    printf '# ours' >"$(on_disk node1 "$LIMITS")"
    host_sshd node1 'UsePAM yes'
    # Where no limit may be lifted, this change shows that the second check has a new login.
    echo "sed -i s/64/128/ ${LIMITS%/*}/10-low.conf" >>"$(on_disk node1 /usr/sbin/modprobe)"
    run_json check --fix --yes
    assert_json '.fixes[] | select(.id == "memlock-low") | .hosts[0]' node1
    if (ulimit -l unlimited) 2>/dev/null; then
        refute_contains "$(hosts_with memlock-low)" node1
    else
        assert_error fix-failed node1 "error setting limit"
        assert_json '.findings[] | select(.message | contains("may lock 128 KiB")) | .hosts' '["node1"]'
        assert_equal "$(on_host node1 cat "$LIMITS")" '# ours'
        # The same command, with the most that this machine allows.
        on_host node1 sh -c "$(jq -r '.fixes[] | select(.id == "memlock-low") | .command' <<<"$output" |
            sed "s/unlimited/$(ulimit -Hl)/g")"
        run --separate-stderr orchestrate exec --limit node1 -- ulimit -l
        assert_contains "$output" "$(ulimit -Hl)"
    fi
    assert_equal "$(on_host node1 head -n 1 "$LIMITS")" '# ours'
}
