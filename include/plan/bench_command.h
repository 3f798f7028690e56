/* nccl-bench's command lines. `backend` is not auto, and the first word is under the prefix. */
#pragma once

#include "config/cluster.h"

void bench_command(const struct run *run, enum backend backend, struct string_list *words);
void bench_groups_command(enum backend backend, struct string_list *words);

/* From each of the run's sizes to the next. */
int bench_factor(const struct run *run);
