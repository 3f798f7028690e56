# For tests of launches that go on without their controller. `load jobs` also loads controller.bash.
#
#   detach NAME SCRIPT [OPTION...]   launch --detach of that shell script; sets job to its id
#   job_state NAME                   prints it
#   is_in_state NAME STATE
#   has_logged NAME COUNT PATTERN    that many lines of its logs match

# shellcheck source=tests/cluster/controller.bash
source "${BASH_SOURCE[0]%/*}/controller.bash"

# Open MPI 4 otherwise waits 3 s between its signals to the ranks.
export QUICK_ABORT=$'[mpi]\nargs = --mca odls_base_sigkill_timeout 0'

# shellcheck disable=SC2034 # the tests read it
detach() {
    job=$(orchestrate launch -q --detach --name "$1" "${@:3}" -- sh -c "$2")
}

job_state() {
    orchestrate jobs --json 2>/dev/null |
        jq -r --arg name "$1" '[.jobs[] | select(.name == $name)][-1].state'
}

is_in_state() {
    [[ $(job_state "$1") == "$2" ]] && return
    sleep 0.5
    return 1
}

has_logged() {
    (($(orchestrate logs -q "$1" | grep -c "$3") == $2)) && return
    sleep 0.5
    return 1
}
