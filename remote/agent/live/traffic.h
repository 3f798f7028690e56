/* What a rank sends to the others over TCP, apart from heartbeats and other programs' talk. */
#pragma once

#include "common/live.h"
#include "family.h"

/* One look at the job's ranks on this host. */
struct traffic_view {
    const struct family *families;
    size_t family_count;
    const struct socket_table *now;
    const struct socket_table *before;
};

/* Fills in what `sample` has of sockets. */
void traffic_measure(const struct traffic_view *view, const struct family *family,
                     enum comm_library library, uint64_t store_port, struct traffic_sample *sample);

/* For where the sockets cannot be seen: the bytes that all interfaces of its network have sent. */
uint64_t traffic_of_network(const char *pid);
