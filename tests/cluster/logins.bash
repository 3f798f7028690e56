# Shared by the ssh_*.bats files, which drive the ssh module through programs/ssh_run.c.
# scripts/test runs the tests tagged `libssh2` again on libssh2 1.11: those whose outcome depends on
# the library.

# shellcheck source=tests/cluster/hosts.bash
source "${BASH_SOURCE[0]%/*}/hosts.bash"

SSH_RUN=$BUILD_DIR/tests/cluster/programs/ssh-run
KNOWN_HOSTS=$XDG_STATE_HOME/known_hosts

# logins_start N: starts the hosts, and enters the test's own folder.
logins_start() {
    hosts_start "$1"
    mkdir -m 700 "$HOME/.ssh"
    cd "$BATS_TEST_TMPDIR" || return
}

logins_stop() {
    [[ ! -e $BATS_TEST_TMPDIR/pids ]] || xargs kill <"$BATS_TEST_TMPDIR/pids" 2>/dev/null || true
    hosts_stop
}

# in_background CMD...: logins_stop ends it.
in_background() {
    "$@" 3>&- 4>&- &
    echo $! >>"$BATS_TEST_TMPDIR/pids"
}

# ssh_run [OPTION...] COMMAND HOST...: as tester, with our known_hosts file.
ssh_run() {
    "$SSH_RUN" --user tester --known-hosts "$KNOWN_HOSTS" "$@"
}

with_password() {
    SSH_RUN_PASSWORD=$HOST_PASSWORD ssh_run "$@"
}

with_wrong_password() {
    SSH_RUN_PASSWORD=not-it ssh_run "$@"
}

without_system_ssh() {
    PATH=/nonexistent "$@"
}

# use_home PATH: $HOME, but not the home in passwd, where OpenSSH looks.
use_home() {
    export HOME=$1
    mkdir -p "$HOME/.ssh"
}

# make_key PATH [SSH-KEYGEN OPTION...]
make_key() {
    ssh-keygen -q -t ed25519 -N '' -f "$@"
}

# default_key HOST...: makes ~/.ssh/id_ed25519, which those hosts accept.
default_key() {
    local name
    make_key "$HOME/.ssh/id_ed25519"
    for name in "$@"; do
        host_authorize "$name" "$HOME/.ssh/id_ed25519.pub"
    done
}

start_agent() {
    export SSH_AUTH_SOCK=$BATS_TEST_TMPDIR/agent
    in_background ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null
    wait_until 10 test -S "$SSH_AUTH_SOCK"
}

# host_key HOST [TYPE]: prints "TYPE BASE64".
host_key() {
    on_host "$1" cut -d ' ' -f 1,2 "/etc/ssh/ssh_host_${2:-ed25519}_key.pub"
}

# needs_system_ssh HOST...: gives them algorithms that no libssh2 has. These cost far less than a
# post-quantum key exchange would.
needs_system_ssh() {
    local name
    for name in "$@"; do
        host_sshd "$name" "$FOREIGN_ALGORITHMS"
    done
}
FOREIGN_ALGORITHMS=$'KexAlgorithms curve25519-sha256\nCiphers aes128-ctr\nMACs umac-64-etm@openssh.com'

# count_in_log HOST TEXT: how many lines of its sshd's log hold TEXT.
count_in_log() {
    host_sshd_log "$1" | grep -c -- "$2" || true
}

# assert_ran_on HOST...: the last `run` of `hostname` succeeded on each.
assert_ran_on() {
    local name
    assert_status 0 || return
    for name in "$@"; do
        assert_contains "${output-}" "$name: $name" || return
    done
}

# on_terminal TYPED CMD...: runs CMD on a terminal of its own, with TYPED waiting as input.
on_terminal() {
    printf '%s' "$1" | script --quiet --return --command "${*:2}" /dev/null
}
