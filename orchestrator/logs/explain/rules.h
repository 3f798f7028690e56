/* What lines of a log mean. The table is in rules/. */
#pragma once

#include "logs/job_log.h"

/* Who is at fault. */
enum blame {
    BLAME_SPEAKER, /* the {host} or {rank} that the line names, or else whoever wrote it */
    BLAME_FIRST,   /* the same, of the first such line only */
    BLAME_PEER,    /* the {peer}; but the speaker, if it alone fails with several peers */
    BLAME_PATH,    /* the end that all failing paths share, or else all their ends */
    BLAME_SILENT,  /* the ranks that did not say it */
    BLAME_NOBODY,
};

struct rule {
    enum finding_id id;
    enum weight weight;
    enum blame blame;
    const char *meaning;
    const char *fix;
    const char *own_fix; /* for a job of ours, if it differs */
    bool is_paragraph;   /* the message goes on in the next lines, which may name its host */
    bool is_ambiguous;  /* healthy jobs print it too, so it proves a failure only as an exception */
    bool is_survivable; /* NCCL warns of it and goes on */
    bool names_signals; /* its phrases count only in a shell's report; such rules stand together */
    bool needs_two_reports;     /* one status report of a healthy job may have it too */
    const char *const *phrases; /* see phrases.h; ends with NULL */
};

/* NULL past the last. A line belongs to the first rule that has a phrase of it. */
const struct rule *log_rule(size_t index);

#define PHRASES(...) .phrases = ((const char *const[]){__VA_ARGS__, NULL})

/* The table, in sections. Each ends with a rule that has no phrases. */
extern const struct rule rules_of_launch[];
extern const struct rule rules_of_host[];
extern const struct rule rules_of_network[];
extern const struct rule rules_of_ending[];
