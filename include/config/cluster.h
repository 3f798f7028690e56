/* A cluster file, read and validated. The cluster owns every string and array below. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/collectives.h"
#include "common/error.h"
#include "common/string_list.h"

struct variable {
    char *name;
    char *value;   /* unexpanded: see common/template.h */
    bool is_unset; /* by "unset NAME"; the value is then empty */
};

struct host {
    char *name;      /* unique; has no user, and a port only to tell two hosts apart */
    char *address;   /* what ssh would be given: a name, an alias or an address, without brackets */
    char *user;      /* NULL: ssh's own rule */
    int port;        /* 0: ssh's own rule */
    char *identity;  /* absolute, or NULL */
    char *jump;      /* as for ssh -J, or NULL */
    int slots;       /* 0: its GPUs, else 1 */
    char *interface; /* a name or a subnet; NULL: found by connecting */
    char *switch_name;
    uint64_t lab_rate; /* bits a second; 0: not shaped */
    struct string_list groups;
    bool is_unallocated; /* a group names it, and the Slurm allocation lacks it */
    bool selected;       /* false then, and where --limit or --exclude leaves it out */
};

struct artifact {
    char *name;
    char *source; /* absolute; not yet known to exist */
    char *build;  /* NULL: none */
    char *build_host;
    struct string_list exclude;
    int line; /* of `source` */
    bool stays_packed;
};

/* The artifact that carries an image archive. */
#define IMAGE_ARTIFACT "container-image"

struct container {
    char *image; /* NULL: no container. For an archive, its file's name in IMAGE_ARTIFACT */
    bool is_archive;
    const char *engine; /* NULL: the one found */
    struct string_list args;
};

struct run {
    char *name;
    enum collective collective;
    enum datatype datatype;
    enum reduction reduction;
    enum backend backend;
    uint64_t min_bytes; /* these four are 0, and warmup is -1, where the file is silent */
    uint64_t max_bytes;
    int factor;
    int iterations;
    int warmup;
    bool check;
    int gpus_per_rank;
    double min_busbw; /* 0: no minimum */
    double timeout_seconds;
    struct string_list hosts; /* host names in rank order; empty: all */
    bool each_host;
    bool is_default; /* the file has no [run] */
    char *program;   /* NULL: nccl-bench */
    struct string_list args;
};

enum peer_keys {
    PEER_KEYS_FIRST,
    PEER_KEYS_ALL,
    PEER_KEYS_NONE,
};

extern const char *const peer_keys_names[];

enum install_keys {
    INSTALL_KEYS_AUTO, /* only after a login by a plain key, or by the password alone */
    INSTALL_KEYS_YES,
    INSTALL_KEYS_NO,
};

extern const char *const install_keys_names[];

enum transport_kind {
    TRANSPORT_SSH,
    TRANSPORT_SLURM,
};

extern const char *const transport_names[];

struct env_section;
struct host_directory;

struct cluster {
    char *path;          /* as the user gave it, for messages */
    char *absolute_path; /* with links resolved */
    char *name;
    char *owner;  /* NULL, or the name under which several controllers share the prefix */
    char *prefix; /* absolute or starting with "~/"; no trailing slash, "." or ".." */
    bool profile;
    bool is_lab;
    bool is_allocation; /* hosts = slurm. Outside an allocation, no host is selected */
    enum transport_kind transport;
    struct container container;
    struct string_list idle_keys; /* "PATH:LINE: ..." for each key that is accepted to no effect */

    char *password_env;
    bool strict_host_keys;
    double timeout_seconds;
    bool names_timeout; /* the file sets it */
    enum peer_keys peer_keys;
    bool names_peer_keys; /* the file sets it */
    enum install_keys install_keys;

    char *mpi_home; /* NULL: auto. Else "controller", an artifact's name, or a path like `prefix` */
    int mpi_home_line;
    struct string_list mpi_args;
    char *nccl_home; /* likewise */
    int nccl_home_line;

    struct host *hosts; /* in rank order */
    size_t host_count;
    struct artifact *artifacts;
    size_t artifact_count;
    struct run *runs; /* never empty: a file without [run] gets one named "quick" */
    size_t run_count;
    struct env_section *env_sections;
    size_t env_section_count;
    struct host_directory *directory;
};

/* Errors start with "PATH:LINE: ". It reads that file, and the hostfiles that it names. */
struct cluster *cluster_load(const char *path, struct error *error);

/* The same for a text, as if it were the file `path`. */
struct cluster *cluster_parse(const char *path, const char *data, size_t size, struct error *error);
void cluster_destroy(struct cluster *cluster);

/* Applies --limit and --exclude, each NULL or a list of hosts and groups. Some host must remain. */
int cluster_select(struct cluster *cluster, const char *limit, const char *exclude,
                   struct error *error);

/* Finds a run in any letter case, or says what was probably meant. */
const struct run *cluster_find_run(const struct cluster *cluster, const char *name,
                                   struct error *error);

/*
 * The assignments for `host`, and for `run` unless that is NULL, in the order in which they apply.
 * The caller frees the array; the strings stay the cluster's. `host` points into `cluster->hosts`,
 * or is NULL for the run's own assignments alone.
 */
struct variable *cluster_variables(const struct cluster *cluster, const struct host *host,
                                   const struct run *run, size_t *count);

/* Whether hosts are reached by logging in. Without logins there are no users, keys or passwords. */
static inline bool cluster_has_logins(const struct cluster *cluster)
{
    return cluster->transport == TRANSPORT_SSH;
}

/* Whether the hosts are Slurm's nodes, by `hosts` or by `transport`. */
bool cluster_uses_slurm(const struct cluster *cluster);
