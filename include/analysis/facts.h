/* What a host says about itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

/* An IPv4 address of an interface that is up. */
struct address {
    char interface[32];
    char text[16];
    uint32_t value;
    unsigned bits;
    unsigned megabits; /* 0: unknown */
};

struct facts {
    char *hostname;
    char *kernel;
    char *user;
    char *ssh_address; /* where sshd took our connection, as the host sees it */
    int ssh_port;
    bool has_gpu;
    int usable_gpus;
    bool nccl_conf_sets_interface;
    struct address *addresses;
    size_t address_count;
    char *mpirun; /* these two are NULL until Open MPI is found */
    char *mpi_version;
};

/* Reads TASK_FACTS' output. Texts that it lacks are "". */
void facts_parse(const struct buffer *output, struct facts *facts);
void facts_release(struct facts *facts);
