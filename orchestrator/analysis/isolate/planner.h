/* What the stages share within one call of isolate_plan, and how they add to its round. */
#pragma once

#include "analysis/isolate.h"
#include "reference.h"

struct planner {
    struct isolate_state *state;
    struct conclusion conclusion;
    size_t known; /* samples; those after are the new round's */
    int round;
    int rounds[STAGE_COUNT];    /* that each stage has had */
    struct reference reference; /* of a pair of hosts */
    bool *is_healthy;           /* for each host */
    bool *is_busy;              /* for each host, in the new round */
    bool *is_cut_off;           /* for each switch: its uplink is slow */
};

/* Returns the new sample's members, to fill in. */
struct member *planner_add(struct planner *planner, enum stage stage, size_t size);
struct sample *planner_add_hosts(struct planner *planner, enum stage stage, const size_t *hosts,
                                 size_t count);

/* Two free healthy hosts of one switch, and if possible two that have been fast together. */
void planner_add_control(struct planner *planner, enum stage stage);

/* Whether the two hosts are healthy, with no slow uplink between them. */
bool planner_is_in_reach(const struct planner *planner, size_t one, size_t other);

/* Whether the search's depth lets this figure pass for that healthy one. */
bool planner_tolerates(const struct planner *planner, double busbw, double healthy_busbw);

bool planner_has_round(const struct planner *planner);

/* The suspect stays where it is only until the next is added. */
struct suspect *planner_accuse(struct planner *planner, enum suspect_kind kind,
                               enum suspect_cause cause, double busbw, double healthy_busbw);

/* Of no bandwidth for a broken sample. */
struct figure sample_figure(const struct sample *sample);
enum suspect_cause sample_cause(const struct sample *sample);
