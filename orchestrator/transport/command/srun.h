/* What Slurm's commands print. No I/O. */
#pragma once

#include "common/name_table.h"
#include "transport/slurm.h"

/* From `scontrol --details show job`: by node, srun's options for its GPUs. Free the values. */
void slurm_read_resources(struct name_table *resources, const char *text,
                          hostlist_reader_f read_hosts);

/* Whether what srun printed says that Slurm ended the step, rather than the step itself. */
bool srun_blames_slurm(const char *complaints);
