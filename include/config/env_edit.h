/*
 * Giving one run other variables. A section is added at the end of the cluster file, where it
 * overrides the others for that run alone; no byte that the user wrote changes.
 */
#pragma once

#include "common/buffer.h"
#include "config/cluster.h"

struct env_change {
    const char *name;
    const char *value;    /* ASCII that needs no quotes; NULL unsets the variable */
    bool hides_inherited; /* the value only stands for NCCL's default */
};

struct env_edit {
    const struct cluster *cluster;
    const struct run *run;
    struct env_change *changes;
    size_t change_count;
};

/* "[env run NAME]", and a line for each change. */
NEVER_NULL char *env_edit_section(const struct env_edit *edit);

/* Reads the cluster's file. Fails if it could not be written later. */
int env_edit_read(const struct cluster *cluster, struct buffer *before, struct error *error);

/* Adds the section in the file's own encoding, unless the file differs from `before`. */
int env_edit_write(const struct env_edit *edit, const struct buffer *before, struct error *error);
