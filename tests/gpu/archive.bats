#!/usr/bin/env bats
# The archive's deploy on a real GPU. ARCHIVE names one that scripts/make-archives built.
# shellcheck disable=SC2016,SC2154 # the inner shell expands these variables; `run` sets stderr

load lab

@test "the archive measures NCCL with its own Open MPI" {
    [[ -e ${ARCHIVE-} ]] || skip "ARCHIVE names no archive"
    nvidia-smi -L 2>/dev/null | grep -q '^GPU' || skip "no NVIDIA GPU"
    tar --extract --file "$ARCHIVE" --directory "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR"
    lab_add '[lab]' 'hosts = 2' '[nccl]' 'home = controller' '[env]' 'NCCL_COMM_BLOCKING = 0' \
        '[run small]' 'min_bytes = 1M' 'max_bytes = 4M' 'iterations = 2'
    # The lab's hosts see this machine's files, so its Open MPI is hidden.
    run --separate-stderr unshare --mount sh -ec '
        for name in mpirun.openmpi mpirun; do
            path=$(command -v $name) && mount --bind /dev/null "$path" || true
        done
        nccl-orchestrate/bin/nccl-orchestrate lab.ini --state-dir state --json deploy' 3>&-
    assert_status 0
    assert_contains "$stderr" "from the controller's bundle: lab1 has none"
    assert_json '.runs[0] | [.backend, .ranks, .complete]' '["nccl",2,true]'
}
