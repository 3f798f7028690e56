/* From options to hosts that are surveyed, planned, and checked or deployed. */
#pragma once

#include "commands/commands.h"

enum pipeline_mode {
    PIPELINE_INFO = 1 << 0,
    PIPELINE_CHECK = 1 << 1,  /* also applies the rules */
    PIPELINE_DEPLOY = 1 << 2, /* the only one that applies a plan, and stores it */
    PIPELINE_LAUNCH = 1 << 3,
    PIPELINE_MEASURE = 1 << 4, /* also locks, and brings this version's benchmark */
    PIPELINE_BURN_IN = 1 << 5, /* locks; needs only the GPUs, so no network, software or plan */
};

enum {
    /* These plan what a deploy would do. They need none, and install no key. */
    PIPELINE_INSPECT = PIPELINE_INFO | PIPELINE_CHECK,
    /* These keep the software that a deploy chose. */
    PIPELINE_USE = PIPELINE_LAUNCH | PIPELINE_MEASURE,
    PIPELINE_PLAN = PIPELINE_INSPECT | PIPELINE_DEPLOY | PIPELINE_USE,
    PIPELINE_LOCK = PIPELINE_DEPLOY | PIPELINE_MEASURE | PIPELINE_BURN_IN,
    PIPELINE_ALL = PIPELINE_PLAN | PIPELINE_BURN_IN,
};

/*
 * Opens the state unless that is open. Returns -1 for bad input, and 1 if a finding says why it
 * stopped, such as someone else's lock. After 0, some hosts may have failed.
 */
int pipeline_run(struct invocation *invocation, enum pipeline_mode mode, struct error *error);
