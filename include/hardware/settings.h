/* The settings that reach a host's ranks, read as NCCL and Open MPI read them. */
#pragma once

#include "model/check.h"

bool run_uses_host(const struct run *run, const char *host);

/* The path, without the home: homes differ between hosts, and equal findings should merge. */
NEVER_NULL const char *nccl_conf_name(const char *path);

/* "/etc/nccl.conf", "~/.nccl.conf" or "[env run big]"; NULL for the environment, or if unset. */
const char *setting_origin(const struct facts *facts, const char *name);

/* Whether NCCL, by the fact "nccl/version", is known and at least this version. */
bool nccl_is_at_least(const struct facts *facts, int major, int minor, int patch);

/* A numeric variable as NCCL reads it, so that `true` is 0. */
long long nccl_number(const struct facts *facts, const char *name, long long otherwise);

enum {
    ANY_PORT = -1
};

/* Whether a list in the form of NCCL_IB_HCA and NCCL_SOCKET_IFNAME, or NULL, takes this device. */
bool nccl_list_takes(const char *list, const char *name, int port);

/* Whether NCCL heeds this NCCL_SOCKET_IFNAME, which may be NULL. */
bool nccl_heeds_interfaces(const char *setting);

/* The interfaces that NCCL takes for such a one, in its order. */
struct string_list nccl_interfaces(const struct facts *facts, const char *setting);

/* The address of the first of them, over which NCCL's bootstrap goes; or NULL. */
const struct address *nccl_address(const struct facts *facts, const char *setting);

/* The interfaces in Open MPI's list of names and subnets. */
struct string_list mpi_interfaces(const struct facts *facts, const char *setting);
