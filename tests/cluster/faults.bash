# For tests that plant faults in faulty_training.py. Its files are in the folder FAULTS, which all
# hosts see.
#
#   faults_begin                 makes that folder, with the program in it as TRAINING
#   await_steps RANKS            until each of that many ranks has begun another step, and a second
#   plant FAULT RANK RANKS       returns once the rank has it, and the others are in the next step
#   rank_pid RANK

export PYTORCH=${PYTORCH:-/opt/nccl-orchestrate-tests/pytorch}

faults_begin() {
    FAULTS=$(mktemp -d "$TMPDIR/faults.XXXXXX")
    chmod 777 "$FAULTS"
    export FAULTS TRAINING=$FAULTS/train.py
    cp "${BASH_SOURCE[0]%/*}/faulty_training.py" "$TRAINING"
}

# have_begun STEP RANKS: at least that many have.
have_begun() {
    (($(find "$FAULTS" -name 'step.*' -size "+$(($1 - 1))c" | wc -l) >= $2)) && return
    sleep 0.1
    return 1
}

await_steps() {
    local last
    last=$(find "$FAULTS" -name 'step.*' -printf '%s\n' | sort -n | tail -n 1)
    wait_until $((180 + 3 * $1)) have_begun $((${last:-0} + 2)) "$1"
}

plant() {
    rm -f "$FAULTS/planted.$2"
    echo "$1" >"$FAULTS/next"
    mv "$FAULTS/next" "$FAULTS/fault.$2"
    wait_until 120 test -e "$FAULTS/planted.$2"
    wait_until 120 have_begun $(($(stat -c %s "$FAULTS/step.$2") + 1)) $(($3 - 1))
}

rank_pid() {
    cat "$FAULTS/pid.$1"
}
