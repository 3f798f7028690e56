/* The planner's rounds, measured by nccl-bench --groups in as few launches as the hosts allow. */
#pragma once

#include "analysis/isolate.h"
#include "deploy/operation.h"

struct search_job {
    struct operation *operation;
    struct node **nodes; /* the whole fleet, in its order, like the search's hosts */
    struct isolate_state *state;
    enum backend backend;
    const char *folder; /* each launch's logs go in a new folder here */

    struct conclusion conclusion;
    bool is_concluded; /* else it gave up */
    size_t launches;
    struct string_list *bus_ids; /* for each host, of its ranks' GPUs */

    size_t hosts_launched; /* these two are for the lines of progress */
    char phase[24];
};

/* Hosts that fail are put out, with a finding. It gives up where no host can be blamed. */
void search_job_run(struct search_job *search);
void search_job_release(struct search_job *search);
