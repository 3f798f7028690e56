/* The transport for nodes that refuse ssh: a step of the current Slurm allocation. */
#pragma once

#include "../ssh/client.h"

/* Becomes the stream's transport, or ends it. Before its turn, call again when it is woken. */
void srun_start(struct ssh_stream *stream);

/* Whether what srun printed says that Slurm ended the step, rather than the step itself. */
bool srun_blames_slurm(const char *complaints);
