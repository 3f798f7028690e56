#!/usr/bin/env bats
# The tree that `cmake --install` makes, the packages, the manual pages and completion.
# shellcheck disable=SC2154 # bats sets stderr

load controller
export TINY_MAX_BYTES=1K

teardown() {
    cluster_stop
}

@test "an installed tree deploys after a move, through a link, with the build and checkout gone" {
    cluster_start 2
    cmake --install "$BUILD_DIR" --prefix "$PWD/installed"
    mv installed 'moved tree'
    ln -s 'moved tree/bin/nccl-orchestrate' link
    (($(du --summarize --block-size 1M --exclude bundled 'moved tree/libexec' | cut -f 1) < 10))

    # shellcheck disable=SC2016
    run unshare --mount sh -c 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" &&
        ./link "moved tree/share/nccl-orchestrate/configs/lab.ini" show && ./link test.ini deploy' \
        "$BUILD_DIR" "$BATS_TEST_DIRNAME/../.." 3>&-
    assert_status 0
    assert_contains "$output" "PASS tiny"

    rm 'moved tree/libexec/nccl-orchestrate/nccl-agent'
    run ./link test.ini exec -- true
    assert_status 2
    assert_contains "$output" "install nccl-orchestrate again"
}

@test "both packages carry the manuals, and deploy the lab with the build and checkout gone" {
    cd "$BATS_TEST_TMPDIR"
    cpack --config "$BUILD_DIR/CPackConfig.cmake" -G 'DEB;TGZ' -B made >cpack.log
    assert_contains "$(dpkg-deb --field made/*.deb Depends)" libssh2-1
    dpkg-deb --extract made/*.deb deb
    mkdir tgz
    tar --extract --file made/*.tar.gz --directory tgz --strip-components 1
    printf '%s\n' '[run]' 'backend = host' 'max_bytes = 1K' >small

    local tree
    for tree in deb/usr tgz; do
        sed 's/^hosts = 4/hosts = 2/' "$tree/share/nccl-orchestrate/configs/lab.ini" small >lab.ini
        # shellcheck disable=SC2016
        run unshare --mount sh -c 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" &&
            "$2" lab.ini deploy' "$BUILD_DIR" "$BATS_TEST_DIRNAME/../.." "$tree/bin/nccl-orchestrate" 3>&-
        assert_status 0
        assert_contains "$output" "PASS default"
        assert_contains "$(man -M "$tree/share/man" 1 nccl-orchestrate)" "EXIT STATUS"
        assert_contains "$(man -M "$tree/share/man" 5 nccl-orchestrate.ini)" peer_keys
        [[ -s $tree/share/bash-completion/completions/nccl-orchestrate ]]
    done
    local runs=("$XDG_STATE_HOME"/nccl-orchestrate/lab/runs/*)
    assert_equal "$(completions lab.ini report 2)" "${runs[*]##*/}"
    assert_equal "$(completions --state-dir elsewhere lab.ini compare 2)" ""
}

# completions WORD...: what Tab offers for the last word.
completions() {
    # shellcheck disable=SC2016
    PATH=$BUILD_DIR/bin:$PATH bash -c 'source "$0"; COMP_WORDS=(nccl-orchestrate "$@") COMP_CWORD=$#; _nccl_orchestrate
        echo "${COMPREPLY[*]}"' "$BUILD_DIR/share/bash-completion/completions/nccl-orchestrate" "$@"
}

@test "the manual, the docs and completion have every command and option that help has" {
    cd "$BATS_TEST_TMPDIR"
    printf '%s\n' '[run big]' '[group rack2]' '[ Run small ]' >c.ini
    local page command option commands offered docs=$BATS_TEST_DIRNAME/../../docs/commands.md
    run --separate-stderr env MANWIDTH=200 man --warnings --local-file "$BUILD_DIR"/share/man/man[15]/*
    assert_equal "$stderr" ""
    page=$output
    mapfile -t commands < <("$CONTROLLER" --help | sed -nE '/^Commands/,/^$/s/^  ([a-z]+) .*/\1/p')
    ((${#commands[@]} >= 16))
    for command in "${commands[@]}"; do
        assert_contains " $(completions '') $(completions c.ini '') " " $command "
        grep -qE "^\| \`$command\b" "$docs"
        offered=" $(completions "$command" --) "
        for option in $("$CONTROLLER" "$command" --help | grep -oE -- '--[a-z-]+'); do
            assert_contains "$page" "$option"
            assert_contains "$offered" " $option "
            assert_contains "$(<"$docs")" "\`$option"
        done
    done
    assert_equal "$(completions c)" c.ini
    assert_equal "$(completions c.ini deploy --d)" --dry-run
    assert_equal "$(completions --limit rack2 c.ini run '')" "big small"
    assert_equal "$(completions c.ini run --exclude '')" rack2
    assert_equal "$(completions c.ini run --exclude = r)" rack2
}
