/* Whom the lines of one rule point at. */
#include <string.h>

#include "evidence.h"

struct marks {
    const struct job_log *log;
    bool *hosts;
    bool *ranks;
    bool is_tie;
};

static void mark_host(struct marks *marks, int host)
{
    if (host != NOBODY)
        marks->hosts[host] = true;
}

static void mark_rank(struct marks *marks, int rank)
{
    if (rank >= 0 && (size_t)rank < marks->log->job->rank_count)
        marks->ranks[rank] = true;
}

static void mark_speakers(struct marks *marks, const struct witness *witnesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mark_host(marks, witness_host(marks->log, &witnesses[i]));
        mark_rank(marks, witnesses[i].rank);
    }
}

static void mark_peers(struct marks *marks, const struct sighting *sighting)
{
    for (size_t i = 0; i < sighting->witness_count; i++)
        mark_host(marks, name_host(marks->log->job, sighting->witnesses[i].peer));
}

static bool is_on_every_path(const struct job_log *log, const struct sighting *sighting, int host)
{
    for (size_t i = 0; i < sighting->witness_count && host != NOBODY; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        if (witness_host(log, witness) != host && name_host(log->job, witness->peer) != host)
            return false;
    }
    return host != NOBODY;
}

static void mark_ends(struct marks *marks, const struct sighting *sighting, bool both)
{
    const struct job_log *log = marks->log;
    int speaker = witness_host(log, sighting->witnesses);
    int peer = name_host(log->job, sighting->witnesses->peer);
    bool speaker_is_common = is_on_every_path(log, sighting, speaker);
    /* Addresses that no host owned up to may all be one host's. */
    bool peer_is_host = peer != NOBODY && log->job->names[peer].has_spoken;
    if (is_on_every_path(log, sighting, peer) ? !speaker_is_common
                                              : speaker_is_common && peer_is_host) {
        mark_host(marks, speaker_is_common ? speaker : peer);
        return;
    }
    marks->is_tie = speaker_is_common && is_on_every_path(log, sighting, peer) && speaker != peer &&
                    (both || sighting->witness_count > 1);
    for (size_t i = 0; i < sighting->witness_count; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        mark_host(marks, name_host(log->job, witness->peer));
        if (both || witness->peer == NOBODY)
            mark_host(marks, witness_host(log, witness));
    }
}

/* A peer that lost a peer of its own went down with the job. */
static void mark_lost_peers(struct marks *marks, const struct sighting *sighting)
{
    const struct job_log *log = marks->log;
    AUTO_FREE bool *has_complained = xcalloc(log->job->name_count + 1, sizeof(*has_complained));
    bool has_marked = false;
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int speaker = witness_host(log, &sighting->witnesses[i]);
        if (speaker != NOBODY && speaker != name_host(log->job, sighting->witnesses[i].peer))
            has_complained[speaker] = true;
    }
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int peer = name_host(log->job, sighting->witnesses[i].peer);
        if (peer != NOBODY && !has_complained[peer])
            has_marked = marks->hosts[peer] = true;
    }
    if (!has_marked)
        mark_host(marks, name_host(log->job, sighting->witnesses->peer));
}

static size_t count_hosts(const struct marks *marks)
{
    size_t count = 0;
    for (size_t i = 0; i < marks->log->job->name_count; i++)
        count += marks->hosts[i];
    return count;
}

/* What all hosts say singles out none. */
static void mark_few(struct marks *marks, const struct sighting *sighting)
{
    const struct job_log *log = marks->log;
    bool has_other = false;
    for (size_t i = 0; i < sighting->witness_count; i++)
        mark_host(marks, witness_host(log, &sighting->witnesses[i]));
    for (size_t rule = 0; rule < log->sighting_count; rule++) {
        const struct sighting *other = &log->sightings[rule];
        for (size_t i = 0; i < other->witness_count && other->rule->sign; i++) {
            int host = witness_host(log, &other->witnesses[i]);
            has_other |= host != NOBODY && !marks->hosts[host];
        }
    }
    if (!has_other)
        memset(marks->hosts, 0, log->job->name_count * sizeof(*marks->hosts));
}

/*
 * A line that lacks its host is of the one where the launcher saw the first failure; or, if it
 * stands there as often, of every host where it saw one.
 */
static void mark_failed_hosts(struct marks *marks, const struct sighting *sighting)
{
    const struct job_model *job = marks->log->job;
    const struct kept_ending *first = NULL;
    for (size_t i = 0; i < job->ending_count; i++) {
        const struct kept_ending *kept = &job->endings[i];
        const struct ending *ending = &kept->ending;
        if (kept->host == NOBODY || ending->is_of_launcher || ending->sender == SENDER_LAUNCHER ||
            rank_signs(job, ending->who.rank) & SIGNS_OF_WAITING)
            continue;
        mark_host(marks, name_host(job, kept->host));
        if (!first || (ending->time > 0 && ending->time < first->ending.time))
            first = kept;
    }
    if (!first || (sighting->rule->blame == BLAME_SPEAKER && sighting->count >= count_hosts(marks)))
        return;
    memset(marks->hosts, 0, job->name_count * sizeof(*marks->hosts));
    mark_host(marks, name_host(job, first->host));
}

static bool has_waited(const struct job_log *log, int host)
{
    for (size_t rule = 0; rule < log->sighting_count; rule++) {
        const struct sighting *other = &log->sightings[rule];
        for (size_t i = 0; i < other->witness_count && other->rule->sign; i++)
            if (witness_host(log, &other->witnesses[i]) == host)
                return true;
    }
    return false;
}

/* Or of the only host that has errors, if it is no victim. Of a rank, only its launcher knows. */
static void mark_troubled_host(struct marks *marks, const struct sighting *sighting)
{
    const struct job_log *log = marks->log;
    int found = NOBODY;
    for (size_t index = 0; index < log->sighting_count; index++) {
        const struct sighting *other = &log->sightings[index];
        const struct rule *rule = other->rule;
        if (rule->weight >= WEIGHT_OMEN || rule->blame > BLAME_FIRST ||
            rule->topic == TOPIC_TERMINATED ||
            (sighting->first.rank >= 0 && !rule->tells_ending && rule->topic != TOPIC_SUMMARY))
            continue;
        for (size_t i = 0; i < other->witness_count; i++) {
            int host = witness_host(log, &other->witnesses[i]);
            if (host != NOBODY && found != NOBODY && host != found)
                return;
            found = host == NOBODY ? found : host;
        }
    }
    if (!has_waited(log, found))
        mark_host(marks, found);
}

int only_host(const struct job_log *log)
{
    int host = log->knows_size ? rank_host(log->job, 0) : NOBODY;
    for (size_t rank = 1; rank < log->job->rank_count; rank++)
        if (rank_host(log->job, (int)rank) != host)
            return NOBODY;
    return host;
}

static void mark_culprits(struct marks *marks, const struct sighting *sighting)
{
    const struct rule *rule = sighting->rule;
    if (rule->blame == BLAME_SPEAKER || rule->blame == BLAME_LONE)
        mark_speakers(marks, sighting->witnesses, sighting->witness_count);
    else if (rule->blame == BLAME_FIRST)
        mark_speakers(marks, &sighting->first, 1);
    else if (rule->blame == BLAME_NAMED)
        mark_peers(marks, sighting);
    else if (rule->blame == BLAME_FEW)
        mark_few(marks, sighting);
    else if (rule->blame == BLAME_PEER && rule->weight == WEIGHT_LOST_PEER)
        mark_lost_peers(marks, sighting);
    else if (rule->blame != BLAME_NOBODY)
        mark_ends(marks, sighting, rule->blame == BLAME_PATH);
    if (rule->blame == BLAME_LONE && count_hosts(marks) > 1)
        memset(marks->hosts, 0, marks->log->job->name_count * sizeof(*marks->hosts));
    if (rule->blame > BLAME_FIRST || sighting->is_survived)
        return;
    bool is_of_one_place = rule->weight <= WEIGHT_EXCEPTION || rule->weight == WEIGHT_KILLED;
    if (is_of_one_place && !count_hosts(marks))
        mark_failed_hosts(marks, sighting);
    if (is_of_one_place && !count_hosts(marks))
        mark_host(marks, only_host(marks->log));
    if (rule->weight < WEIGHT_OMEN && !count_hosts(marks))
        mark_troubled_host(marks, sighting);
}

struct culprits culprits_of(const struct job_log *log, const struct sighting *sighting)
{
    const struct job_model *job = log->job;
    AUTO_FREE bool *hosts = xcalloc(job->name_count + 1, sizeof(*hosts));
    AUTO_FREE bool *ranks = xcalloc(job->rank_count + 1, sizeof(*ranks));
    struct marks marks = {log, hosts, ranks, false};
    mark_culprits(&marks, sighting);
    struct culprits culprits = {.ranks = fold_ranks(ranks, job->rank_count)};
    for (size_t i = 0; i < job->name_count; i++) {
        culprits.has_sure_host |= hosts[i] && job->names[i].has_spoken;
        if (hosts[i] && (!log->is_own || job->names[i].has_spoken))
            string_list_add(&culprits.hosts, job->names[i].text);
    }
    culprits.is_tie = marks.is_tie && culprits.hosts.count == 2;
    string_list_sort_naturally(&culprits.hosts);
    return culprits;
}

void culprits_release(struct culprits *culprits)
{
    string_list_release(&culprits->hosts);
    free(culprits->ranks);
}
