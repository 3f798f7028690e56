/* The objects of --json and of stored results. */
#pragma once

#include <jansson.h>

#include "common/error.h"
#include "model/facts.h"
#include "model/findings.h"
#include "model/json_values.h"
#include "model/members.h"
#include "model/result.h"
#include "model/verdict.h"

enum {
    JSON_FORMAT = 1
};

/* The value of the variable `name`, or with "" any text, less its secrets. */
json_t *json_masked_text(const char *name, const char *text);

/* Takes over `value`, and gives it back with every text in it masked. */
json_t *json_without_secrets(json_t *value);

/* Sets `ok` and `verdict`. */
void json_set_verdict(json_t *object, enum outcome outcome);

json_t *json_from_findings(const struct findings *findings);
json_t *json_from_result(const struct result *result);
json_t *json_from_facts(const struct facts *facts);

/* Reads what json_from_result wrote. The caller releases `result`, also after a failure. */
int json_to_result(json_t *object, struct result *result, struct error *error);

/* Adds what json_from_findings wrote. */
void json_to_findings(json_t *array, struct findings *findings);

/* Their outcome alone, which is much cheaper. */
enum outcome json_findings_outcome(const json_t *array);

/* Indented, with a last newline. */
NEVER_NULL char *json_to_text(const json_t *value);
