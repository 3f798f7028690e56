#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "shape.h"

/* Far above any memory, and low enough that sums of sizes cannot overflow. */
#define SIZE_LIMIT ((size_t)1 << 50)
#define GPU_LIMIT 1024
#define LAST_RANK INT_MAX

enum {
    FLAG_COLLECTIVE = 256,
    FLAG_BACKEND,
    FLAG_RECORDS_FD,
    FLAG_STOP_AFTER,
    FLAG_ROUGH,
    FLAG_OWN_ERRORS,
    FLAG_GROUPS,
};

static const struct option flags[] = {
    {"collective", required_argument, NULL, FLAG_COLLECTIVE},
    {"backend", required_argument, NULL, FLAG_BACKEND},
    {"records-fd", required_argument, NULL, FLAG_RECORDS_FD},
    {"stop-after", required_argument, NULL, FLAG_STOP_AFTER},
    {"rough", no_argument, NULL, FLAG_ROUGH},
    {"own-errors", no_argument, NULL, FLAG_OWN_ERRORS},
    {"groups", no_argument, NULL, FLAG_GROUPS},
    {"minbytes", required_argument, NULL, 'b'},
    {"maxbytes", required_argument, NULL, 'e'},
    {"stepbytes", required_argument, NULL, 'i'},
    {"stepfactor", required_argument, NULL, 'f'},
    {"iters", required_argument, NULL, 'n'},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"check", required_argument, NULL, 'c'},
    {"datatype", required_argument, NULL, 'd'},
    {"op", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, 'r'},
    {"ngpus", required_argument, NULL, 'g'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

const char options_help[] =
    "Usage: mpirun ... nccl-bench [OPTION...]\n"
    "Time a collective over a range of sizes, and check its results.\n"
    "\n"
    "      --collective NAME   all_reduce (default), all_gather, reduce_scatter, broadcast,\n"
    "                          reduce, alltoall or sendrecv\n"
    "      --backend NAME      nccl (default), or host for MPI on CPU memory\n"
    "  -b, --minbytes SIZE     first size, in bytes or with K, M or G (32M)\n"
    "  -e, --maxbytes SIZE     greatest size (32M)\n"
    "  -i, --stepbytes SIZE    add this to get the next size (1M)\n"
    "  -f, --stepfactor N      or multiply by this\n"
    "  -n, --iters N           timed calls for each size (20)\n"
    "  -w, --warmup_iters N    untimed calls before them (1)\n"
    "  -c, --check N           checked calls after them (1)\n"
    "  -d, --datatype NAME     int8, uint8, int32, uint32, int64, uint64, half, float (default),\n"
    "                          double, bfloat16 or all\n"
    "  -o, --op NAME           sum (default), prod, max, min, avg or all\n"
    "  -r, --root RANK         root of broadcast and reduce (0), or all\n"
    "  -g, --ngpus N           GPUs, and so ranks, in each process (1)\n"
    "      --stop-after N      try no larger size once one has taken N seconds\n"
    "      --rough             send nothing extra to make the host backend's times exact\n"
    "      --own-errors        each host at fault prints its own error, not rank 0 the first\n"
    "      --records-fd N      rank 0 also writes JSON lines to this descriptor\n"
    "      --groups            measure the groups of ranks on each line of input, such as\n"
    "                          \"0,1 2,3\", at once, and write only records\n"
    "  -h, --help              show this text\n";

static int parse_count(const char *text, int minimum, int maximum, int *count, struct error *error)
{
    uint64_t number = 0;
    if (!text_to_number(text, (uint64_t)maximum, &number) || number < (uint64_t)minimum)
        return error_set(error, "'%s' is not a whole number from %d to %d", text, minimum, maximum);
    *count = (int)number;
    return 0;
}

static int parse_size(const char *text, size_t *bytes, struct error *error)
{
    static const char units[] = "KMG";
    char *rest = NULL;
    double value = strtod(text, &rest);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        value *= (double)(1 << 10 * (unit - units + 1));
        rest += rest[1] == 'i' ? 2 : 1;
    }
    bool is_clean = isdigit((unsigned char)*text) && (!*rest || strcasecmp(rest, "B") == 0);
    if (!is_clean || value > (double)SIZE_LIMIT)
        return error_set(error, "'%s' is not a size such as 4096, 64K, 1.5M or 8G", text);
    *bytes = (size_t)value;
    return 0;
}

static int parse_name(const char *text, const char *const *names, struct error *error)
{
    int index = name_index(names, text);
    if (index >= 0)
        return index;
    error_format(error, "'%s' is not one of %s", text, names[0]);
    for (int i = 1; names[i]; i++)
        error_format(error, "%s, %s", error->text, names[i]);
    return -1;
}

static int parse_name_or_all(const char *text, const char *const *names, struct range *range,
                             struct error *error)
{
    if (strcasecmp(text, "all") == 0) {
        *range = (struct range){0};
        while (names[range->last + 1])
            range->last++;
        return 0;
    }
    range->first = range->last = parse_name(text, names, error);
    return range->first < 0 ? error_set(error, "%s, all", error->text) : 0;
}

static int parse_roots(const char *text, struct range *roots, struct error *error)
{
    if (strcasecmp(text, "all") == 0 || strcmp(text, "-1") == 0) {
        *roots = (struct range){0, LAST_RANK};
        return 0;
    }
    if (parse_count(text, 0, LAST_RANK - 1, &roots->first, error) < 0)
        return -1;
    roots->last = roots->first;
    return 0;
}

static int parse_value(struct options *options, int flag, const char *text, struct error *error)
{
    int number = 0;
    switch (flag) {
    case FLAG_COLLECTIVE:
        if ((number = parse_name(text, collective_names, error)) < 0)
            return -1;
        options->collective = (enum collective)number;
        return 0;
    case FLAG_BACKEND:
        if ((number = parse_name(text, backend_names + BACKEND_NCCL, error)) < 0)
            return -1;
        options->backend = (enum backend)(BACKEND_NCCL + number);
        return 0;
    case FLAG_RECORDS_FD:
        return parse_count(text, 0, INT_MAX, &options->records_fd, error);
    case FLAG_STOP_AFTER:
        return parse_count(text, 1, INT_MAX, &options->stop_after_seconds, error);
    case 'b':
        return parse_size(text, &options->sizes.min_bytes, error);
    case 'e':
        return parse_size(text, &options->sizes.max_bytes, error);
    case 'i':
        return parse_size(text, &options->sizes.step_bytes, error);
    case 'f':
        if (parse_count(text, 1, INT_MAX, &number, error) < 0)
            return -1;
        options->sizes.factor = (size_t)number;
        return 0;
    case 'n':
        return parse_count(text, 1, INT_MAX, &options->iterations, error);
    case 'w':
        return parse_count(text, 0, INT_MAX, &options->warmups, error);
    case 'c':
        return parse_count(text, 0, INT_MAX, &options->checks, error);
    case 'd':
        return parse_name_or_all(text, datatype_names, &options->datatypes, error);
    case 'o':
        return parse_name_or_all(text, reduction_names, &options->reductions, error);
    case 'r':
        return parse_roots(text, &options->roots, error);
    default:
        return parse_count(text, 1, GPU_LIMIT, &options->gpus, error);
    }
}

static const struct option *find_flag(int flag)
{
    const struct option *known = flags;
    while (known->val != flag)
        known++;
    return known;
}

static int blame_flag(int flag, struct error *error)
{
    const struct option *known = find_flag(flag);
    if (flag >= FLAG_COLLECTIVE)
        return error_set(error, "--%s: %s", known->name, error->text);
    return error_set(error, "-%c (--%s): %s", flag, known->name, error->text);
}

static int parse_flags(struct options *options, int argc, char **argv, bool *is_given,
                       struct error *error)
{
    optind = 0; /* restarts getopt */
    for (int flag;
         (flag = getopt_long(argc, argv, "+:b:e:i:f:n:w:c:d:o:r:g:h", flags, NULL)) > 0;) {
        if (flag == '?' && (optopt == 'h' || optopt >= FLAG_COLLECTIVE))
            return error_set(error, "%.*s takes no value", (int)strcspn(argv[optind - 1], "="),
                             argv[optind - 1]);
        if (flag == '?' && optopt)
            return error_set(error, "unknown option -%c; see --help", optopt);
        if (flag == '?')
            return error_set(error, "unknown option %s; see --help", argv[optind - 1]);
        if (flag == ':')
            return error_set(error, "%s needs a value", argv[optind - 1]);
        is_given[find_flag(flag) - flags] = true;
        if (flag == 'h')
            options->wants_help = true;
        else if (flag == FLAG_ROUGH)
            options->is_rough = true;
        else if (flag == FLAG_OWN_ERRORS)
            options->prints_own_errors = true;
        else if (flag == FLAG_GROUPS)
            options->takes_groups = true;
        else if (parse_value(options, flag, optarg, error) < 0)
            return blame_flag(flag, error);
    }
    if (optind < argc)
        return error_set(error, "unexpected argument '%s'; see --help", argv[optind]);
    return 0;
}

static int check_combination(const struct options *options, struct error *error)
{
    const struct size_sweep *sizes = &options->sizes;
    if (sizes->min_bytes > sizes->max_bytes)
        return error_set(error, "-b (%zu bytes) is above -e (%zu bytes)", sizes->min_bytes,
                         sizes->max_bytes);
    if (sizes->factor > 1 && sizes->min_bytes == 0)
        return error_set(error, "-f cannot multiply its way up from -b 0; start at -b 1 or more");
    if (sizes->factor == 1 && sizes->step_bytes == 0)
        return error_set(error, "-i 0 would repeat one size for ever");
    if (options->backend == BACKEND_HOST && options->gpus > 1)
        return error_set(error, "the host backend has one rank in each process; leave -g out");
    if (options->takes_groups && options->gpus > 1)
        return error_set(error, "--groups has one rank in each process; leave -g out");
    return 0;
}

static bool has_effect(const struct options *options, int flag)
{
    if (options->takes_groups)
        return flag == FLAG_GROUPS || flag == FLAG_BACKEND || flag == FLAG_RECORDS_FD ||
               flag == FLAG_OWN_ERRORS;
    switch (flag) {
    case 'o':
        return collective_reduces(options->collective);
    case 'r':
        return collective_has_root(options->collective);
    case 'i':
        return options->sizes.factor == 1;
    case FLAG_ROUGH:
        return options->backend == BACKEND_HOST;
    default:
        return true;
    }
}

/* They are no error, so that one line of nccl-tests' flags serves every collective. */
static void list_idle_flags(struct options *options, const bool *is_given)
{
    AUTO(buffer) names = {0};
    for (size_t i = 0; flags[i].name; i++)
        if (is_given[i] && !has_effect(options, flags[i].val))
            buffer_printf(&names, " --%s", flags[i].name);
    snprintf(options->idle_flags, sizeof(options->idle_flags), "%s", buffer_text(&names));
}

int options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    *options = (struct options){
        .collective = COLLECTIVE_ALL_REDUCE,
        .backend = BACKEND_NCCL,
        .sizes = {.min_bytes = 32 << 20, .max_bytes = 32 << 20, .step_bytes = 1 << 20, .factor = 1},
        .datatypes = {DATATYPE_FLOAT, DATATYPE_FLOAT},
        .reductions = {REDUCTION_SUM, REDUCTION_SUM},
        .iterations = 20,
        .warmups = 1,
        .checks = 1,
        .gpus = 1,
        .records_fd = -1,
        .corrupt_rank = -1,
    };
    bool is_given[COUNT_OF(flags)] = {0};
    if (parse_flags(options, argc, argv, is_given, error) < 0)
        return -1;
    list_idle_flags(options, is_given);
    const char *corrupt = getenv("NCCL_BENCH_CORRUPT_RANK");
    if (corrupt && *corrupt && parse_count(corrupt, 0, INT_MAX, &options->corrupt_rank, error) < 0)
        return error_set(error, "NCCL_BENCH_CORRUPT_RANK: %s", error->text);

    if (!collective_reduces(options->collective))
        options->reductions = (struct range){REDUCTION_SUM, REDUCTION_SUM};
    if (!collective_has_root(options->collective))
        options->roots = (struct range){0, 0};
    return check_combination(options, error);
}

int options_fit_ranks(struct options *options, int ranks, struct error *error)
{
    if (options->roots.last == LAST_RANK)
        options->roots.last = ranks - 1;
    if (options->roots.last >= ranks)
        return error_set(error, "-r %d names no rank; the last is %d", options->roots.last,
                         ranks - 1);
    if (options->corrupt_rank >= ranks && !options->takes_groups)
        return error_set(error, "NCCL_BENCH_CORRUPT_RANK=%d names no rank; the last is %d",
                         options->corrupt_rank, ranks - 1);
    return 0;
}

int options_fit_old_library(struct options *options, const char *library, struct error *error)
{
    if (options->datatypes.first == DATATYPE_BFLOAT16)
        return error_set(error, "%s has no bfloat16; that needs NCCL 2.10 or later", library);
    if (options->reductions.first == REDUCTION_AVG)
        return error_set(error, "%s has no avg; that needs NCCL 2.10 or later", library);
    if (options->datatypes.last == DATATYPE_BFLOAT16)
        options->datatypes.last--;
    if (options->reductions.last == REDUCTION_AVG)
        options->reductions.last--;
    return 0;
}
