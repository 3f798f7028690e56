/* What was decided for one host. Its environment follows from this and the cluster file. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "common/open_mpi.h"
#include "config/cluster.h"

/* What mpirun and the peers' ssh_config call the Nth host of the cluster file. The controller's
 * name for it may mean nothing to its peers, or mean mpirun's own machine. */
#define MPI_HOST_NAME MPI_HOST_NAME_START "%zu"

/* A `home` in the cluster file is this word, an artifact's name, or a path. */
#define HOME_CONTROLLER "controller"

/* In an artifact that is a conda environment, this takes the place of lib/ on LD_LIBRARY_PATH. */
#define CONDA_EXPORTS "lib-exported"

/* The last two are sent to the host. */
enum origin {
    ORIGIN_NONE,
    ORIGIN_HOSTS,
    ORIGIN_CONTROLLER,
    ORIGIN_ARTIFACT,
};

struct mpi_plan {
    enum origin origin;
    char *home;      /* as [mpi] home would name it; NULL for the system's */
    unsigned layout; /* see common/open_mpi.h */
    char *mpirun;    /* these two are not stored, and NULL where there is none */
    char *version;
};

struct nccl_plan {
    enum origin origin;
    char *folder; /* absolute, or under the prefix; NULL where the loader finds it unaided */
};

/* A text is NULL where nothing was chosen. A zeroed plan is that of a host never deployed. */
struct host_plan {
    char *interface; /* for MPI and NCCL's sockets */
    char *address;
    char *subnet;
    char *nccl_interface; /* or several, with commas; NULL where the host's nccl.conf names one */
    char *hcas;
    char *gid_index;
    char *ring_settings; /* "NAME=value NAME=value", where hosts are cabled to each other */
    struct mpi_plan mpi;
    struct nccl_plan nccl;
    char *libraries;       /* the tree with those that it lacks */
    char *conda_artifacts; /* their names, with spaces between: see CONDA_EXPORTS */
    char *bench_replaces;  /* the digest of the controller's nccl-bench, where that did not fit */
    json_t *forecast; /* the facts that what is sent will change; not stored, and never edited */
};

struct host_plan host_plan_copy(const struct host_plan *plan);
void host_plan_release(struct host_plan *plan);

/* Frees the field, and gives it a copy of `text`, which may be NULL. */
void plan_set(char **field, const char *text);

bool home_is_path(const char *home);

/* A plan with the folders that its paths start from. */
struct planned_host {
    const struct host *host;
    const char *home;
    const char *prefix;
    const struct host_plan *plan;
};
