/* A search's conclusion for people: what explains each suspect, and the findings. */
#pragma once

#include "analysis/isolate.h"
#include "analysis/perftest.h"
#include "model/check.h"

struct suspect_details {
    struct index_list gpus; /* as the facts number them */
    struct string_list nics;
    struct string_list switches;
    struct string_list evidence;
    struct rail *rails;
    size_t rail_count;
};

struct isolate_summary {
    const struct isolate_state *state;
    const struct conclusion *conclusion;
    enum backend backend;
    const struct checked_host *hosts;  /* these three have an item for each of the search's hosts */
    const struct facts *later_facts;   /* from after the search; empty where a host gave none */
    const struct string_list *bus_ids; /* of its ranks' GPUs */
    struct suspect_details *details;   /* for each suspect */
    const struct cluster *cluster;
};

/* Makes the suspects' details. */
void isolate_summary_gather(struct isolate_summary *summary);
void isolate_summary_release(struct isolate_summary *summary);

/* Hosts that are out already have their findings. */
void isolate_summary_add_findings(const struct isolate_summary *summary, struct findings *findings);
