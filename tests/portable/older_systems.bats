#!/usr/bin/env bats
# Bare hosts with an older glibc, from an ordinary build and from the archive.
# shellcheck disable=SC2016,SC2154 # the hosts expand these variables; `run` sets stderr

load systems

setup() {
    cluster_start 2
    make_own_key
    host_authorize node1 ~/.ssh/id_ed25519.pub
    host_authorize node2 ~/.ssh/id_ed25519.pub
}

teardown() {
    cluster_stop
}

@test "glibc 2.31 and 2.28 run the main job with the file's two lines" {
    host_become node1 bullseye
    host_become node2 glibc-2.28
    describe_briefly 'node[1-2]'
    run_json info
    assert_json '[.hosts[].summary.platform]' '["x86_64, glibc 2.31","x86_64, glibc 2.28"]'
    run_json deploy
    assert_measured_on 2
    assert_contains "$stderr" "from the controller's bundle: node1 has none"
    assert_unchanged
}

@test "a host compiles an MPI program against the bundled Open MPI, and an older host runs it" {
    host_become node2 bullseye
    mkdir tool
    cat >tool/main.c <<'END'
#include <mpi.h>
int answer(void) { return MPI_Init(0, 0) || MPI_Finalize(); }
END
    describe 'node[1-2]' <<'END'
[artifact tool]
source = tool
build = mkdir "$OUT/lib" && mpicc -shared -fPIC main.c -o "$OUT/lib/libtool.so"
END
    orchestrate deploy --no-run
    run orchestrate exec --limit node2 -- "ldd -r $PREFIX/artifacts/tool/lib/libtool.so"
    assert_contains "$output" "libmpi.so.40 => $PREFIX/mpi/lib"
    refute_contains "$output" undefined
}

@test "this machine's Open MPI is refused for the library that needs most, and is not sent" {
    host_become node1 bullseye
    describe node1 <<<$'[mpi]\nhome = controller'
    run_json deploy
    assert_error library-missing node1 "libevent_core-2.1.so.7, which needs glibc 2.36, and the host has 2.31"
    [[ ! -e $(host_home node1)/nccl-orchestrate/test/store/.mpi ]]
}

@test "the archive deploys from a bare Debian 11, and from a bare glibc 2.28" {
    host_become node1 bullseye
    host_become node2 glibc-2.28
    describe_briefly 'node[1-2]'
    controller_become bullseye
    run_json deploy
    assert_measured_on 2

    # Its libraries are linked in, so these are at stake too.
    local kind
    mkdir own/data
    echo 42 >own/data/file
    for kind in gz xz bz2 zst; do
        tar --create --auto-compress --file "own/data.tar.$kind" --directory own/data file
        printf '[artifact %s]\nsource = data.tar.%s\n' $kind $kind >>test.ini
    done
    rm -r system 'own/any folder'
    controller_become glibc-2.28
    run_json deploy
    assert_measured_on 2
    assert_equal "$(cat "$(host_home node2)"/nccl-orchestrate/test/artifacts/*/file)" $'42\n42\n42\n42'
}

@test "the archive's NCCL starts on a GPU host that has only glibc 2.28" {
    host_pretend_gpu node1 535.104.05 9.0
    host_become node1 glibc-2.28
    describe_briefly node1
    controller_become bullseye
    run_json deploy --no-run
    assert_equal "$(grep -c "^nccl .* from the controller's bundle: node1 has none" <<<"$stderr")" 1
    make_nccl_caller x86_64
    cp caller.so "$(host_home node1)"
    run_json exec -- "LD_PRELOAD=~/caller.so $PREFIX/bench/nccl-bench"
    assert_json '.hosts[0].stdout' "NCCL $(bundled_nccl_version own/any*/*) starts"
}

@test "a conda environment gives its Open MPI to the ranks, and its OpenSSL to none of the host's programs" {
    need_open_mpi_5
    [[ -e $OPEN_MPI_5/lib/libcrypto.so.3 ]] || skip "it has no OpenSSL"
    on_host node1 mount -t tmpfs hidden "$OPEN_MPI_5"
    on_host node2 mount -t tmpfs hidden "$OPEN_MPI_5"
    describe 'node[1-2]' <<<"[artifact env]"$'\n'"source = $OPEN_MPI_5"
    run_json deploy
    assert_measured_on 2
    assert_contains "$stderr" "Open MPI from artifact env"
    run_json exec --limit node1 -- 'ldd /usr/bin/ssh /usr/bin/openssl "$(command -v openssl)" | grep -o "libcrypto.so.3 => /[a-z]*"'
    assert_json '.hosts[0].stdout' $'libcrypto.so.3 => /lib\nlibcrypto.so.3 => /lib\nlibcrypto.so.3 => /home'
    run_json run
    assert_json '[.findings[] | select(.id == "deploy-due")]' '[]'
}
