/* All that was asked of the hosts and read on the controller. A plan follows from nothing else. */
#pragma once

#include "common/sha256.h"
#include "model/facts.h"
#include "model/software.h"
#include "plan/linking.h"

enum build_status {
    BUILD_CURRENT, /* or it needs none */
    BUILD_DUE,     /* and not tried, so what it will bring is open */
    BUILD_FAILED,
};

/* What a tree that we can send holds. While a build is due, that is the previous build's. */
struct contents {
    enum build_status status;
    bool exists; /* false until its first build */
    bool is_conda;
    bool has_mpirun;
    unsigned mpi_major; /* told by its daemon, or 0: its programs are not run on the controller */
    unsigned mpi_layout;
    char *nccl_folder; /* within it; these four are NULL without a usable NCCL */
    char *nccl_version;
    char *nccl_gpu_code;
    char *nccl_variables;
    bool has_unusable_nccl;
    const char *plugin;           /* the path of a network plug-in for NCCL, or NULL */
    struct string_list libraries; /* the files in lib/ and lib64/ */
};

void contents_release(struct contents *contents);

/* A run's program in an artifact: see common/inventory.h. Each is NULL where it is not known. */
struct shipped_program {
    const char *state;
    const char *mpi;
};

struct benchmark_survey {
    bool is_read;
    struct benchmark_build own; /* the controller's */
    struct digest_text own_digest;
    enum build_status replacement; /* a host's build, which matters only if our own does not fit */
    bool is_irreplaceable;         /* no host has built one, and none can */
};

/* What the hosts have of their own, and what the controller could send them. */
struct software_survey {
    struct inventories hosts; /* in the cluster file's order */
    struct contents *artifacts;
    size_t artifact_count;                     /* a build may use only those before it */
    struct local_package local[PACKAGE_COUNT]; /* zeroed unless it may be needed */
    struct contents local_contents[PACKAGE_COUNT];
    struct shipped_program *programs; /* by run */
    struct benchmark_survey benchmark;
};

struct surveyed_host {
    const struct facts *facts; /* NULL: it takes no part */
    const char *prefix;
    struct inventory installed; /* its planned Open MPI, if that was looked at in place */
    bool is_cut_off;            /* it failed a test of the network, and takes part in no other */
};

/* What the planned bundles need, and which of that each host has. */
struct library_survey {
    struct link_graph graph;
    uint8_t **answers; /* by host, for each of the graph's questions; NULL for one not asked */
};

struct tried_network {
    const struct address **addresses; /* by host; NULL for one that has none there */
    size_t failures;
};

/* It grows as a command asks more. */
struct survey {
    struct surveyed_host *hosts;    /* in the cluster file's order */
    struct tried_network *networks; /* the preferred first */
    size_t network_count;
    const struct software_survey *software; /* NULL for a command that uses what is deployed */
    const struct library_survey *libraries; /* NULL but while they are planned and sent */
    bool has_installed;
};

void survey_forget_networks(struct survey *survey);
