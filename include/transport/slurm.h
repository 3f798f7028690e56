/* The transport for nodes that refuse ssh: each stream is a step of the current allocation. */
#pragma once

#include "common/string_list.h"
#include "transport/transport.h"

/* Appends the names in a host list, such as "gpu[01-04]". */
typedef int (*hostlist_reader_f)(const char *text, struct string_list *names, struct error *error);

NEVER_NULL struct transport *slurm_transport_create(const struct transport_options *options,
                                                    hostlist_reader_f read_hosts);
