#!/usr/bin/env bats
# Libraries for an artifact's programs, and NCCL. The GPUs are pretend, so no NCCL is run.
# The hosts expand quoted variables, `run` sets stderr, and a test keeps its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load bare

teardown() {
    cluster_stop
}

# make_program PATH LIBRARY [CC ARG...]: it prints what the library's `answer` returns.
make_program() {
    mkdir -p "${1%/*}"
    cc -x c - -x none -o "$1" "${@:2}" <<'END'
#include <stdio.h>
int answer(void);
int main(void) { return printf("%d\n", answer()) < 0; }
END
}

nccl_on_hosts() {
    orchestrate exec --json -- 'IFS=:; for folder in $LD_LIBRARY_PATH; do
        grep -aos "NCCL version [0-9.]*+" "$folder/libnccl.so.2" && break; done; true' |
        jq --compact-output '[.hosts[].stdout | ltrimstr("NCCL version ") | rtrimstr("+\n")]'
}

@test "a program brings the libraries that a host lacks or has too old, and no others" {
    cluster_start 3
    echo 'NEW { global: answer; };' >new.map
    echo 'OLD { global: answer; };' >old.map
    make_library here/libinner.so.1 <<<'int inner(void) { return 41; }'
    make_library here/libouter.so.1 here/libinner.so.1 -Wl,--version-script=new.map \
        <<<'int inner(void); int answer(void) { return inner() + 1; }'
    make_library here/libcuda.so.1 </dev/null
    make_program tools/bin/ask here/libouter.so.1 -Wl,-rpath-link,here
    make_program tools/bin/on-gpu -Wl,--no-as-needed here/lib{outer,cuda}.so.1 -Wl,-rpath-link,here
    own_usr node1
    own_usr node2
    make_library "$(on_disk node1 "$LIBRARIES")/libouter.so.1" -Wl,--version-script=new.map \
        <<<'int answer(void) { return 7; }'
    make_library "$(on_disk node2 "$LIBRARIES")/libouter.so.1" -Wl,--version-script=old.map \
        <<<'int answer(void) { return 0; }'
    describe 'node[1-3]' <<<$'[artifact tools]\nsource = tools'

    run_json deploy --dry-run
    assert_json '[.findings[] | select(.id == "library-missing") | .hosts] | sort' '[["node2"],["node3"]]'

    export LD_LIBRARY_PATH=$PWD/here
    orchestrate deploy --no-run
    run_json exec -- ask
    assert_json '[.hosts[].stdout]' '["7\n","42\n","42\n"]'
    assert_equal "$(as_tester node3 sh -c "ls $PREFIX/lib-*/")" $'libinner.so.1\nlibouter.so.1'
    assert_unchanged

    describe 'node[1-3]' </dev/null
    orchestrate deploy --no-run
    refute_contains "$(ls -AR "$(on_disk node3 "$PREFIX")" "$STATE/cache")" lib-
}

@test "a program for a newer glibc is refused before the launch, and --force goes on" {
    cluster_start 2
    make_program tools/ask -x c <(echo 'int answer(void) { return 1; }')
    sed -i 's/GLIBC_2\.34/GLIBC_2.99/' tools/ask
    describe 'node[1-2]' <<<$'[artifact tools]\nsource = tools'
    run_json deploy
    assert_error library-missing "node1 node2" "ask of artifact tools needs glibc 2.99"
    assert_error library-missing "node1 node2" 'and a `build`'
    assert_json '.runs // []' '[]'
    [[ ! -e $(on_disk node1 "$PREFIX")/artifacts/tools ]]
    run_json deploy --force
    assert_status 0
}

@test "a program for another processor is an error where it is meant to run, and else a warning" {
    cluster_start 1
    make_program tools/vendor/ask -x c <(echo 'int answer(void) { return 1; }')
    # ELF's number for 64-bit POWER.
    printf '\25' | dd of=tools/vendor/ask bs=1 seek=18 conv=notrunc status=none
    local fault
    fault="ask of artifact tools is built for ppc64le, and the host is $(uname -m)"
    describe node1 <<<$'[artifact tools]\nsource = tools'
    run_json deploy --dry-run
    assert_finding cpu-architecture warning node1 "$fault"
    printf '[run own]\nprogram = tools/vendor/ask\n' >>test.ini
    run_json deploy --dry-run
    assert_error cpu-architecture node1 "$fault"

    cc -static-pie -o tools/vendor/ask -x c - <<<'int main(void) { return 0; }'
    printf '\25' | dd of=tools/vendor/ask bs=1 seek=18 conv=notrunc status=none
    run_json deploy --dry-run
    assert_error cpu-architecture node1 "$fault"
}

@test "a conda environment lends its NCCL and what is asked for, but not its OpenSSL or libibverbs" {
    cluster_start 1
    host_strip node1 nccl
    host_pretend_gpu node1 535.104.05 9.0
    mkdir -p env/conda-meta
    make_library env/lib/libcrypto.so.3 <<<'int answer(void) { return 3; }'
    make_library env/lib/libouter.so.1 <<<'int answer(void) { return 42; }'
    make_nccl env/lib/libnccl.so.2 2.19.3+cuda12.2
    make_library env/lib/libibverbs.so.1 <<<'int verbs(void) { return 1; }'
    cc -shared -o env/lib/libnccl-net.so -x c /dev/null -x none -Wl,--no-as-needed env/lib/libibverbs.so.1
    make_program env/bin/own env/lib/libcrypto.so.3 '-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib'
    make_program tools/bin/ask env/lib/libouter.so.1
    describe node1 <<<$'[artifact env]\nsource = env\n[artifact tools]\nsource = tools'
    orchestrate deploy --no-run
    run_json exec -- 'own && ask && echo x | openssl base64'
    assert_json '.hosts[0].stdout' $'3\n42\neAo='
    assert_equal "$(as_tester node1 ls "$PREFIX/artifacts/env/lib-exported")" $'libnccl-net.so\nlibnccl.so.2'
    assert_equal "$(nccl_on_hosts)" '["2.19.3"]'
    run_json check
    assert_json '[.findings[] | select(.id == "deploy-due")]' '[]'

    # Its libfabric loads only with the libibverbs that it was built with.
    cc -shared -o env/lib/libfabric.so.1 -Wl,-soname,libfabric.so.1 -x c /dev/null -x none \
        -Wl,--no-as-needed env/lib/libibverbs.so.1
    cc -shared -o env/lib/libnccl-net.so -x c /dev/null -x none -Wl,--no-as-needed env/lib/libfabric.so.1
    orchestrate deploy --no-run
    assert_equal "$(as_tester node1 ls "$PREFIX/artifacts/env/lib-exported")" \
        $'libfabric.so.1\nlibibverbs.so.1\nlibnccl-net.so\nlibnccl.so.2'
}

@test "NCCL is an artifact's, else the hosts' if it suits, else the controller's, and only for GPUs" {
    cluster_start 3
    local name
    for name in node1 node2 node3; do
        host_strip "$name" nccl
    done
    for name in node1 node2; do
        host_pretend_gpu "$name" 535.104.05 9.0
        make_nccl "$(on_disk "$name" /usr/local/nccl/lib)/libnccl.so.2" 2.20.5+cuda12.4
    done
    make_nccl here/libnccl.so.2 2.19.3+cuda12.2
    export LD_LIBRARY_PATH=$PWD/here
    run_json deploy --no-run
    assert_contains "$stderr" "NCCL 2.20.5+cuda12.4 from the hosts: all have the same"
    assert_equal "$(nccl_on_hosts)" '["2.20.5","2.20.5",""]'

    for name in node1 node2; do
        make_nccl "$(on_disk "$name" /usr/local/nccl/lib)/libnccl.so.2" 2.28.9+cuda13.0
    done
    run_json deploy --no-run
    assert_contains "$stderr" "from the controller: 2.28.9+cuda13.0 is too new for the driver 535.104.05"
    assert_equal "$(nccl_on_hosts)" '["2.19.3","2.19.3",""]'
    [[ ! -e $(on_disk node3 "$PREFIX")/nccl ]]
    assert_unchanged --limit node3
    assert_unchanged

    make_nccl pinned/build/lib/libnccl.so.2.18 2.18.1+cuda12.1
    ln -s ../lib/libnccl.so.2.18 pinned/build/lib/libnccl.so.2
    describe 'node[1-3]' <<<$'[artifact pinned]\nsource = pinned'
    run_json deploy --no-run
    assert_contains "$stderr" "NCCL 2.18.1+cuda12.1 from artifact pinned"
    assert_equal "$(nccl_on_hosts)" '["2.18.1","2.18.1",""]'
    [[ ! -e $(on_disk node1 "$PREFIX")/store/.nccl ]]

    sed -i '/^backend/d' test.ini
    make_nccl pinned/build/lib/libnccl.so.2.18 2.18.1+cuda12.1 80
    run_json deploy --dry-run
    assert_error gpu-architecture "node1 node2" "architectures 80, and the host's is 90"
    printf '[nccl]\nhome = /usr/local/nccl\n' >>test.ini
    run_json deploy --dry-run
    assert_error driver-too-old "node1 node2" "too new for the driver"
}

@test "a library inherits a DT_RPATH, and a link that leaves the artifact is no library" {
    cluster_start 1
    make_library tools/lib/t/libinner.so <<<'int inner(void) { return 41; }'
    make_library tools/lib/t/libouter.so -Ltools/lib/t -linner \
        <<<'int inner(void); int answer(void) { return inner() + 1; }'
    make_program tools/sbin/ask -Ltools/lib/t -louter -Wl,-rpath-link,tools/lib/t \
        '-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib/t'
    describe node1 <<<$'[artifact tools]\nsource = tools'
    orchestrate deploy --no-run
    assert_equal "$(as_tester node1 "$PREFIX/artifacts/tools/sbin/ask")" 42

    # The controller's copy goes in place of one that would dangle.
    mv tools/lib/t/libinner.so .
    ln -s ../../../libinner.so tools/lib/t/libinner.so
    orchestrate deploy --no-run
    orchestrate exec -- "$PREFIX/artifacts/tools/sbin/ask"
}

@test "a library that is sent must have the symbol versions that are needed" {
    cluster_start 1
    local age
    for age in old new; do
        echo "$age { global: answer; };" >$age.map
        make_library $age/libouter.so.1 -Wl,--version-script=$age.map <<<'int answer(void) { return 1; }'
    done
    make_program tools/bin/ask new/libouter.so.1
    describe node1 <<<$'[artifact tools]\nsource = tools'
    LD_LIBRARY_PATH=$PWD/old run_json deploy --dry-run
    assert_error library-missing node1 "needs a newer libouter.so.1, which neither"
    export LD_LIBRARY_PATH=$PWD/old:$PWD/new
    orchestrate deploy --no-run
    orchestrate exec -- ask
    cp -r old tools/lib
    run_json deploy --dry-run
    assert_error library-missing node1 "a newer libouter.so.1 than the one in artifact tools"
}

@test "an artifact's NCCL must be a library within it" {
    cluster_start 1
    host_strip node1 nccl
    host_pretend_gpu node1 535.104.05 9.0
    make_nccl here/libnccl.so.2 2.19.3+cuda12.2
    export LD_LIBRARY_PATH=$PWD/here
    mkdir -p pinned/{absolute,dangling,foreign}
    ln -s "$PWD/here/libnccl.so.2" pinned/absolute
    ln -s nothing pinned/dangling/libnccl.so.2
    echo text >pinned/foreign/libnccl.so.2
    describe node1 <<<$'[artifact pinned]\nsource = pinned'
    sed -i '/^backend/d' test.ini
    run_json deploy --dry-run
    assert_contains "$stderr" "NCCL 2.19.3+cuda12.2 from the controller"
    assert_contains "$output" "in artifact pinned is passed over"
}
