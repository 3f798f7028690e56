/* The parts that messages about a cluster file share. */
#pragma once

#include "common/error.h"

/* Like error_set, with "LINE: " in front. cluster_parse adds the path. */
#define error_at(error, line, format, ...) error_set((error), "%d: " format, (line), ##__VA_ARGS__)

/* Places a cause that is already in `error`. */
#define error_locate(error, line) error_at((error), (line), "%s", (error)->text)

struct excerpt {
    char text[104];
};

/* The user's text in quotes, short enough to leave room for the fix. */
struct excerpt excerpt_of(const char *text);

/* Valid until the end of the statement. */
#define QUOTED(input) (excerpt_of(input).text)

struct hint {
    char text[400];
};

/* 'did you mean "NAME"?' where one of the NULL-ended `names` is close, and else a list of them. */
struct hint hint_for(const char *typed, const char *const *names);
