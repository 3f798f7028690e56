/*
 * The process that writes a job's record and logs, so that a full or hung disk never holds up the
 * keeper. It finishes them even if the keeper is killed.
 */
#pragma once

#include "../support/task.h"
#include "channel.h"
#include "common/keeper.h"

/* It takes the ranks' reports, and these. */
enum scribe_frame {
    SCRIBE_RECORD = 100, /* lines */
    SCRIBE_LAUNCHER,     /* its output */
    SCRIBE_FINISH,
};

/*
 * The channel closes when the scribe has ended, which is at once where it cannot write. Returns a
 * socket, which listens in the job's folder once a byte has come on the channel.
 */
int scribe_start(struct channel *channel, const struct site *site,
                 const struct keeper_request *request);

/* `members` is JSON, or "". */
void record_format_event(struct buffer *line, const char *name, const char *members);
