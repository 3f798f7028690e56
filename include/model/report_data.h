/* What a report shows, on the terminal and in every export. */
#pragma once

#include <jansson.h>

#include "model/verdict.h"

/*
 * Any member of `about` may be absent or of the wrong type:
 *   cluster, version, time, command_line, findings        as in result.json
 *   hosts, mpi_args                                       as in facts.json
 *   commands                                              command.txt, by run id
 *   suspects, rounds, matrix                              from isolate
 *   soak                                                  from soak_to_json
 */
struct report_data {
    json_t *about;
    struct result *results; /* oldest first */
    size_t count;
    struct verdict verdict;

    /* The last results of other runs, so that a monitor's series go on. */
    struct earlier_result {
        const struct result *result;
        const char *time;
    } * earlier;
    size_t earlier_count;
};
