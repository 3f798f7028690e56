#!/usr/bin/env bats
# Not a test: common.bash gets into tests/cluster/run's namespaces through this file.

@test "the benchmark meets its targets" {
    bash -c "$BENCH_COMMAND" >&7 2>&8 3>&- 4>&- 7>&- 8>&-
}
