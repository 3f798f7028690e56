/* What ranks and launchers print: logged up to a cap, and passed on in whole lines. */
#pragma once

#include "launch/job.h"

struct log {
    char *path;
    size_t size;
    struct buffer head;
};

void log_write(struct log *log, const char *data, size_t size);
void log_release(struct log *log);

/* A zeroed one, of a rank that never started, may be closed too. */
struct rank_output {
    const struct job *job;
    const struct node *node;
    struct log log;
    struct buffer partial_lines[3];
    struct buffer last_diagnostics;
};

void rank_output_open(struct rank_output *output, const struct job *job, const struct node *node,
                      uint32_t rank);
void rank_output_take(struct rank_output *output, uint8_t report, const char *data, size_t size);

/* Passes on what is left, and hands over the end of the rank's diagnostics. */
void rank_output_close(struct rank_output *output, struct buffer *last_words);
