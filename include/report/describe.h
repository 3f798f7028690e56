/* The pages of `info` and `show`. Each is printed, and also fills in the JSON that it is given. */
#pragma once

#include <jansson.h>

#include "model/check.h"

struct shown_host {
    struct checked_host checked;
    const char *prefix;
    json_t *json;
};

/* Returns the keys of the topics in which the hosts differ. */
json_t *show_hosts(const char *cluster_name, const struct shown_host *hosts, size_t count,
                   bool shows_all);

/* The cluster file as understood: all but the hosts, and then one host with its login. */
void show_cluster(const struct cluster *cluster, json_t *json);
json_t *show_host(const struct cluster *cluster, const struct host *host, const char *user,
                  int port);
