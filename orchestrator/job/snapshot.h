/* Asks the hosts of a job that hangs what its ranks are doing, for a few seconds at most. */
#pragma once

#include "job/job.h"

struct hang_inquiry;

struct hang_inquiry *hang_inquiry_start(const struct job *job, struct job_outcome *outcome);

/* True once all have answered or the time is up. The answers are then in the outcome. */
bool hang_inquiry_conclude(struct hang_inquiry *inquiry);

/* Only then may it be destroyed. Both take NULL. */
bool hang_inquiry_is_over(const struct hang_inquiry *inquiry);
void hang_inquiry_destroy(struct hang_inquiry *inquiry);
