/* What the current Slurm allocation holds on each node. scontrol is asked once. */
#pragma once

#include "base/child.h"
#include "common/name_table.h"

struct ssh_client;

struct allocation {
    struct capture *capture;
    bool is_known;
    struct waitlist waiting;
    struct name_table resources; /* by node, srun's options for them; only nodes with GPUs */
};

/* If it returns false, call again when the waiter's alarm rings. A failure leaves it empty. */
bool allocation_await(struct ssh_client *client, struct waiter *waiter);

/* Reads the output of `scontrol --details show job`. */
void allocation_read(struct allocation *allocation, const char *text);
void allocation_release(struct allocation *allocation);
