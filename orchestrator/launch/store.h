#pragma once

#include "launch/job.h"
#include "launch/measure.h"

/* Writes result.json, facts.json and command.txt beside the job's logs. */
int store_result(const struct operation *operation, const struct job *job,
                 const struct result *result, const struct findings *findings,
                 const char *command_line, struct error *error);
