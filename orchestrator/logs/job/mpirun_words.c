#include "mpirun_words.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"

enum {
    MAX_QUOTE = 300
};

/* Open MPI wraps its messages over lines, between rules of dashes. */
static char *unwrap(const struct buffer *words)
{
    AUTO(string_list) lines = {0};
    AUTO(buffer) text = {0};
    text_split(buffer_text(words), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        /* mpirun loses a harmless race with an rsh agent as quick as ours. */
        if (line[strspn(line, "-")] && !strstr(line, "Warning: setpgid("))
            buffer_printf(&text, "%s ", line);
    }
    return untrusted_to_line(buffer_text(&text), text.size * 2);
}

static const char *after(const char *text, const char *part)
{
    const char *found = text ? strstr(text, part) : NULL;
    return found ? found + strlen(part) : NULL;
}

static const char *host_called(const struct job_outcome *outcome, const char *text)
{
    size_t size = strcspn(text, " ");
    for (size_t i = 0; i < outcome->mpi_names.count; i++) {
        const char *name = outcome->mpi_names.items[i];
        if (strlen(name) == size && strncmp(name, text, size) == 0)
            return outcome->hosts.items[i];
    }
    return NULL;
}

/* Open MPI 4 gives the hostfile's name. 5 gives the host's own, but numbers daemons in order. */
static const char *host_of_lost_daemon(const struct job_outcome *outcome, const char *said)
{
    const char *daemon = after(said, "Remote daemon:");
    const char *name = after(daemon, " on node ");
    const char *number = after(daemon, "@0,");
    size_t index = number ? strtoul(number, NULL, 10) : SIZE_MAX;
    if (index < outcome->hosts.count)
        return outcome->hosts.items[index];
    return name ? host_called(outcome, name) : NULL;
}

/* Open MPI 5 tells only of the ranks that lost a peer. That peer is the one that said nothing. */
static size_t find_lost_peer(const struct job_outcome *outcome, const char *said)
{
    bool lost_one = strstr(said, "unexpectedly disconnected") || strstr(said, "in Socket closed");
    size_t silent = SIZE_MAX;
    for (size_t i = 0; i < outcome->rank_count && lost_one; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (!rank->host || rank->end_order)
            continue;
        if (silent != SIZE_MAX && outcome->ranks[silent].host != rank->host)
            return SIZE_MAX;
        silent = silent == SIZE_MAX ? i : silent;
    }
    return silent;
}

char *mpirun_quote(const struct buffer *words)
{
    AUTO_FREE char *said = unwrap(words);
    AUTO_FREE char *masked = secret_mask_text(said);
    return untrusted_to_line(masked, MAX_QUOTE);
}

const char *mpirun_lost_host(const struct job_outcome *outcome)
{
    AUTO_FREE char *said = unwrap(&outcome->mpirun_words);
    return host_of_lost_daemon(outcome, said);
}

static const struct rank_outcome *started_rank(const struct job_outcome *outcome, size_t rank)
{
    return rank < outcome->rank_count && outcome->ranks[rank].host ? &outcome->ranks[rank] : NULL;
}

const struct rank_outcome *mpirun_killed_rank(const struct job_outcome *outcome)
{
    AUTO_FREE char *said = unwrap(&outcome->mpirun_words);
    const char *killed = after(said, "noticed that process rank ");
    size_t rank = killed ? strtoul(killed, NULL, 10) : find_lost_peer(outcome, said);
    return started_rank(outcome, rank);
}

const struct rank_outcome *mpirun_aborting_rank(const struct job_outcome *outcome)
{
    const char *number =
        after(buffer_text(&outcome->mpirun_words), "MPI_ABORT was invoked on rank ");
    return number ? started_rank(outcome, strtoul(number, NULL, 10)) : NULL;
}
