/* From a [run] to nccl-bench's command line. */
#pragma once

#include "config/cluster.h"

/* `backend` is not auto. The first word is a path under the prefix. */
void bench_command(const struct run *run, enum backend backend, struct string_list *words);
