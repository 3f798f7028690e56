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
    MAX_RANKS_OF_HOST = 72,
    MAX_WITNESSES = 1 << 17,
};

void job_log_add_alias(struct job_log *log, const char *alias, const char *host)
{
    job_model_add_alias(log->job, alias, host);
}

const char *job_log_host_called(const struct job_log *log, const char *name)
{
    const char *host = name_text(log->job, name_find(log->job, name));
    return host ? host : name;
}

struct job_model *job_log_model(const struct job_log *log)
{
    return log->job;
}

void task_place(struct job_log *log, int task, int host)
{
    if (task < 0 || task >= MAX_RANKS || host == NOBODY)
        return;
    while (log->task_count <= (size_t)task)
        *APPEND(log->task_hosts, log->task_count) = NOBODY;
    log->task_hosts[task] = host;
    int of_rank = rank_host(log->job, task);
    log->has_wide_tasks |= of_rank != NOBODY && of_rank != name_host(log->job, host);
}

int task_host(const struct job_log *log, int task)
{
    return task >= 0 && (size_t)task < log->task_count ? log->task_hosts[task] : NOBODY;
}

int witness_host(const struct job_log *log, const struct witness *witness)
{
    int host = name_host(log->job, witness->host);
    if (host == NOBODY)
        host = rank_host(log->job, witness->rank);
    return host == NOBODY ? witness->source->file_host : host;
}

struct sighting *sighting_of_topic(const struct job_log *log, enum topic topic)
{
    struct sighting *sighting = log->sightings;
    while (sighting->rule->topic != topic)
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

const char *clause_start(const char *line, const char *phrase)
{
    const char *at = phrase;
    while (at > line && phrase - at < MAX_LEAD && at[-1] != ']' && !line_starts_with(at, ". "))
        at--;
    return phrase - at == MAX_LEAD ? phrase : at + strspn(at, ".: ");
}

char *cite_line(const struct log_source *source, uint64_t number, const char *text)
{
    AUTO_FREE char *line = quote_line(text);
    return source->name ? xformat("\"%s\" (%s:%" PRIu64 ")", line, source->name, number)
                        : xformat("\"%s\"", line);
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
    snprintf(key, sizeof(key), "%p %d %d %d %u %p", (void *)sighting, witness->host, witness->rank,
             witness->peer, witness->pid, (const void *)witness->source);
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
    if (!sighting->count++ || comes_first(&statement->moment, &sighting->moment)) {
        free(sighting->evidence);
        free(sighting->place);
        sighting->moment = statement->moment;
        sighting->first = statement->witness;
        sighting->evidence = quote_line(text);
        sighting->place =
            source->name ? xformat("%s:%" PRIu64, source->name, statement->number) : NULL;
    }
    if (statement->proof > sighting->proof)
        sighting->proof = statement->proof;
    add_witness(source->log, sighting, &statement->witness);
    enum weight weight = sighting->rule->weight;
    if (weight < source->heaviest && weight < WEIGHT_OMEN && !sighting->is_survived) {
        source->heaviest = weight;
        free(source->heaviest_line);
        source->heaviest_line = quote_line(text);
    }
}

void source_add_rank(struct log_source *source, int rank)
{
    if (rank < 0 || source->has_many_speakers)
        return;
    for (size_t i = source->rank_count; i-- > 0;)
        if (source->ranks[i] == rank)
            return;
    *APPEND(source->ranks, source->rank_count) = rank;
    source->has_many_speakers = source->rank_count > MAX_RANKS_OF_HOST;
}

void source_add_speaker(struct log_source *source, int host)
{
    if (host == NOBODY)
        return;
    source->log->job->names[host].has_spoken = true;
    source->has_many_speakers |= source->last_speaker != NOBODY && source->last_speaker != host;
    source->last_speaker = host;
}
