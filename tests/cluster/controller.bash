# For tests that drive nccl-orchestrate against the hosts of hosts.bash.
#
#   cluster_start N            starts the hosts, and writes test.ini in the test's own folder
#   cluster_stop               for teardown
#   describe HOSTS             writes a new test.ini, with a password login and one tiny run;
#                              standard input continues its [cluster] section. A file that reads no
#                              rows saves time with TINY_MAX_BYTES=1K, which leaves one size
#   orchestrate ARG...         the controller, on test.ini
#   run_json ARG...            bats' `run` of that with --json; checks the object's envelope
#   assert_json FILTER VALUE   the filter's compact output for the last run_json
#   assert_error ID HOSTS [TEXT]  the last run_json has one such error, on exactly these hosts
#   assert_finding ID SEVERITY HOSTS TEXT  of those with this text, there is one, on these hosts
#   start_controller NAME ARG...  in the background, with its output in NAME.out and NAME.err;
#                              sets controller_pid
#   await_controller NAME PID  waits for its end, then sets status, output and stderr as `run` does
#   snapshot HOST              prints every path, mode and checksum in its home and temporary folders
#   assert_nothing_left HOST...   within 30 s, no process of tester's and no temporary file

# shellcheck source=tests/cluster/hosts.bash
source "${BASH_SOURCE[0]%/*}/hosts.bash"
bats_require_minimum_version 1.5.0

CONTROLLER=$BUILD_DIR/bin/nccl-orchestrate
export PREFIX=/home/tester/nccl-orchestrate/test
export STATE=$XDG_STATE_HOME/nccl-orchestrate/test

cluster_start() {
    hosts_start "$1"
    cd "$BATS_TEST_TMPDIR" || return
    export CLUSTER_PASSWORD=$HOST_PASSWORD
    describe "node[1-$1]" </dev/null
}

cluster_stop() {
    local running
    mapfile -t running < <(jobs -pr)
    ((${#running[@]} == 0)) || kill -KILL "${running[@]}" 2>/dev/null || true
    hosts_stop
}

# The long timeout keeps a busy machine from passing for a lost host.
describe() {
    cat >test.ini <<END
[ssh]
password_env = CLUSTER_PASSWORD
timeout = 60s
[run tiny]
backend = host
min_bytes = 1K
max_bytes = ${TINY_MAX_BYTES-4K}
iterations = 1
warmup = 0
[cluster]
hosts = $1
user = tester
$(cat)
END
}

# set_ssh KEY VALUE: sets a key of test.ini's [ssh] section.
set_ssh() {
    sed -i -e "/^$1 = /d" -e "/^\[ssh\]/a $1 = $2" test.ini
}

orchestrate() {
    "$CONTROLLER" test.ini "$@" 3>&- 4>&-
}

run_json() {
    run --separate-stderr orchestrate --json "$@"
    local verdict
    case $status in
    0) verdict='true,"pass"' ;;
    1) verdict='false,"fail"' ;;
    *) verdict='false,"unknown"' ;;
    esac
    assert_json '[.format, .ok, .verdict, (.findings | type)]' "[1,$verdict,\"array\"]"
}

# From 1.7, jq prints 2.0 as it was written until something is added to it.
assert_json() {
    assert_equal "$(jq --compact-output --raw-output "(.. | numbers) += 0 | $1" <<<"$output")" "$2"
}

assert_statuses() {
    assert_json '[.hosts[].status] | join(" ")' "$*"
}

assert_error() {
    local chosen=".findings[] | select(.id == \"$1\" and .severity == \"error\")"
    assert_json "$chosen | .hosts | join(\" \")" "$2" || return
    assert_json "[$chosen] | length" 1 || return
    assert_contains "$(jq -r "$chosen | .message + \"; \" + .fix" <<<"$output")" "${3-}"
}

assert_finding() {
    assert_equal "$(jq -r --arg id "$1" --arg severity "$2" --arg text "$4" '.findings[] |
        select(.id == $id and .severity == $severity and (.message + .fix | contains($text))) |
        "on: " + (.hosts | join(" "))' <<<"$output")" "on: $3"
}

# A background job would otherwise ignore SIGINT.
start_controller() {
    env --default-signal=INT "$CONTROLLER" test.ini "${@:2}" >"$1.out" 2>"$1.err" 3>&- 4>&- &
    export controller_pid=$!
}

# shellcheck disable=SC2034 # the assertions read these variables
await_controller() {
    wait_until 90 process_is_gone "$2"
    status=0
    wait "$2" || status=$?
    output=$(<"$1.out")
    stderr=$(<"$1.err")
}

snapshot() {
    on_host "$1" sh -c 'find "$@" -mindepth 1 -printf "%p %y %m %u %l\n" -type f -exec cksum {} +' \
        sh /home /tmp /var/tmp /dev/shm | sort
}

# on_disk HOST PATH: where the test finds that host's file.
on_disk() {
    echo "/proc/$(<"$HOSTS_FOLDER/$1/pid")/root$2"
}

# has_processes HOST COUNT PATTERN: that many of tester's command lines match.
has_processes() {
    (($(host_processes "$1" | grep -cE "^[0-9]+ +$3") == $2))
}

# After a partition sshd cannot know that its client has gone, and keeps the idle session.
leftovers() {
    host_processes "$1" | grep -vE 'bystander|^[0-9]+ sshd' || true
    on_host "$1" find /tmp /var/tmp /dev/shm -mindepth 1
}

are_clean() {
    local name
    for name in "$@"; do
        if [[ -n $(leftovers "$name") ]]; then
            sleep 0.3
            return 1
        fi
    done
}

assert_nothing_left() {
    local name
    wait_until 30 are_clean "$@" && return
    for name in "$@"; do
        leftovers "$name" | sed "s/^/$name: /" >&2
    done
    return 1
}

# in_terminal TYPED CMD...: runs the shell words on a terminal, with TYPED waiting as input.
in_terminal() {
    printf '%s' "$1" | TERM=xterm script --quiet --return --command "${*:2}" /dev/null 3>&- 4>&-
}
