/* The JSON files of the state folder. */
#pragma once

#include <jansson.h>
#include <time.h>

#include "common/error.h"

/* "2026-03-01T12:00:00.000Z", which sorts as text. */
json_t *json_from_time(struct timespec time);
json_t *json_time_now(void);

int json_store(const char *path, const json_t *value, struct error *error);

/* A stored object of this version's format, or NULL with the cause. */
json_t *json_read_stored(const char *folder, const char *name, struct error *error);
