/* A search's conclusion for people: what explains each suspect, and the findings. */
#pragma once

#include "analysis/isolate.h"
#include "hardware/rdma.h"
#include "model/check.h"

/* A suspect's RDMA port, and its counterpart on a healthy host. */
struct rail {
    size_t hosts[2];
    struct rdma_port ports[2];
    double enough_gigabits; /* a fabric that carries this much is not the cause */
};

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
};

/* Makes the suspects' details. */
void isolate_summary_gather(struct isolate_summary *summary);
void isolate_summary_release(struct isolate_summary *summary);

/* Adds what ib_write_bw printed on the rail, for each direction, to the evidence. */
void suspect_details_add_perftest(struct suspect_details *details, const struct rail *rail,
                                  const char *const outputs[2]);

/* Hosts that are out already have their findings. */
void isolate_summary_add_findings(const struct isolate_summary *summary, struct findings *findings);
