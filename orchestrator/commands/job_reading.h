/* One pass over a job's logs, for both their tables and the rules. */
#pragma once

#include "log_file.h"
#include "logs/job_log.h"
#include "logs/nccl_tests.h"

struct job_reading {
    struct job_log *log;
    struct log_tables tables;
    bool has_text;
};

/* Sets `tables` to a finished reader, also on failure. The caller destroys it. */
enum log_file_status job_reading_add(struct job_reading *reading, const char *path,
                                     struct table_reader **tables, struct error *error);

/* Adds what the rules find, except where the tables' own findings say more. */
void job_reading_explain(const struct job_reading *reading, const struct findings *of_tables,
                         struct findings *findings);
