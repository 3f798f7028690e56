/* A user's job, which keepers on its hosts hold and watch. The controller starts it, and listens.
 */
#pragma once

#include "handle.h"

void keepers_start(struct job_handle *handle);

/* For fleet_wait, with the handle: true once the job is ending, should end, or is detached. */
bool keepers_supervise(void *context);

/* Ends a job that is not detached, waits for all that its hosts have to say, and fills the outcome.
 */
void keepers_finish(struct job_handle *handle);
