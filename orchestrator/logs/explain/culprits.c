/* Whom the lines of one rule point at. */
#include <stdlib.h>

#include "evidence.h"

enum {
    MAX_RANKS_TEXT = 80
};

struct marks {
    const struct job_log *log;
    bool *hosts;
    bool *ranks;
};

static void mark_host(struct marks *marks, int host)
{
    if (host != NOBODY)
        marks->hosts[host] = true;
}

static void mark_rank(struct marks *marks, int rank)
{
    if (rank >= 0 && (size_t)rank < marks->log->rank_count)
        marks->ranks[rank] = true;
}

static void mark_speakers(struct marks *marks, const struct witness *witnesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mark_host(marks, witness_host(marks->log, &witnesses[i]));
        mark_rank(marks, witnesses[i].rank);
    }
}

static bool is_on_every_path(const struct job_log *log, const struct sighting *sighting, int host)
{
    for (size_t i = 0; i < sighting->witness_count && host != NOBODY; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        if (witness_host(log, witness) != host && name_host(log, witness->peer) != host)
            return false;
    }
    return host != NOBODY;
}

static void mark_ends(struct marks *marks, const struct sighting *sighting, bool both)
{
    const struct job_log *log = marks->log;
    int speaker = witness_host(log, sighting->witnesses);
    int peer = name_host(log, sighting->witnesses->peer);
    bool speaker_is_common = is_on_every_path(log, sighting, speaker);
    /* Addresses that no host owned up to may all be one host's. */
    bool peer_is_host = peer != NOBODY && log->names[peer].has_spoken;
    if (is_on_every_path(log, sighting, peer) ? !speaker_is_common
                                              : speaker_is_common && peer_is_host) {
        mark_host(marks, speaker_is_common ? speaker : peer);
        return;
    }
    for (size_t i = 0; i < sighting->witness_count; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        mark_host(marks, name_host(log, witness->peer));
        if (both || witness->peer == NOBODY)
            mark_host(marks, witness_host(log, witness));
    }
}

/* A peer that lost a peer of its own went down with the job. */
static void mark_lost_peers(struct marks *marks, const struct sighting *sighting)
{
    const struct job_log *log = marks->log;
    AUTO_FREE bool *has_complained = xcalloc(log->name_count + 1, sizeof(*has_complained));
    bool has_marked = false;
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int speaker = witness_host(log, &sighting->witnesses[i]);
        if (speaker != NOBODY && speaker != name_host(log, sighting->witnesses[i].peer))
            has_complained[speaker] = true;
    }
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int peer = name_host(log, sighting->witnesses[i].peer);
        if (peer != NOBODY && !has_complained[peer])
            has_marked = marks->hosts[peer] = true;
    }
    if (!has_marked)
        mark_host(marks, name_host(log, sighting->witnesses->peer));
}

/* Where half the ranks are silent, the log may be that of one host of two, unless it has theirs. */
static void mark_silent(struct marks *marks, const struct sighting *sighting)
{
    size_t count = marks->log->rank_count;
    size_t silent = 0;
    size_t unseen = 0;
    for (size_t i = 0; i < sighting->witness_count; i++)
        mark_rank(marks, sighting->witnesses[i].rank);
    for (size_t rank = 0; rank < count; rank++) {
        silent += !marks->ranks[rank];
        unseen += !marks->ranks[rank] && rank_host(marks->log, (int)rank) == NOBODY;
    }
    bool stand_out = silent * 2 <= count && (unseen * 2 < count || silent == 1);
    for (size_t rank = 0; rank < count; rank++) {
        marks->ranks[rank] = !marks->ranks[rank] && stand_out;
        if (marks->ranks[rank])
            mark_host(marks, rank_host(marks->log, (int)rank));
    }
}

static char *fold_ranks(const bool *ranks, size_t count)
{
    AUTO(buffer) text = {0};
    size_t total = 0;
    for (size_t first = 0; first < count; first++) {
        if (!ranks[first])
            continue;
        size_t last = first;
        while (last + 1 < count && ranks[last + 1])
            last++;
        total += last - first + 1;
        if (text.size > MAX_RANKS_TEXT) {
            buffer_append_text(&text, ",...");
            break;
        }
        buffer_printf(&text, "%s%zu", text.size ? "," : "", first);
        if (last > first)
            buffer_printf(&text, "-%zu", last);
        first = last;
    }
    return total ? xformat("rank%s %s", total > 1 ? "s" : "", text.data) : NULL;
}

struct culprits culprits_of(const struct job_log *log, const struct sighting *sighting)
{
    enum blame blame = sighting->rule->blame;
    struct marks marks = {log, xcalloc(log->name_count + 1, sizeof(bool)),
                          xcalloc(log->rank_count + 1, sizeof(bool))};
    if (blame == BLAME_SPEAKER)
        mark_speakers(&marks, sighting->witnesses, sighting->witness_count);
    else if (blame == BLAME_FIRST)
        mark_speakers(&marks, &sighting->first, 1);
    else if (blame == BLAME_SILENT)
        mark_silent(&marks, sighting);
    else if (blame == BLAME_PEER && sighting->rule->weight == WEIGHT_LOST_PEER)
        mark_lost_peers(&marks, sighting);
    else if (blame != BLAME_NOBODY)
        mark_ends(&marks, sighting, blame == BLAME_PATH);

    struct culprits culprits = {.ranks = fold_ranks(marks.ranks, log->rank_count)};
    for (size_t i = 0; i < log->name_count; i++)
        if (marks.hosts[i] && (!log->is_own || log->names[i].has_spoken))
            string_list_add(&culprits.hosts, log->names[i].text);
    string_list_sort_naturally(&culprits.hosts);
    free(marks.hosts);
    free(marks.ranks);
    return culprits;
}

void culprits_release(struct culprits *culprits)
{
    string_list_release(&culprits->hosts);
    free(culprits->ranks);
}
