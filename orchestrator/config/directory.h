/* Finds hosts and groups by the names that people write. Hosts are indexes into cluster->hosts. */
#pragma once

#include "common/name_table.h"
#include "config/cluster.h"
#include "config/hostlist.h"
#include "names.h"

enum {
    MAX_MENTIONS = 16 * HOSTLIST_MAX_HOSTS
};

struct host_indexes {
    size_t *items;
    size_t count;
};

struct group {
    char *name;
    struct host_indexes members;
};

struct host_directory {
    struct name_table endpoints; /* an address with its port, and without where it is listed so */
    struct name_table addresses; /* to the first host there */
    struct name_table shared_addresses;
    struct name_table group_names;
    struct group *groups;
    size_t group_count;
    size_t mentions;
};

struct host_selection {
    struct host_indexes hosts; /* in the list's order, each once */
    bool only_groups;
    const char *repeated; /* a host that the list itself names twice, or NULL */
};

NEVER_NULL struct host_directory *directory_create(void);

/* Registers a host. If one is there already, yields its index instead, and false. */
bool directory_add(struct host_directory *directory, const char *address, int port, size_t *index);

/* An address without a port also finds the only host at that address. */
bool directory_find(const struct host_directory *directory, const struct host_entry *entry,
                    size_t *index);

bool directory_is_shared(const struct host_directory *directory, const char *address);

/* Bounds the work that one file can cause, however many lists it has. */
int directory_count_mentions(struct host_directory *directory, size_t count, struct error *error);

/* Says that `name` is no host or group, and what was probably meant. Returns -1. */
int directory_refuse(const struct cluster *cluster, const char *name, struct error *error);

/* Resolves a list of hosts and groups. The caller frees `selection->hosts.items` in any case. */
int directory_resolve(const struct cluster *cluster, const char *list,
                      struct host_selection *selection, struct error *error);

void directory_destroy(struct host_directory *directory);
