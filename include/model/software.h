/* Which Open MPI and NCCL the hosts should use, and whether code fits them. */
#pragma once

#include "common/buffer.h"
#include "common/inventory.h"
#include "model/host_plan.h"

/* A host that a command leaves out still counts, by what it had when last seen. */
struct inventory {
    const char *host;
    char *facts[FACT_COUNT]; /* never NULL once known */
    bool has_gpu;
    bool is_known;
    bool is_at_hand;
};

/* Reads TASK_INVENTORY's output. */
void inventory_parse(const struct buffer *output, struct inventory *inventory);

void inventory_release(struct inventory *inventory);

struct inventories {
    struct inventory *items;
    size_t count;
};

/* The number that a text starts with, or 0. */
unsigned leading_number(const char *text);

/* Each is true where too little is known to tell. */
bool gpu_code_fits(const char *code, const char *architectures);
bool driver_runs_cuda(const char *driver, unsigned cuda_major);
bool glibc_suffices(const struct inventory *host, unsigned minor);

/* 13 for "2.28.9+cuda13.0"; 0 if it does not say. */
unsigned nccl_cuda_major(const char *version);

/* nvcc's options for all the GPUs found, or "". */
NEVER_NULL char *nvcc_gencode(struct inventories hosts);

enum package {
    PACKAGE_MPI,
    PACKAGE_NCCL,
    PACKAGE_COUNT,
};

/* The controller's copy of a package, for the hosts' kind of processor. */
struct local_package {
    char *version; /* NULL: it has none */
    char *gpu_code;
    unsigned glibc_minor;
    const char *failure; /* why it has none, or NULL */
    bool is_bundled;     /* it came with nccl-orchestrate */
};

/* Older than Open MPI 4 or NCCL 2.8. A version that cannot be read is not. */
bool version_is_too_old(enum package package, const char *version);

/* Whether this NCCL is from before the host's GPUs, though its PTX may load on them. */
bool nccl_predates_gpus(const char *version, const struct inventory *host);

bool hosts_own_serves(enum package package, struct inventories hosts);

/* Whether it suits every host, also those left out. It must have a version. */
bool local_package_fits(enum package package, struct inventories hosts,
                        const struct local_package *local);

/* The hosts' own or the controller's, and why. `local` matters only where their own do not serve.
 */
enum origin choose_origin(enum package package, struct inventories hosts,
                          const struct local_package *local, char **reason);

/* What the controller's nccl-bench was built with. */
struct benchmark_build {
    bool has_cuda;
    unsigned glibc_minor;
    unsigned mpi_major;
};

/* Why it cannot serve, or NULL. `mpi_major` is the chosen Open MPI's, or 0. */
char *benchmark_objection(const struct benchmark_build *build, struct inventories hosts,
                          bool only_at_hand, unsigned mpi_major, bool needs_cuda);

/* Of the hosts at hand that can compile it, the one whose result runs on the most; or NULL. */
const struct inventory *benchmark_builder(struct inventories hosts, bool needs_cuda);
