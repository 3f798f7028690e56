/* What a container needs of its host, as options of `run`. */
#pragma once

#include "../support/task.h"

struct gpu_share {
    bool is_all;
    struct string_list uuids; /* or else these, which may be none */
};

/* The GPUs that are this login's. Fails rather than hand out another job's. */
int gpu_share_find(bool is_slurm_step, struct gpu_share *share, struct error *error);

/* The channels that this login may use, which NVLink between hosts needs. */
void add_imex_channels(struct string_list *words);

/* nccl.conf, and the files that NCCL's settings name. */
void add_nccl_files(struct string_list *words, const struct site *site,
                    const struct container_request *request, bool runs_as_root);
