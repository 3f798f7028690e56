/* Results as files for other programs and other people. Nothing here does I/O. */
#pragma once

#include "common/buffer.h"
#include "model/report_data.h"

struct export_format {
    void (*write)(const struct report_data *report, struct buffer *out);
    const char *starts[2]; /* every such file of ours begins with one of these */
};

extern const struct export_format export_html, export_csv, export_junit, export_prometheus;
