/* What ranks and launchers print: logged up to a cap, and passed on in whole lines. */
#pragma once

#include "base/capped_log.h"
#include "job/job.h"

/* Feeds what one process prints to the job's rules. A zeroed one may be closed. */
struct log_reader {
    struct log_lines *lines;
    struct log_source *source;
    struct buffer last_line;
    bool is_muted;
};

void log_reader_open(struct log_reader *reader, struct job_log *log, const char *host, int rank);
void log_reader_close(struct log_reader *reader);

/* A zeroed one, of a rank that never started, may be closed too. */
struct rank_output {
    const struct job *job;
    const struct node *node;
    uint32_t rank;
    struct capped_log log;
    struct capped_log nccl_log;
    struct log_reader reader;
    struct buffer partial_lines[4];
    bool is_mid_line[2];
    struct buffer last_diagnostics;
};

void rank_output_open(struct rank_output *output, const struct job *job, const struct node *node,
                      uint32_t rank, struct job_log *log);
void rank_output_take(struct rank_output *output, uint8_t report, const char *data, size_t size);

/* Printable, or NULL. The caller frees it. */
char *rank_output_last_line(const struct rank_output *output);

/* Passes on what is left, and hands over the rank's last words. */
void rank_output_close(struct rank_output *output, struct rank_outcome *rank);
