/* Which names, addresses and ranks belong to which host, and the lines kept for each rule. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "evidence.h"

enum {
    MAX_EVIDENCE = 280,
    MAX_WITNESSES = 1 << 17,
    MAX_NAMES = 32768,
    MAX_RANKS = 1 << 18,
};

int name_find(const struct job_log *log, const char *text)
{
    const json_t *index = json_object_get(log->name_indexes, text);
    return index ? (int)json_integer_value(index) : NOBODY;
}

int name_add(struct job_log *log, const char *text)
{
    int index = name_find(log, text);
    if (index != NOBODY || !*text || log->name_count == MAX_NAMES)
        return index;
    index = (int)log->name_count;
    json_object_set_new_nocheck(log->name_indexes, text, json_integer(index));
    *APPEND(log->names, log->name_count) =
        (struct name){.text = untrusted_to_line(text, 256), .alias_of = NOBODY};
    return index;
}

int name_add_spoken(struct job_log *log, const char *text)
{
    int index = name_find(log, text);
    if (index != NOBODY)
        return index;
    /* NCCL cuts a name at its first dot, and an address has no short form. */
    bool is_address = strchr(text, ':') || !text[strspn(text, "0123456789.")];
    AUTO_FREE char *shortened = xstrndup(text, is_address ? strlen(text) : strcspn(text, "."));
    index = name_add(log, shortened);
    return index;
}

int name_add_peer(struct job_log *log, const char *text)
{
    /* A rank that listens on the loopback gives every peer that peer's own address. */
    if (text_starts_with(text, "127."))
        return name_find(log, text);
    int peer = name_add_spoken(log, text);
    const char *name = peer == NOBODY ? "" : log->names[peer].text;
    const char *suffix = strrchr(name, '-');
    if (!suffix || log->names[peer].has_spoken ||
        !(text_starts_with(suffix, "-ib") || text_starts_with(suffix, "-eth")))
        return peer;
    AUTO_FREE char *host = xstrndup(name, (size_t)(suffix - name));
    int known = name_find(log, host);
    return known == NOBODY ? peer : known;
}

void name_add_alias(struct job_log *log, const char *alias, int host)
{
    int index = name_add_spoken(log, alias);
    if (index != NOBODY && index != host && !log->names[index].has_spoken &&
        log->names[index].alias_of == NOBODY)
        log->names[index].alias_of = host;
}

void job_log_add_alias(struct job_log *log, const char *alias, const char *host)
{
    int index = name_add(log, host);
    if (index == NOBODY)
        return;
    log->names[index].has_spoken = true;
    name_add_alias(log, alias, index);
}

int name_host(const struct job_log *log, int name)
{
    if (name == NOBODY || log->names[name].has_spoken || log->names[name].alias_of == NOBODY)
        return name;
    return log->names[name].alias_of;
}

const char *job_log_host_called(const struct job_log *log, const char *name)
{
    int host = name_host(log, name_find(log, name));
    return host == NOBODY ? name : log->names[host].text;
}

void rank_place(struct job_log *log, long rank, int host, int certainty)
{
    if (rank < 0 || rank >= MAX_RANKS)
        return;
    while (log->rank_count <= (size_t)rank)
        APPEND(log->ranks, log->rank_count)->host = NOBODY;
    if (host != NOBODY && certainty > log->ranks[rank].certainty)
        log->ranks[rank] = (struct rank_place){host, certainty};
}

int rank_host(const struct job_log *log, int rank)
{
    bool is_known = rank >= 0 && (size_t)rank < log->rank_count;
    return is_known ? name_host(log, log->ranks[rank].host) : NOBODY;
}

void task_place(struct job_log *log, int task, int host)
{
    if (task < 0 || task >= MAX_RANKS || host == NOBODY)
        return;
    while (log->task_count <= (size_t)task)
        *APPEND(log->task_hosts, log->task_count) = NOBODY;
    log->task_hosts[task] = host;
    int of_rank = rank_host(log, task);
    log->has_wide_tasks |= of_rank != NOBODY && of_rank != name_host(log, host);
}

int task_host(const struct job_log *log, int task)
{
    return task >= 0 && (size_t)task < log->task_count ? log->task_hosts[task] : NOBODY;
}

int witness_host(const struct job_log *log, const struct witness *witness)
{
    int host = name_host(log, witness->host);
    if (host == NOBODY)
        host = rank_host(log, witness->rank);
    /* Among several files, one in which a single host speaks is that host's. */
    if (host == NOBODY && log->sources->next && !witness->source->has_many_speakers)
        host = witness->source->last_speaker;
    return host;
}

struct sighting *sighting_of_weight(const struct job_log *log, enum weight weight)
{
    struct sighting *sighting = log->sightings;
    while (sighting->rule->weight != weight)
        sighting++;
    return sighting;
}

char *quote_line(const char *text)
{
    AUTO_FREE char *start = xstrndup(text, strnlen(text, MAX_PARAGRAPH));
    AUTO_FREE char *masked = secret_mask_text(start);
    /* nccl-bench's own advice follows a semicolon, and the rule's replaces it. */
    if (text_starts_with(masked, "nccl-bench: "))
        masked[strcspn(masked, ";")] = '\0';
    return untrusted_to_line(masked, MAX_EVIDENCE);
}

char *rank_last_words(const struct job_log *log, int rank)
{
    for (const struct log_source *source = log->sources; source; source = source->next)
        if (source->rank == rank && source->last_words.size)
            return quote_line(source->last_words.data);
    return NULL;
}

static void add_witness(struct job_log *log, struct sighting *sighting,
                        const struct witness *witness)
{
    char key[96];
    snprintf(key, sizeof(key), "%p %d %d %d %p", (void *)sighting, witness->host, witness->rank,
             witness->peer, (const void *)witness->source);
    if (json_object_get(log->known_witnesses, key) ||
        (sighting->witness_count && json_object_size(log->known_witnesses) >= MAX_WITNESSES))
        return;
    json_object_set_new_nocheck(log->known_witnesses, key, json_null());
    *APPEND(sighting->witnesses, sighting->witness_count) = *witness;
}

void statement_record(struct log_source *source, const struct statement *statement,
                      const char *text)
{
    struct sighting *sighting = statement->sighting;
    if (!sighting->order || statement->order < sighting->order) {
        free(sighting->evidence);
        free(sighting->place);
        sighting->order = statement->order;
        sighting->first = statement->witness;
        sighting->evidence = quote_line(text);
        sighting->place =
            source->name ? xformat("%s:%" PRIu64, source->name, statement->number) : NULL;
    }
    if (statement->proof > sighting->proof)
        sighting->proof = statement->proof;
    add_witness(source->log, sighting, &statement->witness);
    enum weight weight = sighting->rule->weight;
    source->has_failed |= statement->proof != PROOF_NONE && weight >= WEIGHT_NETWORK &&
                          weight <= WEIGHT_VAGUE && weight != WEIGHT_WARNING;
    if (weight < source->heaviest && weight != WEIGHT_ADVICE && !sighting->is_survived) {
        source->heaviest = weight;
        free(source->heaviest_line);
        source->heaviest_line = quote_line(text);
    }
}
