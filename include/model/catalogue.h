/* The kinds of finding. catalogue_list.h lists them. */
#pragma once

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_UNKNOWN,
    SEVERITY_NOTE,
};

/* The stage at which it is met. */
enum finding_rank {
    RANK_COMMAND,
    RANK_LOGIN,
    RANK_SETUP,
    RANK_NETWORK,
    RANK_SOFTWARE,
    RANK_RDMA,
    RANK_SETTINGS,
    RANK_GPU,
    RANK_FIX,
    RANK_JOB,
    RANK_TABLE,
    RANK_HISTORY,
    RANK_SEARCH,
};

/* What it does to the verdict. */
enum finding_effect {
    EFFECT_USUAL,      /* an error fails; nothing else counts */
    EFFECT_UNANSWERED, /* likewise, and as an unknown it leaves the command's question open */
    EFFECT_UNREACHED,  /* as an error, it kept hosts from being checked at all */
    EFFECT_BAD_INPUT,
    EFFECT_INTERRUPTED,
};

enum finding_id {
    FINDING_NONE,
#define FINDING(name, ...) FINDING_##name,
#include "model/catalogue_list.h"
#undef FINDING
    FINDING_OTHER, /* from a stored result, and unknown to this version */
};

struct finding_kind {
    const char *id;
    enum finding_rank rank;
    enum severity highest;
    enum finding_effect effect;
    const char *cause;
};

extern const struct finding_kind catalogue[FINDING_OTHER + 1];

/* FINDING_OTHER if there is none. */
enum finding_id catalogue_find(const char *id);

const char *severity_name(enum severity severity);
