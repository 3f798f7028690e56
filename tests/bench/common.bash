# Plumbing for the benchmarks. Sourcing it starts the script again, as root, in the namespaces of
# tests/cluster/run, in an empty folder and with hosts.bash loaded. BUILD_DIR names the build.
#
#   needs PROGRAM PACKAGE            stops, naming the package, if the program is missing
#   bench_hosts N                    node1..nodeN, which know the controller's default key
#   fix_neighbours N                 lets that many all talk with each other
#   write_cluster FILE HOSTS         a cluster file; append sections to it
#   timed LABEL CMD...               runs CMD and keeps its wall time; a failure ends the script
#   median LABEL                     of those times, in seconds
#   show_times LABEL...              a line for each: the median and the range
#   ratio A B                        A / B
#   target WHAT VALUE '<='|'>=' LIMIT   prints whether it is met; a miss makes the exit status 1

set -euo pipefail
BENCH_FOLDER=$(realpath "${BASH_SOURCE[0]%/*}")

if [[ -z ${SANDBOX-} ]]; then
    BUILD_DIR=$(realpath "${BUILD_DIR:-build}")
    ((EUID == 0)) || exec sudo env "BUILD_DIR=$BUILD_DIR" "PATH=$PATH" "$0" "$@"
    BENCH_COMMAND=$(printf '%q ' "$(realpath "$0")" "$@")
    export BUILD_DIR BENCH_COMMAND
    exec "$BENCH_FOLDER/../cluster/run" "$BENCH_FOLDER/sandbox.bats" 7>&1 8>&2 >/dev/null
fi

# shellcheck source=tests/cluster/hosts.bash
source "$BENCH_FOLDER/../cluster/hosts.bash"
export LC_ALL=C.UTF-8
export CONTROLLER=$BUILD_DIR/bin/nccl-orchestrate
export SSH_RUN=$BUILD_DIR/tests/cluster/programs/ssh-run
cd "$(mktemp -d)"
mkdir times
trap '[[ ! -e $TMPDIR/missed ]] || exit 1' EXIT

needs() {
    command -v "$1" >/dev/null && return
    echo "This benchmark needs $1: apt-get install $2" >&2
    exit 1
}

# ssh is given its cheapest key exchange, which is the product's, so that the peers are fair ones.
bench_hosts() {
    local number
    hosts_start "$1"
    mkdir -p "$HOME/.ssh"
    [[ -e $HOME/.ssh/id_ed25519 ]] || ssh-keygen -q -t ed25519 -N '' -f "$HOME/.ssh/id_ed25519"
    for ((number = 1; number <= $1; number++)); do
        host_authorize "node$number" "$HOME/.ssh/id_ed25519.pub"
        echo "node$number $(<"$SANDBOX/keys/node$number.ed25519.pub")"
    done >"$HOME/.ssh/known_hosts"
    export PEER_SSH_OPTIONS='-o KexAlgorithms=curve25519-sha256 -o BatchMode=yes -o UpdateHostKeys=no'
}

# All namespaces share the kernel's 1,024 learned neighbours, which real hosts have each. Fixed
# entries do not count.
fix_neighbours() {
    local number
    for ((number = 1; number <= $1; number++)); do
        echo "neighbour replace $(host_address "node$number") dev eth0 nud permanent lladdr" \
            "$(on_host "node$number" cat /sys/class/net/eth0/address)"
    done >neighbours
    for ((number = 1; number <= $1; number++)); do
        on_host "node$number" ip -batch - <neighbours
    done
}

write_cluster() {
    printf '%s\n' '[cluster]' "hosts = $2" 'user = tester' >"$1"
}

timed() {
    local label=$1 began=${EPOCHREALTIME/./}
    shift
    if ! "$@" </dev/null &>output; then
        echo "$label failed: $*"
        tail -n 30 output
        exit 1
    fi >&2
    echo $((${EPOCHREALTIME/./} - began)) >>"times/$label"
}

median() {
    sort -n "times/$1" | awk '{ value[NR] = $1 }
        END { printf "%.3f\n", (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2e6 }'
}

show_times() {
    local label
    for label in "$@"; do
        sort -n "times/$label" | awk -v label="$label" -v median="$(median "$label")" '
            NR == 1 { least = $1 }
            END {
                printf "%-44s %7.2f s", label, median
                if (NR > 1) printf "   (%.2f to %.2f in %d turns)", least / 1e6, $1 / 1e6, NR
                print ""
            }'
    done
}

ratio() {
    awk -v top="$1" -v bottom="$2" 'BEGIN { printf "%.2f\n", top / bottom }'
}

target() {
    local verdict=met
    if ! awk "BEGIN { exit !($2 $3 $4) }"; then
        verdict=MISSED
        touch "$TMPDIR/missed"
    fi
    printf '%-44s %7s     target %s %s: %s\n' "$@" "$verdict"
}
