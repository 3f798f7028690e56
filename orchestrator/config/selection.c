/* --limit and --exclude. */
#include <stdlib.h>
#include <string.h>

#include "directory.h"

/* Sets the entry of `chosen` to `value` for each host in `list`. */
static int mark_hosts(const struct cluster *cluster, const char *option, const char *list,
                      bool *chosen, bool value, struct error *error)
{
    struct host_selection selection;
    cluster->directory->mentions = 0; /* the file may have used up the allowance */
    int result = directory_resolve(cluster, list, &selection, error);
    for (size_t i = 0; i < selection.hosts.count; i++)
        chosen[selection.hosts.items[i]] = value;
    free(selection.hosts.items);
    return result < 0 ? error_set(error, "%s: %s", option, error->text) : 0;
}

int cluster_select(struct cluster *cluster, const char *limit, const char *exclude,
                   struct error *error)
{
    AUTO_FREE bool *chosen = xcalloc(cluster->host_count, sizeof(*chosen));
    for (size_t i = 0; i < cluster->host_count; i++)
        chosen[i] = !limit;
    if ((limit && mark_hosts(cluster, "--limit", limit, chosen, true, error) < 0) ||
        (exclude && mark_hosts(cluster, "--exclude", exclude, chosen, false, error) < 0))
        return -1;
    if ((limit || exclude) && !memchr(chosen, true, cluster->host_count))
        return error_set(error, "--exclude leaves no host; exclude fewer");
    for (size_t i = 0; i < cluster->host_count; i++)
        cluster->hosts[i].selected = chosen[i] && !cluster->hosts[i].is_unallocated;
    return 0;
}
