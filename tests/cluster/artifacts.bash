# For tests of artifacts. Loads controller.bash.
#
#   with_artifact HOSTS SOURCE     test.ini with one artifact, "data"
#   random_file PATH SIZE          incompressible; SIZE as for head -c
#   listing FOLDER                 every path with its type, mode, target and checksum
#   assert_has_tree FOLDER HOST... their artifact is exactly that folder
#   bytes_to HOST, bytes_from_controller   what the links have carried so far
#   assert_between VALUE LEAST MOST

# shellcheck source=tests/cluster/controller.bash
source "${BASH_SOURCE[0]%/*}/controller.bash"

export MIB=$((1 << 20))

with_artifact() {
    printf '[artifact data]\nsource = %s\n' "$2" | describe "$1"
}

random_file() {
    mkdir -p "$(dirname "$1")"
    head -c "$2" /dev/urandom >"$1"
}

listing() {
    (cd "$1/" && find . -mindepth 1 -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort)
}

artifact_on() {
    echo "$(host_home "$1")/nccl-orchestrate/test/artifacts/data"
}

store_on() {
    echo "$(host_home "$1")/nccl-orchestrate/test/store/data"
}

assert_has_tree() {
    local name
    for name in "${@:2}"; do
        assert_equal "$name $(listing "$(artifact_on "$name")")" "$name $(listing "$1")" || return
    done
}

bytes_to() {
    cat "/sys/class/net/$1/statistics/tx_bytes"
}

bytes_from_controller() {
    cat /sys/class/net/cluster/statistics/tx_bytes
}

assert_between() {
    (($1 >= $2 && $1 <= $3)) || fail_with "$1 is not between $2 and $3"
}

# has_received HOST BYTES: of the artifact, which is still on its way.
has_received() {
    [[ -n $(find "$(store_on "$1")/incoming" -type f -size "+${2}c" 2>/dev/null) ]]
}
