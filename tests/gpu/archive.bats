#!/usr/bin/env bats
# The archive's deploy on a real GPU. ARCHIVE names one that scripts/make-archives built, with NCCL.
# shellcheck disable=SC2016,SC2154 # the inner shell expands these variables; `run` sets stderr

load lab

# The lab's hosts see this machine's files, so its Open MPI and every NCCL of its own are hidden.
on_bare_machine() {
    unshare --mount sh -ec '
        for path in $(command -v mpirun.openmpi) $(command -v mpirun) \
            $(find /usr /opt -name "libnccl.so*" -type f 2>/dev/null); do
            mount --bind /dev/null "$path"
        done
        exec "$@"' sh "$@" 3>&-
}

@test "the archive measures through its own NCCL and Open MPI" {
    [[ -e ${ARCHIVE-} ]] || skip "ARCHIVE names no archive"
    nvidia-smi -L 2>/dev/null | grep -q '^GPU' || skip "no NVIDIA GPU"
    tar --extract --file "$ARCHIVE" --directory "$BATS_TEST_TMPDIR"
    cd "$BATS_TEST_TMPDIR"
    local version
    version=$(awk '$1 == "#define" && $2 ~ /^NCCL_(MAJOR|MINOR|PATCH)$/ { print $3 }' \
        nccl-orchestrate/libexec/nccl-orchestrate/bundled/nccl/include/nccl.h | paste -sd .)
    run on_bare_machine env LD_PRELOAD=libnccl.so.2 true
    assert_contains "$output" "cannot be preloaded"

    lab_add '[lab]' 'hosts = 2' '[env]' 'NCCL_COMM_BLOCKING = 0' \
        '[run small]' 'min_bytes = 1M' 'max_bytes = 4M' 'iterations = 2'
    run --separate-stderr on_bare_machine \
        nccl-orchestrate/bin/nccl-orchestrate lab.ini --state-dir state --json deploy
    assert_status 0
    assert_equal "$(grep -cE "^(mpi|nccl) .* from the controller's bundle" <<<"$stderr")" 2
    # The ranks ask the library that they loaded for its version.
    assert_json '.runs[0] | [.backend, .library, .ranks, .complete]' "[\"nccl\",\"NCCL $version\",2,true]"
}
