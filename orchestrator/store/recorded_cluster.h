#pragma once

#include "model/check.h"

/* A cluster file with the hosts, slots, runs and NCCL's variables, and no login, path or secret. */
NEVER_NULL char *cluster_as_recorded(const struct cluster *cluster);
