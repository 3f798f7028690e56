#include "plan/bench_command.h"

#include <inttypes.h>

#include "common/text.h"

/* What a run gets where the cluster file is silent. */
static const struct sweep {
    uint64_t min_bytes;
    uint64_t max_bytes;
    int iterations;
    int warmup;
} defaults[] = {
    [BACKEND_NCCL] = {1 << 10, 4ULL << 30, 20, 5},
    [BACKEND_HOST] = {1 << 10, 64 << 20, 5, 1},
};

static void add_program(enum backend backend, struct string_list *words)
{
    text_split("bench/nccl-bench --own-errors --backend", " ", words);
    string_list_add(words, backend_names[backend]);
}

int bench_factor(const struct run *run)
{
    if (run->factor)
        return run->factor;
    return run->min_bytes || run->max_bytes ? 2 : 4;
}

void bench_command(const struct run *run, enum backend backend, struct string_list *words)
{
    const struct sweep *sweep = &defaults[backend];
    uint64_t min_bytes = run->min_bytes ? run->min_bytes : sweep->min_bytes;
    uint64_t max_bytes = run->max_bytes ? run->max_bytes : sweep->max_bytes;
    if (min_bytes > max_bytes && run->min_bytes)
        max_bytes = min_bytes;
    else if (min_bytes > max_bytes)
        min_bytes = max_bytes;
    AUTO_FREE char *flags =
        xformat("--collective %s -b %" PRIu64 " -e %" PRIu64 " -f %d -n %d -w %d -c %d -d %s -g %d",
                collective_names[run->collective], min_bytes, max_bytes, bench_factor(run),
                run->iterations ? run->iterations : sweep->iterations,
                run->warmup >= 0 ? run->warmup : sweep->warmup, run->check,
                datatype_names[run->datatype], backend == BACKEND_NCCL ? run->gpus_per_rank : 1);
    add_program(backend, words);
    text_split(flags, " ", words);
    if (run->reduction != REDUCTION_SUM)
        string_list_addf(words, "--op=%s", reduction_names[run->reduction]);
    /* One default must suit both a fast fabric and a slow link. */
    if (!run->max_bytes)
        text_split("--stop-after 2", " ", words);
}

void bench_groups_command(enum backend backend, struct string_list *words)
{
    add_program(backend, words);
    string_list_add(words, "--groups");
}
