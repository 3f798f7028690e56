/* Which names, addresses and ranks belong to which host. */
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "inside.h"

enum {
    MAX_NAMES = 32768,
    MAX_NAME_SIZE = 256,
};

int name_find(const struct job_model *job, const char *text)
{
    size_t index;
    return name_table_find(&job->name_indexes, text, &index) ? (int)index : NOBODY;
}

int name_add(struct job_model *job, const char *text)
{
    int known = name_find(job, text);
    size_t index = job->name_count;
    if (known != NOBODY || !*text || index == MAX_NAMES)
        return known;
    name_table_add(&job->name_indexes, text, &index);
    *APPEND(job->names, job->name_count) =
        (struct name){.text = untrusted_to_line(text, MAX_NAME_SIZE), .alias_of = NOBODY};
    return (int)index;
}

int name_add_spoken(struct job_model *job, const char *text)
{
    int index = name_find(job, text);
    if (index != NOBODY)
        return index;
    /* NCCL cuts a name at its first dot, and an address has no short form. */
    bool is_address = strchr(text, ':') || !text[strspn(text, "0123456789.")];
    AUTO_FREE char *shortened = xstrndup(text, is_address ? strlen(text) : strcspn(text, "."));
    index = name_add(job, shortened);
    return index;
}

int name_add_peer(struct job_model *job, const char *text)
{
    /* A rank that listens on the loopback gives every peer that peer's own address. */
    if (text_starts_with(text, "127."))
        return name_find(job, text);
    int peer = name_add_spoken(job, text);
    const char *name = peer == NOBODY ? "" : job->names[peer].text;
    const char *suffix = strrchr(name, '-');
    if (!suffix || job->names[peer].has_spoken ||
        !(text_starts_with(suffix, "-ib") || text_starts_with(suffix, "-eth")))
        return peer;
    AUTO_FREE char *host = xstrndup(name, (size_t)(suffix - name));
    int known = name_find(job, host);
    return known == NOBODY ? peer : known;
}

void name_add_alias(struct job_model *job, const char *alias, int host)
{
    int index = name_add_spoken(job, alias);
    if (index != NOBODY && index != host && !job->names[index].has_spoken &&
        job->names[index].alias_of == NOBODY)
        job->names[index].alias_of = host;
}

void job_model_add_alias(struct job_model *job, const char *alias, const char *host)
{
    int index = name_add(job, host);
    if (index == NOBODY)
        return;
    job->names[index].has_spoken = true;
    name_add_alias(job, alias, index);
}

int name_host(const struct job_model *job, int name)
{
    if (name == NOBODY || job->names[name].has_spoken || job->names[name].alias_of == NOBODY)
        return name;
    return job->names[name].alias_of;
}

const char *name_text(const struct job_model *job, int name)
{
    return name == NOBODY ? NULL : job->names[name_host(job, name)].text;
}

void rank_place(struct job_model *job, long rank, int host, int certainty)
{
    if (rank < 0 || rank >= MAX_RANKS)
        return;
    while (job->rank_count <= (size_t)rank)
        APPEND(job->ranks, job->rank_count)->host = NOBODY;
    struct rank_place *place = &job->ranks[rank];
    if (host != NOBODY && certainty > place->certainty) {
        place->host = host;
        place->certainty = certainty;
    }
}

int rank_host(const struct job_model *job, int rank)
{
    bool is_known = rank >= 0 && (size_t)rank < job->rank_count;
    return is_known ? name_host(job, job->ranks[rank].host) : NOBODY;
}

void job_model_set_size(struct job_model *job, size_t ranks)
{
    if (ranks <= MAX_RANKS)
        rank_place(job, (long)ranks - 1, NOBODY, 0);
}

void job_model_place(struct job_model *job, struct who who)
{
    int host = who.host ? name_add(job, who.host) : NOBODY;
    if (host != NOBODY)
        job->names[host].has_spoken = true;
    rank_place(job, who.rank, host, SURELY);
    if (who.pid && who.rank >= 0 && who.rank < MAX_RANKS)
        job->ranks[who.rank].pid = who.pid;
}

/* Launchers give each host a block of ranks, unless the placed ones show otherwise. */
static bool has_blocks(const struct job_model *job, bool *has_rank)
{
    bool is_in_blocks = true;
    int last = NOBODY;
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        int host = rank_host(job, (int)rank);
        if (host == NOBODY || host == last)
            continue;
        is_in_blocks &= !has_rank[host];
        has_rank[last = host] = true;
    }
    return is_in_blocks;
}

/* The one host that has ranks of which none is placed, or NOBODY. */
static int find_spare_host(const struct job_model *job, const bool *has_rank)
{
    int spare = NOBODY;
    for (size_t i = 0; i < job->name_count; i++) {
        if (!job->names[i].has_ranks || has_rank[i])
            continue;
        if (spare != NOBODY)
            return NOBODY;
        spare = (int)i;
    }
    return spare;
}

static size_t count_marks(const bool *marks, size_t count)
{
    size_t marked = 0;
    for (size_t i = 0; i < count; i++)
        marked += marks[i];
    return marked;
}

/* Whether equal blocks of this size, one a host, agree with every placed rank. */
static bool fits_blocks(const struct job_model *job, size_t size)
{
    size_t last = SIZE_MAX;
    for (size_t rank = 0; rank < job->rank_count; rank++) {
        int host = rank_host(job, (int)rank);
        if (host == NOBODY)
            continue;
        if (last != SIZE_MAX && (host == rank_host(job, (int)last)) != (rank / size == last / size))
            return false;
        last = rank;
    }
    return true;
}

static void fill_blocks(struct job_model *job, size_t size, int spare)
{
    for (size_t first = 0; first < job->rank_count; first += size) {
        int host = spare;
        for (size_t rank = first; rank < first + size; rank++)
            if (rank_host(job, (int)rank) != NOBODY)
                host = rank_host(job, (int)rank);
        for (size_t rank = first; rank < first + size; rank++)
            rank_place(job, (long)rank, host, 1);
    }
}

void ranks_place_rest(struct job_model *job)
{
    AUTO_FREE bool *has_rank = xcalloc(job->name_count + 1, sizeof(*has_rank));
    if (!has_blocks(job, has_rank))
        return;
    int spare = find_spare_host(job, has_rank);
    size_t hosts = count_marks(has_rank, job->name_count) + (spare != NOBODY);
    size_t size = hosts > 1 && job->rank_count % hosts == 0 ? job->rank_count / hosts : 0;
    /* With more, a whole host's output is more likely to be missing. */
    if (size && size <= 8 && fits_blocks(job, size))
        fill_blocks(job, size, spare);
    for (size_t rank = 0, last = SIZE_MAX; rank < job->rank_count; rank++) {
        int host = rank_host(job, (int)rank);
        if (host == NOBODY)
            continue;
        while (last != SIZE_MAX && rank_host(job, (int)last) == host && ++last < rank)
            rank_place(job, (long)last, host, 1);
        last = rank;
    }
}
