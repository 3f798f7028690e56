/* Replies of NCCL's RAS to STATUS, as text or JSON, verbose or not. */
#pragma once

#include "logs/job_model.h"

struct ras_reader;

/* A reply that misses nobody clears those that earlier ones missed, or ones of the same moment. */
enum ras_timing {
    RAS_IN_ORDER,
    RAS_AT_ONCE, /* from several hosts */
};

NEVER_NULL struct ras_reader *ras_reader_create(enum ras_timing timing);
void ras_reader_destroy(struct ras_reader *reader);

/* One line of a reply. Returns whether the next line may belong to that reply too. */
bool ras_reader_take(struct ras_reader *reader, const char *line);

/* A whole reply, or several. */
void ras_reader_take_text(struct ras_reader *reader, const char *text);

/*
 * After the last reply, notes SIGN_UNRESPONSIVE by the reply that misses fewest, since a host that
 * is cut off misses all others. A rank that is out of step at the same count in the last two
 * replies is SIGN_BEHIND or SIGN_AHEAD, and in the only one that has counts SIGN_LAGGING. Counts
 * that moved are the whole job's SIGN_PROGRESS.
 */
void ras_reader_finish(struct ras_reader *reader, struct job_model *job);
