#include "directory.h"

#include <stdlib.h>

#include "config/suggest.h"
#include "host_mistakes.h"
#include "message.h"

struct mark {
    bool selected;
    bool named;
};

struct host_directory *directory_create(void)
{
    struct host_directory *directory = xcalloc(1, sizeof(*directory));
    directory->endpoints = directory->addresses = directory->shared_addresses =
        directory->group_names = (struct name_table){.ignores_case = true};
    return directory;
}

bool directory_add(struct host_directory *directory, const char *address, int port, size_t *index)
{
    AUTO_FREE char *endpoint = host_entry_endpoint(address, port);
    bool added = name_table_add(&directory->endpoints, endpoint, index);
    size_t first = *index;
    if (added && !name_table_add(&directory->addresses, address, &first) && first != *index)
        name_table_add(&directory->shared_addresses, address, &first);
    return added;
}

bool directory_is_shared(const struct host_directory *directory, const char *address)
{
    size_t first;
    return name_table_find(&directory->shared_addresses, address, &first);
}

bool directory_find(const struct host_directory *directory, const struct host_entry *entry,
                    size_t *index)
{
    AUTO_FREE char *endpoint = host_entry_endpoint(entry->address, entry->port);
    bool found = name_table_find(&directory->endpoints, endpoint, index);
    return found || (!entry->port && !directory_is_shared(directory, entry->address) &&
                     name_table_find(&directory->addresses, entry->address, index));
}

int directory_count_mentions(struct host_directory *directory, size_t count, struct error *error)
{
    directory->mentions += count;
    if (directory->mentions > MAX_MENTIONS)
        return error_set(error, "the lists name too many hosts in all; the limit is %d",
                         MAX_MENTIONS);
    return 0;
}

int directory_refuse(const struct cluster *cluster, const char *name, struct error *error)
{
    const struct host_directory *directory = cluster->directory;
    if (directory_is_shared(directory, name))
        return error_set(error, "several hosts are at %s; add the port of the one that you mean",
                         QUOTED(name));
    AUTO_FREE char *range = range_meant_by(name, true);
    if (range)
        return error_set(error, "no host or group is named %s; a range needs brackets, as in %s",
                         QUOTED(name), QUOTED(range));
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < cluster->host_count; i++)
        string_list_add(&names, cluster->hosts[i].name);
    AUTO_FREE char *hosts = hostlist_fold(&names);
    for (size_t i = 0; i < directory->group_count; i++)
        string_list_add(&names, directory->groups[i].name);
    const char *close = names.count ? suggest_close(name, (const char *const *)names.items) : NULL;
    if (close)
        error_format(error, "no host or group is named %s; did you mean \"%s\"?", QUOTED(name),
                     close);
    else
        error_format(error, "no host or group is named %s; the hosts are %s", QUOTED(name),
                     *hosts ? QUOTED(hosts) : "those of an allocation");
    return -1;
}

static void select_host(struct host_selection *selection, struct mark *marks, size_t index)
{
    if (!marks[index].selected)
        *APPEND(selection->hosts.items, selection->hosts.count) = index;
    marks[index].selected = true;
}

static int resolve_name(const struct cluster *cluster, const char *name,
                        struct host_selection *selection, struct mark *marks, struct error *error)
{
    struct host_directory *directory = cluster->directory;
    struct host_entry entry;
    size_t host = 0;
    size_t group = 0;
    if (host_entry_parse(name, &entry, error) < 0)
        return -1;
    bool is_host = directory_find(directory, &entry, &host);
    bool is_group = name_table_find(&directory->group_names, name, &group);
    if (is_host && is_group)
        return error_set(error, "%s is both a group and a host; rename the group", QUOTED(name));
    if (!is_host && !is_group)
        return directory_refuse(cluster, entry.port ? name : entry.address, error);

    const struct host_indexes *hosts =
        is_group ? &directory->groups[group].members : &(struct host_indexes){&host, 1};
    for (size_t i = 0; i < hosts->count; i++)
        select_host(selection, marks, hosts->items[i]);
    if (is_host) {
        if (marks[host].named)
            selection->repeated = cluster->hosts[host].name;
        marks[host].named = true;
        selection->only_groups = false;
    }
    return directory_count_mentions(directory, hosts->count, error);
}

int directory_resolve(const struct cluster *cluster, const char *list,
                      struct host_selection *selection, struct error *error)
{
    *selection = (struct host_selection){.only_groups = true};
    AUTO(string_list) names = {0};
    AUTO_FREE struct mark *marks = xcalloc(cluster->host_count, sizeof(*marks));
    if (hostlist_expand(list, &names, error) < 0)
        return -1;
    if (names.count == 0)
        return error_set(error, "the list is empty; name a host or a group");
    for (size_t i = 0; i < names.count; i++)
        if (resolve_name(cluster, names.items[i], selection, marks, error) < 0)
            return -1;
    return 0;
}

void directory_destroy(struct host_directory *directory)
{
    if (!directory)
        return;
    name_table_release(&directory->endpoints, NULL);
    name_table_release(&directory->addresses, NULL);
    name_table_release(&directory->shared_addresses, NULL);
    name_table_release(&directory->group_names, NULL);
    for (size_t i = 0; i < directory->group_count; i++) {
        free(directory->groups[i].name);
        free(directory->groups[i].members.items);
    }
    free(directory->groups);
    free(directory);
}
