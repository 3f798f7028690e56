#!/usr/bin/env bats
# The manual's examples, links and list of findings.

load controller

ROOT=$BATS_TEST_DIRNAME/../..

teardown() {
    cluster_stop
}

# blocks LANGUAGE FILE: writes each such code block to a file of its own in the current folder.
blocks() {
    awk -v fence="\`\`\`$1" -v name="${2##*/}" '/^```$/ { file = "" } file { print >file }
        $0 == fence { file = name "." NR }' "$2"
}

@test "the walk through the lab runs as it is written" {
    cd "$BATS_TEST_TMPDIR"
    blocks sh "$ROOT/docs/getting-started.md"
    PATH=$BUILD_DIR/bin:$PATH run bash -e "$(grep --files-with-matches '^\[lab\]' getting-started.md.*)" 3>&-
    assert_status 0
    assert_contains "$output" "PASS default"
    assert_contains "$output" "suspect host: lab3"
    assert_contains "$output" "a suspect was found"
    assert_contains "$(<report.html)" "<svg"
}

@test "every whole cluster file in the manual loads" {
    cd "$BATS_TEST_TMPDIR"
    local page file files
    for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
        blocks ini "$page"
    done
    mapfile -t files < <(grep --files-with-matches -E '^\[(cluster|lab)\]' -- *.md.*)
    ((${#files[@]} >= 5))
    for file in "${files[@]}"; do
        run "$CONTROLLER" "$file" show
        assert_status 0
    done
}

@test "every page opens with its title" {
    assert_equal "$(awk 'FNR == 1 && !/^# [^ ]/ { print FILENAME }' "$ROOT"/README.md "$ROOT"/docs/*.md)" ""
}

@test "every link leads to a file and a heading" {
    local page link target broken=
    for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
        while read -r link; do
            target=${link%%#*}
            target=${target:+${page%/*}/$target}
            [[ -e ${target:=$page} ]] && { [[ $link != *#* ]] ||
                sed -nE '/^#/{s/^#+ //; s/[^[:alnum:] _-]//g; y/ /-/; s/.*/\L&/p}' "$target" |
                grep -qxF -- "${link#*#}"; } || broken+=" ${page##*/}:$link"
        done < <(grep -oP '\]\(\K(?!https?:)[^) ]+' "$page")
    done
    assert_equal "$broken" ""
}

@test "the page of findings is the catalogue's, and the source uses each one" {
    "$BUILD_DIR/packaging/fill-template" <"$ROOT/docs/findings.md" >"$BATS_TEST_TMPDIR/findings.md"
    diff "$ROOT/docs/findings.md" "$BATS_TEST_TMPDIR/findings.md"
    assert_equal "$(comm -23 <(grep -oP '^FINDING\(\K\w+' "$ROOT/include/model/catalogue_list.h" | sort) \
        <(grep -rhoP '\bFINDING_\K\w+' "$ROOT/orchestrator" | sort -u))" ""
}

@test "the README lists every page, and each page that the source names exists" {
    cd "$ROOT"
    local pages
    pages=$(printf '%s\n' docs/*.md | sort)
    assert_equal "$(grep -oP 'docs/[a-z-]+\.md' README.md | sort -u)" "$pages"
    assert_equal "$(grep -rhoP 'docs/[a-z-]+\.md' common configs include orchestrator packaging remote scripts |
        sort -u | comm -23 - <(echo "$pages"))" ""
}
