/* Whether what we ship can load on a host, and which libraries must come along for that. */
#pragma once

#include <stdint.h>

#include "model/findings.h"
#include "model/software.h"

#define LINK_NONE SIZE_MAX

/* Every host is asked whether it has this. */
struct link_question {
    char *library;
    struct string_list versions;
    struct string_list folders;
};

struct link_need {
    char *library;
    size_t question;     /* LINK_NONE: it is in a tree that we ship */
    size_t file;         /* the controller's copy, or LINK_NONE */
    bool lacks_versions; /* what we could send is too old */
};

struct linked_file {
    char *name;
    char *location; /* on the controller */
    /* What it belongs to, and what to do if it does not fit. NULL for a library that is sent only
     * where it is lacking. */
    const char *owner;
    const char *fix;
    bool is_root;  /* something other than the loader starts or opens it */
    bool is_vital; /* its failing is an error, not a warning */
    bool needs_gpu;
    const char *foreign_processor; /* what it is built for, if the hosts are not that */
    char *gpu_code;
    struct string_list defined_versions;
    struct link_need *needs;
    size_t need_count;
};

/* A zeroed graph is empty. */
struct link_graph {
    struct linked_file *files;
    size_t file_count;
    struct link_question *questions;
    size_t question_count;
    const char *processor; /* the hosts' */
    bool awaits_a_build;   /* which may bring any library */
};

/*
 * `answers` has a library_presence for each question. Marks the files to send in `wanted`, and
 * returns whether the host is fit; with `force` it always is, and errors are warnings.
 */
bool linking_check(const struct link_graph *graph, const uint8_t *answers,
                   const struct inventory *host, bool force, bool *wanted,
                   struct findings *findings);

/* The names of the wanted files, sorted. */
struct string_list wanted_names(const struct link_graph *graph, const bool *wanted);

/* What the tree with those libraries is called, or NULL for none. */
char *library_tree_name(const struct string_list *names);

void link_graph_release(struct link_graph *graph);
