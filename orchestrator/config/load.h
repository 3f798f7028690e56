/*
 * The steps from a document to a cluster, in the order in which they run. Each may use what the
 * ones before it made, and leaves what it made in the cluster even when it fails.
 */
#pragma once

#include "config/cluster.h"
#include "document.h"

int load_hosts(struct cluster *cluster, const struct document *document, struct error *error);

/* Also [mpi] home and [nccl] home, which may name one. */
int load_artifacts(struct cluster *cluster, const struct document *document, struct error *error);

int load_runs(struct cluster *cluster, const struct document *document, struct error *error);
int load_environment(struct cluster *cluster, const struct document *document, struct error *error);

void release_artifacts(struct cluster *cluster);
void release_runs(struct cluster *cluster);
void release_environment(struct cluster *cluster);

/* Finds a name in any letter case, or says what was probably meant. */
const struct artifact *find_artifact(const struct cluster *cluster, const char *name,
                                     struct error *error);
