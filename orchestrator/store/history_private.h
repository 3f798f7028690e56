#pragma once

#include "store/history.h"
#include "store/json_file.h"

/* An empty file in the run's folder. */
#define BASELINE_FILE "baseline"

/* The run in the entry's result.json. The caller releases `result`, also after a failure. */
int entry_result(const struct entry *entry, json_t *stored, struct result *result,
                 struct error *error);

/* The file in the state folder that says how the last such command ended. */
NEVER_NULL char *last_command_file(enum entry_kind kind);

/* Says that a part of the entry cannot be read. */
void entry_warn(const struct entry *entry, const char *trouble, struct findings *findings);
