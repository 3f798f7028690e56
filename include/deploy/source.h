/* A tree on the controller that the hosts should have. */
#pragma once

#include "common/manifest.h"
#include "deploy/operation.h"

struct source {
    char *description; /* "artifact tools" */
    char *store_name;
    char *link;   /* where it appears, under the prefix */
    char *folder; /* that the manifest's paths start from */
    struct manifest manifest;
    struct digest digest;
    bool (*is_for)(const struct node *node, void *context); /* NULL: for every host */
    void *context;
};

/* Hashes the artifact, unpacking it first if it is an archive. Errors start with "FILE:LINE: ". */
int source_from_artifact(const struct operation *operation, const struct artifact *artifact,
                         struct source *source, struct error *error);

void source_release(struct source *source);

/* Brings every usable node to this version. Returns the bytes sent. */
uint64_t source_distribute(struct operation *operation, const struct source *source);

/* Removes the artifacts that the cluster file no longer has. */
void artifacts_prune(struct operation *operation);
