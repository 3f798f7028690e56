/* What measuring leaves in the state folder. A failure adds a finding, and gives NULL or false. */
#pragma once

#include "job/job.h"
#include "model/result.h"

/* A new folder in `kind`, named by the time and `name`. The caller frees these two. */
char *store_new_folder(const struct operation *operation, const char *kind, const char *name);

/* PARENT/STEMn, for one of several launches. */
char *store_launch_folder(const struct operation *operation, const char *parent, const char *stem,
                          size_t number);

/* Writes result.json, facts.json and command.txt beside the job's logs. */
bool store_result(const struct operation *operation, const struct job *job,
                  const struct result *result, const struct findings *findings,
                  const char *command_line);

/* Writes isolation.json, with the operation's findings and `members`, and facts.json. */
bool store_isolation(const struct operation *operation, const struct job *job, json_t *members,
                     bool is_complete, const char *command_line);
