/* Which connections to try between hosts, and whom to blame for those that fail. */
#pragma once

#include "model/facts.h"
#include "model/findings.h"

struct reach_member {
    const char *host;
    const struct address *address; /* NULL: it takes no part */
    double mtu;                    /* where full-size packets are sent */
};

struct reach_attempt {
    size_t from;
    size_t to;
    bool was_made;
    char *failure;         /* NULL: it connected */
    bool lost_full_packet; /* small ones passed, and one of the path's full size did not */
};

/* The attempts of one member stand together within each plan. */
struct reach {
    const struct reach_member *members;
    size_t member_count;
    struct reach_attempt *attempts;
    size_t attempt_count;
    bool only_for_mpirun; /* a fault between two others is left to a fuller test */
};

/* Adds what mpirun needs: the first with every other, both ways, and each with itself. */
void reach_plan_star(struct reach *reach);

/* Adds to a star each other member's connections with `distances` partners on either side. */
void reach_plan_mesh(struct reach *reach, size_t distances);

size_t reach_failure_count(const struct reach *reach);

/*
 * `setting` names what selects this network, or is NULL for the one that we chose. Marks in
 * `cut_off` the members blamed for a connection that failed.
 */
void reach_blame(const struct reach *reach, const char *setting, enum severity severity,
                 struct findings *findings, bool *cut_off);

void reach_release(struct reach *reach);
