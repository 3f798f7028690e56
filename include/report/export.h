/* Results as files for other programs and other people. Nothing here does I/O. */
#pragma once

#include <jansson.h>

#include "common/buffer.h"
#include "model/verdict.h"

/*
 * All that is reported. Any member of `about` may be absent or of the wrong type:
 *   cluster, version, time, command_line, findings        as in result.json
 *   hosts, mpi_args                                       as in facts.json
 *   commands                                              command.txt, by run id
 *   suspects, rounds, matrix                              from isolate
 *   soak                                                  from soak_to_json
 */
struct dossier {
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

struct export_format {
    void (*write)(const struct dossier *dossier, struct buffer *out);
    const char *starts[2]; /* every such file of ours begins with one of these */
};

extern const struct export_format export_html, export_csv, export_junit, export_prometheus;
