#!/usr/bin/env bats
# Building on one host, for all.
# shellcheck disable=SC2016,SC2154 # the hosts expand these variables; `run` sets stderr

load bare
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

@test "artifacts are built in order on one host, reach all, and are built again only after a change" {
    cluster_start 2
    host_strip node1
    host_strip node2 mpi nccl
    host_pretend_gpu node2 580.65.06 8.6
    make_nccl here/libnccl.so.2 2.27.7+cuda13.0 80
    export LD_LIBRARY_PATH=$PWD/here
    make_library "$(on_disk node2 "$LIBRARIES")/libonlythere.so" <<<'int there(void) { return 2; }'
    mkdir base program
    echo 'int base(void) { return 40; }' >base/base.c
    cat >program/main.c <<'END'
#include <mpi.h>
#include <stdio.h>
int base(void), there(void);
int main(void) { MPI_Init(0, 0); printf("%d\n", base() + there()); return MPI_Finalize(); }
END
    describe 'node[1-2]' <<'END'
[artifact base]
source = base
build_host = node2
build = mkdir "$OUT/lib" && cc -shared -fPIC base.c -o "$OUT/lib/libbase.so"; echo base >>~/builds
[artifact program]
source = program
build_host = node2
build = mkdir "$OUT/bin" && LIBRARY_PATH=$LD_LIBRARY_PATH mpicc main.c -lbase -lonlythere -o "$OUT/bin/sum" && echo program >>~/builds && echo "$JOBS $MPI_HOME $NCCL_HOME $NVCC_GENCODE" >"$OUT/settings"
END
    run orchestrate deploy --dry-run
    assert_status 0
    assert_contains "$output" "+ artifact program (to build on node2)"
    orchestrate deploy --no-run
    touch base/base.c
    run orchestrate launch -q -- sum
    assert_equal "$output" $'42\n42'
    assert_equal "$(as_tester node1 cat "$PREFIX/artifacts/program/settings")" \
        "$(nproc) $PREFIX/mpi $PREFIX/nccl -gencode=arch=compute_86,code=sm_86"
    refute_contains "$(ls -AR "$(on_disk node2 "$PREFIX")")" main.c

    printf '[env]\nNCCL_DEBUG = WARN\n' >>test.ini
    orchestrate deploy --no-run
    assert_unchanged --limit node1
    assert_equal "$(as_tester node2 cat builds)" $'base\nprogram'

    sed -i s/40/50/ base/base.c
    run_json deploy --no-run --limit node1
    assert_error build-failed node1 "has to be built on node2"
    orchestrate deploy --no-run
    assert_equal "$(as_tester node2 cat builds)" $'base\nprogram\nbase\nprogram'
}

@test "a failed build shows the end of its log, and leaves the hosts the last good one" {
    cluster_start 2
    mkdir tool
    echo 'echo good >"$OUT/file"' >tool/make.sh
    describe 'node[1-2]' <<<$'[artifact tool]\nsource = tool\nbuild = sh make.sh'
    orchestrate deploy --no-run
    printf '%s\n' 'echo bad >"$OUT/file"; seq 100; printf "\033[31mno such header\n"; exit 7' >tool/make.sh
    run_json deploy
    assert_error build-failed node1 "status 7; the log ends: no such header"
    assert_contains "$stderr" "| 99"
    assert_json '.runs // []' '[]'
    assert_equal "$(head -n 1 "$STATE/cache/tool/build.log")" 1
    assert_equal "$(as_tester node2 cat "$PREFIX/artifacts/tool/file")" good

    echo true >tool/make.sh
    run_json deploy
    assert_error build-failed node1 'left nothing in the folder $OUT'
}

@test "a host builds nccl-bench when the controller's does not fit" {
    cluster_start 2
    host_strip node1
    mkdir installed
    cp -a "$BUILD_DIR"/{bin,libexec} installed
    sed -i 's/GLIBC_2\.28/GLIBC_2.99/' installed/libexec/nccl-orchestrate/bench/nccl-bench
    export CONTROLLER=$PWD/installed/bin/nccl-orchestrate
    run_json deploy --dry-run --limit node1
    assert_error program-missing node1 "no host can compile another"

    run_json deploy
    assert_status 0
    assert_contains "$stderr" "nccl-bench on node2"
    assert_unchanged --limit node1
    run_json run
    assert_json '.runs[0].complete' true
    assert_statuses ok ok
}

@test "a build sees only earlier artifacts, brings back what it links, and follows its settings" {
    cluster_start 2
    own_usr node1
    make_library "$(on_disk node1 "$LIBRARIES")/libonlythere.so" <<<'int there(void) { return 2; }'
    mkdir tool
    echo 'int there(void), own(void); int main(void) { return there() + own() != 3; }' >tool/main.c
    cat >tool/make.sh <<'END'
echo 'int own(void) { return 1; }' | cc -shared -fPIC -x c - -o "lib$1.so"
mkdir "$OUT/bin"
cc main.c -L. "-l$1" -lonlythere "-Wl,-rpath,$PWD" -o "$OUT/bin/$1"
echo "$1 sees" $(echo "$PATH" | grep -o 'artifacts/[a-z]*') >>~/builds
END
    describe 'node[1-2]' <<'END'
[artifact one]
source = tool
build = sh make.sh one $NCCL_FLAVOUR
[artifact two]
source = tool
build = sh make.sh two
[env]
END
    orchestrate deploy --no-run
    orchestrate exec -- 'one && two'
    local both=$'one sees\ntwo sees artifacts/one'
    as_tester node1 rm builds
    echo ". $PREFIX/env.sh" | as_tester node1 tee .bashrc
    echo 'UCX_HOME = /opt/ucx' >>test.ini
    orchestrate deploy --no-run
    assert_equal "$(as_tester node1 cat builds)" "$both"
    echo 'NCCL_FLAVOUR = plain' >>test.ini
    orchestrate deploy --no-run
    assert_contains "$(as_tester node1 cat builds)" "$both"$'\none sees'

    sed -i 's|make.sh two|& \&\& ln -s /etc/hosts "$OUT/../libraries/libx.so"|' test.ini
    run_json deploy --no-run
    assert_error build-failed node1 'a link outside $OUT'
}

@test "a dry run does not blame the hosts for what a build may bring" {
    cluster_start 1
    host_strip node1 mpi nccl
    host_pretend_gpu node1 580.65.06 9.0
    make_nccl here/libnccl.so.2 2.7.8+cuda11.0
    make_library elsewhere/liblater.so </dev/null
    mkdir stack tools
    touch stack/Makefile
    cc -x c - -o tools/program -Wl,--no-as-needed -Lelsewhere -llater <<<'int main(void) {}'
    without_bundle
    make_wrapped_mpi wrapped
    describe node1 <<<$'[artifact stack]\nsource = stack\nbuild = make\n[artifact tools]\nsource = tools'
    sed -i '/^backend/d' test.ini
    PATH=$PWD/wrapped/bin:$PATH LD_LIBRARY_PATH=$PWD/here run_json deploy --dry-run
    assert_status 0
    local doubts
    doubts=$(jq -r '.findings[] | select(.severity == "unknown") | .message' <<<"$output")
    assert_contains "$doubts" liblater.so
    assert_contains "$doubts" "no suitable Open MPI"
    assert_contains "$doubts" "no NCCL, and the controller's 2.7.8+cuda11.0 is too old"
}
