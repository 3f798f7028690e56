#!/usr/bin/env bats
# nccl-bench under a local mpirun: the host backend, and the NCCL backend on pretend GPUs.
# shellcheck disable=SC2016 # single-quoted text is for each rank's shell, or for jq

bats_require_minimum_version 1.5.0

setup() {
    bench=$BUILD_DIR/libexec/nccl-orchestrate/bench/nccl-bench
    export RECORDS=$BATS_TEST_TMPDIR/records
    stderr=
}

# launch PROCESSES ARGUMENT...: each rank first runs $EACH_RANK, with its number in $rank.
launch() {
    timeout 120 mpirun --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 \
        --mca pml ob1 --mca btl tcp,self --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo \
        --mca odls_base_sigkill_timeout 0 -n "$1" \
        sh -c 'rank=$OMPI_COMM_WORLD_RANK; eval "$EACH_RANK"; exec "$@" 9>>"$RECORDS"' rank \
        "$bench" --records-fd 9 -n 1 -w 0 "${@:2}" </dev/null
}

on_host() {
    launch "$1" --backend host "${@:2}"
}

needs_gpu_backend() {
    grep -q libnccl.so "$bench" || skip "nccl-bench was built without CUDA"
}

on_pretend_gpus() {
    for library in libcuda.so.1 libnccl.so.2; do
        ln -sf "$BUILD_DIR/tests/unit/bench/libpretend_gpu.so" "$BATS_TEST_TMPDIR/$library"
    done
    LD_LIBRARY_PATH=$BATS_TEST_TMPDIR launch "$1" -b 1K -e 1K "${@:2}"
}

records_satisfy() {
    jq --exit-status --slurp "$1" "$RECORDS"
    : >"$RECORDS"
}

# is_right ROWS IN_PLACE_WRONG
is_right() {
    records_satisfy ".[0].sizes == $1 and length == $1 + 2 and .[-1].wrong == 0
        and all(.[1:-1][]; .out_of_place.wrong == 0 and .in_place.wrong == $2)"
}

the_one_complaint_has() {
    [[ $(grep -c '^nccl-bench: ' <<<"$stderr") == 1 ]]
    grep '^nccl-bench: ' <<<"$stderr" | grep -F -- "$1"
}

@test "bench: a sweep gives the table and the records" {
    run -0 --separate-stderr on_host 3 -b 1K -e 1M -f 32
    [[ ${lines[0]} == *"HOST MEMORY"* ]]
    [[ $(grep -c '^#  Rank' <<<"$output") == 3 ]]
    [[ $(awk '!/^#/ && NF == 13 { print $1 }' <<<"$output" | xargs) == "1024 32768 1048576" ]]
    [[ $output == *"# Out of bounds values : 0 OK"* ]]
    records_satisfy 'map(.record) == ["start", "row", "row", "row", "end"]
        and (.[0] | .backend == "host" and .ranks == 3 and [.devices[].process] == [0, 1, 2])
        and all(.[1:-1][]; .out_of_place as $half
            | ((.process_time_us | add / 3) / $half.time_us - 1 | fabs) < 1e-9
            and (.bytes / $half.time_us / 1000 * 4 / 3 / $half.busbw - 1 | fabs) < 1e-9)'
}

@test "bench: all_reduce is right for every datatype and op" {
    on_host 3 -d all -o all -b 4200001 -e 4200001
    is_right 50 0
}

@test "bench: the other collectives are right, from no bytes to several slices" {
    for collective in all_gather reduce_scatter; do
        on_host 3 --collective "$collective" -d half -o avg -b 2 -e 8000000 -f 2000
        is_right 3 0
    done
    for collective in broadcast reduce; do
        on_host 3 --collective "$collective" -o avg -r all -b 4200001 -e 4200001
        is_right 3 0
    done
    for collective in alltoall sendrecv; do
        on_host 3 --collective "$collective" -d double -b 2 -e 8000000 -f 2000
        is_right 3 null
    done
}

@test "bench: all_reduce is right with one rank, and with fewer elements than ranks" {
    on_host 1 -o avg -b 4M -e 4M
    is_right 1 0
    on_host 4 -b 4 -e 20 -i 16
    is_right 2 0
    on_host 6 -o avg -b 4 -e 20 -i 16
    is_right 2 0
}

@test "bench: a corrupted buffer fails the run and names its process" {
    NCCL_BENCH_CORRUPT_RANK=1 run -1 --separate-stderr on_host 3 -b 4M -e 4M
    [[ $output == *"# Out of bounds values : 2 FAILED"* ]]
    the_one_complaint_has "$(uname -n): all_reduce gave wrong values, first in process 1"
    records_satisfy '.[-1].wrong == 2 and (.[1] | .in_place.wrong == 1 and .wrong_processes == [1])'
}

@test "bench: a size beyond memory is reduced, and -c 0 leaves values unchecked" {
    run -0 on_host 2 -b 4M -e 65536G -i 65536G -c 0
    [[ $output == *"# Reducing maxBytes to "* ]]
    records_satisfy '.[0].max_bytes_reduced_to > 0 and .[1].out_of_place.wrong == null'
}

@test "bench: bad usage exits 2 with one line" {
    run -2 --separate-stderr on_host 2 -d real
    the_one_complaint_has "'real' is not one of"
    run -2 --separate-stderr on_host 2 --records-fd 200
    the_one_complaint_has "descriptor 200 is not open"
    EACH_RANK='[ $rank = 0 ] || set -- "$@" --records-fd 200' \
        run -2 --separate-stderr on_host 2 --groups --own-errors
    the_one_complaint_has "descriptor 200 is not open"
}

@test "bench: one process's failure ends the others" {
    RECORDS=/dev/full run -1 --separate-stderr on_host 3
    the_one_complaint_has "cannot write records to descriptor 9: No space left"
}

@test "bench: without a driver the default backend fails, and measures nothing" {
    : >"$BATS_TEST_TMPDIR/libcuda.so.1"
    LD_LIBRARY_PATH=$BATS_TEST_TMPDIR run -1 --separate-stderr launch 2
    [[ $stderr == *"cannot load the NVIDIA driver"* || $stderr == *"has no GPU benchmark"* ]]
    [[ ! -s $RECORDS ]]
}

@test "bench: it is sent with no run path, and needs only MPI and the C library" {
    run -0 readelf --dynamic "$bench"
    [[ $output != *PATH* ]]
    run -1 grep -vE 'lib(mpi|c|m|dl|pthread|rt)\.so' < <(grep NEEDED <<<"$output")
}

@test "bench: processes share out their host's GPUs" {
    needs_gpu_backend
    PRETEND_GPUS=4 run -0 on_pretend_gpus 2 -g 2
    [[ $output == *"device  3 [0000:a3:00] Pretend 3"* ]]
    records_satisfy '.[-1].wrong == 0 and (.[1].process_time_us | length == 2)
        and [.[0].devices[] | "\(.process) \(.device)"]
            == ["0 Pretend 0", "0 Pretend 1", "1 Pretend 2", "1 Pretend 3"]'

    PRETEND_GPUS=3 run -1 --separate-stderr on_pretend_gpus 2 -g 2
    the_one_complaint_has "4 GPUs are needed (2 processes with -g 2) but CUDA shows 3"
}

@test "bench: NCCL_COMM_BLOCKING=0, which a training job may want, does not fail it" {
    needs_gpu_backend
    NCCL_COMM_BLOCKING=0 run -0 on_pretend_gpus 1
    records_satisfy '.[-1].wrong == 0'
}

@test "bench: a process that sees only its own GPUs takes them" {
    needs_gpu_backend
    PRETEND_GPUS=2 EACH_RANK='export PRETEND_FIRST_GPU=$((4 - 4 * rank))' \
        NCCL_BENCH_CORRUPT_RANK=3 run -1 on_pretend_gpus 2 -g 2
    records_satisfy '[.[0].devices[].device] == ["Pretend 4", "Pretend 5", "Pretend 0", "Pretend 1"]
        and .[1].wrong_processes == [1] and .[-1].wrong == 2'
}

@test "bench: ranks on one GPU split its memory" {
    needs_gpu_backend
    EACH_RANK='export NCCL_HOSTID=host$rank' on_pretend_gpus 2 -b 1G -e 1G
    # Of 64 MiB: half for each rank, a quarter of that kept free, the rest in two buffers.
    records_satisfy '.[0].max_bytes_reduced_to == 12 * 1048576 and .[1].bytes == 12 * 1048576'
}

@test "bench: an old NCCL on one process is refused what it lacks" {
    needs_gpu_backend
    PRETEND_GPUS=2 EACH_RANK='[ $rank = 0 ] || export PRETEND_VERSION=2804' \
        run -1 --separate-stderr on_pretend_gpus 2 -o avg
    the_one_complaint_has "NCCL 2.8.4 has no avg"
    PRETEND_VERSION=2708 run -1 --separate-stderr on_pretend_gpus 1
    the_one_complaint_has "NCCL 2.7.8 is too old"
}

@test "bench: a network error on one rank ends ranks that would wait for ever" {
    needs_gpu_backend
    PRETEND_GPUS=3 PRETEND_BROKEN_RANK=2 run -1 --separate-stderr on_pretend_gpus 3
    the_one_complaint_has "all_reduce of 1024 bytes failed: cannot finish: NCCL reports a network"
}
