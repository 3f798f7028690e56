/* Which collective a table measures. Before nccl-tests 2.16.7 only its figures tell. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

enum kind {
    ALL_REDUCE = 1 << 0,
    ALL_GATHER = 1 << 1,
    REDUCE_SCATTER = 1 << 2,
    ALLTOALLV = 1 << 3,
    ALLTOALL = 1 << 4,
    BROADCAST = 1 << 5,
    SENDRECV = 1 << 6,
    HYPERCUBE = 1 << 7,
    REDUCE = 1 << 8,
    SCATTER = 1 << 9,
    GATHER = 1 << 10,
};

/* A name comes before those that it contains. `nearest` has the same bus factor. */
static const struct test {
    enum kind kind;
    const char *name;
    enum collective nearest;
} tests[] = {
    {ALL_REDUCE, "all_reduce", COLLECTIVE_ALL_REDUCE},
    {ALL_GATHER, "all_gather", COLLECTIVE_ALL_GATHER},
    {REDUCE_SCATTER, "reduce_scatter", COLLECTIVE_REDUCE_SCATTER},
    {ALLTOALLV, "alltoallv", COLLECTIVE_ALLTOALL},
    {ALLTOALL, "alltoall", COLLECTIVE_ALLTOALL},
    {BROADCAST, "broadcast", COLLECTIVE_BROADCAST},
    {SENDRECV, "sendrecv", COLLECTIVE_SENDRECV},
    {HYPERCUBE, "hypercube", COLLECTIVE_SENDRECV},
    {REDUCE, "reduce", COLLECTIVE_REDUCE},
    {SCATTER, "scatter", COLLECTIVE_ALLTOALL},
    {GATHER, "gather", COLLECTIVE_ALLTOALL},
};

/* "AllReduce", "all-reduce" and "all_reduce" are one name. Returns its length in `text`, or 0. */
static size_t spelled_length(const char *text, const char *name)
{
    const char *next = text;
    for (; *name; name++) {
        next += next > text && (*next == '_' || *next == '-');
        name += *name == '_';
        if (tolower((unsigned char)*next++) != *name)
            return 0;
    }
    return (size_t)(next - text);
}

void identify_hint(const char *text, char *hint)
{
    const struct test *named = NULL;
    while (*text) {
        size_t length = 0;
        for (size_t i = 0; i < COUNT_OF(tests) && !length; i++) {
            length = spelled_length(text, tests[i].name);
            if (length && named && named != &tests[i])
                return;
            named = length ? &tests[i] : named;
        }
        text += length ? length : 1;
    }
    if (named)
        memcpy(hint, named->name, strlen(named->name) + 1);
}

static void set_collective(struct result *result, const char *name)
{
    free(result->collective_name);
    result->collective_name = xstrdup(name);
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (strcmp(tests[i].name, name) == 0)
            result->collective = tests[i].nearest;
}

bool result_name_after_program(struct result *result, const char *program)
{
    struct word path = word_at(program);
    const char *slash = memrchr(path.text, '/', path.size);
    char name[MAX_NAME];
    word_copy_name(slash ? word_at(slash + 1) : path, name, sizeof(name));
    char *suffix = strstr(name, "_perf");
    if (suffix)
        *suffix = '\0';
    if (!*name || (!suffix && name_index(collective_names, name) < 0))
        return false;
    set_collective(result, name);
    return true;
}

/* How many times `count` goes into `size`: the ranks, where each has a piece, else 1. 0: unknown.
 */
static uint64_t count_pieces(const struct draft *draft)
{
    uint64_t size = type_size(draft->labels.type);
    return size && draft->elements ? draft->row.bytes / size / draft->elements : 0;
}

static unsigned kinds_by_labels(const struct report *report)
{
    const struct row_labels *labels = &report->clearest.labels;
    const struct layout *layout = &report->layout;
    bool is_old = layout->is_stated && !layout->counts_wrong;
    bool reduces = *labels->op && strcmp(labels->op, "none") != 0;
    if (labels->root >= 0)
        return reduces ? REDUCE : BROADCAST | SCATTER | GATHER;
    if (reduces)
        return ALL_REDUCE | REDUCE_SCATTER | (is_old ? 0 : SENDRECV);
    if (is_old)
        return layout->has_op ? ALLTOALL : ALL_GATHER | SENDRECV | HYPERCUBE;
    return ALL_GATHER | ALLTOALL | SENDRECV | (*labels->op ? 0 : HYPERCUBE);
}

static unsigned kinds_by_figures(const struct report *report)
{
    const unsigned whole = ALL_REDUCE | BROADCAST | REDUCE | SENDRECV;
    const unsigned unchecked_in_place = ALLTOALL | SENDRECV;
    const struct cell *cell = &report->clearest.row.out_of_place;
    uint64_t pieces = count_pieces(&report->clearest);
    int ranks = report->table.result.ranks;
    unsigned kinds = pieces > 1 ? ~whole : pieces == 1 && ranks != 1 ? whole : ~0U;
    if (fabs(cell->busbw - cell->algbw) > 0.015)
        kinds &= ~(unsigned)(BROADCAST | REDUCE | SENDRECV | HYPERCUBE);
    else if (cell->algbw > 0.1 && ranks > 2)
        kinds &= ~(unsigned)ALL_REDUCE;
    if (cell->busbw > cell->algbw + 0.015)
        kinds &= ALL_REDUCE;
    bool is_recent =
        report->layout.is_stated ? report->layout.counts_wrong : *report->clearest.labels.op;
    if (is_recent && report->checks_out_of_place && report->clearest.halves == 2)
        kinds &= report->checks_in_place ? ~unchecked_in_place : unchecked_in_place;
    return kinds;
}

static const struct test *choose(unsigned kinds, const char *hint, const char *file_hint)
{
    const struct test *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (!(kinds & tests[i].kind))
            continue;
        if (kinds == tests[i].kind || strcmp(tests[i].name, hint) == 0)
            return &tests[i];
        chosen = strcmp(tests[i].name, file_hint) == 0 ? &tests[i] : chosen;
    }
    return chosen;
}

void identify_collective(struct report *report, const char *file_hint)
{
    struct result *result = &report->table.result;
    uint64_t pieces = count_pieces(&report->clearest);
    if (!result->ranks && pieces > 1 && pieces < INT32_MAX)
        result->ranks = (int)pieces;
    if (result->collective_name)
        return;
    unsigned kinds = result->row_count ? kinds_by_labels(report) & kinds_by_figures(report) : ~0U;
    const struct test *test = choose(kinds, report->hint, file_hint);
    if (test)
        set_collective(result, test->name);
}
