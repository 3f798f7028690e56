/*
 * What the logs of one job say: why it failed, and how its ranks were set up. It takes any number
 * of lines in bounded memory. The rules are in orchestrator/logs/explain/rules/.
 */
#pragma once

#include <jansson.h>

#include "common/error.h"
#include "logs/job_model.h"
#include "logs/log_lines.h"
#include "model/findings.h"
#include "model/fix_texts.h"

/* How much a line explains. The heaviest lines of a job, the first here, give its finding. */
enum weight {
    WEIGHT_CAUSE,
    WEIGHT_DEATH,     /* of a rank, which its peers then miss */
    WEIGHT_EXCEPTION, /* a program's own */
    WEIGHT_NETWORK,   /* unless a dead peer explains it */
    WEIGHT_SYMPTOM,   /* of ranks that differ, unless the logs show how they do */
    WEIGHT_RETRY,     /* in an INFO line; nothing, unless the job failed */
    WEIGHT_TIMEOUT,
    WEIGHT_KILLED, /* perhaps only by the launcher, clearing up */
    WEIGHT_LOST_PEER,
    WEIGHT_WARNING,    /* of NCCL, that no rule knows */
    WEIGHT_VAGUE,      /* a failure without its reason */
    WEIGHT_HINT,       /* an error known only by its subject */
    WEIGHT_ERROR_WORD, /* any other line that says "error" */
    WEIGHT_EXIT,       /* a launcher's word that something failed */
    WEIGHT_ECHO,       /* of an earlier failure, on its way up */
    WEIGHT_OMEN,   /* a fault that jobs can survive; the cause, if the ranks then wait in vain */
    WEIGHT_ADVICE, /* a warning, whether the job failed or not */
    WEIGHT_NONE,
};

struct job_log;

/* One file, or one stream of a rank. It belongs to its job_log. */
struct log_source;

/* With `is_own`, the job is one of ours, and fixes speak of the cluster file. */
struct job_log *job_log_create(bool is_own);
void job_log_destroy(struct job_log *log);

/* Each may be NULL or -1: what to cite it as, and the host and rank that wrote all of it. */
struct log_source *job_log_add_source(struct job_log *log, const char *name, const char *host,
                                      int rank);

/* The same for a file, whose path may tell its host and its rank. */
struct log_source *job_log_add_file(struct job_log *log, const char *path);

/* For a file that is a flight recorder's dump, in place of its lines. */
int log_source_take_dump(struct log_source *source, const char *data, size_t size,
                         struct error *error);

/* A log_line_f, whose context is a source. */
void log_source_take(void *context, const struct log_line *line);

/* In its place, for a line with nothing but a part of a table, which no rule need see. */
void log_source_take_table_line(struct log_source *source, const struct log_line *line);
void log_source_end(struct log_source *source);

/* For a file that was not read, whose silence says nothing of its host. */
void log_source_disown(struct log_source *source);

/* The weight of the source's most telling line. Sets `text` to it, or to "". */
enum weight log_source_heaviest(const struct log_source *source, const char **text);

/* How far NCCL had come, as in "in NCCL's set-up"; NULL if the source does not show it. */
const char *log_source_stage(const struct log_source *source);

/* What the lines have fed so far. It belongs to the log, and others may feed it too. */
struct job_model *job_log_model(const struct job_log *log);

void job_log_add_alias(struct job_log *log, const char *alias, const char *host);

/* The host that has this name or address; else `name` itself. */
const char *job_log_host_called(const struct job_log *log, const char *name);

/* For a job that is known to have failed: what job_log_blame would go by, and its errors. */
enum weight job_log_heaviest(struct job_log *log);
void job_log_blame(struct job_log *log, struct findings *findings);

/* Warns of what slows a job, and of ranks that differ, unless `findings` has that already. */
void job_log_advise(const struct job_log *log, struct findings *findings);

/* What the benchmark tables in the same logs showed. */
struct log_tables {
    size_t ended;
    size_t stopped;
    size_t rows_before_stop; /* of the first that stopped */
    bool is_cut_short;       /* a log lacks its end, so silence is no hang; the caller reports it */
};

/* Decides from the logs alone how the job went, and adds all findings. */
void job_log_explain(struct job_log *log, const struct log_tables *tables,
                     struct findings *findings);

/* The network that carried data between hosts, as NCCL names it; or NULL. The caller frees it. */
char *job_log_transport(const struct job_log *log);

/*
 * After job_log_explain: {"outcome": "failed", "ranks": 16, "hosts": [...], "endings": [...],
 * "setup": {"network": [{"value": "IB", "hosts": [...]}], ...}}
 */
json_t *job_log_summary(const struct job_log *log);
