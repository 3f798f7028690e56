#include "descriptors.h"

#include <stdint.h>
#include <sys/resource.h>

enum {
    SPARE = 24, /* for the loop, and the rest of the program */
    PER_LOOKUP = 3,
    PER_OPENSSH = 5,
    PER_OPENSSH_LOGIN = 5, /* more, until it has logged in: askpass, known hosts and keys */
    LOOKUP_LIMIT = 256,
};

static size_t open_file_limit(void)
{
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : SIZE_MAX;
}

static size_t needed(const struct ssh_client *client, size_t openssh_count)
{
    size_t at_once = client->base.starts.limit;
    size_t logins = openssh_count < at_once ? openssh_count : at_once;
    /* One of each ssh's descriptors is counted with its stream. */
    return SPARE + client->base.stream_count + openssh_count * (PER_OPENSSH - 1) +
           logins * PER_OPENSSH_LOGIN;
}

size_t descriptors_lookup_limit(const struct ssh_client *client)
{
    size_t limit = open_file_limit();
    size_t taken = needed(client, client->openssh_count);
    size_t lookups = limit > taken + PER_LOOKUP ? (limit - taken) / PER_LOOKUP : 1;
    return lookups < LOOKUP_LIMIT ? lookups : LOOKUP_LIMIT;
}

int descriptors_check_openssh(const struct ssh_client *client, struct error *error)
{
    size_t limit = open_file_limit();
    if (needed(client, client->openssh_count + 1) <= limit)
        return 0;
    return error_set(error,
                     "the system's ssh takes up to %d open files for each host, and the "
                     "controller's limit of %zu is used up",
                     PER_OPENSSH + PER_OPENSSH_LOGIN, limit);
}
