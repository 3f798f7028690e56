# Hosts with the made-up GPUs of gpus.bash, which the test loads first, and the NCCL of
# tests/unit/isolate/pretend_fabric.c. Its clock is a pretend one, so a speed takes no time to measure.

# start_fabric HOSTS GPUS: standard input continues the cluster file.
start_fabric() {
    local number folder
    cluster_start "$1"
    probe_has_cuda || skip "built without CUDA"
    for number in $(seq "$1"); do
        host_gpus "node$number" "$2"
        folder=$(on_disk "node$number" /usr/lib/pretend)
        install -D -t "$folder" "$BUILD_DIR"/tests/unit/{isolate/libpretend_fabric,tune/libpretend_clock}.so
        ln -s libpretend_fabric.so "$folder/libnccl.so.2"
        ln -s libpretend_fabric.so "$folder/libcuda.so.1"
    done
    describe "node[1-$1]" <<END
slots = $2
[env]
LD_LIBRARY_PATH = /usr/lib/pretend
LD_PRELOAD = /usr/lib/pretend/libpretend_clock.so
PRETEND_GPUS = $2
$(cat)
END
    sed -i '/^backend = host/d' test.ini
}
