/* One pass over a job's logs, for both their tables and the rules. */
#pragma once

#include "common/error.h"
#include "logs/job_log.h"
#include "logs/nccl_tests.h"

enum log_file_status {
    LOG_UNREADABLE = -1,
    LOG_WHOLE,
    LOG_CUT_SHORT, /* an archive without its end; what it has was read */
    LOG_NOT_TEXT,  /* nothing was read */
};

#define LOG_CUT_SHORT_FIX "copy it again, or wait until it is written"

/* What to call it in messages. */
const char *log_file_name(const char *path);

struct job_reading {
    struct job_log *log;
    struct log_tables tables;
    size_t dump_count;
    bool has_text;
};

/*
 * Reads a log or a flight recorder's dump, compressed with gzip or not, or "-" for standard input.
 * Sets `error` unless the log is whole, and always `tables`, to a finished reader that the caller
 * destroys.
 */
enum log_file_status job_reading_add(struct job_reading *reading, const char *path,
                                     struct table_reader **tables, struct error *error);

/* Adds what the rules find, except where the tables' own findings say more. */
void job_reading_explain(const struct job_reading *reading, const struct findings *of_tables,
                         struct findings *findings);
