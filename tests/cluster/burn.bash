# Test hosts whose made-up GPUs can be burned in. `load burn` also loads gpus.bash.
#
#   host_burnable_gpus NAME N [VAR=VALUE...]   host_gpus, and a section [env NAME] in test.ini with
#                        these variables, which tests/unit/burn/pretend_burn.c and planted_fault.c read

# shellcheck source=tests/cluster/gpus.bash
source "${BASH_SOURCE[0]%/*}/gpus.bash"

host_burnable_gpus() {
    host_gpus "$1" "$2"
    cp "$BUILD_DIR"/tests/unit/burn/lib{planted_fault,pretend_burn}.so "$(on_disk "$1" "$LIBRARIES")"
    printf '%s\n' "[env $1]" "LD_PRELOAD = $LIBRARIES/libplanted_fault.so:$LIBRARIES/libpretend_burn.so" \
        "${@:3}" >>test.ini
}
