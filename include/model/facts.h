/* What a host says about itself. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/string_list.h"
#include "model/platform.h"

/* An IPv4 address of an interface that is up. */
struct address {
    char interface[32];
    char text[16];
    uint32_t value;
    unsigned bits;
    unsigned megabits; /* 0: unknown */
};

struct facts {
    struct platform platform;
    char *hostname;
    char *kernel;
    char *user;
    char *ssh_client;  /* where our connection came from, as the host sees it */
    char *ssh_address; /* where sshd took our connection, as the host sees it */
    int ssh_port;
    bool has_gpu;
    int usable_gpus;
    struct address *addresses;
    size_t address_count;
    char *mpirun; /* these two are set only by facts_as_planned */
    char *mpi_version;
    json_t *details; /* a tree of texts, addressed by paths such as "gpu/0/name"; may be NULL */
};

/* Reads TASK_FACTS' output. Texts that it lacks are "". */
void facts_parse(const struct buffer *output, struct facts *facts);
void facts_release(struct facts *facts);

/* A copy with `changes` laid over its details. The two share the branches that stay the same. */
struct facts facts_overlaid(const struct facts *facts, json_t *changes);

/* Takes the pairs whose key is a path, from the agent or the probe. A later value replaces. */
void facts_add_details(const struct buffer *output, struct facts *facts);
void fact_set(struct facts *facts, const char *path, const char *value);

/* Drops the fact, or all that is below the path. */
void fact_forget(struct facts *facts, const char *path);

/* One printable line, or NULL where the host did not say: unknown is never a pass. */
PRINTF_LIKE(2) const char *fact_text(const struct facts *facts, const char *path_format, ...);

/* The same, with `otherwise` for NULL. */
PRINTF_LIKE(3)
NEVER_NULL const char *fact_text_or(const struct facts *facts, const char *otherwise,
                                    const char *path_format, ...);

/* Whether the host has said exactly this. */
PRINTF_LIKE(3)
bool fact_is(const struct facts *facts, const char *text, const char *path_format, ...);

/* The decimal number that the text starts with, or NAN. */
PRINTF_LIKE(2) double fact_number(const struct facts *facts, const char *path_format, ...);

/* The names one level below a path, in the order stated. The caller releases the list. */
PRINTF_LIKE(2)
struct string_list fact_names(const struct facts *facts, const char *path_format, ...);
